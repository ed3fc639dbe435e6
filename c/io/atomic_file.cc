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
#include "c/core/linux.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

constexpr mode_t kNewFileMode = 0666;
constexpr int kMaxLinks = 40;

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
  folder_ = FileDescriptor(OpenFolderForLookup(folder.empty() ? "." : folder.c_str()));
  if (!folder_.is_open()) return SystemError("cannot open the file's folder");

  if (exists) old_mode_ = old.st_mode & ACCESSPERMS;
  if (!try_unnamed || !Adopt(CreateUnnamedFile(folder_.get(), old_mode_.value_or(kNewFileMode)))) {
    BACKTAPE_RETURN_IF_ERROR(CreateNamed());
  }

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

absl::Status AtomicFile::Overwrite(uint64_t offset, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno != EINTR) return SystemError("cannot write the file");
    if (written < 0) continue;
    bytes.remove_prefix(written);
    offset += written;
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (fsync(file_.get()) != 0) return SystemError("cannot write the file");
  if (temporary_name_.empty()) BACKTAPE_RETURN_IF_ERROR(GiveName());
  if (renameat(folder_.get(), temporary_name_.c_str(), folder_.get(), name_.c_str()) != 0) {
    return SystemError("cannot replace the file");
  }
  temporary_name_.clear();
  // A folder that cannot be read is flushed along with its whole file system.
  const FileDescriptor readable(openat(folder_.get(), ".", O_RDONLY | O_CLOEXEC));
  const int result = readable.is_open() ? fsync(readable.get()) : SyncFileSystem(file_.get());
  // EINVAL: this file system does not synchronise folders.
  if (result != 0 && errno != EINVAL) {
    return SystemError("the new file is in place, but may not survive a loss of power");
  }
  return absl::OkStatus();
}

bool AtomicFile::Adopt(int number) {
  if (number < 0) return false;
  file_ = FileDescriptor(number);
  // This undoes the umask. Some file systems have no permissions, so it may fail.
  if (old_mode_) fchmod(number, *old_mode_);
  return true;
}

absl::Status AtomicFile::CreateNamed() {
  return MakeTemporary([&](const char* name) {
    return Adopt(openat(folder_.get(), name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
                        old_mode_.value_or(kNewFileMode)));
  });
}

absl::Status AtomicFile::GiveName() {
  const absl::Status linked = MakeTemporary(
      [&](const char* name) { return LinkUnnamedFile(file_.get(), folder_.get(), name); });
  if (linked.ok()) return absl::OkStatus();

  // Some sandboxes and file systems make unnamed files, but refuse to link them.
  const FileDescriptor unnamed = std::move(file_);
  BACKTAPE_RETURN_IF_ERROR(CreateNamed());
  if (!CopyWholeFile(unnamed.get(), file_.get())) return SystemError("cannot write the file");
  return fsync(file_.get()) == 0 ? absl::OkStatus() : SystemError("cannot write the file");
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
