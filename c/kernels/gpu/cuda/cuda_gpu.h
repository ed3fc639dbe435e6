// GpuRuntime on CUDA.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_GPU_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_GPU_H_

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/kernels/gpu/cuda/cublas.h"
#include "c/kernels/gpu/cuda/cuda_memory_pool.h"
#include "c/kernels/gpu/cuda/cuda_stream.h"
#include "c/kernels/gpu/cuda/cuda_uploader.h"

namespace backtape::internal::BACKTAPE_BUILD {

// What is known of a GPU without a context on it.
struct GpuFacts {
  int ordinal;
  cudaDeviceProp properties;
};

// Initialises CUDA, and starts no GPU. The error is as that of `OpenCudaDevices`.
absl::StatusOr<std::vector<GpuFacts>> FindGpus();

class CudaGpu : public GpuRuntime {
 public:
  explicit CudaGpu(const GpuFacts& facts,
                   std::chrono::milliseconds sweep_interval = std::chrono::seconds(5))
      : ordinal_(facts.ordinal), properties_(facts.properties), memory_(stream_, sweep_interval) {}

  std::string Description() const override;
  absl::Status CheckRequirements() const override;
  absl::Status Start() override;
  void AddKernels(PortableKernelSet& kernels) const override;
  void* Allocate(size_t bytes) noexcept override { return memory_.Allocate(bytes); }
  void Free(void* data, size_t bytes) noexcept override { memory_.Free(data, bytes); }
  void ReleasePooledMemory() noexcept override { memory_.Trim(); }
  absl::Status CopyToDevice(const void* from, size_t bytes, void* to) override;
  absl::Status CopyToHost(const void* from, size_t bytes, void* to) override;
  absl::Status CopyOnDevice(const void* from, size_t bytes, void* to) override;
  absl::Status Launch(const KernelLaunch& launch) override;
  absl::Status Gemm(const CublasGemm& gemm) override { return cublas_.Gemm(gemm); }
  absl::Status Synchronize() override;
  intptr_t stream() const override { return reinterpret_cast<intptr_t>(stream_.get()); }
  absl::Status OrderBefore(intptr_t other) override;
  absl::Status OrderAfterAllStreams() override;

  const CudaStream& cuda_stream() const { return stream_; }

 private:
  const int ordinal_;
  const cudaDeviceProp properties_;
  CudaStream stream_;
  CudaMemoryPool memory_;
  CudaUploader uploader_{stream_};
  Cublas cublas_{stream_, memory_};
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_GPU_H_
