#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::ConjIfComplex;
using internal::RsqrtGrad;
using internal::ScaledPow;

// log(x), or 0 where a power of `x` has no derivative by its exponent.
Tensor LogOfBase(const Tensor& x) { return Log(SelectV2(x <= 0, 1, x)); }

// The derivative of `scale * x^y` by `x`, where a null `scale` is 1. So large a `y` that `y - 1`
// rounds to an even number again would lose the sign that a negative `x` gives.
Tensor SlopeOfPower(const Tensor& scale, const Tensor& x, const Tensor& y) {
  const Tensor lowered = y - 1;
  const Tensor stays_even = Abs(y - lowered - 1) == 1;
  Tensor factor = SelectV2(x < 0, SelectV2(stays_even, -y, y), y);
  if (!scale.is_null()) factor = MulNoNan(std::move(factor), scale);
  return ScaledPow(std::move(factor), x, lowered);
}

GradientFunction* RsqrtGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [y = SavedInput(op, 0), dy = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * (dy * -1.5 * y * y);
      },
      [y = SavedInput(op, 0)](Tensor g) { return RsqrtGrad(y, std::move(g)); });
}

// Every derivative of a power is again a scaled power, so a factor of 0 wins at any order.
GradientFunction* ScaledPowRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 1), y = SavedInput(op, 2)](Tensor g) { return std::move(g) * Pow(x, y); },
      [scale = SavedInput(op, 0), x = SavedInput(op, 1), y = SavedInput(op, 2)](Tensor g) {
        return std::move(g) * SlopeOfPower(scale, x, y);
      },
      [scale = SavedInput(op, 0), x = SavedInput(op, 1), y = SavedInput(op, 2)](Tensor g) {
        return std::move(g) * ScaledPow(MulNoNan(LogOfBase(x), scale), x, y);
      });
}

// Where a derivative would be 0 times infinity, a base of 1 in the place of 0 makes it 0.
GradientFunction* ComplexPowRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        Tensor base = SelectV2(LogicalAnd(x == 0, y == 0), 1, x);
        return std::move(g) * Conj(y * Pow(std::move(base), y - 1));
      },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        const Tensor base = SelectV2(x == 0, 1, x);
        return std::move(g) * Conj(Pow(base, y) * Log(base));
      });
}

}  // namespace

GradientFunction* RsqrtRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [y = SavedOutput(op)](Tensor g) { return RsqrtGrad(y, std::move(g)); });
}

// The output plus 1 would have no digits left where `x` is very negative.
GradientFunction* Expm1Registerer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Exp(x); });
}

GradientFunction* PowRegisterer(const ForwardOperation& op) {
  if (internal::IsComplex(op.inputs[0]->dtype())) return ComplexPowRegisterer(op);
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * SlopeOfPower({}, x, y);
      },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * ScaledPow(LogOfBase(x), x, y);
      });
}

GradientFunction* XlogyRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedInput(op, 1)](Tensor g) { return Xlogy(std::move(g), y); },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * Xdivy(x, y);
      });
}

GradientFunction* Xlog1pyRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedInput(op, 1)](Tensor g) { return Xlog1py(std::move(g), y); },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * Xdivy(x, 1 + y);
      });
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

absl::Status internal::RegisterPowerGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Exp", ExpRegisterer, kAllInputs},
                                    {"Expm1", Expm1Registerer},
                                    {"Log", LogRegisterer},
                                    {"Log1p", Log1pRegisterer},
                                    {"Pow", PowRegisterer},
                                    {"Rsqrt", RsqrtRegisterer, kAllInputs},
                                    {"RsqrtGrad", RsqrtGradRegisterer},
                                    {"ScaledPow", ScaledPowRegisterer},
                                    {"Sqrt", SqrtRegisterer, kAllInputs},
                                    {"Xlog1py", Xlog1pyRegisterer},
                                    {"Xlogy", XlogyRegisterer},
                                });
}

}  // namespace backtape
