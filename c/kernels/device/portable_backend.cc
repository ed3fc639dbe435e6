#include "c/kernels/device/portable_backend.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace backtape::internal {

void PortableKernelSet::Add(const char* op_name, PortableKernel kernel, PortableOptions options) {
  const absl::StatusOr<const OpDef*> found = ops_.Lookup(op_name);
  if (!found.ok()) return status_.Update(found.status());
  const OpDef* op = *found;
  if (backend_.kernels().Find(*op) != nullptr) return;
  const auto run = [op, kernel](const KernelCall& plain_call) {
    DeviceCall call(plain_call, *op);
    kernel(call);
    return call.status();
  };
  status_.Update(backend_.kernels().Register(
      *op, run,
      {.may_overwrite = options.may_overwrite, .outputs_are_views = options.outputs_are_views},
      KernelRegistry::Author::kLibrary));
  backend_.SetHostScalars(*op, options.host_scalars);
}

}  // namespace backtape::internal
