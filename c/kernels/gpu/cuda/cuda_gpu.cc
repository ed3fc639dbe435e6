#include "c/kernels/gpu/cuda/cuda_gpu.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "c/core/status_macros.h"
#include "c/kernels/gpu/gpu_families.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// The oldest that CUDA 13 supports, as in sm_75.
constexpr int kOldestArchitecture = 75;

// Enough to fill a multiprocessor many times over. A kernel strides over any further work.
constexpr int64_t kBlocksPerMultiprocessor = 512;

// Makes `waiter` wait for the work that `record(event)` puts in an event.
template <typename Record>
absl::Status MakeWait(const CudaStream& stream, cudaStream_t waiter, Record record) {
  return stream.Run("making one stream wait for another", [&] {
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

}  // namespace

absl::StatusOr<std::vector<GpuFacts>> FindGpus() {
  BACKTAPE_ASSIGN_OR_RETURN(const int count, CountCudaDevices());
  std::vector<GpuFacts> gpus(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    gpus[ordinal].ordinal = ordinal;
    const cudaError_t error = cudaGetDeviceProperties(&gpus[ordinal].properties, ordinal);
    if (error != cudaSuccess) return CudaError("reading a GPU's properties", error);
  }
  return gpus;
}

std::string CudaGpu::Description() const {
  return absl::StrFormat("%s (sm_%d%d, %.0f GiB)", properties_.name, properties_.major,
                         properties_.minor,
                         static_cast<double>(properties_.totalGlobalMem) / (1 << 30));
}

absl::Status CudaGpu::CheckRequirements() const {
  if (CudaIsInherited()) return CudaError("starting the GPU", cudaErrorInitializationError);
  if (10 * properties_.major + properties_.minor < kOldestArchitecture) {
    return absl::UnavailableError(
        absl::StrFormat("%s is older than sm_%d", Description(), kOldestArchitecture));
  }
  if (properties_.memoryPoolsSupported == 0) {
    return absl::UnavailableError("its driver has no stream-ordered memory pools");
  }
  return LoadCublas();
}

absl::Status CudaGpu::Start() {
  BACKTAPE_RETURN_IF_ERROR(CheckRequirements());
  BACKTAPE_RETURN_IF_ERROR(stream_.Start(ordinal_));
  BACKTAPE_RETURN_IF_ERROR(memory_.Start(ordinal_, properties_.totalGlobalMem));
  return uploader_.Start();
}

void CudaGpu::AddKernels(PortableKernelSet& kernels) const { AddGpuKernels(kernels); }

absl::Status CudaGpu::CopyToDevice(const void* from, size_t bytes, void* to) {
  return uploader_.Copy(from, bytes, to);
}

absl::Status CudaGpu::CopyToHost(const void* from, size_t bytes, void* to) {
  return stream_.Run("copying from the GPU", [&] {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_.get());
  });
}

absl::Status CudaGpu::CopyOnDevice(const void* from, size_t bytes, void* to) {
  return stream_.Run("copying on the GPU", [&] {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_.get());
  });
}

absl::Status CudaGpu::Launch(const KernelLaunch& launch) {
  void* argument = const_cast<void*>(launch.argument);
  const int64_t most_blocks = properties_.multiProcessorCount * kBlocksPerMultiprocessor;
  const dim3 grid(static_cast<unsigned>(std::min(launch.blocks, most_blocks)));
  const dim3 block(static_cast<unsigned>(launch.threads_per_block));
  return stream_.Run("launching a kernel", [&] {
    return cudaLaunchKernel(launch.function, grid, block, &argument, /*sharedMem=*/0,
                            stream_.get());
  });
}

absl::Status CudaGpu::Synchronize() {
  return stream_.Run("waiting for the GPU", [&] { return cudaStreamSynchronize(stream_.get()); });
}

absl::Status CudaGpu::OrderBefore(intptr_t other) {
  if (other == stream()) return absl::OkStatus();
  // CUDA numbers the two default streams as DLPack does.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return MakeWait(stream_, reinterpret_cast<cudaStream_t>(other),
                  [&](cudaEvent_t event) { return cudaEventRecord(event, stream_.get()); });
}

absl::Status CudaGpu::OrderAfterAllStreams() {
  return MakeWait(stream_, stream_.get(),
                  [&](cudaEvent_t event) { return stream_.RecordDevice(event); });
}

}  // namespace backtape::internal::BACKTAPE_BUILD
