#include "c/core/status_macros.h"

#include <new>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace backtape::internal {

absl::Status OutOfMemory() {
  try {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::bad_alloc&) {
    // A status without a message is stored inline.
    return absl::ResourceExhaustedError("");
  }
}

absl::Status WithPrefix(absl::string_view prefix, const absl::Status& status) {
  absl::Status result(status.code(), absl::StrCat(prefix, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& payload) { result.SetPayload(url, payload); });
  return result;
}

absl::Status UnsupportedDType::ToStatus() const noexcept {
  try {
    return absl::UnimplementedError(absl::StrCat("there is no code for ", name_));
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

}  // namespace backtape::internal
