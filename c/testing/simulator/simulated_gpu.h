// A GPU on the host, for tests. The backend's own code runs on it, kernels and drivers included:
// only NVIDIA's libraries are replaced. docs/gpu.md lists what it catches, and what it cannot.
//
// In a program that links this library, BACKTAPE_DEVICE=SIMULATED makes "GPU:0", the default, and
// "GPU:1" simulated ones.
//
//   const SimulatedGpu gpu = *SimulatedGpu::Of(x.device());
//   const SimulatedGpu::Counts before = gpu.counts();
//   Exp(x);
//   EXPECT_EQ((gpu.counts() - before).launches, 1);

#ifndef BACKTAPE_C_TESTING_SIMULATOR_SIMULATED_GPU_H_
#define BACKTAPE_C_TESTING_SIMULATOR_SIMULATED_GPU_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "c/core/device.h"

namespace backtape::internal {

// A handle to one of them. Thread-safe.
class SimulatedGpu {
 public:
  static constexpr int kCount = 2;
  static constexpr size_t kDefaultCapacity = size_t{4} << 30;

  // What has been asked of the device so far.
  struct Counts {
    Counts operator-(const Counts& earlier) const;

    // Of our own kernels, and the threads that they would like to have.
    int64_t launches, threads;
    // Calls of cuBLAS and of CUB's sort.
    int64_t products, sorts;
    // By the host, for a stream or an event.
    int64_t waits;
    // Calls of CUDA's allocator, which the backend's pool mostly saves.
    int64_t allocations;
    // Of all the tensors and temporaries that were made.
    int64_t bytes_allocated;
    // Copied to the device, from it and within it.
    int64_t bytes_uploaded, bytes_downloaded, bytes_copied;
  };

  explicit SimulatedGpu(int ordinal) : ordinal_(ordinal) {}

  // Empty unless `device` is a simulated one.
  static std::optional<SimulatedGpu> Of(const Device& device);

  // Whether the calling thread is inside a stand-in, whose allocations are not the library's.
  static bool IsServingThisThread();

  Counts counts() const;
  // What tensors and temporaries hold, and what CUDA's pools have taken from the driver.
  size_t bytes_in_use() const;
  size_t bytes_reserved() const;
  // Whether anything has made a context on it.
  bool is_started() const;

  // The driver refuses to let the pools have more than this in all.
  void set_capacity(size_t bytes) const;
  // The backend gets no buffer when this returns true, unless it is null.
  void set_refuses(std::function<bool()> refuses) const;
  // While this is off, work is counted and dropped, and new buffers stay untouched. So a step that
  // takes tens of gigabytes can be counted. Call it when nothing is queued.
  void set_computes(bool computes) const;

 private:
  int ordinal_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TESTING_SIMULATOR_SIMULATED_GPU_H_
