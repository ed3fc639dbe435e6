#include <cstddef>
#include <numbers>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::EluBackward;
using internal::GeluGrad;
using internal::GeluTanhGrad;
using internal::HuberSlope;
using internal::LeakyReluGrad;
using internal::Relu6Grad;
using internal::ReluGrad;
using internal::SeluBackward;
using internal::SigmoidBackward;
using internal::SigmoidCrossEntropySlope;
using internal::SigmoidGrad;
using internal::SiluGrad;
using internal::TanhGrad;
using internal::TanhGradGrad;
using internal::TanhGradV2;

GradientFunction* Relu6GradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 1)](Tensor g) { return Relu6Grad(std::move(g), features); },
      kNoGradient);
}

GradientFunction* LeakyReluGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [features = SavedInput(op, 1), alpha = SavedInput(op, 2)](Tensor g) {
        return LeakyReluGrad(std::move(g), features, alpha);
      },
      kNoGradient,
      [gradients = SavedInput(op, 0), features = SavedInput(op, 1)](Tensor g) {
        return SelectV2(features > 0, 0, std::move(g) * gradients);
      });
}

template <Tensor (*kBackward)(Operand, Operand)>
GradientFunction* ExponentialBackwardRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 1)](Tensor g) { return kBackward(std::move(g), features); },
      [features = SavedInput(op, 1), z = SavedOutput(op)](Tensor g) {
        return SelectV2(features >= 0, 0, std::move(g) * z);
      });
}

// Beyond this all curvatures below are 0, and within it none of their factors overflows.
Tensor Unsaturated(const Tensor& x) { return ClipByValue(x, -1000, 1000); }

Tensor GeluCurvature(const Tensor& features) {
  const Tensor square = Square(Unsaturated(features));
  return Exp(square * -0.5) * (2 - square) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// The second derivative of x * Sigmoid(z), where z = linear * x + cubic * x^3.
Tensor GatedCurvature(const Tensor& features, double linear, double cubic) {
  const Tensor x = Unsaturated(features);
  const Tensor bend = Square(x) * cubic;
  const Tensor z = x * (linear + bend);
  return SigmoidBackward(2 * linear + 12 * bend - x * Square(linear + 3 * bend) * Tanh(z * 0.5), z);
}

Tensor GeluTanhCurvature(const Tensor& features) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return GatedCurvature(features, kLinear, kLinear * 0.044715);
}

Tensor SiluCurvature(const Tensor& features) { return GatedCurvature(features, 1, 0); }

template <Tensor (*kBackward)(Operand, Operand), Tensor (*kCurvature)(const Tensor&)>
GradientFunction* GatedBackwardRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 1)](Tensor g) { return kBackward(std::move(g), features); },
      [gradients = SavedInput(op, 0), features = SavedInput(op, 1)](Tensor g) {
        return std::move(g) * (gradients * kCurvature(features));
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

GradientFunction* ReluGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 1)](Tensor g) { return ReluGrad(std::move(g), features); },
      kNoGradient);
}

// The loss is pos_weight * labels * Softplus(-logits) + (1 - labels) * Softplus(logits).
GradientFunction* SigmoidCrossEntropyRegisterer(const ForwardOperation& op) {
  const Tensor logits = SavedInput(op, 0);
  const Tensor labels = SavedInput(op, 1);
  const Tensor weight = SavedInput(op, 2);
  return MakeGradient(
      op, [=](Tensor g) { return std::move(g) * SigmoidCrossEntropySlope(logits, labels, weight); },
      [=](Tensor g) {
        return std::move(g) * (MulNoNan(Softplus(-logits), weight) - Softplus(logits));
      },
      [=](Tensor g) { return std::move(g) * MulNoNan(Softplus(-logits), labels); });
}

// The slope is (1 - labels) * Sigmoid(logits) - pos_weight * labels * Sigmoid(-logits).
GradientFunction* SigmoidCrossEntropySlopeRegisterer(const ForwardOperation& op) {
  const Tensor logits = SavedInput(op, 0);
  const Tensor labels = SavedInput(op, 1);
  const Tensor weight = SavedInput(op, 2);
  return MakeGradient(
      op,
      [=](Tensor g) {
        return SigmoidBackward(std::move(g) * (1 - labels + weight * labels), logits);
      },
      [=](Tensor g) { return std::move(g) * -(Sigmoid(logits) + weight * Sigmoid(-logits)); },
      [=](Tensor g) { return std::move(g) * -(labels * Sigmoid(-logits)); });
}

GradientFunction* HuberRegisterer(const ForwardOperation& op) {
  const Tensor predictions = SavedInput(op, 0);
  const Tensor labels = SavedInput(op, 1);
  const Tensor delta = SavedInput(op, 2);
  // The loss is symmetric, so the slope by `labels` has the two operands exchanged.
  const auto slope = [&delta](const Tensor& x, const Tensor& y) {
    return [x, y, delta](Tensor g) { return std::move(g) * HuberSlope(x, y, delta); };
  };
  return MakeGradient(op, slope(predictions, labels), slope(labels, predictions), [=](Tensor g) {
    return std::move(g) * Relu(Abs(predictions - labels) - delta);
  });
}

GradientFunction* HuberSlopeRegisterer(const ForwardOperation& op) {
  const Tensor predictions = SavedInput(op, 0);
  const Tensor labels = SavedInput(op, 1);
  const Tensor delta = SavedInput(op, 2);
  const auto is_clipped = [=] { return Abs(predictions - labels) > delta; };
  return MakeGradient(
      op, [=](Tensor g) { return SelectV2(is_clipped(), 0, std::move(g)); },
      [=](Tensor g) { return SelectV2(is_clipped(), 0, -std::move(g)); },
      [=](Tensor g) {
        return SelectV2(is_clipped(), std::move(g) * Sign(predictions - labels), 0);
      });
}

}  // namespace

GradientFunction* Relu6Registerer(const ForwardOperation& op) {
  return MakeGradient(op, [y = SavedOutput(op)](Tensor g) { return Relu6Grad(std::move(g), y); });
}

GradientFunction* LeakyReluRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [features = SavedInput(op, 0), alpha = SavedInput(op, 1)](Tensor g) {
        return LeakyReluGrad(std::move(g), features, alpha);
      },
      [features = SavedInput(op, 0)](Tensor g) { return std::move(g) * Minimum(features, 0); });
}

GradientFunction* EluRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 0)](Tensor g) { return EluBackward(std::move(g), features); });
}

GradientFunction* SeluRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [features = SavedInput(op, 0)](Tensor g) {
    return SeluBackward(std::move(g), features);
  });
}

GradientFunction* SoftplusRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 0)](Tensor g) { return std::move(g) * Sigmoid(features); });
}

GradientFunction* SoftsignRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [features = SavedInput(op, 0)](Tensor g) {
    const Tensor divisor = 1 + Abs(features);
    return std::move(g) / divisor / divisor;
  });
}

GradientFunction* GeluRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 0)](Tensor g) { return GeluGrad(std::move(g), features); });
}

GradientFunction* GeluTanhRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [features = SavedInput(op, 0)](Tensor g) {
    return GeluTanhGrad(std::move(g), features);
  });
}

GradientFunction* SiluRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [features = SavedInput(op, 0)](Tensor g) { return SiluGrad(std::move(g), features); });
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

GradientFunction* ReluRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [y = SavedOutput(op)](Tensor g) { return ReluGrad(std::move(g), y); });
}

absl::Status internal::RegisterActivationGradients(GradientRegistry* registry) {
  return RegisterRows(
      registry, {
                    {"Elu", EluRegisterer},
                    {"EluBackward", ExponentialBackwardRegisterer<EluBackward>, InputBit(0)},
                    {"Gelu", GeluRegisterer},
                    {"GeluGrad", GatedBackwardRegisterer<GeluGrad, GeluCurvature>},
                    {"GeluTanh", GeluTanhRegisterer},
                    {"GeluTanhGrad", GatedBackwardRegisterer<GeluTanhGrad, GeluTanhCurvature>},
                    {"Huber", HuberRegisterer},
                    {"HuberSlope", HuberSlopeRegisterer},
                    {"LeakyRelu", LeakyReluRegisterer},
                    {"LeakyReluGrad", LeakyReluGradRegisterer},
                    {"Relu", ReluRegisterer, kAllInputs},
                    {"Relu6", Relu6Registerer, kAllInputs},
                    {"Relu6Grad", Relu6GradRegisterer, InputBit(0)},
                    {"ReluGrad", ReluGradRegisterer, InputBit(0)},
                    {"Selu", SeluRegisterer},
                    {"SeluBackward", ExponentialBackwardRegisterer<SeluBackward>, InputBit(0)},
                    {"Sigmoid", SigmoidRegisterer},
                    {"SigmoidBackward", SigmoidBackwardRegisterer, InputBit(0)},
                    {"SigmoidCrossEntropy", SigmoidCrossEntropyRegisterer},
                    {"SigmoidCrossEntropySlope", SigmoidCrossEntropySlopeRegisterer},
                    {"SigmoidGrad", SigmoidGradRegisterer},
                    {"Silu", SiluRegisterer},
                    {"SiluGrad", GatedBackwardRegisterer<SiluGrad, SiluCurvature>},
                    {"Softplus", SoftplusRegisterer},
                    {"Softsign", SoftsignRegisterer},
                    {"Tanh", TanhRegisterer},
                    {"TanhGrad", TanhGradRegisterer},
                    {"TanhGradGrad", TanhGradGradRegisterer},
                    {"TanhGradV2", TanhGradV2Registerer},
                });
}

}  // namespace backtape
