// Reads the content of one member of a ZIP archive, from its start to its end.

#ifndef BACKTAPE_C_IO_ZIP_MEMBER_READER_H_
#define BACKTAPE_C_IO_ZIP_MEMBER_READER_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/io/byte_source.h"
#include "c/io/inflater.h"
#include "c/io/zip_directory.h"

namespace backtape::internal {

// It holds only a little of the member at a time. Stop at the first error.
class ZipMemberReader {
 public:
  // Both are borrowed.
  ZipMemberReader(const ByteSource& source, const ZipMember& member)
      : source_(source), member_(member) {}

  // These move on by `count` bytes. DataLoss if the member does not have them.
  absl::Status Read(size_t count, void* destination);
  absl::Status Skip(uint64_t count);

  // Skips the rest, and checks the member's size and its checksum.
  absl::Status Finish();

 private:
  // Fills `output` unless the stream ends first, and removes from it what has been filled.
  absl::Status Inflate(absl::Span<char>& output);

  const ByteSource& source_;
  const ZipMember& member_;
  // Of the content so far.
  uint64_t position_ = 0;
  uint32_t crc_ = 0;

  Inflater inflater_;
  // How many compressed bytes have been fetched, the latest of them, and what is left of those.
  uint64_t fetched_ = 0;
  std::string compressed_;
  absl::string_view unused_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_ZIP_MEMBER_READER_H_
