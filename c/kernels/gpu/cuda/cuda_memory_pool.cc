#include "c/kernels/gpu/cuda/cuda_memory_pool.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

constexpr size_t kLargestKept = size_t{32} << 20;
// Kept blocks serve only their own size, so they may hold just this part of the device's memory.
constexpr size_t kKeptFraction = 16;

// CUDA's pool grows in steps of 32 MiB, so it always has some to spare.
constexpr size_t kSpareBytes = size_t{64} << 20;

// A sweep must not run into the CUDA runtime's own shutdown.
constinit std::mutex sweep_mutex;
constinit bool is_exiting = false;

struct SizeClass {
  size_t index, bytes;
};

constexpr SizeClass ClassOf(size_t bytes) {
  constexpr size_t kLeastShift = 9;
  const size_t shift = std::max<size_t>(std::bit_width(bytes - 1), kLeastShift + 4) - 4;
  const size_t steps = (bytes - 1) >> shift;
  return {(shift - kLeastShift) * 8 + steps, (steps + 1) << shift};
}

static_assert(ClassOf(1).index == 0 && ClassOf(1).bytes == 512);
static_assert(ClassOf(8192).index == 15 && ClassOf(8192).bytes == 8192);
static_assert(ClassOf(8193).index == 16 && ClassOf(8193).bytes == 9216);

}  // namespace

absl::Status CudaMemoryPool::Start(int ordinal, size_t device_bytes) {
  static_assert(ClassOf(kLargestKept).index == kNumSizes - 1);
  const char* cache = std::getenv("BACKTAPE_GPU_CACHE");  // NOLINT(concurrency-mt-unsafe)
  largest_kept_ = cache != nullptr && std::string_view(cache) == "0" ? 0 : kLargestKept;
  device_bytes_ = device_bytes;
  // A pool of our own, since the default one's settings are the whole process's.
  const absl::Status status = stream_.Run("creating a memory pool", [&] {
    const cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = ordinal}};
    const cudaError_t error = cudaMemPoolCreate(&pool_, &properties);
    if (error != cudaSuccess) return error;
    // Otherwise each wait for the stream would unmap all that is free.
    uint64_t threshold = UINT64_MAX;
    return cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold);
  });
  return status.ok() ? StartSweeper() : status;
}

absl::Status CudaMemoryPool::StartSweeper() {
  static_cast<void>(std::atexit([] {
    if (CudaIsInherited()) return;
    const std::scoped_lock lock(sweep_mutex);
    is_exiting = true;
  }));
  try {
    std::thread([this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      while (true) {
        std::this_thread::sleep_for(sweep_interval_);
        const std::scoped_lock lock(sweep_mutex);
        if (is_exiting) return;
        Sweep();
      }
    }).detach();
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(std::string("starting a thread failed: ") + error.what());
  }
  return absl::OkStatus();
}

void CudaMemoryPool::Sweep() {
  std::unique_lock lock(mutex_);
  const size_t peak = std::exchange(recent_peak_, 0);
  // A busy program may hold twice its peak, since the gaps between its blocks count too.
  const size_t allowed = std::max(used_bytes_, 2 * peak) + kSpareBytes;
  lock.unlock();
  uint64_t reserved = 0;
  stream_.Try([&] {
    // Otherwise this thread's calls would spoil a graph that another library is capturing.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    return cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved);
  });
  if (reserved > allowed) Trim(peak);
}

void CudaMemoryPool::NoteAllocation(size_t bytes) {
  used_bytes_ += bytes;
  recent_peak_ = std::max(recent_peak_, used_bytes_);
}

void* CudaMemoryPool::Allocate(size_t bytes) noexcept {
  if (CudaIsInherited() || bytes > device_bytes_) return nullptr;
  size_t block_bytes = bytes;
  if (bytes <= largest_kept_) {
    const SizeClass size = ClassOf(bytes);
    block_bytes = size.bytes;
    const std::scoped_lock lock(mutex_);
    if (std::vector<void*>& blocks = kept_[size.index]; !blocks.empty()) {
      void* data = blocks.back();
      blocks.pop_back();
      kept_bytes_ -= block_bytes;
      NoteAllocation(bytes);
      return data;
    }
  }
  void* data = AllocateFromCuda(block_bytes);
  if (data == nullptr) {
    Trim();
    data = AllocateFromCuda(block_bytes);
  }
  if (data == nullptr) {
    // The attempt may have left the pool holding all that the device had.
    Trim();
    return nullptr;
  }
  const std::scoped_lock lock(mutex_);
  NoteAllocation(bytes);
  return data;
}

void CudaMemoryPool::Free(void* data, size_t bytes) noexcept {
  if (CudaIsInherited()) return;
  std::unique_lock lock(mutex_);
  used_bytes_ -= bytes;
  if (bytes <= largest_kept_ && Keep(data, bytes)) return;
  lock.unlock();
  FreeToCuda(data);
}

bool CudaMemoryPool::Keep(void* data, size_t bytes) noexcept {
  const SizeClass size = ClassOf(bytes);
  if (kept_bytes_ + size.bytes > device_bytes_ / kKeptFraction) return false;
  try {
    kept_[size.index].push_back(data);
  } catch (const std::bad_alloc&) {
    return false;
  }
  kept_bytes_ += size.bytes;
  return true;
}

void CudaMemoryPool::Trim(size_t bytes_to_keep) noexcept {
  stream_.Try([&] {
    {
      const std::scoped_lock lock(mutex_);
      for (std::vector<void*>& blocks : kept_) {
        for (void* data : blocks) FreeToCuda(data);
        blocks.clear();
      }
      kept_bytes_ = 0;
    }
    // A block counts as in use until the host has seen the stream pass its free.
    const cudaError_t error = cudaStreamSynchronize(stream_.get());
    return error == cudaSuccess ? cudaMemPoolTrimTo(pool_, bytes_to_keep) : error;
  });
}

void* CudaMemoryPool::AllocateFromCuda(size_t bytes) noexcept {
  void* data = nullptr;
  const cudaError_t error =
      stream_.Try([&] { return cudaMallocFromPoolAsync(&data, bytes, pool_, stream_.get()); });
  return error == cudaSuccess ? data : nullptr;
}

// This fails only after a sticky error or at exit, when the memory is lost anyway.
void CudaMemoryPool::FreeToCuda(void* data) noexcept {
  stream_.Try([&] { return cudaFreeAsync(data, stream_.get()); });
}

}  // namespace backtape::internal::BACKTAPE_BUILD
