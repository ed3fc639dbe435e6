// What the parsers read from: a file, or bytes in memory.

#ifndef BACKTAPE_C_IO_BYTE_SOURCE_H_
#define BACKTAPE_C_IO_BYTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/io/posix.h"

namespace backtape::internal {

// Reads the `count` bytes that follow those of its last call.
using ReadNext = absl::FunctionRef<absl::Status(size_t count, void* destination)>;

// Files are read and not mapped: a mapped file that shrinks kills the process, and one that is
// rewritten would change tensors.
class ByteSource {
 public:
  // `bytes` are borrowed.
  explicit ByteSource(absl::string_view bytes) : bytes_(bytes), size_(bytes.size()) {}

  static absl::StatusOr<ByteSource> Open(const std::string& path);

  uint64_t size() const { return size_; }

  // DataLoss if the range is not all there.
  absl::Status Read(uint64_t offset, size_t count, void* destination) const;
  absl::StatusOr<std::string> ReadString(uint64_t offset, size_t count) const;
  // An unsigned little-endian number of up to eight bytes.
  absl::StatusOr<uint64_t> ReadNumber(uint64_t offset, size_t count) const;

  // Enough of the first bytes to tell one format from another.
  absl::StatusOr<std::string> ReadStart() const;

  // A `ReadNext` that starts at `offset`, and moves that on.
  auto ReaderAt(uint64_t& offset) const {
    return [this, &offset](size_t count, void* destination) {
      return Read(std::exchange(offset, offset + count), count, destination);
    };
  }

 private:
  ByteSource(FileDescriptor file, uint64_t size) : file_(std::move(file)), size_(size) {}

  absl::Status CheckRange(uint64_t offset, size_t count) const;

  FileDescriptor file_;
  absl::string_view bytes_;
  uint64_t size_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_BYTE_SOURCE_H_
