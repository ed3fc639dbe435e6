#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::ConjIfComplex;
using internal::Hypot;
using internal::HypotSlope;

// As one op, whose value does not cancel near 1, nor its derivative near 0.
Tensor OneMinusSquare(const Tensor& x) { return internal::TanhGrad(x, 1); }

// numerator / Hypot(x, y), or 0 at the origin. Dividing by the length twice, not by the sum of
// squares once, keeps the derivatives of angles in range.
Tensor OverLength(Tensor numerator, const Tensor& x, const Tensor& y) {
  return DivNoNan(std::move(numerator), Hypot(x, y));
}

GradientFunction* HypotRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * HypotSlope(x, y);
      },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * HypotSlope(y, x);
      });
}

GradientFunction* HypotSlopeRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        const Tensor sine = HypotSlope(y, x);
        return std::move(g) * (OverLength(sine, x, y) * sine);
      },
      [x = SavedInput(op, 0), y = SavedInput(op, 1), cosine = SavedOutput(op)](Tensor g) {
        return -(std::move(g) * (OverLength(HypotSlope(y, x), x, y) * cosine));
      });
}

}  // namespace

GradientFunction* SinRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * ConjIfComplex(Cos(x)); });
}

GradientFunction* CosRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return -(std::move(g) * ConjIfComplex(Sin(x))); });
}

GradientFunction* TanRegisterer(const ForwardOperation& op) {
  return MakeGradient(op,
                      [y = SavedOutput(op)](Tensor g) { return std::move(g) * (1 + Square(y)); });
}

GradientFunction* AsinRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Rsqrt(OneMinusSquare(x)); });
}

GradientFunction* AcosRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return -(std::move(g) * Rsqrt(OneMinusSquare(x))); });
}

GradientFunction* AtanRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) {
    const Tensor length = Hypot(x, 1);
    return std::move(g) / length / length;
  });
}

GradientFunction* Atan2Registerer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [y = SavedInput(op, 0), x = SavedInput(op, 1)](Tensor g) {
        return OverLength(std::move(g) * HypotSlope(x, y), x, y);
      },
      [y = SavedInput(op, 0), x = SavedInput(op, 1)](Tensor g) {
        return -OverLength(std::move(g) * HypotSlope(y, x), x, y);
      });
}

GradientFunction* SinhRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Cosh(x); });
}

GradientFunction* CoshRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Sinh(x); });
}

GradientFunction* AsinhRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) / Hypot(x, 1); });
}

GradientFunction* AcoshRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) {
    return std::move(g) * (Rsqrt(x - 1) * Rsqrt(x + 1));
  });
}

GradientFunction* AtanhRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) / OneMinusSquare(x); });
}

absl::Status internal::RegisterTrigonometricGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Acos", AcosRegisterer},
                                    {"Acosh", AcoshRegisterer},
                                    {"Asin", AsinRegisterer},
                                    {"Asinh", AsinhRegisterer},
                                    {"Atan", AtanRegisterer},
                                    {"Atan2", Atan2Registerer},
                                    {"Atanh", AtanhRegisterer},
                                    {"Cos", CosRegisterer},
                                    {"Cosh", CoshRegisterer},
                                    {"Hypot", HypotRegisterer},
                                    {"HypotSlope", HypotSlopeRegisterer},
                                    {"Sin", SinRegisterer},
                                    {"Sinh", SinhRegisterer},
                                    {"Tan", TanRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
