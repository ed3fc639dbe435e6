// What joins the library to NVIDIA's own runtime and cuBLAS. The simulated GPU has its own in the
// place of this file, and shares the rest of the folder.

#include <cublas_v2.h>
#include <dlfcn.h>

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/kernels/gpu/cuda/cublas.h"
#include "c/kernels/gpu/cuda/cublas_search.h"
#include "c/kernels/gpu/cuda/cuda_gpu.h"

namespace backtape::internal {

absl::StatusOr<void*> cuda_build::FindInCublas(const char* name) {
  BACKTAPE_ASSIGN_OR_RETURN(void* library, OpenCublas(CUBLAS_VER_MAJOR));
  if (void* function = dlsym(library, name)) return function;
  return absl::UnavailableError(absl::StrCat("the cuBLAS that was found has no ", name));
}

absl::StatusOr<GpuRuntimes> OpenCudaDevices() {
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<cuda_build::GpuFacts> gpus, cuda_build::FindGpus());
  GpuRuntimes runtimes;
  for (const auto& facts : gpus) runtimes.push_back(std::make_unique<cuda_build::CudaGpu>(facts));
  return runtimes;
}

}  // namespace backtape::internal
