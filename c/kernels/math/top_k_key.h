// The order in which TopKV2 gives elements, on every device.

#ifndef BACKTAPE_C_KERNELS_MATH_TOP_K_KEY_H_
#define BACKTAPE_C_KERNELS_MATH_TOP_K_KEY_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// A number of as many bits as T, which is less for a greater `value` and least for NaN. The two
// zeros have the same.
template <typename T>
BACKTAPE_HOST_DEVICE uint64_t TopKKey(T value) {
  constexpr uint64_t kTop = uint64_t{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return 0;
    std::conditional_t<sizeof(T) == sizeof(uint32_t), uint32_t, uint64_t> bits = 0;
    // Adding zero turns -0 into 0.
    value += 0;
    std::memcpy(&bits, &value, sizeof(bits));
    return bits ^ (bits < kTop ? kTop - 1 : 0);
  } else {
    constexpr uint64_t kHighest = std::is_signed_v<T> ? kTop - 1 : 2 * kTop - 1;
    return kHighest - static_cast<uint64_t>(value);
  }
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_TOP_K_KEY_H_
