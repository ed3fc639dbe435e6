#include "c/kernels/device/view_kernels.h"

#include "absl/status/status.h"
#include "c/eager/kernel_registry.h"

namespace backtape::internal {
namespace {

absl::Status ViewKernel(const KernelCall& /*call*/) { return absl::OkStatus(); }

}  // namespace

void AddViewKernels(absl::Span<const OpDef* const> ops, KernelSet& kernels) {
  for (const OpDef* op : ops) {
    if (op->schema().is_view) kernels.Add(op->name(), ViewKernel, {.outputs_are_views = true});
  }
}

}  // namespace backtape::internal
