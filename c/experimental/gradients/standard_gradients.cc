#include "c/experimental/gradients/standard_gradients.h"

#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/users_rules.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

// A good part of a backward pass's ops are these sums, so they go straight to the context.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller gives both up.
absl::StatusOr<HandlePtr> AddIn(AbstractContext* ctx, HandlePtr x, HandlePtr y) {
  static const OpDef* const add = &internal::AddOp();
  AbstractTensorHandle* const terms[] = {x.get(), y.get()};
  AbstractTensorHandle* sum = nullptr;
  BACKTAPE_RETURN_IF_ERROR(ctx->Execute(*add, {terms, InputBit(0) | InputBit(1)}, {}, {&sum, 1}));
  return HandlePtr::Adopt(sum);
}

absl::StatusOr<HandlePtr> OnesLikeIn(AbstractContext* ctx, HandlePtr x) {
  const ContextScope scope(ctx);
  if (x->kind() == internal::HandleKind::kVariable) {
    // A variable can be a target, but no op takes one for a tensor.
    const DeviceScope beside(x->device());
    return internal::ToHandle(Ones(x->shape(), x->dtype()));
  }
  return internal::ToHandle(OnesLike(Tensor(std::move(x))));
}

absl::StatusOr<HandlePtr> SumToShapeIn(AbstractContext* ctx, HandlePtr x, const Shape& shape) {
  const ContextScope scope(ctx);
  return internal::ToHandle(internal::SumToShape(Tensor(std::move(x)), shape));
}

absl::StatusOr<HandlePtr> CopyToDeviceIn(AbstractContext* ctx, HandlePtr x, const Device& device) {
  const ContextScope scope(ctx);
  return internal::ToHandle(CopyToDevice(Tensor(std::move(x)), device));
}

}  // namespace

absl::Status RegisterStandardGradients(GradientRegistry* registry) {
  if (registry == nullptr) return absl::InvalidArgumentError("the registry is null");
  const internal::RegisteringLibraryRules registering;
  absl::Status (*const families[])(GradientRegistry*) = {
#define BACKTAPE_FAMILY(name, kernels) internal::Register##name##Gradients,
#include "c/ops/families.def"
  };
  for (const auto family : families) BACKTAPE_RETURN_IF_ERROR(family(registry));
  return absl::OkStatus();
}

const internal::TapeOps& StandardTapeOps() {
  static constexpr internal::TapeOps kOps = {AddIn, OnesLikeIn, SumToShapeIn, CopyToDeviceIn};
  return kOps;
}

}  // namespace backtape
