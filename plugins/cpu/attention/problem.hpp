// One ScaledAttention: its sizes and rules, and where each head's operands lie.
#pragma once

#include <tenon/sdk/context.hpp>

#include <algorithm>

#include "common/gemm/grid.hpp"
#include "common/gemm/pack.hpp"

namespace tenon::cpu::attention {

namespace gemm = common::gemm;

struct Problem {
  /// The keys that `causal` and `window` leave to any of these queries.
  gemm::Range keys_seen_by(gemm::Range some) const {
    const int64_t end = std::clamp<int64_t>(own_key(some.end - 1) - least_age() + 1, 0, keys);
    return {std::clamp<int64_t>(own_key(some.begin) - most_age(), 0, end), end};
  }

  int64_t own_key(int64_t query) const { return query + keys - queries; }
  /// A query sees the keys that lie from least_age() to most_age() before its own.
  int64_t least_age() const { return is_causal ? 0 : -queries; }
  int64_t most_age() const { return window > 0 ? window - 1 : keys; }
  int64_t group_size() const { return heads / groups; }

  float scale = 1;
  float softcap = 0;
  bool is_causal = false;
  int64_t window = 0;

  int64_t batch = 0;
  int64_t heads = 0;
  int64_t groups = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t size = 0;
  int64_t value_size = 0;
};

/// One head's part of the mask: floats, bools or, with neither, nothing.
struct Mask {
  bool is_present() const { return floats != nullptr || bools != nullptr; }
  /// What is added to one query's scores. It lies in the mask itself, or else is put in `room`.
  const float* row(int64_t query, gemm::Range keys, float* room) const;

  const float* floats = nullptr;
  const uint8_t* bools = nullptr;
  int64_t query_stride = 0;
  int64_t key_stride = 0;
};

struct Head {
  gemm::StridedMatrix queries;
  gemm::StridedMatrix keys;
  gemm::StridedMatrix values;
  Mask mask;
  float* result;
  int64_t result_stride;
};

/// The tensors of one run.
class Tensors {
 public:
  Tensors(const Problem& problem, const sdk::RunContext& context);

  Head head(int64_t item, int64_t head) const;

 private:
  /// An axis of length 1 has the stride 0.
  struct Strided {
    Strided() = default;
    explicit Strided(const sdk::Tensor& tensor);

    int64_t offset(int64_t item, int64_t head) const {
      return item * strides[0] + head * strides[1];
    }
    gemm::StridedMatrix matrix(int64_t item, int64_t head) const;

    const std::byte* data = nullptr;
    std::array<int64_t, 4> strides{};
  };

  const Problem* problem_;
  Strided queries_;
  Strided keys_;
  Strided values_;
  Strided mask_;
  bool mask_has_bools_ = false;
  float* result_;
};

}  // namespace tenon::cpu::attention
