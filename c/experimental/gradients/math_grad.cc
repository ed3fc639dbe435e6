// Products are grouped so that no local derivative overflows on the way to a result that fits.

#include "c/experimental/gradients/math_grad.h"

#include <cstddef>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/matmul_ops.h"

namespace backtape {
namespace {

using internal::ConjIfComplex;
using internal::SigmoidBackward;
using internal::SigmoidGrad;
using internal::TanhGrad;
using internal::TanhGradGrad;
using internal::TanhGradV2;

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

// The rule of `y` in dy * (1 - y^2).
auto TanhCurvatureRule(const ForwardOperation& op) {
  return [y = SavedInput(op, 0), dy = SavedInput(op, 1)](Tensor g) {
    return TanhGradGrad(y, dy, std::move(g));
  };
}

GradientFunction* TanhGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, TanhCurvatureRule(op),
                      [y = SavedInput(op, 0)](Tensor g) { return TanhGrad(y, std::move(g)); });
}

// The gradient of `y` reaches `x` through Tanh, so every order has the accurate slope as a factor.
GradientFunction* TanhGradV2Registerer(const ForwardOperation& op) {
  return MakeGradient(
      op, TanhCurvatureRule(op),
      [y = SavedInput(op, 0), x = SavedInput(op, 2)](Tensor g) {
        return TanhGradV2(y, std::move(g), x);
      },
      kNoGradient);
}

// The op is a product of its three inputs.
GradientFunction* TanhGradGradRegisterer(const ForwardOperation& op) {
  const auto times = [&op](size_t first, size_t second) {
    return [a = SavedInput(op, first), b = SavedInput(op, second)](Tensor g) {
      return TanhGradGrad(a, b, std::move(g));
    };
  };
  return MakeGradient(op, times(1, 2), times(0, 2), times(0, 1));
}

// The curvature is the slope times 1 - 2 Sigmoid(x), which would cancel near 0 in that form.
GradientFunction* SigmoidBackwardRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [features = SavedInput(op, 1)](Tensor g) { return SigmoidBackward(std::move(g), features); },
      [features = SavedInput(op, 1), z = SavedOutput(op)](Tensor g) {
        return std::move(g) * (Tanh(features * -0.5) * z);
      });
}

GradientFunction* SigmoidGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [y = SavedInput(op, 0), dy = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * (1 - 2 * y) * dy;
      },
      [y = SavedInput(op, 0)](Tensor g) { return SigmoidGrad(y, std::move(g)); });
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

GradientFunction* SqrtRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedOutput(op)](Tensor g) { return std::move(g) / ConjIfComplex(y + y); });
}

GradientFunction* ExpRegisterer(const ForwardOperation& op) {
  return MakeGradient(op,
                      [y = SavedOutput(op)](Tensor g) { return std::move(g) * ConjIfComplex(y); });
}

GradientFunction* LogRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) / ConjIfComplex(x); });
}

GradientFunction* Log1pRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) / (1 + x); });
}

GradientFunction* TanhRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0), y = SavedOutput(op)](Tensor g) {
    return TanhGradV2(y, std::move(g), x);
  });
}

GradientFunction* SigmoidRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [x = SavedInput(op, 0)](Tensor g) { return SigmoidBackward(std::move(g), x); });
}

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

GradientFunction* MatMulRegisterer(const ForwardOperation& op) {
  const bool transpose_a = op.attrs[0].AsBool();
  const bool transpose_b = op.attrs[1].AsBool();
  return MakeGradient(
      op,
      [=, saved = SavedInput(op, 1)](const Tensor& g) {
        const Tensor b = ConjIfComplex(saved);
        return transpose_a ? MatMul(b, g, transpose_b, true) : MatMul(g, b, false, !transpose_b);
      },
      [=, saved = SavedInput(op, 0)](const Tensor& g) {
        const Tensor a = ConjIfComplex(saved);
        return transpose_b ? MatMul(g, a, true, transpose_a) : MatMul(a, g, !transpose_a, false);
      });
}

absl::Status internal::RegisterMathGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Add", AddRegisterer, kAllInputs},
                                    {"AddN", AddNRegisterer, kAllInputs},
                                    {"Cast", CastRegisterer, kAllInputs},
                                    {"Div", DivRegisterer, InputBit(0)},
                                    {"DivNoNan", DivNoNanRegisterer, InputBit(0)},
                                    {"Equal", nullptr},
                                    {"Exp", ExpRegisterer, kAllInputs},
                                    {"Greater", nullptr},
                                    {"GreaterEqual", nullptr},
                                    {"Less", nullptr},
                                    {"LessEqual", nullptr},
                                    {"Log", LogRegisterer},
                                    {"Log1p", Log1pRegisterer},
                                    {"MatMul", MatMulRegisterer},
                                    {"Mul", MulRegisterer},
                                    {"Neg", NegRegisterer, kAllInputs},
                                    {"NotEqual", nullptr},
                                    {"SelectV2", SelectV2Registerer, ~InputBit(0)},
                                    {"Sigmoid", SigmoidRegisterer},
                                    {"SigmoidBackward", SigmoidBackwardRegisterer, InputBit(0)},
                                    {"SigmoidGrad", SigmoidGradRegisterer},
                                    {"Sqrt", SqrtRegisterer, kAllInputs},
                                    {"Square", SquareRegisterer},
                                    {"Sub", SubRegisterer, kAllInputs},
                                    {"Tanh", TanhRegisterer},
                                    {"TanhGrad", TanhGradRegisterer},
                                    {"TanhGradGrad", TanhGradGradRegisterer},
                                    {"TanhGradV2", TanhGradV2Registerer},
                                });
}

}  // namespace backtape
