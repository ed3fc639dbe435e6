// A GPU on the host, for tests. It runs the same kernel bodies and the same launch, allocation and
// cuBLAS-argument code as CUDA does, and is strict where a real device would often let a fault
// pass:
//
// - The host cannot touch its memory: that is a segmentation fault.
// - New and freed memory is poisoned, and a write just outside a buffer fails the next wait.
// - Nothing runs until something waits, and a launch's blocks run in shuffled order.
// - Copies and products must lie inside its buffers, and keep cuBLAS's rules.
//
// It cannot show races, barriers or the order of streams.
//
// In a program that links this library, BACKTAPE_DEVICE=EMULATED makes "GPU:0", the default, and
// "GPU:1" emulated ones.

#ifndef BACKTAPE_C_TESTING_EMULATOR_EMULATED_GPU_H_
#define BACKTAPE_C_TESTING_EMULATOR_EMULATED_GPU_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "c/core/device.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/testing/emulator/emulated_memory.h"

namespace backtape::internal {

// Does what BACKTAPE_DEVICE=EMULATED does. An error once the process has looked for its GPUs.
absl::Status UseEmulatedGpus();

class EmulatedGpu : public GpuRuntime {
 public:
  // What has been asked of the device so far.
  struct Counts {
    int64_t launches, products, uploads, downloads, waits;
    // The last stream that was made to wait.
    intptr_t ordered_stream;
    // Calls of `OrderAfterAllStreams`.
    int64_t waits_for_streams;
  };

  // Null unless `device` is an emulated one.
  static EmulatedGpu* Of(const Device& device);

  Counts counts() const;
  size_t bytes_in_use() const;
  // Allocations fail that would take more than this in all.
  void set_capacity(size_t bytes);
  // So do those for which this returns true, unless it is null.
  void set_refuses(std::function<bool()> refuses);

  std::string Description() const override { return "emulated on the host"; }
  absl::Status Start() override;
  void AddKernels(PortableKernelSet& kernels) const override;
  void* Allocate(size_t bytes) noexcept override;
  void Free(void* data, size_t bytes) noexcept override;
  absl::Status CopyToDevice(const void* from, size_t bytes, void* to) override;
  absl::Status CopyToHost(const void* from, size_t bytes, void* to) override;
  absl::Status CopyOnDevice(const void* from, size_t bytes, void* to) override;
  absl::Status Launch(const KernelLaunch& launch) override;
  absl::Status Gemm(const CublasGemm& gemm) override;
  absl::Status Synchronize() override;
  intptr_t stream() const override { return reinterpret_cast<intptr_t>(this); }
  absl::Status OrderBefore(intptr_t other) override;
  absl::Status OrderAfterAllStreams() override;

  static constexpr size_t kDefaultCapacity = size_t{8} << 30;

 private:
  absl::Status CheckRange(const void* data, size_t bytes) const;
  void Enqueue(std::function<void()> work);
  void RunQueue();
  void CheckGuards(std::byte* data, size_t bytes);

  mutable std::mutex mutex_;
  EmulatedMemory memory_;
  size_t capacity_ = kDefaultCapacity;
  std::function<bool()> refuses_;
  Counts counts_{};
  std::vector<std::function<void()>> queue_;
  // The buffers that exist at the point that the queue has reached.
  std::map<std::byte*, size_t> guarded_;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::minstd_rand shuffler_{1};
  // Like a real device's, it never goes away.
  absl::Status fault_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TESTING_EMULATOR_EMULATED_GPU_H_
