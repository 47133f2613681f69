// A tile of a few channels by a few runs: each term is loaded once a run and used by each channel.
#include "cpu/dense/conv/runs.hpp"

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dense/conv/runs.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/finish-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace common::gemm::HWY_NAMESPACE;

/// The runs that all channels finish before the next are begun, so that their input stays in L1.
constexpr size_t runs_together = 16;

template <int64_t Channels, int64_t Runs>
HWY_INLINE void sum_terms(const RunConvolution& job, const float* weights,
                          const float* const (&sources)[Runs], Vector (&sums)[Channels][Runs]) {
  TENON_UNROLL
  for (int64_t i = 0; i < Channels; ++i) {
    TENON_UNROLL
    for (int64_t j = 0; j < Runs; ++j) sums[i][j] = hn::Zero(tag);
  }
  const int64_t terms = std::ssize(job.term_offsets);
  for (const int64_t offset : job.term_offsets) {
    Vector inputs[Runs];
    TENON_UNROLL
    for (int64_t j = 0; j < Runs; ++j) inputs[j] = hn::LoadU(tag, sources[j] + offset);
    TENON_UNROLL
    for (int64_t i = 0; i < Channels; ++i) {
      const Vector weight = hn::Set(tag, weights[i * terms]);
      TENON_UNROLL
      for (int64_t j = 0; j < Runs; ++j) sums[i][j] = hn::MulAdd(weight, inputs[j], sums[i][j]);
    }
    ++weights;
  }
}

template <int64_t Channels>
HWY_NOINLINE void convolve_channels(const RunConvolution& job, std::span<const OutputRun> runs,
                                    int64_t channel) {
  constexpr int64_t width = Channels <= 2 ? 4 : tile_vectors;
  const float* weights = job.weights + channel * std::ssize(job.term_offsets);
  common::gemm::Finish finish = job.finish.from(channel, 0);
  // A convolution has none, and the compiler can then drop the test from each store.
  finish.column_bias = nullptr;
  const int64_t stride = job.output_stride;
  float* output = job.output + channel * stride;
  const int64_t run_count = std::ssize(runs);
  for (int64_t first = 0; first < run_count; first += width) {
    const float* sources[width];
    TENON_UNROLL
    for (int64_t j = 0; j < width; ++j) {
      sources[j] = job.strip + runs[std::min(first + j, run_count - 1)].source;
    }
    Vector sums[Channels][width];
    sum_terms(job, weights, sources, sums);
    TENON_UNROLL
    for (int64_t j = 0; j < width; ++j) {
      if (first + j >= run_count) break;
      const int64_t target = runs[first + j].target;
      const int64_t count = std::min(runs[first + j].count, job.positions - target);
      TENON_UNROLL
      for (int64_t i = 0; i < Channels; ++i) {
        store_first(finished(sums[i][j], finish, i, target, count), output + i * stride + target,
                    count);
      }
    }
  }
}

void convolve_all_channels(const RunConvolution& job, std::span<const OutputRun> runs) {
  for (int64_t channel = 0; channel < job.channels;) {
    const int64_t left = job.channels - channel;
    if (left >= 4) {
      convolve_channels<4>(job, runs, channel);
    } else if (left == 3) {
      convolve_channels<3>(job, runs, channel);
    } else if (left == 2) {
      convolve_channels<2>(job, runs, channel);
    } else {
      convolve_channels<1>(job, runs, channel);
    }
    channel += std::min<int64_t>(left, 4);
  }
}

}  // namespace

void convolve(const RunConvolution& job) {
  std::span<const OutputRun> left = job.runs;
  while (left.back().target >= job.positions) left = left.first(left.size() - 1);
  const size_t together = job.channels <= 4 ? left.size() : runs_together;
  while (!left.empty()) {
    const std::span<const OutputRun> runs = left.first(std::min(together, left.size()));
    convolve_all_channels(job, runs);
    const int64_t begin = runs.front().target;
    const int64_t end = std::min(runs.back().target + runs.back().count, job.positions);
    job.finish.activate(job.output + begin, job.channels, end - begin, job.output_stride);
    left = left.subspan(runs.size());
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(convolve);

void convolve_runs(const RunConvolution& convolution) {
  TENON_DISPATCH(convolve)(convolution);
}

}  // namespace tenon::cpu
#endif
