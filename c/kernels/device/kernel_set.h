// How a family of kernels adds itself to a backend.

#ifndef BACKTAPE_C_KERNELS_DEVICE_KERNEL_SET_H_
#define BACKTAPE_C_KERNELS_DEVICE_KERNEL_SET_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/eager/kernel_registry.h"
#include "c/eager/op_registry.h"

namespace backtape::internal {

// The folders in which a family has kernels, as c/ops/families.def lists them.
enum KernelFolders : uint8_t { kCpu = 1, kGpu = 2, kPortable = 4 };

// Registers kernels by op name, and keeps the first error.
class KernelSet {
 public:
  KernelSet(const OpRegistry& ops, KernelRegistry& kernels) : ops_(ops), kernels_(kernels) {}

  [[gnu::noinline]] void Add(absl::string_view op_name, Kernel kernel, KernelOptions options = {}) {
    const absl::StatusOr<const OpDef*> op = ops_.Lookup(op_name);
    status_.Update(op.status());
    if (op.ok())
      status_.Update(
          kernels_.Register(**op, std::move(kernel), options, KernelRegistry::Author::kLibrary));
  }

  const absl::Status& status() const { return status_; }

 private:
  const OpRegistry& ops_;
  KernelRegistry& kernels_;
  absl::Status status_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_KERNEL_SET_H_
