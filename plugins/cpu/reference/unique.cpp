// Unique: sorts the elements, or the slices along an axis, and keeps the first of each run.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

/// Equal slices, which lie together in the sorted order.
struct Run {
  int64_t start;
  int64_t length;
};

/// Negative, zero or positive, as slice x comes before, equals or follows slice y. NaNs are equal
/// and come last.
template <class Wide>
int compare(const Reader<Wide>& input, const sdk::AroundAxis& shape, int64_t x, int64_t y) {
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    for (int64_t inner = 0; inner < shape.inner; ++inner) {
      const Wide from_x = input[(outer * shape.size + x) * shape.inner + inner];
      const Wide from_y = input[(outer * shape.size + y) * shape.inner + inner];
      if (beats(from_x, from_y, /*is_max=*/true)) return 1;
      if (beats(from_y, from_x, /*is_max=*/true)) return -1;
    }
  }
  return 0;
}

/// Sorts the slices' numbers into `order` and returns the count of runs.
template <class Wide>
size_t find_runs(const Reader<Wide>& input, const sdk::AroundAxis& shape, int64_t* order,
                 Run* runs) {
  std::iota(order, order + shape.size, 0);
  std::sort(order, order + shape.size, [&](int64_t x, int64_t y) {
    const int sign = compare(input, shape, x, y);
    return sign != 0 ? sign < 0 : x < y;
  });
  size_t count = 0;
  for (int64_t i = 0; i < shape.size; ++i) {
    if (i == 0 || compare(input, shape, order[i - 1], order[i]) != 0) runs[count++] = {i, 0};
    ++runs[count - 1].length;
  }
  return count;
}

void write_indices(const sdk::RunContext& context, const int64_t* order,
                   std::span<const Run> runs) {
  const auto output = [&](size_t i) {
    return context.has_output(i) ? context.output(i).data<int64_t>() : nullptr;
  };
  int64_t* firsts = output(1);
  int64_t* inverse = output(2);
  int64_t* counts = output(3);
  for (int64_t i = 0; i < std::ssize(runs); ++i) {
    if (firsts != nullptr) firsts[i] = order[runs[i].start];
    if (counts != nullptr) counts[i] = runs[i].length;
    if (inverse == nullptr) continue;
    for (const int64_t slice : std::span(order + runs[i].start, runs[i].length)) inverse[slice] = i;
  }
  if (firsts != nullptr) context.shrink_output(1, std::array{std::ssize(runs)});
  if (counts != nullptr) context.shrink_output(3, std::array{std::ssize(runs)});
}

class Unique {
 public:
  struct State {
    sdk::AroundAxis shape;
    size_t order_offset;
    size_t runs_offset;
  };

  explicit Unique(const sdk::Node& node)
      : axis_(node.attribute<int64_t>("axis", 0)), is_sorted_(node.attribute<bool>("sorted")) {}

  /// The output's upper bound is the input's shape, or its flat shape where there is no axis.
  State resize(sdk::ResizeContext& context) const {
    const sdk::AroundAxis shape(context.output(0).dims(), axis_);
    return {shape, context.reserve_scratch(shape.size * sizeof(int64_t)),
            context.reserve_scratch(shape.size * sizeof(Run))};
  }

  void run(sdk::RunContext& context, const State& state) const {
    auto* order = context.scratch<int64_t>(state.order_offset);
    std::span<Run> runs(context.scratch<Run>(state.runs_offset), state.shape.size);
    visit_wide(context.input(0).dtype(), [&]<class Wide>(Wide) {
      runs = runs.first(find_runs(Reader<Wide>(context.input(0)), state.shape, order, runs.data()));
    });
    if (!is_sorted_) {
      std::sort(runs.begin(), runs.end(),
                [&](Run x, Run y) { return order[x.start] < order[y.start]; });
    }
    write_values(context, state.shape, order, runs);
    write_indices(context, order, runs);
  }

 private:
  void write_values(const sdk::RunContext& context, const sdk::AroundAxis& shape,
                    const int64_t* order, std::span<const Run> runs) const {
    const sdk::Tensor output = context.output(0);
    const size_t row_size = sdk::byte_size(output.dtype(), shape.inner);
    std::byte* target = output.bytes();
    for (int64_t outer = 0; outer < shape.outer && row_size != 0; ++outer) {
      for (const Run& run : runs) {
        std::memcpy(target,
                    context.input(0).bytes() + (outer * shape.size + order[run.start]) * row_size,
                    row_size);
        target += row_size;
      }
    }
    sdk::PerAxis dims{};
    std::copy_n(output.dims().begin(), output.rank(), dims.begin());
    dims[axis_ < 0 ? axis_ + output.rank() : axis_] = std::ssize(runs);
    context.shrink_output(0, {dims.data(), output.rank()});
  }

  int64_t axis_;
  bool is_sorted_;
};

}  // namespace

void add_unique(sdk::Backend& backend) {
  backend.add_kernel<Unique>("Unique", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
