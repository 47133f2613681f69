// Gather, GatherElements and GatherND, which move bytes and so take every dtype.
#include <cstring>

#include "cpu/reference/indexing.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

template <class Indices>
void gather(const sdk::RunContext& context, const Indices& indices) {
  const sdk::Tensor data = context.input(0);
  const size_t element_size = sdk::byte_size(data.dtype());
  const size_t slice_size = indices.slice() * element_size;
  std::byte* target = context.output(0).bytes();
  for (int64_t i = 0, count = indices.count(); i < count; ++i) {
    std::memcpy(target + i * slice_size, data.bytes() + indices.offset(i) * element_size,
                slice_size);
  }
}

/// Gather's indices, which are used again for each position before the axis.
class AxisIndices {
 public:
  AxisIndices(const sdk::Tensor& data, const sdk::Tensor& indices, int64_t axis)
      : indices_(indices), index_count_(indices.count()), data_(data.dims(), axis) {}

  int64_t count() const { return data_.outer * index_count_; }
  int64_t slice() const { return data_.inner; }

  int64_t offset(int64_t i) const {
    const int64_t index = checked_index(indices_[i % index_count_], data_.size);
    return (i / index_count_ * data_.size + index) * data_.inner;
  }

 private:
  Reader<int64_t> indices_;
  int64_t index_count_;
  sdk::AroundAxis data_;
};

template <class Indices>
struct GatherAlongAxis {
  explicit GatherAlongAxis(const sdk::Node& node) : axis(node.attribute<int64_t>("axis")) {}

  void run(sdk::RunContext& context) const {
    gather(context, Indices(context.input(0), context.input(1), axis));
  }

  int64_t axis;
};

struct GatherND {
  explicit GatherND(const sdk::Node& node) : batch_rank(node.attribute<size_t>("batch_dims")) {}

  void run(sdk::RunContext& context) const {
    gather(context, TupleIndices(context.input(0), context.input(1), batch_rank));
  }

  size_t batch_rank;
};

}  // namespace

void add_gathers(sdk::Backend& backend) {
  backend.add_kernel<GatherAlongAxis<AxisIndices>>("Gather", TENON_DTYPE_ANY);
  backend.add_kernel<GatherAlongAxis<ElementIndices>>("GatherElements", TENON_DTYPE_ANY);
  backend.add_kernel<GatherND>("GatherND", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
