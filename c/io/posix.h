// What reading and writing files share of the system's interface.

#ifndef BACKTAPE_C_IO_POSIX_H_
#define BACKTAPE_C_IO_POSIX_H_

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace backtape::internal {

// Owns a descriptor, or the -1 of a call that failed.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

inline absl::Status SystemError(absl::string_view what, int number = errno) {
  const absl::Status status = absl::ErrnoToStatus(number, what);
  return number == EFBIG ? absl::ResourceExhaustedError(status.message()) : status;
}

// Up to and with the last slash.
inline std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

inline absl::Status CheckPath(const std::string& path) {
  if (!path.empty() && !absl::StrContains(path, '\0')) return absl::OkStatus();
  return absl::InvalidArgumentError("the path is empty or holds a zero byte");
}

inline absl::Status CheckRegularFile(const struct stat& info) {
  if (S_ISREG(info.st_mode)) return absl::OkStatus();
  return absl::InvalidArgumentError(S_ISDIR(info.st_mode) ? "this is a folder, and not a file"
                                                          : "this is not a regular file");
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_POSIX_H_
