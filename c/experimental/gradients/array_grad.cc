#include "c/experimental/gradients/array_grad.h"

#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/array_attributes.h"

namespace backtape {

GradientFunction* IdentityRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient);
}

GradientFunction* IdentityNRegisterer(const ForwardOperation& op) {
  return MakeListGradient(op, [](size_t input, absl::Span<const Tensor> g) { return g[input]; });
}

GradientFunction* CheckNumericsRegisterer(const ForwardOperation& op) {
  const internal::CheckNumericsAttributes attributes(op.attrs);
  return MakeGradient(op, [message = attributes.message](Tensor g) {
    return CheckNumerics(std::move(g), absl::StrCat(message, " (in its gradient)"));
  });
}

GradientFunction* ReshapeRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [shape = op.inputs[0]->shape()](Tensor g) { return Reshape(std::move(g), shape); });
}

// The tape sums the gradient back to the input's shape.
GradientFunction* BroadcastToRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient);
}

absl::Status internal::RegisterArrayGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"BroadcastTo", BroadcastToRegisterer, kAllInputs},
                                    {"CheckNumerics", CheckNumericsRegisterer, kAllInputs},
                                    // The tape puts each gradient on its input's device.
                                    {"CopyToDevice", IdentityRegisterer, kAllInputs},
                                    {"ExpandDims", ReshapeRegisterer, kAllInputs},
                                    {"Fill", BroadcastToRegisterer, kAllInputs},
                                    {"Identity", IdentityRegisterer, kAllInputs},
                                    {"IdentityN", IdentityNRegisterer, kAllInputs},
                                    {"OnesLike", nullptr},
                                    {"Reshape", ReshapeRegisterer, kAllInputs},
                                    {"Squeeze", ReshapeRegisterer, kAllInputs},
                                    {"StopGradient", nullptr},
                                    {"ZerosLike", nullptr},
                                });
}

}  // namespace backtape
