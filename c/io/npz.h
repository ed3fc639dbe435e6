// NumPy's .npz files, which are ZIP archives of named .npy files.
//
//   absl::Status status = SaveNpz("data.npz", {{"x", x}, {"y", y}});
//   absl::StatusOr<TensorMap> tensors = LoadNpz("data.npz");

#ifndef BACKTAPE_C_IO_NPZ_H_
#define BACKTAPE_C_IO_NPZ_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/io/safetensors.h"

namespace backtape {

// Reads what `numpy.savez` and `numpy.savez_compressed` write, to the current device. Each array
// is read as `LoadNpy` does, and its checksum is verified.
absl::StatusOr<TensorMap> LoadNpz(const std::string& path);

// Likewise from a file's contents.
absl::StatusOr<TensorMap> ParseNpz(absl::string_view bytes);

// Replaces the file atomically, as `SaveSafetensors` does, and compresses nothing. The format has
// no bfloat16.
absl::Status SaveNpz(const std::string& path, const TensorMap& tensors);

}  // namespace backtape

#endif  // BACKTAPE_C_IO_NPZ_H_
