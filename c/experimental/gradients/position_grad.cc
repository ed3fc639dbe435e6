#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/position_attributes.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {

GradientFunction* OneHotRegisterer(const ForwardOperation& op) {
  const internal::OneHotAttributes attributes(op.attrs);
  const auto sum_where = [&](bool hot) {
    return [hot, indices = SavedInput(op, 0), attributes](const Tensor& g) {
      return Sum(SelectV2(OneHot(indices, attributes.depth, hot, !hot, attributes.axis), g, 0));
    };
  };
  return MakeGradient(op, kNoGradient, sum_where(true), sum_where(false));
}

GradientFunction* RangeRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [](const Tensor& g) { return Sum(g); }, kNoGradient,
      [](const Tensor& g) {
        const DeviceScope scope(g.device());
        return Sum(g * Cast(Range(0, g.num_elements()), g.dtype()));
      });
}

absl::Status internal::RegisterPositionGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"OneHot", OneHotRegisterer, ~InputBit(0)},
                                    {"Range", RangeRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
