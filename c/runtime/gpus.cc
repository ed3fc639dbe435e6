#include "c/runtime/gpus.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/status_macros.h"
#include "c/eager/eager_context.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/ops/formula_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/standard_ops.h"
#include "c/runtime/devices.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {

absl::Status CheckKnownAnswers(const GpuDevice& device) {
  OpRegistry ops;
  BACKTAPE_RETURN_IF_ERROR(RegisterStandardOps(ops));
  BACKTAPE_ASSIGN_OR_RETURN(const std::unique_ptr<CpuBackend> cpu, CpuBackend::Create(ops));
  GpuBackends gpus(ops);
  EagerContext context(*cpu, gpus);
  const ContextScope in_context(&context);
  const DeviceScope on_device(device);

  // Copies, cuBLAS with three different sizes, an elementwise kernel and a block's reduction. 4097
  // is exact in float32 and not in TensorFloat-32.
  const Tensor a = Constant<float>({1, 2, 3, 4, 5, 4097}, {2, 3});
  const Tensor b = Constant<float>({1, 0, 2, -1, 3, 1, 0, 2, 0, 1, 1, 4}, {3, 4});
  const std::vector<float> expected = {-19, -4102, -4105, -16394, -7, -5, -5, -15};
  const Tensor product = MatMul(a, b);
  const Tensor answer = product - Sum(product, {0});
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<float> got, answer.ToVector<float>());
  if (got == expected) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("it computed [", absl::StrJoin(got, ", "),
                                          "] where the answer is [", absl::StrJoin(expected, ", "),
                                          "]"));
}

absl::StatusOr<const Device*> GpuBackends::Default() { return DefaultDevice(); }

absl::StatusOr<const Device*> GpuBackends::Find(absl::string_view name) { return FindDevice(name); }

absl::StatusOr<Backend*> GpuBackends::BackendOf(const Device& device) {
  if (device.kind() != DeviceKind::kCuda) {
    return absl::UnimplementedError(absl::StrCat("there are no kernels for ", device.name()));
  }
  const GpuDevice& gpu = *GpuDevice::Of(device);
  if (backends_.Find(gpu.ordinal()) == nullptr) [[unlikely]] {
    BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<GpuBackend> backend,
                              GpuBackend::Create(ops_, gpu, options_));
    // Another thread may have been first.
    backends_.Insert(gpu.ordinal(), std::move(backend));
  }
  return backends_.Find(gpu.ordinal())->get();
}

}  // namespace backtape::internal
