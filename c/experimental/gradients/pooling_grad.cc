#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/pooling_attributes.h"
#include "c/ops/pooling_ops.h"

namespace backtape {
namespace {

using internal::Pooling;
using enum internal::PoolingOp;

Pooling PoolingOf(const ForwardOperation& op, internal::PoolingOp kind) {
  return {{op.attrs, kind}};
}

GradientFunction* MaxPoolGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, kNoGradient, kNoGradient,
      [pool = PoolingOf(op, kMaxGrad), x = SavedInput(op, 0),
       y = SavedInput(op, 1)](const Tensor& g) { return pool.MaxGradGrad(x, y, g); });
}

GradientFunction* MaxPoolGradGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kNoGradient, kNoGradient,
                      [pool = PoolingOf(op, kMaxGradGrad), x = SavedInput(op, 0),
                       y = SavedInput(op, 1)](const Tensor& g) { return pool.MaxGrad(x, y, g); });
}

GradientFunction* AvgPoolGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [pool = PoolingOf(op, kAverageGrad)](const Tensor& g) { return pool.Average(g); });
}

}  // namespace

GradientFunction* MaxPoolRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [pool = PoolingOf(op, kMax), x = SavedInput(op, 0),
                           y = SavedOutput(op)](const Tensor& g) { return pool.MaxGrad(x, y, g); });
}

GradientFunction* AvgPoolRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [pool = PoolingOf(op, kAverage), shape = op.inputs[0]->shape()](
                              const Tensor& g) { return pool.AverageGrad(shape, g); });
}

absl::Status internal::RegisterPoolingGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"AdaptiveAvgPool", AvgPoolRegisterer, kAllInputs},
                          {"AdaptiveAvgPoolGrad", AvgPoolGradRegisterer, kAllInputs},
                          {"AdaptiveMaxPool", MaxPoolRegisterer},
                          {"AdaptiveMaxPoolGrad", MaxPoolGradRegisterer, InputBit(2)},
                          {"AdaptiveMaxPoolGradGrad", MaxPoolGradGradRegisterer, InputBit(2)},
                          {"AvgPool", AvgPoolRegisterer, kAllInputs},
                          {"AvgPoolGrad", AvgPoolGradRegisterer, kAllInputs},
                          {"MaxPool", MaxPoolRegisterer},
                          {"MaxPoolGrad", MaxPoolGradRegisterer, InputBit(2)},
                          {"MaxPoolGradGrad", MaxPoolGradGradRegisterer, InputBit(2)},
                      });
}

}  // namespace backtape
