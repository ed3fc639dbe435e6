#include "c/kernels/device/view_kernels.h"

#include "absl/status/status.h"
#include "c/eager/kernel_registry.h"

namespace backtape::internal {
namespace {

absl::Status ViewKernel(const KernelCall& /*call*/) { return absl::OkStatus(); }

}  // namespace

void AddViewKernels(KernelSet& kernels) {
  for (const char* name : {"CopyToDevice", "ExpandDims", "Identity", "IdentityN", "ReadVariableOp",
                           "Reshape", "Squeeze", "StopGradient"}) {
    kernels.Add(name, ViewKernel, {.outputs_are_views = true});
  }
}

}  // namespace backtape::internal
