// Device memory for the work of one stream.
//
// Work runs in the order it was queued, so a freed block can be handed out again at once. CUDA's
// stream-ordered pool does that at a good part of a launch's cost, so blocks up to 32 MiB are kept
// in front of it, in lists by size. BACKTAPE_GPU_CACHE=0 does without those, which lets
// compute-sanitizer see each block's bounds and lifetime. A thread gives the driver back what the
// program has stopped needing.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_MEMORY_POOL_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_MEMORY_POOL_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "c/kernels/gpu/cuda/cuda_stream.h"

namespace backtape::internal::BACKTAPE_BUILD {

// Thread-safe once started. `Allocate` and `Free` are GpuRuntime's.
class CudaMemoryPool {
 public:
  // A sweep looks back to the one before, so memory goes within two intervals of its last use.
  CudaMemoryPool(const CudaStream& stream, std::chrono::milliseconds sweep_interval)
      : stream_(stream), sweep_interval_(sweep_interval) {}

  absl::Status Start(int ordinal, size_t device_bytes);

  void* Allocate(size_t bytes) noexcept;
  void Free(void* data, size_t bytes) noexcept;

  // Waits for the stream, and returns memory that is not in use to the driver, until the pool has
  // no more than `bytes_to_keep` in all.
  void Trim(size_t bytes_to_keep = 0) noexcept;

 private:
  // Sixteen sizes up to 8 KiB, and eight for each of the twelve doublings from there.
  static constexpr size_t kNumSizes = 16 + size_t{8} * 12;

  void* AllocateFromCuda(size_t bytes) noexcept;
  void FreeToCuda(void* data) noexcept;
  // These two need the lock.
  bool Keep(void* data, size_t bytes) noexcept;
  void NoteAllocation(size_t bytes);

  absl::Status StartSweeper();
  void Sweep();

  const CudaStream& stream_;
  const std::chrono::milliseconds sweep_interval_;
  cudaMemPool_t pool_ = nullptr;
  size_t device_bytes_ = 0;
  size_t largest_kept_ = 0;

  std::mutex mutex_;
  std::array<std::vector<void*>, kNumSizes> kept_;
  size_t kept_bytes_ = 0;
  size_t used_bytes_ = 0;
  // The most that was in use after an allocation since the last sweep, or 0 if there was none.
  size_t recent_peak_ = 0;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_MEMORY_POOL_H_
