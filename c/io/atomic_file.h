// Replaces a file so that, whatever happens, the path holds either all of the old or all of the
// new.

#ifndef BACKTAPE_C_IO_ATOMIC_FILE_H_
#define BACKTAPE_C_IO_ATOMIC_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/io/posix.h"

namespace backtape::internal {

// Call `Open`, `Append` and `Commit`, and stop at the first error. The new file has no name while
// it is written, if the file system allows that, so that not even a kill leaves anything behind.
class AtomicFile {
 public:
  AtomicFile() = default;
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  // Discards what has not been committed.
  ~AtomicFile();

  // Follows symbolic links, and keeps the permissions of a file that exists. `try_unnamed` is for
  // tests.
  absl::Status Open(const std::string& path, bool try_unnamed = true);

  absl::Status Append(absl::string_view bytes);

  // Replaces bytes that have been appended.
  absl::Status Overwrite(uint64_t offset, absl::string_view bytes);

  // Once this succeeds, the new file survives a loss of power.
  absl::Status Commit();

 private:
  // Makes the descriptor of a new file `file_`. For -1 it returns false, and leaves errno alone.
  bool Adopt(int number);
  absl::Status CreateNamed();
  // Gives an unnamed `file_` a temporary name, or else replaces it by a copy that has one.
  absl::Status GiveName();

  // Calls `create` with fresh names until one is not taken. It returns false and sets errno to
  // fail.
  absl::Status MakeTemporary(absl::FunctionRef<bool(const char* name)> create);

  FileDescriptor folder_;
  FileDescriptor file_;
  // Both are within the folder. The second is empty while there is no such file.
  std::string name_;
  std::string temporary_name_;
  // The permissions of the file that is being replaced.
  std::optional<mode_t> old_mode_;
  // What the process's limit on file sizes still allows.
  uint64_t room_ = 0;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_ATOMIC_FILE_H_
