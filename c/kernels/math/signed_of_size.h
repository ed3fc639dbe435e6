// The integer type for handling the bits of an element.

#ifndef BACKTAPE_C_KERNELS_MATH_SIGNED_OF_SIZE_H_
#define BACKTAPE_C_KERNELS_MATH_SIGNED_OF_SIZE_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace backtape::internal {

// `kSize` is 1, 2, 4 or 8 bytes.
template <size_t kSize>
using SignedOfSize = std::conditional_t<
    kSize == 1, int8_t,
    std::conditional_t<kSize == 2, int16_t, std::conditional_t<kSize == 4, int32_t, int64_t>>>;

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_SIGNED_OF_SIZE_H_
