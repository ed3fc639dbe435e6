// The element types of tensors, and sets of them.

#ifndef BACKTAPE_C_CORE_DTYPE_H_
#define BACKTAPE_C_CORE_DTYPE_H_

#include <array>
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
// One more than there are dtypes, for kInvalid.
inline constexpr int kNumDTypes = 1
#define BACKTAPE_DTYPE(...) +1
#include "c/core/dtypes.def"
    ;

// The 16-bit floats, which half.h defines.
template <int kFractionBits>
struct Half;

// The complex scalars of kernels, which c/kernels/math/complex_number.h defines.
template <typename T>
class ComplexNumber;
using Complex64 = ComplexNumber<float>;
using Complex128 = ComplexNumber<double>;

// The C++ types in a dtype's row of dtypes.def.
template <DType>
struct DTypeTraits;

#define BACKTAPE_DTYPE(dtype, name, kind, bytes, storage, compute, accumulator) \
  template <>                                                                   \
  struct DTypeTraits<DType::dtype> {                                            \
    using Storage = storage;                                                    \
    using Compute = compute;                                                    \
    using Accumulator = accumulator;                                            \
  };
#include "c/core/dtypes.def"

enum class NumberKind : uint8_t { kNone, kBool, kInteger, kFloat, kComplex };

// The rest of that row.
struct DTypeRow {
  NumberKind kind = NumberKind::kNone;
  uint8_t bytes = 0;
  // False if arithmetic needs a wider type than the one in memory.
  bool computes_as_stored = false;
};

// By the dtype's number.
inline constexpr std::array<DTypeRow, kNumDTypes> kDTypeRows = [] {
  std::array<DTypeRow, kNumDTypes> rows;
#define BACKTAPE_DTYPE(dtype, name, kind, bytes, storage, compute, accumulator) \
  rows[static_cast<size_t>(DType::dtype)] = {NumberKind::kind, bytes,           \
                                             std::is_same_v<storage, compute>};
#include "c/core/dtypes.def"
  return rows;
}();

// The sizes again, where one load finds them.
inline constexpr std::array<uint8_t, kNumDTypes> kDTypeSizes = [] {
  std::array<uint8_t, kNumDTypes> sizes = {};
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = kDTypeRows[i].bytes;
  return sizes;
}();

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

namespace internal {
constexpr DTypeSet DTypesOfKind(NumberKind kind, bool computes_as_stored = true) {
  DTypeSet set = {};
  for (int i = 1; i < kNumDTypes; ++i) {
    if (kDTypeRows[i].kind == kind && kDTypeRows[i].computes_as_stored == computes_as_stored) {
      set = set | DTypeSet{static_cast<DType>(i)};
    }
  }
  return set;
}
}  // namespace internal

inline constexpr DTypeSet kBoolTypes = internal::DTypesOfKind(internal::NumberKind::kBool);
inline constexpr DTypeSet kIndexTypes = {DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kIntegerTypes = internal::DTypesOfKind(internal::NumberKind::kInteger);
inline constexpr DTypeSet kFloatTypes = internal::DTypesOfKind(internal::NumberKind::kFloat);
inline constexpr DTypeSet kRealTypes = kIntegerTypes | kFloatTypes;
inline constexpr DTypeSet kComplexTypes = internal::DTypesOfKind(internal::NumberKind::kComplex);
inline constexpr DTypeSet kInexactTypes = kFloatTypes | kComplexTypes;
inline constexpr DTypeSet kNumberTypes = kRealTypes | kComplexTypes;
inline constexpr DTypeSet kComputeTypes = kNumberTypes | kBoolTypes;
inline constexpr DTypeSet kHalfTypes =
    internal::DTypesOfKind(internal::NumberKind::kFloat, /*computes_as_stored=*/false);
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
