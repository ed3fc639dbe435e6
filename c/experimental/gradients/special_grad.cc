#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::ErfGrad;

// The output falls to 0 faster than `x` grows.
GradientFunction* ErfGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), z = SavedOutput(op)](Tensor g) {
        return std::move(g) * (MulNoNan(x, z) * -2);
      },
      [x = SavedInput(op, 0)](Tensor g) { return ErfGrad(x, std::move(g)); });
}

}  // namespace

GradientFunction* ErfRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return ErfGrad(x, std::move(g)); });
}

GradientFunction* ErfcRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return -ErfGrad(x, std::move(g)); });
}

GradientFunction* LgammaRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Digamma(x); });
}

GradientFunction* DigammaRegisterer(const ForwardOperation& op) {
  return MakeGradient(op,
                      [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Polygamma(1, x); });
}

GradientFunction* PolygammaRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kNoGradient, [a = SavedInput(op, 0), x = SavedInput(op, 1)](Tensor g) {
    return std::move(g) * Polygamma(a + 1, x);
  });
}

absl::Status internal::RegisterSpecialGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Digamma", DigammaRegisterer},
                                    {"Erf", ErfRegisterer},
                                    {"ErfGrad", ErfGradRegisterer},
                                    {"Erfc", ErfcRegisterer},
                                    {"Lgamma", LgammaRegisterer},
                                    {"Polygamma", PolygammaRegisterer},
                                });
}

}  // namespace backtape
