// Gather, GatherElements and GatherND, for any dtype. Every index is checked.
#include <tenon/sdk/broadcast.hpp>

#include <cstring>
#include <utility>

#include "common/checked_index.hpp"
#include "common/cost.hpp"
#include "common/words.hpp"
#include "cpu/vector/kernels.hpp"

namespace tenon::cpu {
namespace {

using common::checked_index;

/// Calls `body(data, indices, output, begin, end)`, with typed pointers, on ranges of the output's
/// slices of `slice` elements.
template <class Body>
void for_slices(const sdk::RunContext& context, int64_t slice, const Body& body) {
  const sdk::Tensor output = context.output(0);
  const sdk::Tensor indices = context.input(1);
  const auto element_size = static_cast<int64_t>(sdk::byte_size(output.dtype()));
  const auto bytes = static_cast<double>(slice * element_size);
  const size_t grain = common::grain_for(1 + common::traffic_nanoseconds(bytes));
  const auto count = static_cast<size_t>(common::quotient(output.count(), slice));
  context.parallel_for(count, grain, [&](size_t first, size_t last) {
    common::with_word(element_size, [&]<class Word>(Word) {
      const auto with_indices = [&](const auto* typed_indices) {
        body(reinterpret_cast<const Word*>(context.input(0).bytes()), typed_indices,
             reinterpret_cast<Word*>(output.bytes()), static_cast<int64_t>(first),
             static_cast<int64_t>(last));
      };
      if (indices.dtype() == TENON_INT32) return with_indices(indices.data<const int32_t>());
      with_indices(indices.data<const int64_t>());
    });
  });
}

template <class Word>
void copy_slice(const Word* from, int64_t slice, Word* to) {
  if (slice == 1) {
    *to = *from;
  } else {
    std::memcpy(to, from, static_cast<size_t>(slice) * sizeof(Word));
  }
}

struct Gathering {
  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const double bytes = 2 * common::hint_bytes(node.output(0)) + common::hint_bytes(node.input(1));
    offer.set_cost(common::estimate_cost(0, bytes, offer.thread_count()));
  }
};

struct Gather : Gathering {
  static constexpr const char* name = "gather";

  explicit Gather(const sdk::Node& node) : axis(node.attribute<int64_t>("axis")) {}

  void run(sdk::RunContext& context) const {
    const sdk::AroundAxis shape(context.input(0).dims(), axis);
    const int64_t index_count = context.input(1).count();
    for_slices(context, shape.inner,
               [=](const auto* data, const auto* indices, auto* to, int64_t begin, int64_t end) {
                 const int64_t outer = common::quotient(begin, index_count);
                 data += outer * shape.size * shape.inner;
                 for (int64_t i = begin, next = begin - outer * index_count; i < end; ++i) {
                   const int64_t index = checked_index(indices[next], shape.size);
                   copy_slice(data + index * shape.inner, shape.inner, to + i * shape.inner);
                   if (++next < index_count) continue;
                   next = 0;
                   data += shape.size * shape.inner;
                 }
               });
  }

  int64_t axis;
};

struct GatherElements : Gathering {
  static constexpr const char* name = "gather-elements";

  explicit GatherElements(const sdk::Node& node) : axis(node.attribute<int64_t>("axis")) {}

  void run(sdk::RunContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::Dims row_dims = context.output(0).dims().first(input.rank() - 1);
    const int64_t width = context.output(0).dim(-1);
    const int64_t size = input.dim(axis);
    sdk::PerAxis strides = input.strides();
    const size_t index_axis = static_cast<size_t>(axis) + (axis < 0 ? input.rank() : 0);
    const int64_t index_stride = std::exchange(strides[index_axis], 0);
    const int64_t column_stride = strides[row_dims.size()];
    for_slices(context, width,
               [&](const auto* data, const auto* indices, auto* to, int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row) {
                   const auto* from = data + sdk::strided_offset(row, row_dims, strides);
                   for (int64_t i = 0; i < width; ++i) {
                     const int64_t index = checked_index(indices[row * width + i], size);
                     to[row * width + i] = from[index * index_stride + i * column_stride];
                   }
                 }
               });
  }

  int64_t axis;
};

struct GatherND : Gathering {
  static constexpr const char* name = "gather-nd";

  explicit GatherND(const sdk::Node& node) : batch_rank(node.attribute<size_t>("batch_dims")) {}

  void run(sdk::RunContext& context) const {
    const sdk::Dims dims = context.input(0).dims();
    const sdk::Dims index_dims = context.input(1).dims();
    const auto depth = static_cast<size_t>(index_dims.back());
    const sdk::Dims indexed = dims.subspan(batch_rank, depth);
    const int64_t slice = sdk::product(dims.subspan(batch_rank + depth));
    const int64_t per_batch =
        sdk::product(index_dims.first(index_dims.size() - 1).subspan(batch_rank));
    for_slices(context, slice,
               [=](const auto* data, const auto* indices, auto* to, int64_t begin, int64_t end) {
                 indices += begin * std::ssize(indexed);
                 for (int64_t i = begin; i < end; ++i) {
                   int64_t position = common::quotient(i, per_batch);
                   for (const int64_t size : indexed) {
                     position = position * size + checked_index(*indices++, size);
                   }
                   copy_slice(data + position * slice, slice, to + i * slice);
                 }
               });
  }

  size_t batch_rank;
};

}  // namespace

void add_gathers(sdk::Backend& backend) {
  backend.add_kernel<Gather>("Gather", TENON_DTYPE_ANY);
  backend.add_kernel<GatherElements>("GatherElements", TENON_DTYPE_ANY);
  backend.add_kernel<GatherND>("GatherND", TENON_DTYPE_ANY);
}

}  // namespace tenon::cpu
