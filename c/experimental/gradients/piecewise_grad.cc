#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

// For an op that gives `y` where `kPrefersY(x, y)`, and `x` elsewhere.
template <Tensor (*kPrefersY)(Operand, Operand)>
GradientFunction* ChoiceGradient(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return SelectV2(kPrefersY(x, y), 0, std::move(g));
      },
      [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
        return SelectV2(kPrefersY(x, y), std::move(g), 0);
      });
}

}  // namespace

GradientFunction* AbsRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * Sign(x); });
}

GradientFunction* MaximumRegisterer(const ForwardOperation& op) { return ChoiceGradient<Less>(op); }

GradientFunction* MinimumRegisterer(const ForwardOperation& op) {
  return ChoiceGradient<Greater>(op);
}

GradientFunction* ClipByValueRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [t = SavedInput(op, 0), low = SavedInput(op, 1), high = SavedInput(op, 2)](Tensor g) {
        return SelectV2(LogicalOr(t<low, t> high), 0, std::move(g));
      },
      [t = SavedInput(op, 0), low = SavedInput(op, 1), high = SavedInput(op, 2)](Tensor g) {
        return SelectV2(Minimum(t, high) < low, std::move(g), 0);
      },
      [t = SavedInput(op, 0), low = SavedInput(op, 1), high = SavedInput(op, 2)](Tensor g) {
        return SelectV2(LogicalAnd(t > high, high >= low), std::move(g), 0);
      });
}

GradientFunction* FloorModRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, [x = SavedInput(op, 0), y = SavedInput(op, 1)](Tensor g) {
    return -(std::move(g) * FloorDiv(x, y));
  });
}

absl::Status internal::RegisterPiecewiseGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Abs", AbsRegisterer},
                                    {"Ceil", nullptr},
                                    {"ClipByValue", ClipByValueRegisterer},
                                    {"Floor", nullptr},
                                    {"FloorDiv", nullptr},
                                    {"FloorMod", FloorModRegisterer},
                                    {"Maximum", MaximumRegisterer},
                                    {"Minimum", MinimumRegisterer},
                                    {"Round", nullptr},
                                    {"Sign", nullptr},
                                });
}

}  // namespace backtape
