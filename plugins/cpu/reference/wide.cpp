// The loads and stores behind Reader and Writer, compiled once.
#include "cpu/reference/wide.hpp"

#include <limits>

#include "common/scalar.hpp"

namespace tenon::reference {
namespace {

template <class Wide, class Stored>
Wide load(const void* data, int64_t index) {
  return common::convert<Wide>(static_cast<const Stored*>(data)[index]);
}

template <class Wide, class Stored>
void store(void* data, int64_t index, Wide value) {
  static_cast<Stored*>(data)[index] = common::convert<Stored>(value);
}

}  // namespace

template <class Wide>
Reader<Wide>::Reader(const sdk::Tensor& tensor)
    : data_(tensor.bytes()), load_(sdk::visit_dtype(tensor.dtype(), []<class Stored>(Stored) {
        return &load<Wide, Stored>;
      })) {}

template <class Wide>
Writer<Wide>::Writer(const sdk::Tensor& tensor)
    : data_(tensor.bytes()), store_(sdk::visit_dtype(tensor.dtype(), []<class Stored>(Stored) {
        return &store<Wide, Stored>;
      })) {}

template <class Wide>
Wide extreme_of_nothing(tenon_dtype dtype, bool is_max) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (dtype == TENON_BOOL) return is_max ? 0 : 1;
  return sdk::visit_dtype(dtype, [&]<class Stored>(Stored) {
    return common::convert<Wide>(common::convert<Stored>(is_max ? -infinity : infinity));
  });
}

template class Reader<double>;
template class Reader<int64_t>;
template class Reader<uint64_t>;
template class Writer<double>;
template class Writer<int64_t>;
template class Writer<uint64_t>;
template double extreme_of_nothing(tenon_dtype, bool);
template int64_t extreme_of_nothing(tenon_dtype, bool);
template uint64_t extreme_of_nothing(tenon_dtype, bool);

}  // namespace tenon::reference
