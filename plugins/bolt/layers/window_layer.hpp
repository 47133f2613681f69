// A layer that treats each channel alone: a depthwise Conv or a Pool.
#pragma once

#include <tenon/sdk/node.hpp>

#include <optional>
#include <string>
#include <vector>

#include "bolt/layers/packing.hpp"
#include "bolt/simd/window_rows.hpp"

namespace tenon::bolt {

class WindowLayer {
 public:
  /// Why the node is no such layer; empty if it is one, which the constructor requires.
  static std::string refusal(const sdk::Node& node);
  explicit WindowLayer(const sdk::Node& node);

  bool is_pool() const { return pooling_.has_value(); }
  Geometry geometry(sdk::Dims input, sdk::Dims output) const;
  WindowLoop loop(const Geometry& geometry) const;
  /// The estimated time for each output vector, with the input in cache.
  double nanoseconds(const Geometry& geometry) const;

 private:
  sdk::Window window_;
  std::vector<int64_t> kernel_;
  std::optional<Pooling> pooling_;
};

/// [block][tap][lane]
PackedFloats pack_depthwise(const sdk::NodeStore& store);

}  // namespace tenon::bolt
