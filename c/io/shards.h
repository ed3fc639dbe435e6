// safetensors that are split into several files, as Hugging Face publishes large models. The index,
// model.safetensors.index.json, names the file of each tensor:
//
//   {"metadata": {"total_size": 48}, "weight_map": {"w": "model-00001-of-00002.safetensors", ...}}

#ifndef BACKTAPE_C_IO_SHARDS_H_
#define BACKTAPE_C_IO_SHARDS_H_

#include <string>

#include "absl/status/statusor.h"
#include "c/io/byte_source.h"
#include "c/io/catalog.h"

namespace backtape::internal {

// `source` is the file at `path`, and is either a safetensors file or an index. Each shard must
// hold just the tensors that the index gives it. Of the shards' metadata, the first value of each
// key counts. NotFound if a shard does not exist.
absl::StatusOr<Catalog> ListSafetensorsOrShards(const std::string& path, ByteSource source);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_SHARDS_H_
