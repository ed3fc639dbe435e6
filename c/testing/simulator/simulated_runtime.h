// The backend's runtime for CUDA, over the stand-ins.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_SIMULATED_RUNTIME_H_
#define BACKTAPE_C_TESTING_SIMULATOR_SIMULATED_RUNTIME_H_

#include <chrono>
#include <cstddef>

#include "absl/status/status.h"
#include "c/kernels/gpu/cuda/cuda_gpu.h"

namespace backtape::internal::simulator {

// Has the process take its GPUs from the simulator. An error once it has looked for any.
absl::Status UseSimulatedGpus();

// Adds only what CUDA learns in other ways, or not at all: the size of each kernel's parameter, and
// the bounds of the buffers that the pool lends out.
class SimulatedRuntime : public simulated_build::CudaGpu {
 public:
  // By default no sweep comes during a test, where it would count as a wait.
  explicit SimulatedRuntime(const simulated_build::GpuFacts& facts,
                            std::chrono::milliseconds sweep_interval = std::chrono::hours(24))
      : CudaGpu(facts, sweep_interval), ordinal_(facts.ordinal) {}

  void* Allocate(size_t bytes) noexcept override;
  void Free(void* data, size_t bytes) noexcept override;
  absl::Status Launch(const KernelLaunch& launch) override;

  int ordinal() const { return ordinal_; }

 private:
  const int ordinal_;
};

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_SIMULATED_RUNTIME_H_
