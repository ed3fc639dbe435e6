// Hands text to C.

#ifndef BACKTAPE_C_API_STRINGS_H_
#define BACKTAPE_C_API_STRINGS_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/api/status.h"
#include "c/c_api.h"

namespace backtape::internal {

// Sets an output parameter, unless `text` is an error.
inline absl::Status GiveString(absl::StatusOr<std::string> text, BT_String** string) {
  if (!text.ok()) return text.status();
  *string = new BT_String{*std::move(text)};
  return absl::OkStatus();
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_STRINGS_H_
