// What the algorithms for a Conv that is not depthwise have in common.
#pragma once

#include <tenon/sdk/context.hpp>
#include <tenon/sdk/store.hpp>

#include <functional>
#include <memory>

#include "bolt/geometry.hpp"
#include "bolt/layers/convolution.hpp"
#include "bolt/layers/finisher.hpp"

namespace tenon::bolt {

/// What a plan depends on besides the weights.
struct Conditions {
  Geometry geometry;
  size_t threads;
  /// What a task may keep in cache, in bytes.
  int64_t budget;
  /// The epilogue's time for each vector.
  double epilogue_nanoseconds;
  /// Whether the input's channels are multiplied by factors first. For a pointwise Conv alone.
  bool scaled = false;
};

struct Call {
  const sdk::RunContext& context;
  const float* input;
  /// One factor for each channel of each image, in blocks; or null.
  const float* scale;
  /// One; with factors, either is zero if its one image is broadcast over the batch.
  int64_t input_step;
  int64_t scale_step;
  const float* bias;
  const Finisher& finisher;
  float* output;
};

/// A convolution that is planned for one shape.
using Runner = std::function<void(const Call&)>;

/// Holds the weights in its own layout.
class Algorithm {
 public:
  Algorithm() = default;
  Algorithm(const Algorithm&) = delete;
  Algorithm& operator=(const Algorithm&) = delete;
  virtual ~Algorithm() = default;

  /// Reserves scratch memory. The runner must not outlive the algorithm.
  virtual Runner plan(const Conditions& conditions, sdk::ResizeContext& context) const = 0;
};

/// An entry of the algorithm map.
struct AlgorithmEntry {
  const char* name;
  /// Whether it can run the convolution at every size. `geometry` is that of any one size.
  bool (*applies)(const Convolution& convolution, const Geometry& geometry);
  double (*nanoseconds)(const Convolution& convolution, const Conditions& conditions);
  /// How many times larger the weights are once packed.
  double growth;
  std::unique_ptr<Algorithm> (*make)(const Convolution& convolution, const sdk::NodeStore& store);
};

template <class Made>
std::unique_ptr<Algorithm> make_algorithm(const Convolution& convolution,
                                          const sdk::NodeStore& store) {
  return std::make_unique<Made>(convolution, convolution.filter(store.node()), store);
}

extern const AlgorithmEntry direct_entry;
extern const AlgorithmEntry winograd2_entry;
extern const AlgorithmEntry winograd2x4_entry;
extern const AlgorithmEntry winograd4_entry;
extern const AlgorithmEntry winograd6_entry;
extern const AlgorithmEntry lean_winograd_entry;
extern const AlgorithmEntry transposed_entry;

}  // namespace tenon::bolt
