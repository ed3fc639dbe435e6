// Turns a run-time dtype into a C++ type:
//
//   Dispatch(FloatTypes{}, x.dtype(), [&]<typename T>() { Scale(x.data<T>()); });
//
// An op's schema normally keeps other dtypes from its kernel. If one gets through, the call fails
// with an Unimplemented error; see `UnsupportedDType`.

#ifndef BACKTAPE_C_CORE_DTYPE_DISPATCH_H_
#define BACKTAPE_C_CORE_DTYPE_DISPATCH_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/core/dtype.h"

namespace backtape::internal {

template <typename... Types>
struct TypeList {};

// Joins two lists. It is only for `decltype`.
template <typename... First, typename... Second>
TypeList<First..., Second...> operator+(TypeList<First...>, TypeList<Second...>);

// The storage types of a set of dtypes.
template <const DTypeSet& kSet>
using TypesIn = decltype(TypeList<> {}
#define BACKTAPE_DTYPE(dtype, name, kind, bytes, storage, ...)                      \
  +std::conditional_t<kSet.Contains(DType::dtype), TypeList<storage>, TypeList<>> { \
  }
#include "c/core/dtypes.def"
);

using FloatTypes = TypesIn<kFloatTypes>;
using IndexTypes = TypesIn<kIndexTypes>;
using IntegerTypes = TypesIn<kIntegerTypes>;
using RealTypes = TypesIn<kRealTypes>;
// Code that computes with these includes c/kernels/math/complex_math.h.
using ComplexTypes = TypesIn<kComplexTypes>;
using InexactTypes = TypesIn<kInexactTypes>;
using NumberTypes = TypesIn<kNumberTypes>;
using AllTypes = TypesIn<kComputeTypes>;

// Throws `UnsupportedDType`.
[[noreturn, gnu::cold]] void RefuseDType(DType dtype);

template <typename First, typename... Rest, typename Body>
decltype(auto) Dispatch(TypeList<First, Rest...> /*types*/, DType dtype, Body&& body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != DTypeOf<First>()) return Dispatch(TypeList<Rest...>{}, dtype, body);
  } else if (dtype != DTypeOf<First>()) [[unlikely]] {
    RefuseDType(dtype);
  }
  return body.template operator()<First>();
}

// Calls `body` once for each type in the list.
template <typename... Types, typename Body>
constexpr void ForEachType(TypeList<Types...> /*types*/, Body&& body) {
  (body.template operator()<Types>(), ...);
}

// An element that is only moved, so that data movement is compiled once per element size.
template <size_t kSize>
struct alignas(kSize < 8 ? kSize : 8) [[gnu::may_alias]] Opaque {
  unsigned char bytes[kSize];
};

template <typename Body>
decltype(auto) DispatchBySize(size_t element_size, Body&& body) {
  switch (element_size) {
    case 1:
      return body.template operator()<Opaque<1>>();
    case 2:
      return body.template operator()<Opaque<2>>();
    case 4:
      return body.template operator()<Opaque<4>>();
    case 8:
      return body.template operator()<Opaque<8>>();
    default:
      return body.template operator()<Opaque<16>>();
  }
}

template <typename Body>
decltype(auto) DispatchBySize(DType dtype, Body&& body) {
  return DispatchBySize(DTypeSize(dtype), body);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_DTYPE_DISPATCH_H_
