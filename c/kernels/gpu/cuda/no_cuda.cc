// Stands in for the CUDA runtime in a build without it.

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/kernels/device/gpu_runtime.h"

namespace backtape::internal {

absl::StatusOr<GpuRuntimes> OpenCudaDevices() {
  return absl::NotFoundError("this build of backtape has no CUDA");
}

}  // namespace backtape::internal
