// Named tensors in open files, whose headers have been checked and whose values are yet to be read.
// Each format has a function that lists its tensors so, and loading is then the same for all.

#ifndef BACKTAPE_C_IO_CATALOG_H_
#define BACKTAPE_C_IO_CATALOG_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "c/core/dtype.h"
#include "c/io/byte_source.h"
#include "c/io/elements.h"
#include "c/io/safetensors.h"
#include "c/io/zip_directory.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct StoredTensor {
  std::shared_ptr<const ByteSource> source;
  // Its offset counts from the start of the member, if there is one, or else of the source.
  StoredArray array;
  std::optional<ZipMember> member = {};
  // The source's name, for errors, if it is one of several.
  std::string shard = {};
};

struct Catalog {
  std::map<std::string, StoredTensor> tensors;
  FileMetadata metadata;
};

// As `ReadArray`, for a tensor whose dtype can be loaded. A member's checksum is verified.
absl::StatusOr<Tensor> ReadTensor(const StoredTensor& stored, DType dtype);

// Every tensor, each with its own dtype.
absl::StatusOr<TensorFile> ReadAll(Catalog catalog);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_CATALOG_H_
