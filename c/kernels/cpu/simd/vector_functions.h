// Those functions of c/kernels/math/math_functions.h that have a form for vectors. Only for the
// sources of the variants. No lane's result depends on its neighbours; docs/accuracy.md has the
// errors.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_H_

#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>

#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace backtape::internal::math {

template <typename V>
concept IntegerVector = Vector<V> && std::integral<LaneOf<V>>;

template <FloatVector V>
[[gnu::always_inline]] inline PacketOf<V> ToPacket(V x) {
  return reinterpret_cast<PacketOf<V>>(x);
}

// `mask` comes from comparing floating-point vectors.
template <IntegerVector Mask>
[[gnu::always_inline]] inline bool InAnyLane(Mask mask) {
#ifdef __AVX512F__
  // Eigen would fold the vector with eight shuffles and ors.
  return _mm512_test_epi32_mask(reinterpret_cast<__m512i>(mask), reinterpret_cast<__m512i>(mask)) !=
         0;
#else
  return Eigen::internal::predux_any(ToPacket(reinterpret_cast<Vec<float>>(mask)));
#endif
}

template <IntegerVector V>
[[gnu::always_inline]] inline V Abs(V x) {
  return x < V{} ? -x : x;
}

// Without a rounding instruction, Eigen may lose the sign of a zero.
template <FloatVector V>
[[gnu::always_inline]] inline V Floor(V x) {
  return CopySign(reinterpret_cast<V>(Eigen::internal::pfloor(ToPacket(x))), x);
}

template <FloatVector V>
[[gnu::always_inline]] inline V Ceil(V x) {
  return CopySign(reinterpret_cast<V>(Eigen::internal::pceil(ToPacket(x))), x);
}

template <FloatVector V>
[[gnu::always_inline]] inline V Round(V x) {
  return CopySign(reinterpret_cast<V>(Eigen::internal::print(ToPacket(x))), x);
}

consteval double InverseFactorial(int n) {
  double factorial = 1;
  for (int i = 2; i <= n; ++i) factorial *= i;
  return 1 / factorial;
}

// 1 / kFirst! + z / (kFirst + kStep)! + z^2 / (kFirst + 2 kStep)! + ..., up to kLast!.
template <int kFirst, int kLast, int kStep, FloatVector V>
[[gnu::always_inline]] inline V FactorialSeries(V z) {
  constexpr auto kCoefficient = static_cast<LaneOf<V>>(InverseFactorial(kFirst));
  if constexpr (kFirst == kLast) {
    return Broadcast(kCoefficient);
  } else {
    return kCoefficient + z * FactorialSeries<kFirst + kStep, kLast, kStep>(z);
  }
}

// Adding this rounds a small number to a whole one, and leaves that in the sum's low bits.
template <typename T>
inline constexpr T kRounder = T{1.5} / std::numeric_limits<T>::epsilon();

// 2^(n + kOffset), which must be normal, from n + kRounder.
template <int kOffset = 0, FloatVector V>
[[gnu::always_inline]] inline V PowerOfTwo(V rounded) {
  using Limits = std::numeric_limits<LaneOf<V>>;
  const auto bits = reinterpret_cast<decltype(rounded < 0)>(rounded);
  return reinterpret_cast<V>((bits + (Limits::max_exponent - 1 + kOffset)) << (Limits::digits - 1));
}

// For a small `rest`, and a sum from 0 down to -130 in floats and -1000 in doubles.
template <FloatVector V>
[[gnu::always_inline]] inline V ExpOfSum(V head, V rest) {
  using T = LaneOf<V>;
  constexpr bool kIsSingle = std::is_same_v<T, float>;
  const V rounded = (head + rest) * std::numbers::log2e_v<T> + kRounder<T>;
  const V n = rounded - kRounder<T>;
  const V r = (head - n * kLn2High<T>)+(rest - n * kLn2Low<T>);
  // The power of two comes in two factors, since it may be denormal.
  const V raised =
      FactorialSeries<0, kIsSingle ? 7 : 13, 1>(r) * PowerOfTwo<kIsSingle ? 64 : 512>(rounded);
  return raised * static_cast<T>(kIsSingle ? 0x1p-64 : 0x1p-512);
}

// Eigen's takes an exponential and a logarithm.
template <FloatVector V>
[[gnu::always_inline]] inline V Expm1(V x) {
  using T = LaneOf<V>;
  // Beyond these the result is -1 and infinity.
  constexpr T kLow = -40;
  constexpr T kHigh = std::is_same_v<T, float> ? 89 : 710;
  const V clamped = x < kLow ? kLow : (x > kHigh ? kHigh : x);
  // exp(x) - 1 = 2^n (exp(r) - 1) + (2^n - 1), which is computed at half size to stay in range.
  const V rounded = clamped * std::numbers::log2e_v<T> + kRounder<T>;
  const V n = rounded - kRounder<T>;
  const V r = (clamped - n * kLn2High<T>)-n * kLn2Low<T>;
  constexpr int kDegree = std::is_same_v<T, float> ? 8 : 14;
  const V small = r + r * r * FactorialSeries<2, kDegree, 1>(r);
  const V half_power = PowerOfTwo<-1>(rounded);
  return CopySign(n == 0 ? small : 2 * (half_power * small + (half_power - T{0.5})), x);
}

// sin(x + kQuarterTurns * pi / 2). Eigen's form for doubles loses digits near the zeros, and lets a
// large lane change its neighbours.
template <int kQuarterTurns>
[[gnu::always_inline]] inline Vec<double> SineOfDoubles(Vec<double> x) {
  using V = Vec<double>;
  // x = n pi / 2 + r. The first three parts of pi / 2 have 33 bits, so their products are exact.
  const V rounded = x * (2 / std::numbers::pi) + kRounder<double>;
  const V n = rounded - kRounder<double>;
  const V r = ((x - n * 0x1.921fb544p+0) - n * 0x1.0b4611a6p-34) - n * 0x1.3198a2ep-69 -
              n * 0x1.b839a252049c1p-104;
  const V z = -r * r;
  const V sine = x == 0 ? x : r + r * z * FactorialSeries<3, 17, 2>(z);
  const V cosine = 1 + z * FactorialSeries<2, 16, 2>(z);
  const auto quadrant = reinterpret_cast<Vec<int64_t>>(rounded) + kQuarterTurns;
  const auto is_odd = -(quadrant & 1);
  const auto chosen = (is_odd & reinterpret_cast<Vec<int64_t>>(cosine)) |
                      (~is_odd & reinterpret_cast<Vec<int64_t>>(sine));
  const auto result = reinterpret_cast<V>(chosen ^ ((quadrant & 2) << 62));

  const auto is_huge = Abs(x) > 0x1p20;
  if (!InAnyLane(is_huge)) [[likely]]
    return result;
  const auto scalar = [](double lane) { return kQuarterTurns == 0 ? Sin(lane) : Cos(lane); };
  return is_huge ? Lanewise(x, scalar) : result;
}

template <FloatVector V>
[[gnu::always_inline]] inline V Sin(V x) {
  if constexpr (std::is_same_v<V, Vec<double>>) {
    return SineOfDoubles<0>(x);
  } else {
    return reinterpret_cast<V>(Eigen::internal::psin(ToPacket(x)));
  }
}

template <FloatVector V>
[[gnu::always_inline]] inline V Cos(V x) {
  if constexpr (std::is_same_v<V, Vec<double>>) {
    return SineOfDoubles<1>(x);
  } else {
    return reinterpret_cast<V>(Eigen::internal::pcos(ToPacket(x)));
  }
}

// For a `size` from 0 to 4. Eigen's is up to 5.6 ulp off. The polynomials are minimax fits of
// erf(x) / x - 1 below 1 and of log(erfc(x)) above, weighted by their effect on the result.
[[gnu::always_inline]] inline Vec<float> ErfOfFloats(Vec<float> size) {
  const Vec<float> excess =
      Polynomial(size * size, 0.128379166F, -0.37612626F, 0.112835854F, -0.026853811F,
                 0.00518832682F, -0.000801018265F, 7.85381926e-05F);
  const Vec<float> log_erfc = Polynomial(size - 1, -1.84960568F, -2.63895631F, -0.843250751F,
                                         -0.0409435593F, 0.00891997572F, -0.00110636919F);
  return size < 1 ? size + size * excess : 1 - Exp(log_erfc);
}

template <FloatVector V>
[[gnu::always_inline]] inline V Erf(V x) {
  // Beyond this the result rounds to 1.
  constexpr LaneOf<V> kLimit = std::is_same_v<V, Vec<float>> ? 4 : 6;
  V erf = Abs(x) < kLimit ? Abs(x) : kLimit;
  if constexpr (std::is_same_v<V, Vec<float>>) {
    erf = ErfOfFloats(erf);
  } else {
    erf = reinterpret_cast<V>(Eigen::internal::perf(ToPacket(erf)));
  }
  return Abs(x) >= 0 ? CopySign(erf, x) : x;
}

// ((1 + fraction) * 2^exponent)^y, to the precision and over the range of a float.
[[gnu::always_inline]] inline Vec<double> RoughPow(Vec<double> fraction, Vec<double> exponent,
                                                   Vec<double> y) {
  using V = Vec<double>;
  const V s = fraction / (2 + fraction);
  const V log = s * Polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11);
  const V unbounded = y * (exponent + log * std::numbers::log2e);
  const V log2 = unbounded < -200 ? -200 : (unbounded > 200 ? 200 : unbounded);
  const V rounded = log2 + kRounder<double>;
  const V r = (log2 - (rounded - kRounder<double>)) * std::numbers::ln2;
  return FactorialSeries<0, 7, 1>(r) * PowerOfTwo(rounded);
}

// Right in the lanes where `x` is positive, and both are finite.
[[gnu::always_inline]] inline Vec<float> PowOfFloats(Vec<float> x, Vec<float> y) {
  using Doubles [[gnu::vector_size(2 * kVectorBytes)]] = double;
  const auto [fraction, exponent] = SplitOffExponent(x);
  const Doubles wide[] = {__builtin_convertvector(fraction, Doubles),
                          __builtin_convertvector(exponent, Doubles),
                          __builtin_convertvector(y, Doubles)};
  Vec<double> halves[3][2];
  std::memcpy(halves, wide, sizeof(wide));
  const Vec<double> powers[] = {RoughPow(halves[0][0], halves[1][0], halves[2][0]),
                                RoughPow(halves[0][1], halves[1][1], halves[2][1])};
  Doubles power;
  std::memcpy(&power, powers, sizeof(power));
  return __builtin_convertvector(power, Vec<float>);
}

// Has the C library compute the lanes of `power` that `is_left` picks.
template <FloatVector V, IntegerVector Mask>
[[gnu::noinline]] V FinishPow(V power, Mask is_left, V x, V y) {
  for (int i = 0; i < kLanes<LaneOf<V>>; ++i) {
    if (is_left[i] != 0) power[i] = Pow(x[i], y[i]);
  }
  return power;
}

// Most exponents are small and whole, and are multiplied out. For the others, the C library is
// quicker than Eigen, and only wide vectors of floats beat it.
template <FloatVector V>
[[gnu::always_inline]] inline V Pow(V x, V y) {
  V power = (y >= 1 ? x : 1) * (y >= 2 ? x : 1) * (y >= 3 ? x : 1);
  auto is_left = y != 0 && y != 1 && y != 2 && y != 3;
  if constexpr (std::is_same_v<V, Vec<float>> && kLanes<float> > 4) {
    const auto is_plain = is_left && x > 0 && x < kInfinity<float> && Abs(y) < kInfinity<float>;
    if (InAnyLane(is_plain)) power = is_plain ? PowOfFloats(x, y) : power;
    is_left &= ~is_plain;
  }
  return InAnyLane(is_left) ? FinishPow(power, is_left, x, y) : power;
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_VECTOR_FUNCTIONS_H_
