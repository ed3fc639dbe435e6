// Tells people what they have got hold of in place of the file that they want.

#ifndef BACKTAPE_C_IO_LOOKALIKES_H_
#define BACKTAPE_C_IO_LOOKALIKES_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/io/byte_source.h"
#include "c/io/zip_directory.h"

namespace backtape::internal {

// DataLoss that says that `source` is not `format`, and why, or what it looks like instead.
absl::Status NotA(const ByteSource& source, absl::string_view format, absl::string_view reason);

// Whether an archive is what `torch.save` writes, by its first bytes and by its directory.
bool IsPyTorchArchive(absl::string_view start,
                      const absl::StatusOr<std::vector<ZipMember>>& members);

// By a file's first bytes. A safetensors file may start with a brace too, but zeros follow that.
bool StartsLikeJson(absl::string_view start);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_LOOKALIKES_H_
