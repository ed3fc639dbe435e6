#include "c/eager/kernel_registry.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

absl::Status KernelRegistry::Register(const OpDef& op, Kernel kernel, KernelOptions options) {
  return CatchOutOfMemory([&] {
    if (!kernel) return InvalidArgument("the kernel for ", op.name(), " is null");
    if (kernels_.Insert(op.index(), {&op, std::move(kernel), options})) return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat(op.name(), " already has a kernel"));
  });
}

}  // namespace backtape::internal
