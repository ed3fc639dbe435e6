// The elements of the storage dtypes, float16 and bfloat16. They convert, and do no arithmetic.
//
// Conversions work on the bits, so they are the same on every device and in every floating-point
// mode. They are constexpr, which lets device code call them.

#ifndef BACKTAPE_C_CORE_HALF_H_
#define BACKTAPE_C_CORE_HALF_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"

namespace backtape::internal {

// A sign bit, an exponent and `kFractionBits`, laid out as in IEEE 754.
template <int kFractionBits>
struct Half {
  // The nearest value, with ties to even. What is too large becomes infinity, and NaN stays NaN.
  template <std::floating_point Wide>
  static constexpr Half Round(Wide x) {
    using Bits = std::conditional_t<sizeof(Wide) == 4, uint32_t, uint64_t>;
    constexpr int kWideFractionBits = std::numeric_limits<Wide>::digits - 1;
    constexpr int kWideBias = std::numeric_limits<Wide>::max_exponent - 1;
    constexpr Bits kLeadingOne = Bits{1} << kWideFractionBits;

    const auto wide = __builtin_bit_cast(Bits, x);
    const auto sign = static_cast<uint32_t>(wide >> (8 * sizeof(Bits) - 16)) & kSign;
    const auto field = static_cast<int>(wide << 1 >> (kWideFractionBits + 1));
    const Bits fraction = wide & (kLeadingOne - 1);
    const int exponent = (field == 0 ? 1 : field) - kWideBias + kBias;
    if (exponent > 2 * kBias) {
      const bool is_nan = field > 2 * kWideBias && fraction != 0;
      return {static_cast<uint16_t>(sign | kInfinity | (is_nan ? kQuiet : 0))};
    }
    // A subnormal result keeps fewer bits.
    const int dropped = kWideFractionBits - kFractionBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > kWideFractionBits + 1) return {static_cast<uint16_t>(sign)};
    const Bits significand = field == 0 ? fraction : fraction | kLeadingOne;
    const Bits nudge = (Bits{1} << (dropped - 1)) - 1 + ((significand >> dropped) & 1);
    const auto rounded = static_cast<uint32_t>((significand + nudge) >> dropped);
    // The leading one, and any carry, add to the exponent.
    const uint32_t below = exponent < 1 ? 0 : (exponent - 1) << kFractionBits;
    return {static_cast<uint16_t>(sign | (below + rounded))};
  }

  template <std::integral Integer>
  static constexpr Half Round(Integer x) {
    auto value = static_cast<int64_t>(x);
    // Where a double would round, one sticky bit stands for the low bits, so only we round.
    constexpr int64_t kExact = int64_t{1} << 53;
    constexpr int64_t kLowBits = 0x7FF;
    if ((value > kExact || value < -kExact) && (value & kLowBits) != 0) {
      value = (value & ~kLowBits) | (kLowBits + 1);
    }
    return Round(static_cast<double>(value));
  }

  // Exact.
  constexpr float ToFloat() const {
    uint32_t magnitude = (bits & ~kSign) << (23 - kFractionBits);
    if constexpr (kBias != kFloatBias) {
      if ((bits & kInfinity) == 0) {
        constexpr float kSmallest = 1.0F / (1 << (kBias - 1 + kFractionBits));
        magnitude = __builtin_bit_cast(uint32_t, static_cast<float>(bits & ~kSign) * kSmallest);
      } else {
        magnitude += ((bits & kInfinity) == kInfinity ? 2U : 1U) * (kFloatBias - kBias) << 23;
      }
    }
    return __builtin_bit_cast(float, (bits & kSign) << 16 | magnitude);
  }

  uint16_t bits;

 private:
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kFloatBias = 127;
  static constexpr uint32_t kSign = 0x8000;
  static constexpr uint32_t kInfinity = (2 * kBias + 1) << kFractionBits;
  static constexpr uint32_t kQuiet = 1 << (kFractionBits - 1);
};

using Float16 = Half<10>;
using BFloat16 = Half<7>;

template <typename T>
concept HalfElement = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// As `Dispatch`, for a dtype of `kHalfTypes`.
template <typename Body>
decltype(auto) DispatchHalf(DType dtype, Body&& body) {
  if (!kHalfTypes.Contains(dtype)) RefuseDType(dtype);
  if (dtype == DType::kFloat16) return body.template operator()<Float16>();
  return body.template operator()<BFloat16>();
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_HALF_H_
