// Cast to and from the storage dtypes, for every device.

#ifndef BACKTAPE_C_KERNELS_MATH_HALF_CAST_H_
#define BACKTAPE_C_KERNELS_MATH_HALF_CAST_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/half.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

inline bool IsHalfCast(DType to, DType from) {
  return kHalfTypes.Contains(to) || kHalfTypes.Contains(from);
}

template <typename To, typename From>
struct HalfCastBody {
  To* to;
  const From* from;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { to[i] = Convert(from[i]); }

  template <typename T>
  BACKTAPE_HOST_DEVICE static To Convert(T x) {
    if constexpr (HalfElement<T>) {
      return Convert(x.ToFloat());
    } else if constexpr (!HalfElement<To>) {
      return math::Convert<To>(x);
    } else if constexpr (ComplexElement<T>) {
      return To::Round(x.real());
    } else {
      return To::Round(x);
    }
  }
};

// Calls `body<To, From>()` for dtypes of which `IsHalfCast` holds.
template <typename Body>
void DispatchHalfCast(DType to, DType from, Body&& body) {
  if (!kHalfTypes.Contains(to)) {
    DispatchHalf(from, [&]<typename From>() {
      Dispatch(AllTypes{}, to, [&]<typename To>() { body.template operator()<To, From>(); });
    });
    return;
  }
  DispatchHalf(to, [&]<typename To>() {
    const auto with_source = [&]<typename From>() { body.template operator()<To, From>(); };
    if (kHalfTypes.Contains(from)) return DispatchHalf(from, with_source);
    Dispatch(AllTypes{}, from, with_source);
  });
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_HALF_CAST_H_
