#include "c/experimental/gradients/activation_grad.h"

#include <numbers>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/elementwise_ops.h"

namespace backtape {
namespace {

using internal::EluBackward;
using internal::GeluGrad;
using internal::GeluTanhGrad;
using internal::LeakyReluGrad;
using internal::Relu6Grad;
using internal::SeluBackward;
using internal::SigmoidBackward;
using internal::SiluGrad;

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

absl::Status internal::RegisterActivationGradients(GradientRegistry* registry) {
  return RegisterRows(
      registry, {
                    {"Elu", EluRegisterer},
                    {"EluBackward", ExponentialBackwardRegisterer<EluBackward>, InputBit(0)},
                    {"Gelu", GeluRegisterer},
                    {"GeluGrad", GatedBackwardRegisterer<GeluGrad, GeluCurvature>},
                    {"GeluTanh", GeluTanhRegisterer},
                    {"GeluTanhGrad", GatedBackwardRegisterer<GeluTanhGrad, GeluTanhCurvature>},
                    {"LeakyRelu", LeakyReluRegisterer},
                    {"LeakyReluGrad", LeakyReluGradRegisterer},
                    {"Relu6", Relu6Registerer, kAllInputs},
                    {"Relu6Grad", Relu6GradRegisterer, InputBit(0)},
                    {"Selu", SeluRegisterer},
                    {"SeluBackward", ExponentialBackwardRegisterer<SeluBackward>, InputBit(0)},
                    {"Silu", SiluRegisterer},
                    {"SiluGrad", GatedBackwardRegisterer<SiluGrad, SiluCurvature>},
                    {"Softplus", SoftplusRegisterer},
                    {"Softsign", SoftsignRegisterer},
                });
}

}  // namespace backtape
