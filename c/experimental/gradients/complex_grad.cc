// No rule forms a modulus or its square, either of which may overflow where the gradient fits.

#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/complex_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

// The gradient of `z`, given that of its argument.
Tensor ThroughAngle(Tensor g, const Tensor& z) {
  return DivNoNan(Complex(0, std::move(g)), Conj(z));
}

// The sign is exp(i * Angle(x)).
GradientFunction* ComplexSignRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0), sign = SavedOutput(op)](Tensor g) {
    return ThroughAngle(Imag(std::move(g) * Conj(sign)), x);
  });
}

}  // namespace

GradientFunction* ComplexRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [](const Tensor& g) { return Real(g); }, [](const Tensor& g) { return Imag(g); });
}

GradientFunction* RealRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [](const Tensor& g) { return Complex(g, 0); });
}

GradientFunction* ImagRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [](const Tensor& g) { return Complex(0, g); });
}

GradientFunction* ConjRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [](Tensor g) { return Conj(std::move(g)); });
}

GradientFunction* AngleRegisterer(const ForwardOperation& op) {
  return MakeGradient(op,
                      [z = SavedInput(op, 0)](Tensor g) { return ThroughAngle(std::move(g), z); });
}

GradientFunction* ComplexAbsRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](const Tensor& g) {
    return Complex(g, 0) * internal::ComplexSign(x);
  });
}

absl::Status internal::RegisterComplexGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Angle", AngleRegisterer},
                                    {"Complex", ComplexRegisterer, kAllInputs},
                                    {"ComplexAbs", ComplexAbsRegisterer},
                                    {"ComplexSign", ComplexSignRegisterer},
                                    {"Conj", ConjRegisterer, kAllInputs},
                                    {"Imag", ImagRegisterer, kAllInputs},
                                    {"Real", RealRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
