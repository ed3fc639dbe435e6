// NumPy's .npy files, which hold one tensor each.
//
//   Tensor tokens = LoadNpy("tokens.npy");
//   absl::Status status = SaveNpy("logits.npy", logits);

#ifndef BACKTAPE_C_IO_NPY_H_
#define BACKTAPE_C_IO_NPY_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Reads format versions 1 to 3, in either element order and byte order, to the current device.
// Dtypes and errors are as for `LoadSafetensors`.
Tensor LoadNpy(const std::string& path);

// Likewise from a file's contents.
Tensor ParseNpy(absl::string_view bytes);

// Replaces the file atomically, as `SaveSafetensors` does. The format has no bfloat16.
absl::Status SaveNpy(const std::string& path, const Tensor& tensor);

}  // namespace backtape

#endif  // BACKTAPE_C_IO_NPY_H_
