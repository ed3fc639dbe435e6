// The layout of a ZIP archive: each member's header and data, then a directory of the members, then
// an end record that says where the directory is. ZIP64 widens the sizes and offsets in all three.

#ifndef BACKTAPE_C_IO_ZIP_DIRECTORY_H_
#define BACKTAPE_C_IO_ZIP_DIRECTORY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/io/atomic_file.h"
#include "c/io/byte_source.h"

namespace backtape::internal {

struct ZipMember {
  std::string name;
  // Where its data lies in the archive.
  uint64_t offset = 0;
  uint64_t stored_bytes = 0;
  // Of its content, once that is inflated.
  uint64_t size = 0;
  uint32_t crc = 0;
  bool is_deflated = false;
};

// By the file's first bytes, with which no safetensors file starts.
bool StartsLikeZip(absl::string_view start);

// Checks that the members lie within the file and apart from each other, so that none can be read
// many times over. Unimplemented if one is encrypted, or compressed otherwise than by deflate.
absl::StatusOr<std::vector<ZipMember>> ReadZipDirectory(const ByteSource& source);

// Writes an archive without compression. It is ZIP64 whatever its size, as NumPy's members are.
class ZipWriter {
 public:
  // `file` is open, empty and borrowed.
  explicit ZipWriter(AtomicFile& file) : file_(file) {}

  // A member whose content is `parts`, joined. `name` is UTF-8.
  absl::Status Add(absl::string_view name, absl::Span<const absl::string_view> parts);

  // Writes the directory.
  absl::Status Finish();

 private:
  AtomicFile& file_;
  std::string directory_;
  uint64_t num_members_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_ZIP_DIRECTORY_H_
