// The discrete Fourier transform of any length in O(n log n).
#pragma once

#include <complex>
#include <cstddef>
#include <vector>

namespace tenon::reference {

using Complex = std::complex<double>;

class FourierTransform {
 public:
  explicit FourierTransform(size_t length);

  size_t length() const { return length_; }
  /// The values that the buffer of `forward` must hold.
  size_t buffer_length() const { return padded_length_; }

  /// Transforms the first length() values of the buffer in place.
  void forward(Complex* buffer) const;

 private:
  void forward_padded(Complex* buffer) const;

  size_t length_;
  size_t padded_length_;  ///< a power of two
  std::vector<Complex> twiddles_;
  /// Both empty where the length is itself a power of two.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_spectrum_;
};

}  // namespace tenon::reference
