#include "c/testing/simulator/simulated_runtime.h"

#include <cublas_v2.h>

#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/runtime/gpus.h"
#include "c/testing/simulator/machine.h"

namespace backtape::internal {

absl::StatusOr<void*> simulated_build::FindInCublas(const char* name) {
  const std::pair<absl::string_view, void*> functions[] = {
      {"cublasCreate_v2", reinterpret_cast<void*>(cublasCreate_v2)},
      {"cublasDestroy_v2", reinterpret_cast<void*>(cublasDestroy_v2)},
      {"cublasSetStream_v2", reinterpret_cast<void*>(cublasSetStream_v2)},
      {"cublasSetWorkspace_v2", reinterpret_cast<void*>(cublasSetWorkspace_v2)},
      {"cublasGetStatusString", reinterpret_cast<void*>(cublasGetStatusString)},
      {"cublasGemmStridedBatchedEx", reinterpret_cast<void*>(cublasGemmStridedBatchedEx)}};
  if (simulator::Serve("dlopen", [](simulator::Machine&) { return cudaSuccess; }) == cudaSuccess) {
    for (const auto& [known, address] : functions) {
      if (known == name) return address;
    }
  }
  return absl::UnavailableError(absl::StrCat("the simulated cuBLAS has no ", name));
}

namespace simulator {
namespace {

absl::StatusOr<GpuRuntimes> OpenSimulatedGpus() {
  BACKTAPE_ASSIGN_OR_RETURN(const auto gpus, simulated_build::FindGpus());
  GpuRuntimes runtimes;
  for (const auto& facts : gpus) runtimes.push_back(std::make_unique<SimulatedRuntime>(facts));
  return runtimes;
}

// Linking the library is all that a test build of a program needs. Like the registration of CUDA's
// kernels, this comes before any tensor at namespace scope. BACKTAPE_SIMULATE_CUDA is for tests
// that leave the choice of the default device to the library.
[[gnu::constructor(200)]] void UseSimulatedGpusIfAskedFor() {
  const absl::string_view wanted = absl::NullSafeStringView(std::getenv("BACKTAPE_DEVICE"));
  const bool replaces_cuda = std::getenv("BACKTAPE_SIMULATE_CUDA") != nullptr;
  if (wanted == kSimulatedDevice || replaces_cuda) UseSimulatedGpus().IgnoreError();
}

}  // namespace

absl::Status UseSimulatedGpus() { return ReplaceGpus(OpenSimulatedGpus); }

// In a forked child, these three keep away from the machine's lock as the backend does from CUDA.

void* SimulatedRuntime::Allocate(size_t bytes) noexcept {
  if (simulated_build::CudaIsInherited()) return CudaGpu::Allocate(bytes);
  bool is_refused = false;
  WithMachine([&](Machine& machine) {
    const auto& refuses = machine.gpus[ordinal_].refuses;
    is_refused = refuses && refuses();
  });
  void* data = is_refused ? nullptr : CudaGpu::Allocate(bytes);
  if (data == nullptr) return nullptr;
  WithMachine([&](Machine&) { BeginBuffer(*cuda_stream().get(), data, bytes); });
  return data;
}

void SimulatedRuntime::Free(void* data, size_t bytes) noexcept {
  if (!simulated_build::CudaIsInherited()) {
    WithMachine([&](Machine&) { EndBuffer(*cuda_stream().get(), data, bytes); });
  }
  CudaGpu::Free(data, bytes);
}

absl::Status SimulatedRuntime::Launch(const KernelLaunch& launch) {
  if (!simulated_build::CudaIsInherited()) {
    WithMachine([&](Machine& machine) {
      machine.kernels[launch.function] = launch.argument_bytes;
      machine.gpus[ordinal_].counts.threads += launch.blocks * launch.threads_per_block;
    });
  }
  return CudaGpu::Launch(launch);
}

}  // namespace simulator
}  // namespace backtape::internal
