// A CUDA stream, and the one way of making CUDA calls for it: with its device current, whichever
// device or context the calling thread had, and never in a forked child.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_STREAM_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_STREAM_H_

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

// Initialises CUDA. The error is as that of `OpenCudaDevices`.
absl::StatusOr<int> CountCudaDevices();

// Whether CUDA was initialised by an ancestor of this process, and so cannot be used here. Locks
// that its threads held stay locked here, so ask before taking one.
bool CudaIsInherited();

// Says that `what`, such as "launching a kernel", failed, and why.
[[gnu::cold]] absl::Status CudaError(const char* what, cudaError_t error);

// Thread-safe once started. It is never destroyed: at exit the driver may have gone already.
class CudaStream {
 public:
  // On the device's primary context, which other libraries in the process share.
  absl::Status Start(int ordinal);

  cudaStream_t get() const { return stream_; }

  // As cudaEventRecord, for the work on all streams of the device's primary context.
  cudaError_t RecordDevice(cudaEvent_t event) const;

  // Returns `calls()`, which is a cudaError_t. A failure is not left for cudaGetLastError.
  template <typename Calls>
  cudaError_t Try(Calls calls) const {
    if (CudaIsInherited()) return cudaErrorInitializationError;
    const CurrentContext current(*this);
    const cudaError_t error = calls();
    if (error != cudaSuccess) cudaGetLastError();
    return error;
  }

  template <typename Calls>
  absl::Status Run(const char* what, Calls calls) const {
    const cudaError_t error = Try(calls);
    return error == cudaSuccess ? absl::OkStatus() : CudaError(what, error);
  }

 private:
  // Restoring with cudaSetDevice would create a context on a device that nobody uses, and would
  // lose one that the user made.
  class CurrentContext {
   public:
    explicit CurrentContext(const CudaStream& stream);
    CurrentContext(const CurrentContext&) = delete;
    CurrentContext& operator=(const CurrentContext&) = delete;
    ~CurrentContext();

   private:
    CUcontext previous_ = nullptr;
    bool restore_ = false;
  };

  int ordinal_ = 0;
  CUcontext context_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_STREAM_H_
