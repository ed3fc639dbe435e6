// The wording of errors about files.

#ifndef BACKTAPE_C_IO_ERRORS_H_
#define BACKTAPE_C_IO_ERRORS_H_

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Damaged(const Parts&... parts) {
  return absl::DataLossError(absl::StrCat(parts...));
}

// Text from a file, which may be long or hold control characters, as it can be shown.
inline std::string Quoted(absl::string_view text) {
  constexpr size_t kShown = 200;
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...\"" : "\"");
}

// Runs the body of a public function, which gives a status or a StatusOr. Errors get the function's
// name and any `path`.
template <typename Body>
auto FileFunction(absl::string_view name, absl::string_view path, Body body) {
  return CatchOutOfMemory([&]() -> decltype(body()) {
    auto result = body();
    if (result.ok()) return result;
    const std::string prefix = absl::StrCat(name, path.empty() ? "" : ": ", path);
    if constexpr (requires { result.status(); }) {
      return WithPrefix(prefix, result.status());
    } else {
      return WithPrefix(prefix, result);
    }
  });
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_ERRORS_H_
