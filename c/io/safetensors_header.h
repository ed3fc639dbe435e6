// The JSON header of a safetensors file.

#ifndef BACKTAPE_C_IO_SAFETENSORS_HEADER_H_
#define BACKTAPE_C_IO_SAFETENSORS_HEADER_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/io/elements.h"
#include "c/io/safetensors.h"

namespace backtape::internal {

// The key of a checkpoint's format version, in the metadata.
inline constexpr char kVersionKey[] = "backtape.checkpoint_version";

// A file with this key in its metadata has a `Checksum` as the key's value, which covers every
// other byte of the file. The key comes first in the header, so that the digits are at a known
// place.
inline constexpr char kChecksumKey[] = "backtape.checksum";
inline constexpr absl::string_view kHeaderBeforeChecksum =
    R"({"__metadata__":{"backtape.checksum":")";

// Offsets count from the header's end.
struct SafetensorsHeader {
  std::map<std::string, StoredArray> arrays;
  FileMetadata metadata;
};

// Also checks that the arrays cover `data_bytes` exactly, with no overlap.
absl::StatusOr<SafetensorsHeader> ParseSafetensorsHeader(absl::string_view text,
                                                         uint64_t data_bytes);

absl::StatusOr<std::string> FormatSafetensorsHeader(const SafetensorsHeader& header);

// InvalidArgument unless `text` is UTF-8 without zero bytes, as names and metadata are.
absl::Status CheckText(const std::string& text);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_SAFETENSORS_HEADER_H_
