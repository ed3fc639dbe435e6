// All that the GPU backend asks of a device. c/kernels/gpu/cuda implements it with CUDA and
// cuBLAS, and keeps their headers from the rest of the library.

#ifndef BACKTAPE_C_KERNELS_DEVICE_GPU_RUNTIME_H_
#define BACKTAPE_C_KERNELS_DEVICE_GPU_RUNTIME_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/dtype.h"
#include "c/kernels/device/launch.h"

namespace backtape::internal {

class PortableKernelSet;

// The arguments of cublasGemmStridedBatchedEx: for each of `batch_count` triples of column-major
// matrices, C = alpha op(A) op(B) + beta C, where C is m by n. Strides count elements. The backend
// passes no size below 1.
struct CublasGemm {
  MatrixOp transa, transb;
  int m, n, k;
  double alpha;
  const void* a;
  int lda;
  int64_t stride_a;
  const void* b;
  int ldb;
  int64_t stride_b;
  double beta;
  void* c;
  int ldc;
  int64_t stride_c;
  int batch_count;
  // Of all three matrices, and of the arithmetic.
  DType dtype;
  // Whether float32 inputs may be rounded to TensorFloat-32.
  bool allow_tf32;
};

// One device and its one stream. Work is queued and runs in order, and only `Synchronize` has to
// wait for it. Any thread may call any function, whichever CUDA device is current there. A runtime
// that is in use is never destroyed. No count of bytes is zero.
class GpuRuntime {
 public:
  static constexpr size_t kAlignment = 256;

  GpuRuntime() = default;
  GpuRuntime(const GpuRuntime&) = delete;
  GpuRuntime& operator=(const GpuRuntime&) = delete;
  virtual ~GpuRuntime() = default;

  // Such as "NVIDIA H100 (sm_90, 80 GiB)". Needs no `Start`.
  virtual std::string Description() const = 0;

  // Why the device cannot be used, as far as that shows without `Start`.
  virtual absl::Status CheckRequirements() const = 0;

  // Takes up the device: its context, stream and memory pool. The backend calls it once, before all
  // that follows, and only for a device that the program uses.
  virtual absl::Status Start() = 0;

  // Adds the build of the portable kernels that `Launch` can run.
  virtual void AddKernels(PortableKernelSet& kernels) const = 0;

  // Memory for work that is queued from here on, or null when it has run out, which leaves the
  // device usable.
  virtual void* Allocate(size_t bytes) noexcept = 0;
  // Work that is already queued may still use the memory. `bytes` is what it was allocated with.
  virtual void Free(void* data, size_t bytes) noexcept = 0;
  // Gives the driver the freed memory that is kept for reuse, after a wait for queued work.
  virtual void ReleasePooledMemory() noexcept = 0;

  // Has read `from` by the time it returns. A small copy does not wait for queued work.
  virtual absl::Status CopyToDevice(const void* from, size_t bytes, void* to) = 0;
  // `to` is only sure to be written once `Synchronize` has returned.
  virtual absl::Status CopyToHost(const void* from, size_t bytes, void* to) = 0;
  virtual absl::Status CopyOnDevice(const void* from, size_t bytes, void* to) = 0;

  // Has read the launch's argument by the time it returns.
  virtual absl::Status Launch(const KernelLaunch& launch) = 0;

  virtual absl::Status Gemm(const CublasGemm& gemm) = 0;

  // Waits for all that has been queued.
  virtual absl::Status Synchronize() = 0;

  // The cudaStream_t, as DLPack passes streams.
  virtual intptr_t stream() const = 0;

  // Makes work that is queued on `other` from here on wait for all that is queued here so far. The
  // host does not wait. As in DLPack, 1 is the legacy default stream and 2 the per-thread one.
  virtual absl::Status OrderBefore(intptr_t other) = 0;
  // The reverse: work that is queued here from now on waits for all that the process has queued on
  // the device so far, on any stream, even one that has since been destroyed.
  virtual absl::Status OrderAfterAllStreams() = 0;
};

using GpuRuntimes = std::vector<std::unique_ptr<GpuRuntime>>;

// A runtime for each CUDA device, in CUDA's order, none of them started. Where there is none, an
// error that tells a user why. It is NotFound if nothing suggests that the machine has a GPU to
// use, and has another code for a driver that is too old or that fails.
absl::StatusOr<GpuRuntimes> OpenCudaDevices();

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_GPU_RUNTIME_H_
