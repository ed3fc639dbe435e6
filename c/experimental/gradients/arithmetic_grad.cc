// Products are grouped so that no local derivative overflows on the way to a result that fits.

#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::ConjIfComplex;

constexpr auto kNegatedGradient = [](Tensor g) { return -std::move(g); };

// The second rule divides the quotient by y once more, since y squared may overflow.
template <Tensor (*kDivide)(Operand, Operand)>
GradientFunction* QuotientGradient(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedInput(op, 1)](Tensor g) { return kDivide(std::move(g), ConjIfComplex(y)); },
      [y = SavedInput(op, 1), z = SavedOutput(op)](Tensor g) {
        return -(std::move(g) * ConjIfComplex(kDivide(z, y)));
      });
}

}  // namespace

GradientFunction* AddRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, kSameGradient);
}

GradientFunction* SubRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, kNegatedGradient);
}

GradientFunction* MulRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedInput(op, 1)](Tensor g) { return std::move(g) * ConjIfComplex(y); },
      [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * ConjIfComplex(x); });
}

GradientFunction* DivRegisterer(const ForwardOperation& op) { return QuotientGradient<Div>(op); }

GradientFunction* DivNoNanRegisterer(const ForwardOperation& op) {
  return QuotientGradient<DivNoNan>(op);
}

GradientFunction* NegRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kNegatedGradient);
}

GradientFunction* SquareRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * ConjIfComplex(x) * 2; });
}

GradientFunction* ReciprocalRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [saved = SavedOutput(op)](Tensor g) {
    const Tensor y = ConjIfComplex(saved);
    return -(std::move(g) * y * y);
  });
}

GradientFunction* SquaredDifferenceRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * (x - y) * 2;
      },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * (y - x) * 2;
      });
}

GradientFunction* MulNoNanRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedInput(op, 1)](Tensor g) { return MulNoNan(std::move(g), y); },
      [x = SavedInput(op, 0)](Tensor g) { return MulNoNan(x, std::move(g)); });
}

GradientFunction* XdivyRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedInput(op, 1)](Tensor g) { return Xdivy(std::move(g), y); },
      [y = SavedInput(op, 1), z = SavedOutput(op)](Tensor g) {
        return -(std::move(g) * Xdivy(z, y));
      });
}

absl::Status internal::RegisterArithmeticGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Add", AddRegisterer, kAllInputs},
                                    {"Div", DivRegisterer, InputBit(0)},
                                    {"DivNoNan", DivNoNanRegisterer, InputBit(0)},
                                    {"Mul", MulRegisterer},
                                    {"MulNoNan", MulNoNanRegisterer},
                                    {"Neg", NegRegisterer, kAllInputs},
                                    {"Reciprocal", ReciprocalRegisterer, kAllInputs},
                                    {"Square", SquareRegisterer},
                                    {"SquaredDifference", SquaredDifferenceRegisterer},
                                    {"Sub", SubRegisterer, kAllInputs},
                                    {"Xdivy", XdivyRegisterer, InputBit(0)},
                                });
}

}  // namespace backtape
