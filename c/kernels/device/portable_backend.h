// A backend that can run portable kernels, and how a family of them is added to it.

#ifndef BACKTAPE_C_KERNELS_DEVICE_PORTABLE_BACKEND_H_
#define BACKTAPE_C_KERNELS_DEVICE_PORTABLE_BACKEND_H_

#include "absl/status/status.h"
#include "c/eager/kernel_registry.h"
#include "c/eager/op_registry.h"
#include "c/kernels/device/device_call.h"
#include "c/kernels/device/error_flag.h"
#include "c/kernels/device/launch.h"

namespace backtape::internal {

class PortableBackend : public Backend {
 public:
  virtual absl::Status Launch(const KernelLaunch& launch) = 0;

  // No size is zero.
  virtual absl::Status Gemm(const BatchedGemm& gemm) = 0;

  // The defaults are the CPU's.
  virtual GpuRuntime* gpu() const { return nullptr; }
  virtual ErrorFlag* error_flag() const { return nullptr; }
  virtual bool allows_atomics() const { return false; }

 protected:
  using Backend::Backend;
};

using PortableKernel = void (*)(DeviceCall& call);

struct PortableOptions {
  // As in KernelOptions. The order in which a body visits the elements is not fixed.
  InputMask may_overwrite = 0;
  bool outputs_are_views = false;
  // A host scalar in one of these positions stays on the host, and the kernel reads it through
  // `DeviceCall::Scalar`. Any other is copied to the device first.
  InputMask host_scalars = 0;
};

// Registers kernels by op name, and keeps the first error.
class PortableKernelSet {
 public:
  PortableKernelSet(const OpRegistry& ops, PortableBackend& backend)
      : ops_(ops), backend_(backend) {}

  // An op that has a kernel already, such as a tuned one for the CPU, keeps it.
  void Add(const char* op_name, PortableKernel kernel, PortableOptions options = {});

  const absl::Status& status() const { return status_; }

 private:
  const OpRegistry& ops_;
  PortableBackend& backend_;
  absl::Status status_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_PORTABLE_BACKEND_H_
