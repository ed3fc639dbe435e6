// Gelu and Silu, and the slopes of saturating functions, for scalars and for SIMD vectors. Tails
// are computed directly, never as a difference from 1, so that tiny results keep their digits.
//
// As with generic_math.h, include the overloads for vectors first.

#ifndef BACKTAPE_C_KERNELS_MATH_ACTIVATION_MATH_H_
#define BACKTAPE_C_KERNELS_MATH_ACTIVATION_MATH_H_

#include <type_traits>

#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal::math {

// The derivative of Tanh at `x`, where its value is `y`.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T TanhSlope(T y, T x) {
  const T size = Abs(y);
  T gap = 1 - size;
  // Near 1 the rounding of `y` has taken the gap's digits, and only there is it worth an Exp.
  const auto is_saturated = size > static_cast<ScalarOf<T>>(0.9);
  if (InAnyLane(is_saturated)) gap = is_saturated ? Exp(-2 * Abs(x)) * (1 + size) : gap;
  return gap * (1 + size);
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T SigmoidSlope(T x) {
  const T decay = Exp(-Abs(x));
  return decay / (1 + decay * (2 + decay));
}

// exp(-rate * size^2), without the rounding of the square, which the exponential would magnify.
// `rate` is a power of two, and the exponent is within the range of `ExpOfSum`.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T GaussianDecay(T size, ScalarOf<T> rate) {
  using S = ScalarOf<T>;
  // The leading half of the digits has an exact square.
  constexpr S kSplitter = std::is_same_v<S, float> ? 0x1.8p15 : 0x1.8p32;
  const T head = (size + kSplitter) - kSplitter;
  return ExpOfSum(-rate * head * head, rate * (head - size) * (head + size));
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T ErfSlope(T x) {
  // From here on the slope is 0.
  constexpr ScalarOf<T> kLimit = std::is_same_v<ScalarOf<T>, float> ? 11 : 28;
  const T size = Abs(x) > kLimit ? kLimit : Abs(x);
  return Splat<T>(kTwoOverRootPi) * GaussianDecay(size, 1);
}

// The standard normal distribution at the distance `size` from 0. Its density there is
// decay / sqrt(2 pi), and its mass beyond is decay * ratio.
template <typename T>
struct NormalTail {
  T size, decay, ratio;
};

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline NormalTail<T> NormalTailAt(T x) {
  using S = ScalarOf<T>;
  constexpr bool kIsSingle = std::is_same_v<S, float>;
  // From here on the decay is 0.
  constexpr S kLimit = kIsSingle ? 15 : 40;
  const T size = Abs(x) > kLimit ? kLimit : Abs(x);
  const T decay = GaussianDecay(size, S{0.5});
  // Chebyshev fits of (size + 4) * ratio.
  const T inverse = 1 / (size + 4);
  const T s = size * inverse - S{0.5};
  if constexpr (kIsSingle) {
    return {size, decay,
            inverse * Polynomial(s, 0.755285139F, -1.21579319F, 1.54854673F, -1.49218645F,
                                 0.966498968F, -0.240812877F, -0.225342261F, 0.200560856F,
                                 0.048383109F, -0.0642858934F)};
  } else {
    return {size, decay,
            inverse * Polynomial(s, 0.75528513041575148, -1.2157932839437835, 1.5485496029688773,
                                 -1.4921748636775471, 0.96634519825082647, -0.24128604690000054,
                                 -0.22270031115545981, 0.20874476063751534, 0.034136127944597576,
                                 -0.11832054996478517, -0.0019536316476670674, 0.071975352254991982,
                                 0.002928356690115953, -0.048488556020973929, -0.010239847621213856,
                                 0.033425697644768344, 0.017271560969050164, -0.020266310947598393,
                                 -0.020013941636310201, 0.0077816870064626562, 0.014655451987654289,
                                 -2.1292294448603316e-5, -0.0041903714876882267)};
  }
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T Gelu(T x) {
  const NormalTail<T> tail = NormalTailAt(x);
  return x < 0 ? -tail.size * tail.ratio * tail.decay : x * (1 - tail.ratio * tail.decay);
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T GeluSlope(T x) {
  const NormalTail<T> tail = NormalTailAt(x);
  const T on_the_left = (tail.ratio - tail.size * Splat<T>(0.3989422804014327)) * tail.decay;
  return x < 0 ? on_the_left : 1 - on_the_left;
}

// `x`, but no farther out than where the sigmoids below have reached 0 and 1.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T Unsaturated(T x) {
  return x < -1000 ? -1000 : (x > 1000 ? 1000 : x);
}

// x * Sigmoid(z), where `z` is negative only if `x` is.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T SigmoidGated(T x, T z) {
  // Far to the left the sigmoid is exp(z), which would turn denormal before the product does.
  const auto is_far = z < -80;
  const T product = (x < -1000 ? -1000 : x) * Sigmoid(is_far ? z + 32 : z);
  return is_far ? product * Splat<T>(1.2664165549094176e-14) : product;
}

// The derivative of that by x. `stretch` is x times the derivative of `z`, and is finite.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T SigmoidGatedSlope(T z, T stretch) {
  const T decay = Exp(-Abs(z));
  const T greater = 1 / (1 + decay);
  const T lesser = decay * greater;
  return (z < 0 ? lesser : greater) * (1 + stretch * (z < 0 ? greater : lesser));
}

// x * (linear + cubic_weight * cubic * x^2). With a weight of 1, Sigmoid of this is
// (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2; with 3, it is the stretch.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T GeluTanhCubic(T x, int cubic_weight) {
  constexpr double kLinear = 1.5957691216057308;
  const T near = Unsaturated(x);
  return near * (Splat<T>(kLinear) + Splat<T>(kLinear * 0.044715 * cubic_weight) * near * near);
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_ACTIVATION_MATH_H_
