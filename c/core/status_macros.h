// Early returns for functions that return absl::Status, and the guard of public entry points.
// Not for public headers: these names are internal, and users may build without exceptions.

#ifndef BACKTAPE_C_CORE_STATUS_MACROS_H_
#define BACKTAPE_C_CORE_STATUS_MACROS_H_

#include <exception>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

#define BACKTAPE_RETURN_IF_ERROR(...)                                                       \
  do {                                                                                      \
    if (absl::Status backtape_status = (__VA_ARGS__); !backtape_status.ok()) [[unlikely]] { \
      return backtape_status;                                                               \
    }                                                                                       \
  } while (false)

#define BACKTAPE_JOIN_TOKENS(a, b) a##b
#define BACKTAPE_JOIN(a, b) BACKTAPE_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define BACKTAPE_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                             \
  if (!result.ok()) [[unlikely]] {                         \
    return std::move(result).status();                     \
  }                                                        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define BACKTAPE_ASSIGN_OR_RETURN(target, ...) \
  BACKTAPE_ASSIGN_OR_RETURN_VIA(BACKTAPE_JOIN(backtape_result_, __LINE__), target, __VA_ARGS__)

namespace backtape::internal {

// Joins `parts` into an error. Out of line, so that checks cost their callers little code.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// A ResourceExhausted error, even when there is no memory for its message.
absl::Status OutOfMemory();

// `status` with "`prefix`: " before its message.
[[gnu::cold]] absl::Status WithPrefix(absl::string_view prefix, const absl::Status& status);

// What `Dispatch` throws for a dtype that is not in its list. `what()` is the dtype's name. The
// bodies that it calls mostly return nothing, and so have no other way to fail.
class UnsupportedDType final : public std::exception {
 public:
  explicit UnsupportedDType(const char* name) : name_(name) {}
  const char* what() const noexcept override { return name_; }

  [[gnu::cold]] absl::Status ToStatus() const noexcept;

 private:
  const char* name_;
};

// Runs `body`, whose result can be made from a status, and turns the library's two exceptions into
// errors: std::bad_alloc and `UnsupportedDType`.
template <typename Body>
[[gnu::always_inline]] inline auto CatchOutOfMemory(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return decltype(body())(OutOfMemory());
  } catch (const UnsupportedDType& refusal) {
    return decltype(body())(refusal.ToStatus());
  }
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_STATUS_MACROS_H_
