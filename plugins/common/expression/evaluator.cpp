// Cuts a piece into blocks, and runs a program's steps on each.
#include "common/expression/evaluator.hpp"

#include <algorithm>
#include <cstring>

#include "common/words.hpp"

namespace tenon::common {
namespace {

constexpr size_t workspace_bytes = 32768;
constexpr size_t longest_block = 1024;

}  // namespace

/// Lives on the stack, and is left uninitialised.
struct Evaluator::Frame {
  /// Buffers: first the steps', then one for each source that is gathered.
  alignas(64) std::byte workspace[workspace_bytes];
  /// A walk may overrun its pattern by another.
  Program::Pattern patterns[Program::most_sources][2];
  const std::byte* inputs[Program::most_sources];
  std::byte* source_buffers[Program::most_sources];
  Argument values[Program::most_values];
};

Evaluator::Evaluator(const Program& program, const sdk::Operands& operands, sdk::Dims dims,
                     tenon_format format)
    : lanes_(TENON_FORMAT_LANES(format)) {
  size_t buffer_count = program.buffer_count;
  walks_.reserve(program.sources.size());
  for (const Program::Source& source : program.sources) {
    if (source.input == Program::result) continue;
    const sdk::Tensor input = operands.input(static_cast<size_t>(source.input));
    const int64_t stretch = walks_.emplace_back(input, dims, format).stretch();
    // Each stretch is the product of the output's inner axes, so the shortest divides the others.
    if (stretch == 0) ++buffer_count;
    if (stretch != 0 && (stretch_ == 0 || stretch < stretch_)) stretch_ = stretch;
  }
  if (stretch_ == sdk::stored_count(dims, format)) stretch_ = 0;

  block_ = INT64_MAX;
  if (buffer_count != 0) {
    const size_t room = workspace_bytes / buffer_count / program.widest_element - pattern_length;
    const size_t block = std::min(room / pattern_length * pattern_length, longest_block);
    block_ = static_cast<int64_t>(block);
    buffer_bytes_ = (block + pattern_length) * program.widest_element;
  }
  if (lanes_ != 0) {
    used_lanes_ = dims[1] % lanes_;
    plane_size_ = sdk::product(dims.subspan(2)) * lanes_;
    image_size_ = sdk::ceil_div(dims[1], lanes_) * plane_size_;
  }
}

void Evaluator::run(const Program& program, const sdk::Operands& operands, std::byte* data,
                    const Piece& piece) const {
  Frame frame;
  std::byte* free_buffer = frame.workspace + program.buffer_count * buffer_bytes_;
  size_t walk = 0;
  for (const Program::Source& source : program.sources) {
    if (source.input == Program::result) continue;
    frame.inputs[walk] = operands.input(static_cast<size_t>(source.input)).bytes();
    frame.source_buffers[walk] = reinterpret_cast<std::byte*>(frame.patterns[walk]);
    if (walks_[walk].stretch() == 0) {
      frame.source_buffers[walk] = free_buffer;
      free_buffer += buffer_bytes_;
    }
    ++walk;
  }
  Argument* value = frame.values + program.sources.size();
  for (const Program::Pattern& constant : program.constants) {
    *value++ = {&constant, Argument::pattern};
  }

  const auto element_size = static_cast<int64_t>(program.output_element);
  const bool rows_join = piece.row_stride == piece.count && piece.data_stride == piece.count;
  const int64_t rows = rows_join ? 1 : piece.rows;
  const int64_t count = rows_join ? piece.rows * piece.count : piece.count;
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* row_data = data + row * piece.data_stride * element_size;
    const int64_t begin = piece.begin + row * piece.row_stride;
    run_row(program, frame, row_data, begin, count);
    if (used_lanes_ != 0) zero_padding(row_data, element_size, begin, count);
  }
}

void Evaluator::run_row(const Program& program, Frame& frame, std::byte* data, int64_t begin,
                        int64_t count) const {
  const int64_t end = begin + count;
  int64_t stretch_end = stretch_ == 0 ? end : (quotient(begin, stretch_) + 1) * stretch_;
  while (begin < end) {
    const int64_t block = std::min(block_, std::min(end, stretch_end) - begin);
    Argument* value = frame.values;
    size_t walk = 0;
    for (const Program::Source& source : program.sources) {
      if (source.input == Program::result) {
        *value++ = {data, Argument::whole};
      } else {
        *value++ = walks_[walk].read(frame.inputs[walk], begin, block, frame.source_buffers[walk]);
        ++walk;
      }
    }
    run_steps(program, frame, data, static_cast<size_t>(block));
    data += block * static_cast<int64_t>(program.output_element);
    begin += block;
    if (begin == stretch_end) stretch_end += stretch_;
  }
}

inline void Evaluator::run_steps(const Program& program, Frame& frame, std::byte* data,
                                 size_t count) const {
  Argument* value = frame.values + program.sources.size() + program.constants.size();
  for (const Program::Step& step : program.steps) {
    const Arguments arguments{frame.values, step.arguments.data()};
    if (&step == &program.steps.back()) return step.loop(arguments, data, count, step.activation);
    // What is computed from patterns alone is a pattern.
    const size_t mask = arguments[0].mask | arguments[1].mask | arguments[2].mask;
    std::byte* out = frame.workspace + step.buffer * buffer_bytes_;
    step.loop(arguments, out, std::min(count - 1, mask) + 1, step.activation);
    *value++ = {out, mask};
  }
}

void Evaluator::zero_padding(std::byte* data, int64_t element_size, int64_t begin,
                             int64_t count) const {
  const int64_t end = begin + count;
  for (int64_t image = quotient(begin, image_size_) * image_size_; image < end;
       image += image_size_) {
    const int64_t first = std::max(image + image_size_ - plane_size_, begin / lanes_ * lanes_);
    for (int64_t pixel = first; pixel < std::min(image + image_size_, end); pixel += lanes_) {
      const int64_t from = std::max(pixel + used_lanes_, begin);
      const int64_t padding = std::min(pixel + lanes_, end) - from;
      if (padding <= 0) continue;
      std::memset(data + (from - begin) * element_size, 0,
                  static_cast<size_t>(padding * element_size));
    }
  }
}

}  // namespace tenon::common
