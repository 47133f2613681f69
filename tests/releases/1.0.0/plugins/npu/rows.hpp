// The accelerator's format: a float32 matrix as bfloat16, each row padded to whole vectors.
#pragma once

#include <tenon/plugin.hpp>

namespace npu {

using tenon::sdk::BFloat16;

struct Rows {
  static constexpr int64_t lanes = 16;

  /// In elements. Nothing reads the padding.
  static int64_t pitch(int64_t width) { return tenon::sdk::round_up(width, lanes); }

  static size_t byte_size(tenon_dtype /*dtype*/, tenon::sdk::Dims dims) {
    return static_cast<size_t>(dims[0] * pitch(dims[1])) * sizeof(BFloat16);
  }

  static void pack(const tenon::sdk::Tensor& plain, const tenon::sdk::Tensor& packed) {
    const float* from = plain.data<float>();
    auto* to = reinterpret_cast<BFloat16*>(packed.bytes());
    const int64_t width = plain.dim(1);
    for (int64_t row = 0; row < plain.dim(0); ++row, from += width, to += pitch(width)) {
      for (int64_t i = 0; i < pitch(width); ++i) to[i] = BFloat16(i < width ? from[i] : 0.0F);
    }
  }

  static void unpack(const tenon::sdk::Tensor& packed, const tenon::sdk::Tensor& plain) {
    const auto* from = reinterpret_cast<const BFloat16*>(packed.bytes());
    auto* to = plain.data<float>();
    const int64_t width = plain.dim(1);
    for (int64_t row = 0; row < plain.dim(0); ++row, from += pitch(width), to += width) {
      for (int64_t i = 0; i < width; ++i) to[i] = static_cast<float>(from[i]);
    }
  }
};

}  // namespace npu
