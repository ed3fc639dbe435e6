// Sigmoid cross-entropy, Huber's loss and their slopes, for scalars and for SIMD vectors.
//
// As with generic_math.h, include the overloads for vectors first.

#ifndef BACKTAPE_C_KERNELS_MATH_ELEMENTWISE_LOSSES_H_
#define BACKTAPE_C_KERNELS_MATH_ELEMENTWISE_LOSSES_H_

#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal::math {

// -positive * log(Sigmoid(x)) - negative * log(Sigmoid(-x)). No two terms cancel, so the small
// loss of a confident and right answer keeps its digits.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T SigmoidCrossEntropy(T x, T positive,
                                                                         T negative) {
  const T size = Abs(x);
  // The weight of the answer that `x` speaks against. If that is 0, an infinite `x` costs nothing.
  const T opposed = x < 0 ? positive : negative;
  return (positive + negative) * Log1p(Exp(-size)) + (opposed == 0 ? 0 : opposed * size);
}

// negative * Sigmoid(x) - positive * Sigmoid(-x), with neither sigmoid as a difference from 1.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T SigmoidCrossEntropySlope(T x, T positive,
                                                                              T negative) {
  const T decay = Exp(-Abs(x));
  return (x < 0 ? negative * decay - positive : negative - positive * decay) / (1 + decay);
}

// `error`, clipped to [-delta, delta]. NaN if `delta` is negative or NaN.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T HuberSlope(T error, T delta) {
  const T clipped = error > delta ? delta : (error < -delta ? -delta : error);
  return delta >= 0 ? clipped : kNan<ScalarOf<T>>;
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T Huber(T error, T delta) {
  const T size = Abs(error);
  const T loss = size > delta ? delta * (size - delta / 2) : size * (size / 2);
  return delta >= 0 ? loss : kNan<ScalarOf<T>>;
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_ELEMENTWISE_LOSSES_H_
