// A draft's random choices of numbers, dtypes and shapes.
//
// They use the engine's own numbers, as the standard's distributions differ between libraries.
#include <algorithm>
#include <numeric>

#include "cli/check/cases/draft.hpp"

namespace tenon::cli {
namespace {

/// The data set in which a dimension may be 0.
constexpr size_t empty_data_set = 2;

bool is_in(Domain domain, tenon_dtype dtype) {
  switch (domain) {
    case Domain::floats:
      return sdk::is_float(dtype);
    case Domain::integers:
      return sdk::is_integer(dtype);
    case Domain::bools:
      return dtype == TENON_BOOL;
    case Domain::numbers:
      return dtype != TENON_BOOL;
    default:
      return true;
  }
}

}  // namespace

Extent Extent::map(const std::function<int64_t(int64_t)>& change) const {
  Extent result;
  std::ranges::transform(sizes, result.sizes.begin(), change);
  return result;
}

Extent Extent::operator+(const Extent& other) const {
  Extent sum;
  std::ranges::transform(sizes, other.sizes, sum.sizes.begin(), std::plus());
  return sum;
}

Extent Extent::operator*(int64_t factor) const {
  return map([&](int64_t size) { return size * factor; });
}

Shape operator+(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

int64_t Draft::number(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
}

Integers Draft::numbers(size_t count, int64_t low, int64_t high) {
  Integers drawn(count);
  for (int64_t& each : drawn) each = number(low, high);
  return drawn;
}

bool Draft::chance(double share) {
  return static_cast<double>(number(0, 9999)) < 10000 * share * terms_.boldness;
}

Integers Draft::permutation(int64_t count) {
  Integers order(static_cast<size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 1; i < count; ++i) std::swap(at_axis(order, i), at_axis(order, number(0, i)));
  return order;
}

int64_t Draft::axis(const Shape& shape) {
  return chance(0.7) ? number(-std::ssize(shape), std::ssize(shape) - 1) : -1;
}

tenon_dtype Draft::dtype(Domain domain) {
  if (terms_.dtype == TENON_DTYPE_ANY) return any_dtype(domain);
  if (!is_in(domain, terms_.dtype) || sdk::is_narrow(terms_.dtype)) throw Unsuited();
  return terms_.dtype;
}

tenon_dtype Draft::any_dtype(Domain domain) {
  std::vector<tenon_dtype> fitting;
  for (const sdk::DTypeInfo& info : sdk::dtypes) {
    if (is_in(domain, info.dtype)) fitting.push_back(info.dtype);
  }
  return at_axis(fitting, chance(0.6) ? number(0, std::ssize(fitting) - 1) : 0);
}

int64_t Draft::size(int64_t low, int64_t high, int64_t typical) {
  if (terms_.scale == DraftTerms::Scale::typical) return std::max(low, typical);
  if (terms_.scale == DraftTerms::Scale::small) return number(low, high);
  return number(std::max(low, typical / 3), std::max(high, typical * 3 / 4));
}

Extent Draft::extent(int64_t low, int64_t high, int64_t typical) {
  if (is_static_ || !chance(0.75)) return size(low, high, typical);
  return Extent().map([&](int64_t) { return size(low, high, typical); });
}

Extent Draft::or_empty(Extent extent) {
  if (!is_static_ && chance(0.6)) extent.sizes[empty_data_set] = 0;
  return extent;
}

Shape Draft::shape(int64_t least_rank, int64_t most_rank) {
  const int64_t rank =
      chance(1) ? number(least_rank, most_rank) : std::clamp<int64_t>(3, least_rank, most_rank);
  if (rank == 0) return {};
  const int64_t long_axis = chance(0.5) ? number(0, rank - 1) : rank - 1;
  Shape shape;
  for (int64_t i = 0; i < rank; ++i) {
    constexpr std::array<int64_t, 6> typical = {1, 256, 20, 7, 4, 3};
    shape.push_back(i == long_axis ? extent(1, pick({70, 20, 300}), 256)
                                   : extent(1, rank > 3 ? 3 : 5, at_axis(typical, rank - 1)));
  }
  Extent& emptied = at_axis(shape, number(0, rank - 1));
  emptied = or_empty(emptied);
  return shape;
}

Shape Draft::broadcast_to(Shape shape) {
  if (!chance(0.6)) return shape;
  for (Extent& each : shape) each = chance(0.4) ? 1 : each;
  if (chance(0.5)) shape.erase(shape.begin(), shape.begin() + number(0, std::ssize(shape)));
  return shape;
}

}  // namespace tenon::cli
