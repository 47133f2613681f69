// Rounds a weight, one group of elements with a common scale at a time.
#include "core/quantise/weights.hpp"

#include <tenon/sdk/narrow.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/quantise/grid.hpp"

namespace tenon::core::quantise {
namespace {

std::shared_ptr<Tensor> zeros(DType dtype, Dims dims) {
  std::shared_ptr<Tensor> tensor = Tensor::allocate(dtype, std::move(dims));
  std::memset(tensor->data(), 0, tensor->byte_size());
  return tensor;
}

class WeightRounder {
 public:
  WeightRounder(const Dims& dims, int64_t block_size)
      : block_size_(block_size),
        bits_(block_size == 0 ? 8 : 4),
        integers_(zeros(block_size == 0 ? TENON_INT8 : TENON_UINT4, dims)) {
    Dims groups = {dims[0]};
    if (block_size != 0) groups.push_back(sdk::ceil_div(dims[1], block_size));
    scales_ = zeros(TENON_FLOAT32, groups);
    if (block_size != 0) zero_points_ = zeros(TENON_UINT4, groups);
  }

  /// Takes the next channel. Returns whether it is finite.
  bool add_channel(std::span<const float> channel) {
    const size_t size = block_size_ == 0 ? channel.size() : static_cast<size_t>(block_size_);
    for (size_t first = 0; first < channel.size(); first += size) {
      if (!add_group(&channel[first], std::min(size, channel.size() - first))) return false;
    }
    return true;
  }

  RoundedWeight finish(const std::string& name) const {
    return {make_constant(integers_, name + ".integers"),
            {.dtype = integers_->dtype(),
             .scales = make_constant(scales_),
             .zero_points = zero_points_ ? make_constant(zero_points_) : nullptr,
             .axis = block_size_ == 0 ? 0 : 1,
             .block_size = block_size_},
            energy_ > 0 ? std::sqrt(lost_energy_ / energy_) : 0};
  }

 private:
  bool add_group(const float* reals, size_t count) {
    Range range;
    double energy = 0;
    for (size_t i = 0; i < count; ++i) {
      range.include(reals[i]);
      energy += double{reals[i]} * reals[i];
    }
    if (!std::isfinite(energy)) return false;
    Grid grid = bits_ == 8 ? Grid::symmetric(range) : Grid::spanning(range, bits_);
    double likeness = 0;
    double steps_energy = 0;
    std::byte* const codes = integers_->data();
    for (size_t i = 0; i < count; ++i) {
      const int code = grid.nearest(reals[i]);
      sdk::store_code(codes, bits_, next_element_++, static_cast<unsigned>(code));
      const double steps = code - grid.zero_point;
      likeness += steps * reals[i];
      steps_energy += steps * steps;
    }
    // With so few levels it pays to fit the scale to the integers, by least squares.
    if (bits_ == 4 && steps_energy > 0) grid.scale = static_cast<float>(likeness / steps_energy);
    const double scale = grid.scale;
    energy_ += energy;
    lost_energy_ += std::max(energy - 2 * scale * likeness + scale * scale * steps_energy, 0.0);
    store_parameters(grid);
    return true;
  }

  void store_parameters(const Grid& grid) {
    reinterpret_cast<float*>(scales_->data())[next_group_] = grid.scale;
    if (zero_points_) {
      sdk::store_code(zero_points_->data(), bits_, next_group_,
                      static_cast<unsigned>(grid.zero_point));
    }
    ++next_group_;
  }

  int64_t block_size_;
  size_t bits_;
  std::shared_ptr<Tensor> integers_;
  std::shared_ptr<Tensor> scales_;
  std::shared_ptr<Tensor> zero_points_;
  size_t next_element_ = 0;
  size_t next_group_ = 0;
  double energy_ = 0;  // sums of squares
  double lost_energy_ = 0;
};

}  // namespace

size_t RoundedWeight::byte_size() const {
  size_t bytes = 0;
  for (const ValuePtr& part : {integers, quantisation.scales, quantisation.zero_points}) {
    if (part) bytes += part->constant()->byte_size();
  }
  return bytes;
}

std::optional<RoundedWeight> round_weight(const Value& weight, bool has_channels_in_columns,
                                          int64_t block_size) {
  const TensorPtr tensor = Tensor::aligned(weight.constant());
  const auto* const reals = reinterpret_cast<const float*>(tensor->data());
  Dims dims = tensor->dims();
  if (has_channels_in_columns) std::swap(dims[0], dims[1]);
  const auto channels = static_cast<size_t>(dims[0]);
  const size_t depth = tensor->count() / channels;

  WeightRounder rounder(dims, block_size);
  std::vector<float> column(depth);
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t i = 0; i < depth && has_channels_in_columns; ++i) {
      column[i] = reals[i * channels + channel];
    }
    const float* first = has_channels_in_columns ? column.data() : reals + channel * depth;
    if (!rounder.add_channel({first, depth})) return std::nullopt;
  }
  tensor->release_pages();
  return rounder.finish(weight.name);
}

}  // namespace tenon::core::quantise
