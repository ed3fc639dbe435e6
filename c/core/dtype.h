// The element types of tensors, and sets of them.

#ifndef BACKTAPE_C_CORE_DTYPE_H_
#define BACKTAPE_C_CORE_DTYPE_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>

#include "absl/strings/string_view.h"

namespace backtape {

// The numbers are permanent. The 16-bit types are for storage: `Cast` converts them.
enum class DType : uint8_t {
  kInvalid = 0,
  kBool = 1,
  kUInt8 = 2,
  kInt32 = 3,
  kInt64 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kComplex64 = 7,
  kComplex128 = 8,
  kFloat16 = 9,
  kBFloat16 = 10,
};

namespace internal {
inline constexpr int kNumDTypes = 11;
inline constexpr uint8_t kDTypeSizes[kNumDTypes] = {0, 1, 1, 4, 8, 4, 8, 8, 16, 2, 2};

// The complex scalars of kernels, which c/kernels/math/complex_number.h defines.
template <typename T>
class ComplexNumber;
using Complex64 = ComplexNumber<float>;
using Complex128 = ComplexNumber<double>;

// The type of a complex type's parts; any other type itself. std::complex is known by its form,
// which spares every includer the cost of <complex>.
template <typename T>
struct PartTraits {
  using Type = T;
};
template <template <typename> class Pair, std::floating_point T>
  requires std::is_same_v<Pair<T>, ComplexNumber<T>> || requires(const Pair<T>& z) {
    { z.real() } -> std::same_as<T>;
    { z.imag() } -> std::same_as<T>;
    requires sizeof(z) == 2 * sizeof(T);
  }
struct PartTraits<Pair<T>> {
  using Type = T;
};
template <typename T>
using PartOf = typename PartTraits<T>::Type;

template <typename T>
concept ComplexElement = !std::is_same_v<PartOf<T>, T>;
}  // namespace internal

// Bytes per element; 0 for a value that is no dtype.
constexpr size_t DTypeSize(DType dtype) {
  const int index = static_cast<int>(dtype);
  return index < internal::kNumDTypes ? internal::kDTypeSizes[index] : 0;
}

// NumPy's name for the type, such as "float32".
absl::string_view DTypeName(DType dtype);
std::optional<DType> DTypeFromName(absl::string_view name);
std::ostream& operator<<(std::ostream& stream, DType dtype);

// The dtype that stores the C++ type T, or kInvalid.
template <typename T>
constexpr DType DTypeOf() {
  if (std::is_same_v<T, bool>) return DType::kBool;
  if (std::is_same_v<T, uint8_t>) return DType::kUInt8;
  if constexpr (std::signed_integral<T>) {
    if (sizeof(T) == 4) return DType::kInt32;
    if (sizeof(T) == 8) return DType::kInt64;
  }
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  if (std::is_same_v<internal::PartOf<T>, float>) return DType::kComplex64;
  if (std::is_same_v<internal::PartOf<T>, double>) return DType::kComplex128;
  return DType::kInvalid;
}

// The dtypes that an op's argument accepts.
class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (DType dtype : dtypes) bits_ |= 1U << static_cast<int>(dtype);
  }

  constexpr bool Contains(DType dtype) const {
    const int index = static_cast<int>(dtype);
    return index < internal::kNumDTypes && ((bits_ >> index) & 1U) != 0;
  }

  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

  constexpr DTypeSet operator&(DTypeSet other) const {
    other.bits_ &= bits_;
    return other;
  }

  friend constexpr bool operator==(DTypeSet a, DTypeSet b) = default;

  // Such as "int32, int64".
  std::string ToString() const;

 private:
  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kBoolTypes = {DType::kBool};
inline constexpr DTypeSet kIndexTypes = {DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kIntegerTypes = kIndexTypes | DTypeSet{DType::kUInt8};
inline constexpr DTypeSet kFloatTypes = {DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kRealTypes = kIntegerTypes | kFloatTypes;
inline constexpr DTypeSet kComplexTypes = {DType::kComplex64, DType::kComplex128};
inline constexpr DTypeSet kInexactTypes = kFloatTypes | kComplexTypes;
inline constexpr DTypeSet kNumberTypes = kRealTypes | kComplexTypes;
inline constexpr DTypeSet kComputeTypes = kNumberTypes | kBoolTypes;
inline constexpr DTypeSet kHalfTypes = {DType::kFloat16, DType::kBFloat16};
inline constexpr DTypeSet kStoredTypes = kComputeTypes | kHalfTypes;

// Whether tensors of this type have gradients.
constexpr bool IsDifferentiable(DType dtype) { return kInexactTypes.Contains(dtype); }

namespace internal {

constexpr bool IsComplex(DType dtype) { return kComplexTypes.Contains(dtype); }
constexpr int PartsPerElement(DType dtype) { return IsComplex(dtype) ? 2 : 1; }

// The dtype of a complex dtype's parts; any other dtype itself.
constexpr DType PartDType(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

// The complex dtype whose parts are of a floating-point dtype; any other dtype itself.
constexpr DType ComplexDType(DType dtype) {
  if (!kFloatTypes.Contains(dtype)) return dtype;
  return dtype == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
}

}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_CORE_DTYPE_H_
