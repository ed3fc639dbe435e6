#include "c/kernels/device/value_errors.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// Such as " at [1, 2]". Nothing for a scalar.
std::string AtPosition(const Shape& shape, int64_t offset) {
  if (shape.empty()) return "";
  IntList position = shape;
  for (size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = offset % shape[axis];
    offset /= shape[axis];
  }
  return absl::StrCat(" at ", position.ToString());
}

}  // namespace

absl::Status BadValue(absl::string_view name, const Shape& shape, int64_t offset, int64_t value,
                      absl::string_view complaint) {
  return InvalidArgument("`", name, "` holds ", value, AtPosition(shape, offset), ", ", complaint);
}

absl::Status IndexOutOfRange(absl::string_view name, const Shape& shape, int64_t offset,
                             int64_t index, int64_t size) {
  return BadValue(name, shape, offset, index, absl::StrCat("which is outside [0, ", size, ")"));
}

absl::Status NotFinite(absl::string_view message, const Shape& shape,
                       std::optional<int64_t> nan_offset, std::optional<int64_t> infinity_offset) {
  std::string found;
  if (nan_offset) absl::StrAppend(&found, "NaN", AtPosition(shape, *nan_offset));
  if (nan_offset && infinity_offset) found += " and ";
  if (infinity_offset) absl::StrAppend(&found, "infinity", AtPosition(shape, *infinity_offset));
  return InvalidArgument(message, message.empty() ? "" : ": ", "`tensor` holds ", found);
}

}  // namespace backtape::internal
