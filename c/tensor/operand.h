// The parameter type of ops. Only a function that hands its argument to an op names it.

#ifndef BACKTAPE_C_TENSOR_OPERAND_H_
#define BACKTAPE_C_TENSOR_OPERAND_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <source_location>
#include <type_traits>
#include <utility>

#include "c/core/dtype.h"
#include "c/tensor/tensor.h"

namespace backtape {

namespace internal {

class OpCall;

// A plain C++ number, waiting to learn its dtype.
struct Number {
  // The dtype that it has when no tensor decides; kInvalid if this is no number.
  DType natural_dtype = DType::kInvalid;
  // The sign of the number less `real`, for a uint64_t or a long double that no double equals.
  int8_t excess = 0;
  union {
    int64_t integer = 0;
    double real;
  };
  double imag = 0;

  template <ComplexElement T>
  static Number Of(T value) {
    Number number;
    number.natural_dtype =
        std::is_same_v<PartOf<T>, float> ? DType::kComplex64 : DType::kComplex128;
    number.real = static_cast<double>(value.real());
    number.imag = static_cast<double>(value.imag());
    return number;
  }

  template <typename T>
  static Number Of(T value) {
    Number number;
    constexpr bool kMayExceedInt64 = std::is_unsigned_v<T> && sizeof(T) == sizeof(int64_t);
    bool is_real = std::is_floating_point_v<T>;
    if constexpr (kMayExceedInt64) is_real = value > uint64_t{std::numeric_limits<int64_t>::max()};
    if (is_real) {
      number.natural_dtype = std::is_same_v<T, float> ? DType::kFloat32 : DType::kFloat64;
      number.real = static_cast<double>(value);
      if constexpr (kMayExceedInt64 || std::is_same_v<T, long double>) {
        const long double rest = static_cast<long double>(value) - number.real;
        number.excess = static_cast<int8_t>(rest > 0 ? 1 : rest < 0 ? -1 : 0);
      }
    } else {
      number.natural_dtype = DTypeOf<T>() == DType::kInvalid ? DType::kInt64 : DTypeOf<T>();
      number.integer = static_cast<int64_t>(value);
    }
    return number;
  }

  // A host scalar; or an error if `dtype` is an integer type or bool and cannot hold the number,
  // or if the number is complex and `dtype` is not.
  Tensor ToScalar(DType dtype) const;
};

}  // namespace internal

// One input of an op: a tensor, a `Variable` (which is read), or a plain or complex number, which
// takes the dtype of the tensor beside it. A temporary or moved tensor is consumed, so that the op
// may reuse its memory. Like a string_view, an operand must not outlive the call.
//
// It also notes the line that passed it, so that a diagnosis can name that line.
class Operand {
  using Place = std::source_location;

 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's job.
  Operand(const Tensor& tensor, Place place = Place::current())
      : borrowed_(&tensor), place_(place) {}
  [[gnu::always_inline]] Operand(Tensor&& tensor, Place place = Place::current())
      : owned_(std::move(tensor)), place_(place) {}

  template <typename T>
    requires std::is_arithmetic_v<T> || internal::ComplexElement<T>
  Operand(T number, Place place = Place::current())
      : number_(internal::Number::Of(number)), place_(place) {}

  template <typename Readable>
    requires requires(const Readable& readable) {
      { readable.Read() } -> std::same_as<Tensor>;
    }
  Operand(const Readable& variable, Place place = Place::current())
      : owned_(variable.Read()), place_(place) {}
  // NOLINTEND(google-explicit-constructor)

  Operand(Operand&&) = default;
  Operand& operator=(Operand&&) = default;

  bool is_number() const { return number_.natural_dtype != DType::kInvalid; }

  // The tensor, which is null for a number.
  const Tensor& tensor() const { return borrowed_ != nullptr ? *borrowed_ : owned_; }

  const std::source_location& place() const { return place_; }

  // For a function that uses its argument twice. A number gets `dtype`, or else its own.
  Tensor ToTensor(DType dtype = DType::kInvalid) && {
    if (is_number())
      return number_.ToScalar(dtype == DType::kInvalid ? number_.natural_dtype : dtype);
    if (borrowed_ != nullptr) return *borrowed_;
    return std::move(owned_);
  }

 private:
  friend class internal::OpCall;

  const Tensor* borrowed_ = nullptr;
  // Mutable because a braced list of operands is const, and the call still consumes it.
  mutable Tensor owned_;
  internal::Number number_;
  Place place_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_TENSOR_OPERAND_H_
