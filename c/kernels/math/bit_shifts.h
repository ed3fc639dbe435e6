// Shifts of integers by any count, for the host and the GPU alike. C++ leaves a count that is
// negative, or at least the width, undefined. Here it moves all bits out, as in NumPy.

#ifndef BACKTAPE_C_KERNELS_MATH_BIT_SHIFTS_H_
#define BACKTAPE_C_KERNELS_MATH_BIT_SHIFTS_H_

#include <concepts>
#include <type_traits>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal::math {

template <std::integral T>
BACKTAPE_HOST_DEVICE bool IsWithinWidth(T count) {
  return static_cast<Wrapping<T>>(count) < 8 * sizeof(T);
}

template <std::integral T>
BACKTAPE_HOST_DEVICE T ShiftLeft(T x, T count) {
  return IsWithinWidth(count) ? static_cast<T>(static_cast<Wrapping<T>>(x) << count) : T{0};
}

// Copies of the sign bit come in from the left, so a negative number ends as -1.
template <std::integral T>
BACKTAPE_HOST_DEVICE T ShiftRight(T x, T count) {
  if (IsWithinWidth(count)) return static_cast<T>(x >> count);
  return std::is_signed_v<T> ? static_cast<T>(x >> (8 * sizeof(T) - 1)) : T{0};
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_BIT_SHIFTS_H_
