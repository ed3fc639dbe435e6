// The scalar functions that kernel bodies are written in, for the host and the GPU alike.
//
// c/kernels/cpu/simd/vector_math.h overloads them for vectors. Each function here must refuse a
// vector, since that is how the CPU learns that a formula has to run element by element.

#ifndef BACKTAPE_C_KERNELS_MATH_MATH_H_
#define BACKTAPE_C_KERNELS_MATH_MATH_H_

#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>

#include "c/kernels/math/host_device.h"

namespace backtape::internal::math {

template <typename T>
concept Real = std::is_arithmetic_v<T>;

// The type in which arithmetic on T cannot overflow: unsigned, and too wide to be promoted to int.
template <typename T>
struct WrappingOf {
  using Type = T;
};
template <std::integral T>
struct WrappingOf<T> {
  using Type = std::make_unsigned_t<std::common_type_t<T, int>>;
};
template <Real T>
using Wrapping = typename WrappingOf<T>::Type;

// Integers wrap.
template <Real T>
BACKTAPE_HOST_DEVICE T Add(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) + static_cast<Wrapping<T>>(y));
}

template <Real T>
BACKTAPE_HOST_DEVICE T Subtract(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) - static_cast<Wrapping<T>>(y));
}

template <Real T>
BACKTAPE_HOST_DEVICE T Multiply(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(y));
}

template <Real T>
BACKTAPE_HOST_DEVICE T Negate(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Abs(T x) {
  return std::abs(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Sqrt(T x) {
  return std::sqrt(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Exp(T x) {
  return std::exp(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Log(T x) {
  return std::log(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Log1p(T x) {
  return std::log1p(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Tanh(T x) {
  return std::tanh(x);
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Sigmoid(T x) {
  // Unlike exp(-x), this never overflows, so that tiny results survive.
  const T decay = Exp(-Abs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

// Device code may read these constants, though it may not call the functions behind them.
template <Real T>
inline constexpr T kLowest = std::numeric_limits<T>::lowest();
template <Real T>
inline constexpr T kHighest = std::numeric_limits<T>::max();
template <std::floating_point T>
inline constexpr T kSmallestNormal = std::numeric_limits<T>::min();
template <std::floating_point T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <std::floating_point T>
inline constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

// From floating point to an integer, rounds toward zero and saturates, and NaN gives 0. Between
// integers, wraps. Everything but zero is a true bool.
template <Real To, Real From>
BACKTAPE_HOST_DEVICE To Convert(From x) {
  if constexpr (std::is_same_v<To, bool>) {
    return x != From{0};
  } else if constexpr (std::floating_point<From> && std::integral<To>) {
    // The upper limit may round up to a power of two, which is itself out of range.
    constexpr auto kLow = static_cast<From>(kLowest<To>);
    constexpr auto kHigh = static_cast<From>(kHighest<To>);
    const From raised = x < kLow ? kLow : x;
    const auto truncated = static_cast<To>(raised < kHigh ? raised : 0);
    return x >= kHigh ? kHighest<To> : truncated;
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_MATH_H_
