// Interpolates along one axis: between whole lines, or within a row.
#include "cpu/vector/resize_pass.hpp"

#include <algorithm>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/resize_pass.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

/// One line from the input lines of its taps, whose entries lie a pitch apart.
HWY_INLINE void blend_line(const ResizePass& pass, const float* from, float* to, int64_t position) {
  const int64_t inner = pass.inner;
  const int64_t pitch = pass.pitch;
  const int32_t* indices = pass.indices.data() + position;
  const float* weights = pass.weights.data() + position;
  const float* first = from + indices[0] * inner;
  if (pass.copies) {
    return for_vectors(inner, [&](int64_t i, auto access)
                                  HWY_ATTR { access.store(access.load(first + i), to + i); });
  }
  if (pass.taps == 2 && weights[0] != 0 && weights[pitch] != 0) {
    const float* second = from + indices[pitch] * inner;
    const Floats first_weight = hn::Set(d, weights[0]);
    const Floats second_weight = hn::Set(d, weights[pitch]);
    return for_vectors(inner, [&](int64_t i, auto access) HWY_ATTR {
      const Floats share = hn::Mul(access.load(first + i), first_weight);
      access.store(hn::MulAdd(access.load(second + i), second_weight, share), to + i);
    });
  }
  const int64_t entries = pass.taps * pitch;
  for_vectors(inner, [&](int64_t i, auto access) HWY_ATTR {
    Floats total = hn::Zero(d);
    for (int64_t tap = 0; tap < entries; tap += pitch) {
      // An infinity that has no weight must not become NaN.
      if (weights[tap] == 0) continue;
      const Floats x = access.load(from + indices[tap] * inner + i);
      total = hn::MulAdd(x, hn::Set(d, weights[tap]), total);
    }
    access.store(total, to + i);
  });
}

HWY_INLINE void blend_lines(const ResizePass& pass, const float* from, float* to, int64_t begin,
                            int64_t end) {
  from += begin / pass.output * pass.input * pass.inner;
  for (int64_t line = begin, position = begin % pass.output; line < end; ++line) {
    blend_line(pass, from, to + line * pass.inner, position);
    if (++position < pass.output) continue;
    position = 0;
    from += pass.input * pass.inner;
  }
}

/// Goes down the rows with each vector of positions, which they all share.
template <bool in_windows>
HWY_INLINE void blend_within_rows(const ResizePass& pass, const float* from, float* to,
                                  int64_t row_count) {
  const hn::RebindToSigned<Tag> di;
  const int32_t* indices = pass.indices.data();
  const float* weights = pass.weights.data();
  const int64_t input = pass.input;
  const int64_t output = pass.output;
  const int64_t pitch = pass.pitch;
  const int64_t entries = pass.copies ? 0 : pass.taps * pitch;
  for_vectors(output, [&](int64_t first, auto access) HWY_ATTR {
    const int64_t start = in_windows ? pass.windows[static_cast<size_t>(first / lanes)] : 0;
    const Part rest{input - start};
    for (int64_t row = 0; row < row_count; ++row) {
      const float* source = from + row * input + start;
      Floats window = hn::Zero(d);
      if (in_windows) window = rest.count >= lanes ? Whole::load(source) : rest.load(source);
      const auto read = [&](int64_t entry) HWY_ATTR {
        const auto index = hn::LoadU(di, indices + entry);
        return in_windows ? hn::TableLookupLanes(window, hn::IndicesFromVec(d, index))
                          : hn::GatherIndex(d, source, index);
      };
      Floats total = entries == 0 ? read(first) : hn::Zero(d);
      for (int64_t entry = first; entry < entries; entry += pitch) {
        const Floats weight = hn::LoadU(d, weights + entry);
        const Floats x = hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(d)), read(entry));
        total = hn::MulAdd(x, weight, total);
      }
      access.store(total, to + row * output + first);
    }
  });
}

HWY_FLATTEN void interpolate(const ResizePass& pass, const float* from, float* to, int64_t begin,
                             int64_t end) {
  if (pass.inner != 1) return blend_lines(pass, from, to, begin, end);
  constexpr int64_t together = 8;
  for (int64_t row = begin; row < end; row += together) {
    const int64_t count = std::min(together, end - row);
    if (pass.windows.empty()) {
      blend_within_rows<false>(pass, from + row * pass.input, to + row * pass.output, count);
    } else {
      blend_within_rows<true>(pass, from + row * pass.input, to + row * pass.output, count);
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(interpolate);

/// Sets the pass's windows, if every vector of positions has one.
void find_windows(ResizePass& pass, int64_t lanes) {
  std::vector<int32_t> windows;
  std::vector<int32_t> relative = pass.indices;
  for (int64_t first = 0; first < pass.pitch; first += lanes) {
    const auto for_entries = [&](const auto& visit) {
      for (int64_t tap = 0; tap < pass.taps; ++tap) {
        std::for_each_n(relative.begin() + tap * pass.pitch + first, lanes, visit);
      }
    };
    int32_t lowest = INT32_MAX;
    for_entries([&](int32_t index) { lowest = std::min(lowest, index); });
    for_entries([&](int32_t& index) { index -= lowest; });
    windows.push_back(lowest);
  }
  if (*std::max_element(relative.begin(), relative.end()) >= lanes) return;
  pass.windows = std::move(windows);
  pass.indices = std::move(relative);
}

}  // namespace

ResizePass::ResizePass(const common::ResizeAxis& axis, int64_t outer, int64_t inner_size)
    : input(axis.input),
      output(axis.output),
      taps(axis.taps),
      inner(inner_size),
      line_count(inner == 1 ? outer : outer * output),
      pitch(sdk::round_up(output, common::vector_lanes())) {
  if (input > INT32_MAX) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "a resized axis must have fewer than 2^31 elements");
  }
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t position = 0; position < pitch; ++position) {
      const auto entry = static_cast<size_t>(std::min(position, output - 1) * taps + tap);
      indices.push_back(static_cast<int32_t>(axis.indices[entry]));
      weights.push_back(static_cast<float>(axis.weights[entry]));
    }
  }
  copies = taps == 1 && std::count(weights.begin(), weights.end(), 1.0F) == pitch;
  if (inner == 1) find_windows(*this, common::vector_lanes());
}

void ResizePass::run(const float* from, float* to, int64_t begin, int64_t end) const {
  TENON_DISPATCH(interpolate)(*this, from, to, begin, end);
}

}  // namespace tenon::cpu
#endif
