// Powers of complex scalars, for the host and the GPU alike. The branch cut is that of `Log`.

#ifndef BACKTAPE_C_KERNELS_MATH_COMPLEX_POWER_H_
#define BACKTAPE_C_KERNELS_MATH_COMPLEX_POWER_H_

#include <cfloat>
#include <cmath>

#include "c/core/dtype.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/complex_number.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal::math {

// By repeated squaring, which leaves i * i exactly -1. `exponent` is positive.
BACKTAPE_HOST_DEVICE inline Complex128 WholePower(Complex128 x, int exponent) {
  for (; exponent % 2 == 0; exponent /= 2) x *= x;
  Complex128 power = x;
  while ((exponent /= 2) > 0) {
    x *= x;
    if (exponent % 2 != 0) power *= x;
  }
  return power;
}

BACKTAPE_HOST_DEVICE inline Complex128 RealPower(Complex128 x, double exponent) {
  if (exponent == 0) return 1;
  if (exponent == 1) return x;
  if (x.imag() == 0 && x.real() >= 0) return std::pow(std::abs(x.real()), exponent);
  constexpr double kMostFactors = 1024;
  if (const double factors = std::abs(exponent);
      factors <= kMostFactors && factors == std::floor(factors)) {
    const Complex128 power = WholePower(x, static_cast<int>(factors));
    // Out of range, the products have lost their digits or made a NaN of infinities.
    const double size = std::abs(power.real()) + std::abs(power.imag());
    if (size >= DBL_MIN && size <= DBL_MAX) return exponent > 0 ? power : Complex128(1) / power;
  }
  return Exp(Log(x) * exponent);
}

// Anything to the power 0 is 1, and 0 to a power whose real part is positive is 0.
template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Pow(ComplexNumber<T> x, ComplexNumber<T> y) {
  if (y.imag() == 0) return ComplexNumber<T>(RealPower(Complex128(x), y.real()));
  if (x == 0) return y.real() > 0 ? ComplexNumber<T>(0) : ComplexNumber<T>(kNan<T>, kNan<T>);
  return ComplexNumber<T>(Exp(Log(Complex128(x)) * Complex128(y)));
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_COMPLEX_POWER_H_
