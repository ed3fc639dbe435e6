// Errors that depend on a tensor's values, worded alike on every device. An `offset` counts
// elements in row-major order.

#ifndef BACKTAPE_C_KERNELS_DEVICE_VALUE_ERRORS_H_
#define BACKTAPE_C_KERNELS_DEVICE_VALUE_ERRORS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/core/shape.h"
#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// Whether `index` is in [0, size).
BACKTAPE_HOST_DEVICE constexpr bool IsIndexInRange(int64_t index, int64_t size) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

// The input called `name` holds `value`. `complaint` is a clause, such as "which is negative".
absl::Status BadValue(absl::string_view name, const Shape& shape, int64_t offset, int64_t value,
                      absl::string_view complaint);

// The input called `name` holds `index`, which is outside [0, size).
absl::Status IndexOutOfRange(absl::string_view name, const Shape& shape, int64_t offset,
                             int64_t index, int64_t size);

// CheckNumerics found NaN, infinity or both, first at these offsets.
absl::Status NotFinite(absl::string_view message, const Shape& shape,
                       std::optional<int64_t> nan_offset, std::optional<int64_t> infinity_offset);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_VALUE_ERRORS_H_
