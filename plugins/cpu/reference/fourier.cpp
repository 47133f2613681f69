// A radix-2 FFT, and Bluestein's reduction of other lengths to it.
//
// With c[j] = exp(-i pi j^2 / n), the identity jk = (j^2 + k^2 - (k - j)^2) / 2 gives
//   X[k] = c[k] * sum over j of (x[j] * c[j]) * conj(c[k - j]),
// a convolution, which two transforms of a power-of-two length compute.
#include "cpu/reference/fourier.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace tenon::reference {
namespace {

/// exp(-2 pi i * numerator / denominator)
Complex turn(size_t numerator, size_t denominator) {
  const double fraction =
      static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
  return std::polar(1.0, -2 * std::numbers::pi * fraction);
}

}  // namespace

FourierTransform::FourierTransform(size_t length)
    : length_(length),
      padded_length_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1)) {
  twiddles_.reserve(padded_length_ / 2);
  for (size_t i = 0; i < padded_length_ / 2; ++i) twiddles_.push_back(turn(i, padded_length_));
  if (padded_length_ == length) return;
  filter_spectrum_.resize(padded_length_);
  for (size_t i = 0; i < length; ++i) {
    chirp_.push_back(turn(i * i, 2 * length));
    filter_spectrum_[i] = std::conj(chirp_[i]) / static_cast<double>(padded_length_);
    filter_spectrum_[(padded_length_ - i) % padded_length_] = filter_spectrum_[i];
  }
  forward_padded(filter_spectrum_.data());
}

void FourierTransform::forward(Complex* buffer) const {
  if (chirp_.empty()) return forward_padded(buffer);
  for (size_t i = 0; i < length_; ++i) buffer[i] *= chirp_[i];
  std::fill(buffer + length_, buffer + padded_length_, 0);
  forward_padded(buffer);
  // The inverse transform is the forward one between two conjugations.
  for (size_t i = 0; i < padded_length_; ++i) {
    buffer[i] = std::conj(buffer[i] * filter_spectrum_[i]);
  }
  forward_padded(buffer);
  for (size_t i = 0; i < length_; ++i) buffer[i] = std::conj(buffer[i]) * chirp_[i];
}

void FourierTransform::forward_padded(Complex* buffer) const {
  // Each value moves to the index with its bits reversed; `reversed` counts from the top bit down.
  for (size_t i = 1, reversed = 0; i < padded_length_; ++i) {
    reversed ^= padded_length_ - (padded_length_ >> (std::countr_zero(i) + 1));
    if (i < reversed) std::swap(buffer[i], buffer[reversed]);
  }
  for (size_t half = 1; half < padded_length_; half *= 2) {
    const size_t twiddle_step = padded_length_ / (2 * half);
    for (Complex* group = buffer; group != buffer + padded_length_; group += 2 * half) {
      for (size_t i = 0; i < half; ++i) {
        const Complex odd = group[half + i] * twiddles_[i * twiddle_step];
        group[half + i] = group[i] - odd;
        group[i] += odd;
      }
    }
  }
}

}  // namespace tenon::reference
