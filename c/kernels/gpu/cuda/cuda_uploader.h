// Copies host memory to the device without waiting for the stream.
//
// Given pageable memory, cudaMemcpyAsync may wait for queued work. Given pinned memory, it returns
// before it has read it. So the bytes pass through a ring of pinned slots, and a copy waits only
// when the whole ring is still in flight.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_UPLOADER_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_UPLOADER_H_

#include <array>
#include <cstddef>
#include <mutex>

#include "absl/status/status.h"
#include "c/kernels/gpu/cuda/cuda_stream.h"

namespace backtape::internal::BACKTAPE_BUILD {

// Thread-safe once started.
class CudaUploader {
 public:
  explicit CudaUploader(const CudaStream& stream) : stream_(stream) {}

  absl::Status Start();

  // Has read `from` by the time it returns.
  absl::Status Copy(const void* from, size_t bytes, void* to);

 private:
  static constexpr size_t kNumSlots = 8;
  static constexpr size_t kSlotBytes = size_t{2} << 20;

  // `bytes` is at most a slot.
  cudaError_t CopyPart(const char* from, size_t bytes, char* to);

  const CudaStream& stream_;
  void* ring_ = nullptr;
  // Each is recorded when its slot is left, after the last copy that reads it.
  std::array<cudaEvent_t, kNumSlots> drained_ = {};

  std::mutex mutex_;
  size_t slot_ = 0;
  size_t used_ = 0;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_UPLOADER_H_
