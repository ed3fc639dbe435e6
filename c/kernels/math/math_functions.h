// The scalar functions that only the elementwise ops need, for the host and the GPU alike. Most
// come from the C library, or from CUDA's on the device.
//
// Like those of c/kernels/math/math.h, each refuses a vector. c/kernels/cpu/simd/vector_functions.h
// overloads the ones that training spends its time in.

#ifndef BACKTAPE_C_KERNELS_MATH_MATH_FUNCTIONS_H_
#define BACKTAPE_C_KERNELS_MATH_MATH_FUNCTIONS_H_

#include <cmath>
#include <concepts>
#include <type_traits>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal::math {

inline constexpr double kTwoOverRootPi = 1.1283791670955126;

#define BACKTAPE_FROM_C_LIBRARY(name, function) \
  template <std::floating_point T>              \
  BACKTAPE_HOST_DEVICE T name(T x) {            \
    return std::function(x);                    \
  }
BACKTAPE_FROM_C_LIBRARY(Floor, floor)
BACKTAPE_FROM_C_LIBRARY(Ceil, ceil)
BACKTAPE_FROM_C_LIBRARY(Round, rint)
BACKTAPE_FROM_C_LIBRARY(Expm1, expm1)
BACKTAPE_FROM_C_LIBRARY(Sin, sin)
BACKTAPE_FROM_C_LIBRARY(Cos, cos)
BACKTAPE_FROM_C_LIBRARY(Tan, tan)
BACKTAPE_FROM_C_LIBRARY(Asin, asin)
BACKTAPE_FROM_C_LIBRARY(Acos, acos)
BACKTAPE_FROM_C_LIBRARY(Atan, atan)
BACKTAPE_FROM_C_LIBRARY(Sinh, sinh)
BACKTAPE_FROM_C_LIBRARY(Cosh, cosh)
BACKTAPE_FROM_C_LIBRARY(Asinh, asinh)
BACKTAPE_FROM_C_LIBRARY(Acosh, acosh)
BACKTAPE_FROM_C_LIBRARY(Atanh, atanh)
BACKTAPE_FROM_C_LIBRARY(Erf, erf)
BACKTAPE_FROM_C_LIBRARY(Erfc, erfc)
#undef BACKTAPE_FROM_C_LIBRARY

// The size of `magnitude` with the sign of `sign`.
template <std::floating_point T>
BACKTAPE_HOST_DEVICE T CopySign(T magnitude, T sign) {
  return std::copysign(magnitude, sign);
}

// exp(head + rest), without rounding the sum.
template <std::floating_point T>
BACKTAPE_HOST_DEVICE T ExpOfSum(T head, T rest) {
  return Exp(head) * Exp(rest);
}

// first + z * (second + z * (...)).
template <std::floating_point T, typename... Rest>
BACKTAPE_HOST_DEVICE T Polynomial(T z, T first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return first;
  } else {
    return first + z * Polynomial(z, rest...);
  }
}

// Whether a condition holds in any lane, of which a scalar has one.
BACKTAPE_HOST_DEVICE inline bool InAnyLane(bool condition) { return condition; }

// The lowest integer stays as it is.
template <std::integral T>
BACKTAPE_HOST_DEVICE T Abs(T x) {
  return std::is_unsigned_v<T> || x > 0 ? x : Negate(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Atan2(T y, T x) {
  return std::atan2(y, x);
}

// Infinite if either is, even beside a NaN.
template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Hypot(T x, T y) {
  return std::hypot(x, y);
}

// x / Hypot(x, y), even where the length overflows or is infinite, and 0 at the origin.
template <std::floating_point T>
BACKTAPE_HOST_DEVICE T HypotSlope(T x, T y) {
  if (x == 0 && y == 0) return x;
  const T size = Abs(x) > Abs(y) ? Abs(x) : Abs(y);
  const T a = Abs(x) == size ? CopySign(T{1}, x) : x / size;
  const T b = Abs(y) == size ? 1 : y / size;
  return a / Sqrt(a * a + b * b);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Pow(T x, T y) {
  return std::pow(x, y);
}

// Wraps. A negative `y` counts as 0.
template <std::integral T>
BACKTAPE_HOST_DEVICE T Pow(T x, T y) {
  T power = 1;
  for (; y > 0; y /= 2, x = Multiply(x, x)) {
    if (y % 2 != 0) power = Multiply(power, x);
  }
  return power;
}

// Whether a division that rounded toward zero, and left `remainder`, went above the quotient.
template <Real T>
BACKTAPE_HOST_DEVICE bool WasRoundedUp(T remainder, T divisor) {
  if constexpr (std::is_signed_v<T>) {
    return divisor < 0 ? remainder > 0 : remainder < 0;
  } else {
    return false;
  }
}

// The processor traps on a divisor of 0, and on the lowest integer over -1. Here the first gives 0
// and the second wraps.
template <std::integral T>
BACKTAPE_HOST_DEVICE bool MayTrap(T divisor) {
  return divisor == 0 || (std::is_signed_v<T> && divisor == static_cast<T>(-1));
}

template <std::integral T>
BACKTAPE_HOST_DEVICE T FloorDivide(T x, T y) {
  if (MayTrap(y)) return Multiply(x, y);
  return static_cast<T>(x / y - (WasRoundedUp<T>(x % y, y) ? 1 : 0));
}

template <std::integral T>
BACKTAPE_HOST_DEVICE T FloorRemainder(T x, T y) {
  if (MayTrap(y)) return 0;
  return static_cast<T>(x % y + (WasRoundedUp<T>(x % y, y) ? y : 0));
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T FloorDivide(T x, T y) {
  // The division may round up to a whole number, as 1 / 0.1 does. The remainder's sign tells.
  const T quotient = Floor(x / y);
  const T remainder = quotient == 0 ? x : std::fma(-quotient, y, x);
  return WasRoundedUp(remainder, y) ? quotient - 1 : quotient;
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T FloorRemainder(T x, T y) {
  const T remainder = std::fmod(x, y);
  return WasRoundedUp(remainder, y) ? remainder + y : CopySign(remainder, y);
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_MATH_FUNCTIONS_H_
