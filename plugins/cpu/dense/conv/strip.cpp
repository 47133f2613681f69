// Works out the layout of a strip and the offsets into it.
#include "cpu/dense/conv/strip.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

constexpr int64_t line_floats = 16;

/// Gives `staged` the segments that `outputs` windows read, and returns each tap's index in them.
/// A tap shares the segment of an earlier one if it has the same phase and their inputs meet.
std::vector<int64_t> arrange_taps(const sdk::WindowAxis& axis, int64_t outputs,
                                  StagedAxis& staged) {
  std::vector<Segment>& segments = staged.segments;
  std::vector<size_t> homes;
  std::vector<int64_t> indices;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t first = tap * axis.dilation - axis.pad_begin;
    const auto same_phase = std::find_if(segments.rbegin(), segments.rend(), [&](const auto& run) {
      return (first - run.first) % axis.stride == 0;
    });
    if (same_phase != segments.rend() &&
        first <= same_phase->first + same_phase->count * axis.stride) {
      homes.push_back(static_cast<size_t>(segments.rend() - same_phase - 1));
      indices.push_back((first - same_phase->first) / axis.stride);
      same_phase->count = indices.back() + outputs;
    } else {
      homes.push_back(segments.size());
      indices.push_back(0);
      segments.push_back({first, outputs});
    }
  }
  std::vector<int64_t> starts = {0};
  for (const Segment& segment : segments) starts.push_back(starts.back() + segment.count);
  for (size_t tap = 0; tap < indices.size(); ++tap) indices[tap] += starts[homes[tap]];
  return indices;
}

/// 0, step, 2 * step and so on.
std::vector<int64_t> multiples(int64_t count, int64_t step) {
  std::vector<int64_t> values(static_cast<size_t>(count));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>(i) * step;
  return values;
}

/// Adds an outer axis, with these indices, to a table of offsets.
void add_outer_axis(std::vector<int64_t>& offsets, const std::vector<int64_t>& indices,
                    int64_t pitch) {
  std::vector<int64_t> longer;
  longer.reserve(offsets.size() * indices.size());
  for (const int64_t index : indices) {
    for (const int64_t offset : offsets) longer.push_back(index * pitch + offset);
  }
  offsets = std::move(longer);
}

}  // namespace

Strip::Strip(const ConvShape& shape, int64_t length, bool staged)
    : staged_(staged),
      layout_{std::vector<StagedAxis>(shape.axes.size() + 1), shape.strip_axis + 1},
      term_offsets_{0} {
  int64_t input_pitch = 1;
  int64_t staged_pitch = 1;
  for (size_t i = shape.axes.size(); i-- > 0;) {
    const sdk::WindowAxis& axis = shape.axes[i];
    const int64_t outputs = i == shape.strip_axis ? length : axis.output;
    StagedAxis& copy = layout_.axes[i + 1];
    copy = {axis.input, axis.stride, input_pitch, staged_pitch};
    if (staged) {
      add_outer_axis(term_offsets_, arrange_taps(axis, outputs, copy), copy.staged_pitch);
    } else {
      add_outer_axis(term_offsets_, multiples(axis.kernel, axis.dilation), copy.input_pitch);
      origin_ -= axis.pad_begin * copy.input_pitch;
    }
    const int64_t step = staged ? copy.staged_pitch : axis.stride * copy.input_pitch;
    if (i + 1 == shape.axes.size()) {
      line_length_ = outputs;
      line_step_ = step;
    } else {
      add_outer_axis(line_offsets_, multiples(outputs, 1), step);
    }
    int64_t extent = 0;
    for (const Segment& segment : copy.segments) extent += segment.count;
    staged_pitch *= extent;
    input_pitch *= axis.input;
  }
  // Planes that are an even number of cache lines apart would crowd into few of the cache's sets.
  if (staged_pitch % (2 * line_floats) == 0) staged_pitch += line_floats;
  add_outer_axis(term_offsets_, multiples(shape.in_channels, 1),
                 staged ? staged_pitch : input_pitch);
  layout_.axes[0] = {shape.in_channels, 1, input_pitch, staged_pitch, {{0, shape.in_channels}}};
  if (staged)
    layout_.floats = sdk::round_up(shape.in_channels * staged_pitch, line_floats) + line_floats;
  layout_.clears = shape.is_padded();
}

int64_t Strip::length_for(const ConvShape& shape, int64_t floats) {
  int64_t slice = shape.in_channels * shape.slice_positions;
  for (const sdk::WindowAxis& axis : shape.axes) slice *= std::min(axis.stride, axis.kernel);
  return std::max<int64_t>(floats / std::max<int64_t>(slice, 1), 1);
}

const float* Strip::load(const float* image, int64_t first, float* scratch) const {
  if (staged_) {
    stage_strip(layout_, image, first, scratch);
    return scratch;
  }
  const StagedAxis& axis = layout_.axes[layout_.strip_axis];
  return image + origin_ + first * axis.stride * axis.input_pitch;
}

}  // namespace tenon::cpu
