// GpuRuntime on CUDA.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "c/core/status_macros.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/kernels/gpu/cuda/cublas.h"
#include "c/kernels/gpu/cuda/cuda_memory_pool.h"
#include "c/kernels/gpu/cuda/cuda_stream.h"
#include "c/kernels/gpu/cuda/cuda_uploader.h"

namespace backtape::internal {

namespace cuda_build {
// From c/kernels/portable/families.h, as nvcc sees it.
void AddGpuKernels(PortableKernelSet& kernels);
}  // namespace cuda_build

namespace {

class CudaRuntime final : public GpuRuntime {
 public:
  CudaRuntime(int ordinal, const cudaDeviceProp& properties)
      : ordinal_(ordinal), properties_(properties) {}

  std::string Description() const override {
    return absl::StrFormat("%s (sm_%d%d, %.0f GiB)", properties_.name, properties_.major,
                           properties_.minor,
                           static_cast<double>(properties_.totalGlobalMem) / (1 << 30));
  }

  absl::Status Start() override {
    BACKTAPE_RETURN_IF_ERROR(stream_.Start(ordinal_));
    BACKTAPE_RETURN_IF_ERROR(memory_.Start(ordinal_, properties_.totalGlobalMem));
    return uploader_.Start();
  }

  void AddKernels(PortableKernelSet& kernels) const override { cuda_build::AddGpuKernels(kernels); }

  void* Allocate(size_t bytes) noexcept override { return memory_.Allocate(bytes); }
  void Free(void* data, size_t bytes) noexcept override { memory_.Free(data, bytes); }
  void ReleasePooledMemory() noexcept override { memory_.Trim(); }

  absl::Status CopyToDevice(const void* from, size_t bytes, void* to) override {
    return uploader_.Copy(from, bytes, to);
  }

  absl::Status CopyToHost(const void* from, size_t bytes, void* to) override {
    return stream_.Run("copying from the GPU", [&] {
      return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_.get());
    });
  }

  absl::Status CopyOnDevice(const void* from, size_t bytes, void* to) override {
    return stream_.Run("copying on the GPU", [&] {
      return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_.get());
    });
  }

  absl::Status Launch(const KernelLaunch& launch) override {
    void* argument = const_cast<void*>(launch.argument);
    const dim3 grid(static_cast<unsigned>(launch.blocks));
    const dim3 block(static_cast<unsigned>(launch.threads_per_block));
    return stream_.Run("launching a kernel", [&] {
      return cudaLaunchKernel(launch.function, grid, block, &argument, launch.shared_bytes,
                              stream_.get());
    });
  }

  absl::Status Gemm(const CublasGemm& gemm) override { return cublas_.Gemm(gemm); }

  absl::Status Synchronize() override {
    return stream_.Run("waiting for the GPU", [&] { return cudaStreamSynchronize(stream_.get()); });
  }

  intptr_t stream() const override { return reinterpret_cast<intptr_t>(stream_.get()); }

  absl::Status OrderBefore(intptr_t other) override {
    if (other == stream()) return absl::OkStatus();
    // CUDA numbers the two default streams as DLPack does.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return MakeWait(reinterpret_cast<cudaStream_t>(other),
                    [&](cudaEvent_t event) { return cudaEventRecord(event, stream_.get()); });
  }

  absl::Status OrderAfterAllStreams() override {
    return MakeWait(stream_.get(), [&](cudaEvent_t event) { return stream_.RecordDevice(event); });
  }

  const CudaStream& cuda_stream() const { return stream_; }

 private:
  // Makes `waiter` wait for the work that `record(event)` puts in an event.
  template <typename Record>
  absl::Status MakeWait(cudaStream_t waiter, Record record) const {
    return stream_.Run("making one stream wait for another", [&] {
      cudaEvent_t event = nullptr;
      cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
      if (error != cudaSuccess) return error;
      error = record(event);
      if (error == cudaSuccess) error = cudaStreamWaitEvent(waiter, event, cudaEventWaitDefault);
      // CUDA keeps the event until the stream has passed it.
      cudaEventDestroy(event);
      return error;
    });
  }

  const int ordinal_;
  const cudaDeviceProp properties_;
  CudaStream stream_;
  CudaMemoryPool memory_{stream_};
  CudaUploader uploader_{stream_};
  Cublas cublas_{stream_, memory_};
};

}  // namespace

const CudaStream& StreamOf(const GpuRuntime& runtime) {
  return static_cast<const CudaRuntime&>(runtime).cuda_stream();
}

absl::StatusOr<GpuRuntimes> OpenCudaDevices() {
  BACKTAPE_ASSIGN_OR_RETURN(const int count, CountCudaDevices());
  GpuRuntimes runtimes;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    const cudaError_t error = cudaGetDeviceProperties(&properties, ordinal);
    if (error != cudaSuccess) return CudaError("reading a GPU's properties", error);
    runtimes.push_back(std::make_unique<CudaRuntime>(ordinal, properties));
  }
  return runtimes;
}

}  // namespace backtape::internal
