#include "c/kernels/gpu/cuda/cuda_stream.h"

#include <atomic>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/core/fork.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// The `ForkDepth` of the process that initialised CUDA. A handler for pthread_atfork would not do:
// one that is added while a fork waits for the initialisation does not run in that fork's child.
constexpr int kNotInitialised = std::numeric_limits<int>::max();
constinit std::atomic<int> initialised_at_depth{kNotInitialised};

// The driver's functions, as the runtime finds them. Linking to the driver would need one to start.
struct Driver {
  decltype(&cuCtxGetCurrent) get_context = nullptr;
  decltype(&cuCtxSetCurrent) set_context = nullptr;
  decltype(&cuCtxRecordEvent) record_context = nullptr;
  decltype(&cuDeviceGet) get_device = nullptr;
  decltype(&cuDevicePrimaryCtxRetain) retain_primary_context = nullptr;
};
constinit Driver driver;

template <typename Function>
bool Find(const char* name, Function*& function) {
  void* address = nullptr;
  const cudaError_t error = cudaGetDriverEntryPointByVersion(
      name, &address, CUDA_VERSION / 1000 * 1000, cudaEnableDefault);
  function = reinterpret_cast<Function*>(address);
  return error == cudaSuccess && address != nullptr;
}

bool FindDriverFunctions() {
  return Find("cuCtxGetCurrent", driver.get_context) &&
         Find("cuCtxSetCurrent", driver.set_context) &&
         Find("cuCtxRecordEvent", driver.record_context) &&
         Find("cuDeviceGet", driver.get_device) &&
         Find("cuDevicePrimaryCtxRetain", driver.retain_primary_context);
}

// After one of these, CUDA fails every call in the process.
bool IsSticky(cudaError_t error) {
  switch (error) {
    case cudaErrorAssert:
    case cudaErrorECCUncorrectable:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
      return true;
    default:
      return false;
  }
}

absl::Status NoUsableDriver() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) {
    return absl::NotFoundError("there is no NVIDIA driver");
  }
  return absl::UnavailableError(
      absl::StrCat("the NVIDIA driver supports CUDA ", version / 1000, ".", version % 1000 / 10,
                   ", and this build needs CUDA ", CUDART_VERSION / 1000));
}

}  // namespace

bool CudaIsInherited() {
  return ForkDepth() > initialised_at_depth.load(std::memory_order_relaxed);
}

absl::Status CudaError(const char* what, cudaError_t error) {
  if (CudaIsInherited()) {
    return absl::FailedPreconditionError(
        "a GPU cannot be used in a process that was forked after CUDA was initialised; start the "
        "process anew (in Python, with the \"spawn\" method), or use the CPU in it");
  }
  const std::string message =
      absl::StrCat("CUDA failed while ", what, ": ", cudaGetErrorString(error), " (",
                   cudaGetErrorName(error), ")");
  if (error == cudaErrorMemoryAllocation) return absl::ResourceExhaustedError(message);
  if (error == cudaErrorUnsupportedPtxVersion || error == cudaErrorNoKernelImageForDevice) {
    return absl::UnavailableError(absl::StrCat(
        message,
        "; this build has no machine code for the GPU, so update the NVIDIA driver, or build "
        "backtape with the GPU among its cuda_architectures"));
  }
  if (!IsSticky(error)) return absl::InternalError(message);
  return absl::InternalError(absl::StrCat(
      message, "; earlier work may be the cause, and this process cannot use the GPU again"));
}

absl::StatusOr<int> CountCudaDevices() {
  int count = 0;
  const cudaError_t error =
      CudaIsInherited() ? cudaErrorInitializationError : cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver || error == cudaErrorStubLibrary)
    return NoUsableDriver();
  if (error == cudaErrorNoDevice || (error == cudaSuccess && count == 0)) {
    return absl::NotFoundError("the NVIDIA driver shows no GPU");
  }
  if (error != cudaSuccess) return CudaError("looking for GPUs", error);
  initialised_at_depth = ForkDepth();
  static const bool ready = FindDriverFunctions();
  if (!ready) return absl::UnavailableError("the NVIDIA driver lacks CUDA's context functions");
  return count;
}

absl::Status CudaStream::Start(int ordinal) {
  constexpr char kWhat[] = "starting the GPU";
  if (CudaIsInherited()) return CudaError(kWhat, cudaErrorInitializationError);
  ordinal_ = ordinal;
  CUdevice device = 0;
  CUresult result = driver.get_device(&device, ordinal);
  if (result == CUDA_SUCCESS) result = driver.retain_primary_context(&context_, device);
  // The two interfaces number their errors alike.
  if (result != CUDA_SUCCESS) return CudaError(kWhat, static_cast<cudaError_t>(result));
  // Non-blocking, so that other libraries' work on the default stream neither waits nor is awaited.
  return Run(kWhat, [&] { return cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking); });
}

cudaError_t CudaStream::RecordDevice(cudaEvent_t event) const {
  return static_cast<cudaError_t>(driver.record_context(context_, event));
}

// These calls fail only once the driver has shut down, and then so do those that they surround.
CudaStream::CurrentContext::CurrentContext(const CudaStream& stream) {
  driver.get_context(&previous_);
  if (previous_ == stream.context_) return;
  driver.set_context(stream.context_);
  // A thread without a context has device 0 as its current one, so that may stay.
  restore_ = previous_ != nullptr || stream.ordinal_ != 0;
}

CudaStream::CurrentContext::~CurrentContext() {
  if (restore_) driver.set_context(previous_);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
