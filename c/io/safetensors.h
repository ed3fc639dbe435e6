// safetensors files, which hold named tensors and text.
//
//   absl::Status status = SaveSafetensors("data.safetensors", {{"x", x}, {"y", y}});
//   absl::StatusOr<TensorFile> file = LoadSafetensors("data.safetensors");

#ifndef BACKTAPE_C_IO_SAFETENSORS_H_
#define BACKTAPE_C_IO_SAFETENSORS_H_

#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Names, keys and values are UTF-8 without zero bytes.
using TensorMap = std::map<std::string, Tensor, std::less<>>;
using FileMetadata = std::map<std::string, std::string, std::less<>>;

struct TensorFile {
  TensorMap tensors;
  FileMetadata metadata;
};

// Reads every tensor to the current device. They do not depend on the file afterwards. `path`
// may also name an index of shards, such as model.safetensors.index.json, which loads as one file.
//
// int8, int16 and uint16 become int32. uint32 becomes int64, and so does uint64 if its values fit.
// Any other dtype that we lack is Unimplemented. A damaged file is DataLoss, before any tensor is
// allocated. A checkpoint's checksum is verified.
absl::StatusOr<TensorFile> LoadSafetensors(const std::string& path);

// Likewise from a file's contents.
absl::StatusOr<TensorFile> ParseSafetensors(absl::string_view bytes);

// Replaces the file atomically: after an error or a crash it is as it was, and after success it is
// on the disk. The tensors may be on any devices. The format has no complex128. If `metadata`
// came from a checkpoint, its checksum is worked out anew.
absl::Status SaveSafetensors(const std::string& path, const TensorMap& tensors,
                             const FileMetadata& metadata = {});

}  // namespace backtape

#endif  // BACKTAPE_C_IO_SAFETENSORS_H_
