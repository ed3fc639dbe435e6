#include <utility>

#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"

namespace backtape {

GradientFunction* TopKV2Registerer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape(), indices = SavedOutput(op, 1)](Tensor g) {
    return internal::Defer(shape, std::move(g), [indices](Tensor sum, const Tensor& values) {
      return AxisScatterAdd(std::move(sum), indices, values, /*axis=*/-1, /*batch_dims=*/-1);
    });
  });
}

absl::Status internal::RegisterSortGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"TopKV2", TopKV2Registerer, kAllInputs},
                                });
}

}  // namespace backtape
