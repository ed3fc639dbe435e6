// Keys's cubic convolution, which weighs the two pixels on either side of a place. Its coefficient
// `a` is the slope of the weight at a distance of one pixel.

#ifndef BACKTAPE_C_KERNELS_MATH_CUBIC_WEIGHTS_H_
#define BACKTAPE_C_KERNELS_MATH_CUBIC_WEIGHTS_H_

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

inline constexpr double kSmoothCubic = -0.5;
inline constexpr double kSharpCubic = -0.75;

// The weight at a distance `t` from 0 to 1, or its derivative of that `order`.
template <typename T>
BACKTAPE_HOST_DEVICE T NearCubicWeight(T a, T t, int order = 0) {
  if (order == 0) return ((a + 2) * t - (a + 3)) * t * t + 1;
  if (order == 1) return (3 * (a + 2) * t - 2 * (a + 3)) * t;
  if (order == 2) return 6 * (a + 2) * t - 2 * (a + 3);
  return order == 3 ? 6 * (a + 2) : 0;
}

// Likewise at a distance of 1 + t.
template <typename T>
BACKTAPE_HOST_DEVICE T FarCubicWeight(T a, T t, int order = 0) {
  if (order == 0) return a * t * (1 - t) * (1 - t);
  if (order == 1) return a * (1 - t) * (1 - 3 * t);
  if (order == 2) return a * (6 * t - 4);
  return order == 3 ? 6 * a : 0;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_CUBIC_WEIGHTS_H_
