#include "c/tensor/operand.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "c/core/element_types.h"
#include "c/core/half.h"
#include "c/core/status_macros.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

template <typename T>
std::optional<T> ExactInteger(const Number& number) {
  int64_t value = 0;
  if (!kFloatTypes.Contains(number.natural_dtype)) {
    value = number.integer;
  } else if (number.excess == 0 && number.real == std::trunc(number.real) &&
             number.real >= -0x1p63 && number.real < 0x1p63) {
    value = static_cast<int64_t>(number.real);
  } else {
    return std::nullopt;
  }
  if (static_cast<int64_t>(static_cast<T>(value)) != value) return std::nullopt;
  return static_cast<T>(value);
}

// The real part, for rounding to T. If T is narrower than a double and no double equals the number,
// this is the neighbour whose last bit is odd. That one is never a tie, so T gets what one rounding
// of the number would give.
template <typename T>
double RealToRound(const Number& number) {
  const bool is_odd = (std::bit_cast<uint64_t>(number.real) & 1) != 0;
  if (std::is_same_v<T, double> || number.excess == 0 || is_odd) return number.real;
  return std::nextafter(number.real, number.excess * std::numeric_limits<double>::infinity());
}

std::string Describe(const Number& number) {
  if (IsComplex(number.natural_dtype)) {
    return absl::StrCat(number.real, std::signbit(number.imag) ? "" : "+", number.imag, "j");
  }
  return kFloatTypes.Contains(number.natural_dtype) ? absl::StrCat(number.real)
                                                    : absl::StrCat(number.integer);
}

}  // namespace

Tensor Number::ToScalar(DType dtype) const {
  const bool is_inexact = kInexactTypes.Contains(natural_dtype);
  const auto refusal = [&] {
    return Tensor(
        InvalidArgument("the number ", Describe(*this), " is not a value of ", DTypeName(dtype)));
  };
  return CatchOutOfMemory([&] {
    if (!(IsComplex(natural_dtype) ? kComplexTypes : kStoredTypes).Contains(dtype))
      return refusal();
    if (kHalfTypes.Contains(dtype)) {
      return DispatchHalf(dtype, [&]<typename T>() {
        const T value = is_inexact ? T::Round(RealToRound<T>(*this)) : T::Round(integer);
        return BytesOn(CpuDevice(), dtype, {}, &value, sizeof(value));
      });
    }
    return Dispatch(ElementTypes{}, dtype, [&]<typename T>() {
      using Part = PartOf<T>;
      if constexpr (std::is_floating_point_v<Part>) {
        static_assert(std::numeric_limits<Part>::is_iec559, "too large a number becomes infinity");
        T value =
            is_inexact ? static_cast<Part>(RealToRound<Part>(*this)) : static_cast<Part>(integer);
        if constexpr (ComplexElement<T>) value.imag(static_cast<Part>(imag));
        return HostScalar(value);
      } else {
        const std::optional<T> value = ExactInteger<T>(*this);
        return value ? HostScalar(*value) : refusal();
      }
    });
  });
}

}  // namespace backtape::internal
