// Turns a run-time dtype into a C++ type:
//
//   Dispatch(FloatTypes{}, x.dtype(), [&]<typename T>() { Scale(x.data<T>()); });
//
// The dtype must be in the list, which the op's schema ensures before a kernel runs.

#ifndef BACKTAPE_C_CORE_DTYPE_DISPATCH_H_
#define BACKTAPE_C_CORE_DTYPE_DISPATCH_H_

#include <cstddef>
#include <cstdint>

#include "c/core/dtype.h"

namespace backtape::internal {

template <typename... Types>
struct TypeList {};

using FloatTypes = TypeList<float, double>;
using IndexTypes = TypeList<int32_t, int64_t>;
using IntegerTypes = TypeList<int32_t, int64_t, uint8_t>;
using RealTypes = TypeList<float, double, int32_t, int64_t, uint8_t>;
// Code that computes with these includes c/kernels/math/complex_math.h.
using ComplexTypes = TypeList<Complex64, Complex128>;
using InexactTypes = TypeList<float, double, Complex64, Complex128>;
using NumberTypes = TypeList<float, double, int32_t, int64_t, uint8_t, Complex64, Complex128>;
using AllTypes = TypeList<float, double, int32_t, int64_t, uint8_t, bool, Complex64, Complex128>;

template <typename First, typename... Rest, typename Body>
decltype(auto) Dispatch(TypeList<First, Rest...> /*types*/, [[maybe_unused]] DType dtype,
                        Body&& body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != DTypeOf<First>()) return Dispatch(TypeList<Rest...>{}, dtype, body);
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
