#include <cstddef>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {

GradientFunction* AddNRegisterer(const ForwardOperation& op) {
  return MakeListGradient(op, [](size_t /*input*/, absl::Span<const Tensor> g) { return g[0]; });
}

GradientFunction* CastRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [dtype = op.inputs[0]->dtype()](Tensor g) { return Cast(std::move(g), dtype); });
}

GradientFunction* SelectV2Registerer(const ForwardOperation& op) {
  return MakeGradient(
      op, kNoGradient,
      [condition = SavedInput(op, 0)](Tensor g) { return SelectV2(condition, std::move(g), 0); },
      [condition = SavedInput(op, 0)](Tensor g) { return SelectV2(condition, 0, std::move(g)); });
}

GradientFunction* BiasAddRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, kSameGradient);
}

absl::Status internal::RegisterElementwiseGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"AddN", AddNRegisterer, kAllInputs},
                                    {"BiasAdd", BiasAddRegisterer, kAllInputs},
                                    {"Cast", CastRegisterer, kAllInputs},
                                    {"SelectV2", SelectV2Registerer, ~InputBit(0)},
                                });
}

}  // namespace backtape
