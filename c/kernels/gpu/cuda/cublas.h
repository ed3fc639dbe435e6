// Matrix products on one stream through cuBLAS.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUBLAS_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUBLAS_H_

#include <cublas_v2.h>

#include <mutex>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/kernels/gpu/cuda/cuda_memory_pool.h"
#include "c/kernels/gpu/cuda/cuda_stream.h"

namespace backtape::internal::BACKTAPE_BUILD {

// Loads the library, once for the process. That takes up no GPU.
absl::Status LoadCublas();

// The address of one of its functions. with_cuda.cc defines this.
absl::StatusOr<void*> FindInCublas(const char* name);

// Thread-safe. With one stream and a workspace of its own, cuBLAS gives the same bits on every run.
class Cublas {
 public:
  Cublas(const CudaStream& stream, CudaMemoryPool& memory) : stream_(stream), memory_(memory) {}

  absl::Status Gemm(const CublasGemm& gemm);

 private:
  absl::Status GemmOnCurrentDevice(const CublasGemm& gemm);
  absl::Status CreateHandle();

  const CudaStream& stream_;
  CudaMemoryPool& memory_;

  // A product may be several kernels that share the workspace, so two must not interleave.
  std::mutex mutex_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUBLAS_H_
