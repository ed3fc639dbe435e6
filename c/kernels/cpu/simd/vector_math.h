// The functions of c/kernels/math/math.h for vectors. Only for the sources of the variants.
//
// Sqrt is correctly rounded. The other functions are within 4 ulp over the whole range, denormals
// included, and no lane's result depends on its neighbours.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_MATH_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_MATH_H_

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/unfused_product.h"

// GCC 12 takes the undefined operands inside its own AVX-512 intrinsics for mistakes.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include "Eigen/Core"
#pragma GCC diagnostic pop

namespace backtape::internal::math {

template <typename V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <typename V>
concept Vector = std::same_as<V, Vec<LaneOf<V>>>;

template <typename V>
concept FloatVector = Vector<V> && std::floating_point<LaneOf<V>>;

// Applies a scalar function to each lane.
template <Vector V, typename Function>
[[gnu::always_inline]] inline V Lanewise(V x, Function function) {
  for (int i = 0; i < kLanes<LaneOf<V>>; ++i) x[i] = function(x[i]);
  return x;
}

// Integers wrap, since the variants are built with -fwrapv.
template <Vector V>
[[gnu::always_inline]] inline V Add(V x, V y) {
  return x + y;
}

template <Vector V>
[[gnu::always_inline]] inline V Subtract(V x, V y) {
  return x - y;
}

template <Vector V>
[[gnu::always_inline]] inline V Multiply(V x, V y) {
  return x * y;
}

template <Vector V>
[[gnu::always_inline]] inline V Negate(V x) {
  return -x;
}

// The size of `magnitude` with the sign of `sign`.
template <FloatVector V>
[[gnu::always_inline]] inline V CopySign(V magnitude, V sign) {
  using Bits = decltype(magnitude < sign);
  const auto sign_bit = reinterpret_cast<Bits>(-V{});
  return reinterpret_cast<V>((reinterpret_cast<Bits>(magnitude) & ~sign_bit) |
                             (reinterpret_cast<Bits>(sign) & sign_bit));
}

template <FloatVector V>
[[gnu::always_inline]] inline V Abs(V x) {
  return CopySign(x, V{});
}

template <FloatVector V>
[[gnu::always_inline]] inline V Sqrt(V x) {
  // Compiles to one instruction. Eigen's is an approximation on some instruction sets.
  return Lanewise(x, [](LaneOf<V> lane) { return Sqrt(lane); });
}

template <FloatVector V>
using PacketOf = typename Eigen::internal::find_best_packet<LaneOf<V>, kLanes<LaneOf<V>>>::type;

template <FloatVector V>
[[gnu::always_inline]] inline V Exp(V x) {
  return reinterpret_cast<V>(Eigen::internal::pexp(reinterpret_cast<PacketOf<V>>(x)));
}

// log(2) in two parts, of which the first times any exponent is exact.
template <typename T>
inline constexpr T kLn2High = std::is_same_v<T, float> ? 0x1.62ep-1 : 0x1.62e42ffp-1;
template <typename T>
inline constexpr T kLn2Low =
    std::is_same_v<T, float> ? 3.1946184945309417e-5 : -4.2009150726810846e-11;

// first + z * (second + z * (...)).
template <FloatVector V, typename... Rest>
[[gnu::always_inline]] inline V Polynomial(V z, LaneOf<V> first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return Broadcast(first);
  } else {
    return first + z * Polynomial(z, rest...);
  }
}

// (1 + fraction) * 2^exponent, with 1 + fraction between the square roots of 1/2 and 2.
struct SplitFloats {
  Vec<float> fraction;
  Vec<float> exponent;
};

// Exact in the lanes that are positive and finite.
[[gnu::always_inline]] inline SplitFloats SplitOffExponent(Vec<float> x) {
  using Bits = Vec<int32_t>;
  const Bits is_denormal = x < kSmallestNormal<float>;
  const auto bits = reinterpret_cast<Bits>(is_denormal ? x * 0x1p23F : x);
  const Bits shift = (bits - std::bit_cast<int32_t>(0.70710678F)) >> 23;
  return {reinterpret_cast<Vec<float>>(bits - (shift << 23)) - 1,
          __builtin_convertvector(shift - (is_denormal & 23), Vec<float>)};
}

// Eigen's logarithm of floats is up to 3.5 ulp off.
[[gnu::always_inline]] inline Vec<float> LogOfFloats(Vec<float> x) {
  using V = Vec<float>;
  const auto [f, e] = SplitOffExponent(x);
  // log(1 + f) = 2 atanh(s) = 2s + s * series, arranged so that the exact f leads.
  const V s = f / (2 + f);
  const V z = s * s;
  const V series = z * Polynomial(z, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  // In a sum of two products a compiler may fuse either, and choose differently for a loop's last
  // vector. An element's bits would then depend on its place.
  const V half_square = UnfusedProduct(0.5F * f, f);
  const V rest = s * (half_square + series) + UnfusedProduct(e, Broadcast(kLn2Low<float>));
  const V log = e * kLn2High<float> + (f - (half_square - rest));
  const V special = x == 0 ? -kInfinity<float> : (x < 0 ? kNan<float> : x);
  return x > 0 && x < kInfinity<float> ? log : special;
}

template <FloatVector V>
[[gnu::always_inline]] inline V Log(V x) {
  if constexpr (std::is_same_v<V, Vec<float>>) {
    return LogOfFloats(x);
  } else {
    return reinterpret_cast<V>(Eigen::internal::plog(reinterpret_cast<PacketOf<V>>(x)));
  }
}

template <FloatVector V>
[[gnu::always_inline]] inline V Log1p(V x) {
  const V sum = 1 + x;
  const V log = Log(sum);
  // What rounding took from the sum, times the logarithm's slope there.
  const V correction = (x - (sum - 1)) / sum;
  return sum == 1 ? x : (Abs(log) == kInfinity<LaneOf<V>> ? log : log + correction);
}

template <FloatVector V>
[[gnu::always_inline]] inline V Tanh(V x) {
  using T = LaneOf<V>;
  // Beyond 20 the result rounds to 1.
  const V size = Abs(x) > 20 ? 20 : Abs(x);
  // Near zero, tanh(x) = x - x^3 p / q by a convergent of Lambert's continued fraction.
  const V z = size * size;
  V p;
  V q;
  if constexpr (std::is_same_v<T, float>) {
    p = 14 * z + 315;
    q = (15 * z + 420) * z + 945;
  } else {
    p = ((z + 594) * z + 45045) * z + 675675;
    q = (((z + 630) * z + 51975) * z + 945945) * z + 2027025;
  }
  // Elsewhere it is 1 - 2 / (exp(2x) + 1). The two forms share a division.
  const auto is_small = size < T{0.625};
  const V numerator = is_small ? size * z * p : 2;
  const V denominator = is_small ? q : Exp(size + size) + 1;
  return CopySign((is_small ? size : 1) - numerator / denominator, x);
}

template <FloatVector V>
[[gnu::always_inline]] inline V Sigmoid(V x) {
  const V decay = Exp(-Abs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_MATH_H_
