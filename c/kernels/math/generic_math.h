// Functions that are written once for scalars and for SIMD vectors, whose conditions are masks.
// They see only the overloads in `math` that are declared before them, so include those for vectors
// first.

#ifndef BACKTAPE_C_KERNELS_MATH_GENERIC_MATH_H_
#define BACKTAPE_C_KERNELS_MATH_GENERIC_MATH_H_

#include <type_traits>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal::math {

// T itself, or the type of its lanes.
template <typename T>
struct ScalarTypeOf {
  using Type = std::remove_cvref_t<decltype(T{}[0])>;
};
template <Real T>
struct ScalarTypeOf<T> {
  using Type = T;
};
template <typename T>
using ScalarOf = typename ScalarTypeOf<T>::Type;

// `value` in every lane.
template <typename T, Real Value>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T Splat(Value value) {
  return static_cast<ScalarOf<T>>(value) - T{};
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline auto IsNan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression): std::isnan takes no vectors.
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline auto IsInf(T x) {
  return Abs(x) == kInfinity<ScalarOf<T>>;
}

// Zeros and NaN stay as they are.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T Sign(T x) {
  return x == 0 || IsNan(x) ? x : (x > 0 ? Splat<T>(1) : Splat<T>(-1));
}

// What Selu multiplies Elu by, on either side of 0 (Klambauer et al., 2017).
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T SeluScale(T x) {
  return x < 0 ? Splat<T>(1.7580993408473768) : Splat<T>(1.0507009873554805);
}

// scale * x^y, even where the power alone is out of range. A scale of 0 gives 0. So does a power of
// 0, since an infinite scale is a logarithm or an exponent, which the power outruns.
template <typename T>
BACKTAPE_HOST_DEVICE T ScaledPow(T scale, T x, T y) {
  const T power = Pow(x, y);
  T product = scale * power;
  const auto is_out_of_range = Abs(power) < kSmallestNormal<ScalarOf<T>> || IsInf(power);
  if (InAnyLane(is_out_of_range && x != 0)) {
    const T root = Pow(Abs(x), y / 2);
    product = is_out_of_range ? scale * CopySign(root, power) * root : product;
  }
  return scale == 0 || (power == 0 && IsInf(scale)) ? 0 : product;
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_GENERIC_MATH_H_
