#include "c/io/atomic_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// The only way for an ordinary user to give an unnamed file a name leads through here.
constexpr char kOwnDescriptors[] = "/proc/self/fd/";
constexpr mode_t kNewFileMode = 0666;
constexpr int kMaxLinks = 40;

// Up to and with the last slash.
std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Unlike realpath, this also follows a link to a file that is yet to be made.
absl::StatusOr<std::string> FollowLinks(std::string path) {
  for (int i = 0; i < kMaxLinks; ++i) {
    char target[PATH_MAX];
    const ssize_t length = readlink(path.c_str(), target, sizeof(target));
    if (length <= 0) return path;
    path = (target[0] == '/' ? "" : FolderOf(path)) + std::string(target, length);
  }
  return SystemError("cannot follow the link", ELOOP);
}

}  // namespace

AtomicFile::~AtomicFile() {
  if (!temporary_name_.empty()) unlinkat(folder_.get(), temporary_name_.c_str(), 0);
}

absl::Status AtomicFile::Open(const std::string& path, bool try_unnamed) {
  BACKTAPE_RETURN_IF_ERROR(CheckPath(path));
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return SystemError("cannot write the file");
  if (exists) {
    BACKTAPE_RETURN_IF_ERROR(CheckRegularFile(old));
    // A rename would not respect a write-protected file.
    if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
      return SystemError("cannot write the file");
    }
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::string target, FollowLinks(path));
  const std::string folder = FolderOf(target);
  name_ = target.substr(folder.size());
  folder_ = FileDescriptor(
      open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_.is_open()) return SystemError("cannot open the file's folder");

  const mode_t mode = exists ? old.st_mode & ACCESSPERMS : kNewFileMode;
  if (try_unnamed && access(kOwnDescriptors, X_OK) == 0) {
    file_ = FileDescriptor(openat(folder_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  }
  if (!file_.is_open()) {
    BACKTAPE_RETURN_IF_ERROR(MakeTemporary([&](const char* name) {
      file_ = FileDescriptor(
          openat(folder_.get(), name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
      return file_.is_open();
    }));
  }
  // This undoes the umask. Some file systems have no permissions, so it may fail.
  if (exists) fchmod(file_.get(), mode);

  rlimit limit = {};
  room_ = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
  return absl::OkStatus();
}

absl::Status AtomicFile::Append(absl::string_view bytes) {
  // A write past the limit would raise SIGXFSZ, which ends the process.
  if (bytes.size() > room_) return SystemError("cannot write the file", EFBIG);
  room_ -= bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return SystemError("cannot write the file");
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (fsync(file_.get()) != 0) return SystemError("cannot write the file");
  if (temporary_name_.empty()) {
    const std::string unnamed = absl::StrCat(kOwnDescriptors, file_.get());
    BACKTAPE_RETURN_IF_ERROR(MakeTemporary([&](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), folder_.get(), name, AT_SYMLINK_FOLLOW) == 0;
    }));
  }
  if (renameat(folder_.get(), temporary_name_.c_str(), folder_.get(), name_.c_str()) != 0) {
    return SystemError("cannot replace the file");
  }
  temporary_name_.clear();
  // EINVAL: this file system does not synchronise folders.
  if (fsync(folder_.get()) != 0 && errno != EINVAL) {
    return SystemError("the new file is in place, but may not survive a loss of power");
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::MakeTemporary(absl::FunctionRef<bool(const char* name)> create) {
  static std::atomic<uint64_t> count = 0;
  while (true) {
    std::string name = absl::StrCat(".backtape-", getpid(), "-", count++, ".tmp");
    if (create(name.c_str())) {
      temporary_name_ = std::move(name);
      return absl::OkStatus();
    }
    if (errno != EEXIST) return SystemError("cannot create a file in the folder");
  }
}

}  // namespace backtape::internal
