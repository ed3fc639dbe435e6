// The CPU's kernels, with the threads and the instruction set that they run on.

#ifndef BACKTAPE_C_KERNELS_CPU_CPU_BACKEND_H_
#define BACKTAPE_C_KERNELS_CPU_CPU_BACKEND_H_

#include <atomic>
#include <map>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/fork.h"
#include "c/core/thread_pool.h"
#include "c/eager/kernel_registry.h"
#include "c/eager/op_registry.h"
#include "c/kernels/cpu/instruction_set.h"
#include "c/kernels/device/portable_backend.h"

namespace backtape::internal {

struct SimdKernels;

// Thread-safe. A kernel that is running keeps the settings that it started with.
class CpuBackend final : public PortableBackend {
 public:
  // With a kernel for each standard op in `ops`, every usable CPU and the best instruction set.
  static absl::StatusOr<std::unique_ptr<CpuBackend>> Create(const OpRegistry& ops);

  // The backend of a call to one of its kernels.
  static CpuBackend& Of(const KernelCall& call) { return static_cast<CpuBackend&>(call.backend()); }

  // 0 stands for every usable CPU. An error if negative or above 4096.
  absl::Status SetNumThreads(int num_threads);

  // An error if this build or this CPU lacks it.
  absl::Status SetInstructionSet(InstructionSet instruction_set);

  // Never kBest.
  InstructionSet instruction_set() const;

  ThreadPool& pool() const { return *pool_.load(std::memory_order_acquire); }
  const SimdKernels& simd() const { return *simd_.load(std::memory_order_acquire); }

  absl::Status Launch(const KernelLaunch& launch) override;
  absl::Status Gemm(const BatchedGemm& gemm) override;

 private:
  CpuBackend();

  std::atomic<ThreadPool*> pool_{nullptr};
  std::atomic<const SimdKernels*> simd_{nullptr};

  ForkSafeMutex mutex_;
  // By size. None is destroyed before the backend, since a kernel may still be using it.
  std::map<int, std::unique_ptr<ThreadPool>> pools_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_CPU_BACKEND_H_
