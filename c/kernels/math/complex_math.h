// The functions of c/kernels/math/math.h for complex scalars, and those that take a complex number
// apart. Branch cuts lie on the negative real axis, where the sign of a zero picks the side. No
// function overflows on the way to a result that fits.

#ifndef BACKTAPE_C_KERNELS_MATH_COMPLEX_MATH_H_
#define BACKTAPE_C_KERNELS_MATH_COMPLEX_MATH_H_

#include <cmath>
#include <type_traits>

#include "c/core/dtype.h"
#include "c/kernels/math/complex_number.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal::math {

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Add(ComplexNumber<T> x, ComplexNumber<T> y) {
  return x + y;
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Subtract(ComplexNumber<T> x, ComplexNumber<T> y) {
  return x - y;
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Multiply(ComplexNumber<T> x, ComplexNumber<T> y) {
  return x * y;
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Negate(ComplexNumber<T> x) {
  return -x;
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Conj(ComplexNumber<T> x) {
  return {x.real(), -x.imag()};
}

template <Real T>
BACKTAPE_HOST_DEVICE T Conj(T x) {
  return x;
}

// The modulus.
template <typename T>
BACKTAPE_HOST_DEVICE T Abs(ComplexNumber<T> x) {
  return std::hypot(x.real(), x.imag());
}

// The argument, from -pi to pi.
template <typename T>
BACKTAPE_HOST_DEVICE T Angle(ComplexNumber<T> x) {
  return std::atan2(x.imag(), x.real());
}

// x / |x|, or 0 at 0.
template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Direction(ComplexNumber<T> x) {
  if (x == 0) return 0;
  const Complex128 wide(x);
  const double size = LargerPart(wide);
  const auto scaled_part = [size](double part) {
    return std::abs(part) == size ? std::copysign(1.0, part) : part / size;
  };
  const Complex128 scaled(scaled_part(wide.real()), scaled_part(wide.imag()));
  return ComplexNumber<T>(scaled /
                          std::sqrt(scaled.real() * scaled.real() + scaled.imag() * scaled.imag()));
}

// The root whose real part is not negative.
template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Sqrt(ComplexNumber<T> x) {
  if (x == 0) return {0, x.imag()};
  if (std::abs(x.imag()) == kInfinity<T>) return {kInfinity<T>, x.imag()};
  const double size = LargerPart(Complex128(x));
  const double root_scale = size > 0x1p1020 ? 0.5 : size < 0x1p-1000 ? 0x1p30 : 1;
  const Complex128 scaled = Complex128(x) * (root_scale * root_scale);
  const double larger = std::sqrt((std::abs(scaled.real()) + Abs(scaled)) / 2) / root_scale;
  const double smaller = std::abs(x.imag()) / (2 * larger);
  const bool on_right = x.real() >= 0;
  return ComplexNumber<T>(
      Complex128(on_right ? larger : smaller,
                 std::copysign(on_right ? smaller : larger, static_cast<double>(x.imag()))));
}

// Beyond this, exp, cosh and sinh may overflow though their product with a sine does not.
inline constexpr double kLargeExponent = 709;

// factor * e^exponent for a large exponent, where 0 stays 0.
BACKTAPE_HOST_DEVICE inline double TimesLargeExp(double factor, double exponent) {
  if (factor == 0) return factor;
  const double root = std::exp(exponent / 4);
  return factor * root * root * root * root;
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Exp(ComplexNumber<T> x) {
  if (x.imag() == 0) return {std::exp(x.real()), x.imag()};
  if (x.real() == -kInfinity<T>) return 0;
  const Complex128 wide(x);
  const Complex128 turn(std::cos(wide.imag()), std::sin(wide.imag()));
  return ComplexNumber<T>(wide.real() > kLargeExponent
                              ? Complex128(TimesLargeExp(turn.real(), wide.real()),
                                           TimesLargeExp(turn.imag(), wide.real()))
                              : turn * std::exp(wide.real()));
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Log(ComplexNumber<T> x) {
  constexpr double kLn2 = 0.6931471805599453;
  const Complex128 wide(x);
  const double size = LargerPart(wide);
  double log_modulus = 0;
  if (size > 0.5 && size < 2) {
    // Near the unit circle, the logarithm of a rounded modulus would keep few digits.
    const double other = std::abs(wide.real()) == size ? wide.imag() : wide.real();
    log_modulus = std::log1p((size - 1) * (size + 1) + other * other) / 2;
  } else {
    const int exponent = size > 0x1p1020 ? -2 : size < 0x1p-1000 ? 60 : 0;
    log_modulus = std::log(Abs(TimesPowerOfTwo(wide, exponent))) - exponent * kLn2;
  }
  return {static_cast<T>(log_modulus), Angle(x)};
}

// (real * cosh(t), imag * sinh(t)), which is the form of both the sine and the cosine.
BACKTAPE_HOST_DEVICE inline Complex128 TimesCoshAndSinh(double real, double imag, double t) {
  if (std::abs(t) > kLargeExponent) {
    return {TimesLargeExp(real / 2, std::abs(t)),
            TimesLargeExp((t < 0 ? -imag : imag) / 2, std::abs(t))};
  }
  return {real * std::cosh(t), imag * std::sinh(t)};
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Sin(ComplexNumber<T> x) {
  const double angle = x.real();
  return ComplexNumber<T>(TimesCoshAndSinh(std::sin(angle), std::cos(angle), x.imag()));
}

template <typename T>
BACKTAPE_HOST_DEVICE ComplexNumber<T> Cos(ComplexNumber<T> x) {
  const double angle = x.real();
  return ComplexNumber<T>(TimesCoshAndSinh(std::cos(angle), -std::sin(angle), x.imag()));
}

// To a real type, drops the imaginary part, though everything but zero is a true bool.
template <typename To, typename From>
  requires(ComplexElement<To> || ComplexElement<From>)
BACKTAPE_HOST_DEVICE To Convert(From x) {
  if constexpr (!ComplexElement<From>) {
    return To(Convert<PartOf<To>>(x));
  } else if constexpr (ComplexElement<To>) {
    return To(x);
  } else if constexpr (std::is_same_v<To, bool>) {
    return !(x == 0);
  } else {
    return Convert<To>(x.real());
  }
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_COMPLEX_MATH_H_
