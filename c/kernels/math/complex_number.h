// The complex scalar of kernel bodies, for the host and the GPU alike. It has the layout of
// std::complex. Real numbers convert to it, so `T{0}`, `1 - x` and `x == 0` mean the same for real
// and complex types. c/kernels/math/complex_math.h has its functions.

#ifndef BACKTAPE_C_KERNELS_MATH_COMPLEX_NUMBER_H_
#define BACKTAPE_C_KERNELS_MATH_COMPLEX_NUMBER_H_

#include <cfloat>
#include <cmath>

#include "c/core/dtype.h"
#include "c/kernels/math/host_device.h"

namespace backtape::internal {

BACKTAPE_HOST_DEVICE inline Complex128 ComplexQuotient(Complex128 x, Complex128 y);

template <typename T>
class ComplexNumber {
 public:
  using value_type = T;  // NOLINT(readability-identifier-naming): as in std::complex.

  ComplexNumber() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a real number is a complex one.
  BACKTAPE_HOST_DEVICE constexpr ComplexNumber(T real, T imag = 0) : real_(real), imag_(imag) {}
  template <typename U>
  BACKTAPE_HOST_DEVICE constexpr explicit ComplexNumber(ComplexNumber<U> other)
      : real_(static_cast<T>(other.real())), imag_(static_cast<T>(other.imag())) {}

  BACKTAPE_HOST_DEVICE constexpr T real() const { return real_; }
  BACKTAPE_HOST_DEVICE constexpr T imag() const { return imag_; }

  BACKTAPE_HOST_DEVICE friend bool operator==(ComplexNumber x, ComplexNumber y) {
    return x.real_ == y.real_ && x.imag_ == y.imag_;
  }
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator-(ComplexNumber x) {
    return {-x.real_, -x.imag_};
  }
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator+(ComplexNumber x, ComplexNumber y) {
    return {x.real_ + y.real_, x.imag_ + y.imag_};
  }
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator-(ComplexNumber x, ComplexNumber y) {
    return {x.real_ - y.real_, x.imag_ - y.imag_};
  }
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator*(ComplexNumber x, ComplexNumber y) {
    return {x.real_ * y.real_ - x.imag_ * y.imag_, x.real_ * y.imag_ + x.imag_ * y.real_};
  }
  // Overflows or underflows only if the quotient does. Zero divides each part by itself.
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator/(ComplexNumber x, ComplexNumber y) {
    // Complex128, named so that it is looked at only once this class is complete.
    using Wide = ComplexNumber<decltype(T{} + 0.0)>;
    return ComplexNumber(ComplexQuotient(Wide(x), Wide(y)));
  }

  // A real factor scales each part, so an infinite part does not turn the other into NaN.
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator*(ComplexNumber x, T y) {
    return {x.real_ * y, x.imag_ * y};
  }
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator*(T x, ComplexNumber y) { return y * x; }
  BACKTAPE_HOST_DEVICE friend ComplexNumber operator/(ComplexNumber x, T y) {
    return {x.real_ / y, x.imag_ / y};
  }

  BACKTAPE_HOST_DEVICE ComplexNumber& operator+=(ComplexNumber y) { return *this = *this + y; }
  BACKTAPE_HOST_DEVICE ComplexNumber& operator-=(ComplexNumber y) { return *this = *this - y; }
  BACKTAPE_HOST_DEVICE ComplexNumber& operator*=(ComplexNumber y) { return *this = *this * y; }
  BACKTAPE_HOST_DEVICE ComplexNumber& operator/=(ComplexNumber y) { return *this = *this / y; }

 private:
  T real_;
  T imag_;
};

// The larger magnitude of the two parts.
BACKTAPE_HOST_DEVICE inline double LargerPart(Complex128 x) {
  const double real = std::abs(x.real());
  const double imag = std::abs(x.imag());
  return real > imag ? real : imag;
}

// x * 2^exponent.
BACKTAPE_HOST_DEVICE inline Complex128 TimesPowerOfTwo(Complex128 x, int exponent) {
  return {std::scalbn(x.real(), exponent), std::scalbn(x.imag(), exponent)};
}

BACKTAPE_HOST_DEVICE inline Complex128 ComplexQuotient(Complex128 x, Complex128 y) {
  const auto textbook = [](Complex128 top, Complex128 bottom) {
    return top * Complex128(bottom.real(), -bottom.imag()) /
           (bottom.real() * bottom.real() + bottom.imag() * bottom.imag());
  };
  if (y.imag() == 0) return x / y.real();
  const double x_size = LargerPart(x);
  const double y_size = LargerPart(y);
  const auto moderate = [](double size) { return size > 0x1p-250 && size < 0x1p250; };
  if (moderate(y_size) && (moderate(x_size) || x_size == 0)) return textbook(x, y);

  if (y.real() == 0) return Complex128(x.imag(), -x.real()) / y.imag();
  if (y_size > DBL_MAX) return x / y_size;
  // Powers of two scale exactly.
  const auto exponent = [](double size) {
    return size > 0 && size <= DBL_MAX ? std::ilogb(size) : 0;
  };
  const int x_exponent = exponent(x_size);
  const int y_exponent = exponent(y_size);
  return TimesPowerOfTwo(textbook(TimesPowerOfTwo(x, -x_exponent), TimesPowerOfTwo(y, -y_exponent)),
                         x_exponent - y_exponent);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_COMPLEX_NUMBER_H_
