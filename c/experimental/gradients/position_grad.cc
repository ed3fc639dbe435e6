#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {

GradientFunction* OneHotRegisterer(const ForwardOperation& op) {
  const auto sum_where = [&op](bool hot) {
    return [hot, indices = SavedInput(op, 0), depth = op.attrs[0].AsInt(),
            axis = op.attrs[1].AsInt()](const Tensor& g) {
      return Sum(SelectV2(OneHot(indices, depth, hot, !hot, axis), g, 0));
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
