// The layout of a safetensors file: the header's length, the header and the data. Errors here name
// neither the function nor the path.

#ifndef BACKTAPE_C_IO_SAFETENSORS_FILE_H_
#define BACKTAPE_C_IO_SAFETENSORS_FILE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/io/byte_source.h"
#include "c/io/catalog.h"
#include "c/io/safetensors.h"
#include "c/io/safetensors_header.h"

namespace backtape::internal {

// If the file has a checksum, this reads all of it and verifies that.
absl::StatusOr<Catalog> ListSafetensors(ByteSource source);

// `tensors` may hold variables' resources. If `metadata` has `kChecksumKey`, with any value, the
// file gets a checksum.
absl::Status WriteSafetensors(const std::string& path, const TensorMap& tensors,
                              const FileMetadata& metadata);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_SAFETENSORS_FILE_H_
