// For coordinates, which must round alike on processors with and without a fused multiply-add.

#ifndef BACKTAPE_C_KERNELS_MATH_UNFUSED_PRODUCT_H_
#define BACKTAPE_C_KERNELS_MATH_UNFUSED_PRODUCT_H_

#include <bit>
#include <type_traits>

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// A product that no compiler can fuse with a later addition.
template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline V UnfusedProduct(V a, V b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(V) == sizeof(float)) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  V product = a * b;
#if defined(__x86_64__)
  // Clang has no register for a vector of two floats.
  auto held = std::bit_cast<std::conditional_t<sizeof(V) == sizeof(double), double, V>>(product);
  asm("" : "+v"(held));
  product = std::bit_cast<V>(held);
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#else
  asm("" : "+m"(product));
#endif
  return product;
#endif
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_UNFUSED_PRODUCT_H_
