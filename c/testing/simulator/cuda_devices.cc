// The stand-ins for CUDA's errors, devices and contexts.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <utility>

#include "absl/strings/string_view.h"
#include "c/testing/simulator/machine.h"

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {
namespace {

namespace simulator = backtape::internal::simulator;
using simulator::Caller;
using simulator::Gpu;
using simulator::Machine;
using simulator::Refuse;
using simulator::Serve;

cudaError_t ServeOnOrdinal(const char* name, int ordinal, absl::FunctionRef<void(Gpu&)> body) {
  return Serve(name, [&](Machine& machine) {
    if (ordinal < 0 || ordinal >= std::ssize(machine.gpus)) {
      return Refuse(cudaErrorInvalidDevice, "there is no such device");
    }
    body(machine.gpus[ordinal]);
    return cudaSuccess;
  });
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaSuccess ? "cudaSuccess" : "a simulated error";
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return Caller::Get().reason.data(); }

cudaError_t cudaGetLastError() { return std::exchange(Caller::Get().last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  return Serve(__func__, [&](Machine& machine) {
    *version = machine.driver_version;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, uint64_t /*flags*/) {
  const std::pair<absl::string_view, void*> functions[] = {
      {"cuCtxGetCurrent", reinterpret_cast<void*>(cuCtxGetCurrent)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(cuCtxSetCurrent)},
      {"cuCtxRecordEvent", reinterpret_cast<void*>(cuCtxRecordEvent)},
      {"cuDeviceGet", reinterpret_cast<void*>(cuDeviceGet)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(cuDevicePrimaryCtxRetain)}};
  return Serve(__func__, [&](Machine&) {
    // A name that the driver lacks is no error.
    *function = nullptr;
    for (const auto& [known, address] : functions) {
      if (known == name) *function = address;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return Serve(__func__, [&](Machine& machine) {
    if (machine.driver_version < CUDART_VERSION) {
      return Refuse(cudaErrorInsufficientDriver, "the driver is missing or too old");
    }
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (visible != nullptr && *visible == '\0') return Refuse(cudaErrorNoDevice, "none is visible");
    *count = static_cast<int>(machine.gpus.size());
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  return ServeOnOrdinal(__func__, ordinal, [&](Gpu& gpu) { *properties = gpu.properties; });
}

cudaError_t cudaGetDevice(int* ordinal) {
  return Serve(__func__, [&](Machine& machine) {
    const Gpu* current = Caller::Get().context;
    *ordinal = current == nullptr ? 0 : static_cast<int>(current - machine.gpus.data());
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int ordinal) {
  return ServeOnOrdinal(__func__, ordinal, [](Gpu& gpu) {
    gpu.has_context = true;
    Caller::Get().context = &gpu;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, Caller::Get().capture_mode);
  return cudaSuccess;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = Caller::Get().context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  Caller::Get().context = context;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return CUresult{ServeOnOrdinal(__func__, ordinal, [&](Gpu&) { *device = ordinal; })};
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return CUresult{ServeOnOrdinal(__func__, device, [&](Gpu& gpu) {
    gpu.has_context = true;
    *context = &gpu;
  })};
}

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)
