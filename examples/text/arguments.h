// Errors that name the flag or the file at fault.

#ifndef BACKTAPE_EXAMPLES_TEXT_ARGUMENTS_H_
#define BACKTAPE_EXAMPLES_TEXT_ARGUMENTS_H_

#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace backtape::examples {

// An error unless the flag's value is from `least` to `most`.
template <typename T>
absl::Status CheckRange(const absl::Flag<T>& flag, T least, T most) {
  const T value = absl::GetFlag(flag);
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("--", absl::GetFlagReflectionHandle(flag).Name(),
                                                 " is ", value, ", but must be from ", least,
                                                 " to ", most));
}

// `status`, as an error in the file at `path`.
inline absl::Status InFile(const std::string& path, const absl::Status& status) {
  return {status.code(), absl::StrCat(path, ": ", status.message())};
}

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_ARGUMENTS_H_
