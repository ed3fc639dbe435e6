// What a portable kernel sees. Such a kernel is written once, in c/kernels/portable, and runs on
// the CPU and on GPUs; c/kernels/portable/drivers.h has an example.

#ifndef BACKTAPE_C_KERNELS_DEVICE_DEVICE_CALL_H_
#define BACKTAPE_C_KERNELS_DEVICE_DEVICE_CALL_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "c/core/buffer.h"
#include "c/core/host_allocator.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/device/error_flag.h"
#include "c/kernels/device/launch.h"
#include "c/kernels/math/host_device.h"

namespace backtape::internal {

class GpuRuntime;
class PortableBackend;

// A scalar input, which is either in the device's memory or carried in the body itself.
template <typename T>
struct ScalarInput {
  const T* pointer;
  T value;

  BACKTAPE_HOST_DEVICE T Read() const { return pointer != nullptr ? *pointer : value; }
};

// The tensors' data is in the device's memory: a kernel passes the pointers on to its bodies, and
// never follows one itself. Work may run after the kernel has returned, in the order it was given.
//
// The first failure is kept and becomes the op's error. Nothing is launched after it, so a kernel
// need not check, and a pointer that is null for lack of memory is never followed.
class DeviceCall : public KernelCall {
 public:
  DeviceCall(const KernelCall& call, const OpDef& op) : KernelCall(call), op_(op) {}
  DeviceCall(const DeviceCall&) = delete;
  DeviceCall& operator=(const DeviceCall&) = delete;

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  void Update(const absl::Status& status) { status_.Update(status); }

  // Uninitialised device memory for this call's work.
  template <typename T>
  T* Temporary(int64_t count) {
    return static_cast<T*>(TemporaryBytes(count, sizeof(T)));
  }

  // A temporary copy of host values, such as a table that is too long for a body. Does not wait.
  template <typename T>
  const T* Upload(const T* values, int64_t count) {
    return static_cast<const T*>(UploadBytes(values, count, sizeof(T)));
  }

  // Waits for the device, so it is only for ops that are documented to. False on failure, which
  // as for any wait may be that of an earlier op.
  [[nodiscard]] bool Download(const void* from, size_t bytes, void* to);

  // Within the device's memory. Does nothing if the two are the same.
  void Copy(const void* from, size_t bytes, void* to);

  // In a floating-point or complex dtype.
  void Gemm(const BatchedGemm& gemm);

  // Whether the kernel may read input `i` itself. On a GPU, that takes a host scalar in one of the
  // positions of `PortableOptions::host_scalars`.
  bool IsOnHost(size_t i) const { return &input(i).device() == &CpuDevice(); }

  // Input `i`, which has one element, wherever it is.
  template <typename T>
  ScalarInput<T> Scalar(size_t i) const {
    if (IsOnHost(i)) return {nullptr, *input_data<T>(i)};
    return {input_data<T>(i), T{}};
  }

  // For input `i`, whose elements must be in [0, size).
  CheckTarget CheckIndices(size_t i, int64_t size);
  // For any other rule. `complaint` is a literal that follows "`ids` holds 3 at [1], ".
  CheckTarget CheckValues(size_t i, const char* complaint);

  UpdateGuard GuardUpdates() const;

  // Whether the user has traded repeatable sums for the speed of `AtomicAdd`. Never on the CPU.
  bool allows_atomics() const;

  // For the drivers. `gpu()` is null on the CPU.
  GpuRuntime* gpu() const;
  void Launch(const KernelLaunch& launch);

 private:
  PortableBackend& portable() const;
  void* TemporaryBytes(int64_t count, size_t element_size);
  const void* UploadBytes(const void* values, int64_t count, size_t element_size);
  CheckTarget Check(size_t i, const char* complaint, int64_t size);

  const OpDef& op_;
  absl::Status status_;
  PooledVector<RefPtr<Buffer>> temporaries_;
  // The CPU's flag, which is the call's own. A temporary, made when first needed.
  ErrorFlag* host_flag_ = nullptr;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_DEVICE_CALL_H_
