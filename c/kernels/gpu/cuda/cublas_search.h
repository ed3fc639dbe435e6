// Where cuBLAS is looked for. It is loaded at run time, so that programs start without it.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUBLAS_SEARCH_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUBLAS_SEARCH_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace backtape::internal {

// Adds a folder that only a binding can know of, such as that of pip's package. Thread-safe.
void AddCublasFolder(absl::string_view folder);

// dlopen's handle for cuBLAS of a major version. It takes the first that it finds: one that the
// process has loaded, or one on the loader's path, under CUDA_HOME, in an added folder or under
// /usr/local/cuda.
absl::StatusOr<void*> OpenCublas(int major_version);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUBLAS_SEARCH_H_
