// The backward ops work the statistics out anew from `x`, so the tape saves no by-product.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/joint_rule.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/normalization_ops.h"
#include "c/ops/plans/normalization_attributes.h"
#include "c/ops/reduction_ops.h"

namespace backtape {
namespace internal {
namespace {

// What all four ops start with.
struct SavedNorm {
  SavedNorm(const ForwardOperation& op, bool per_channel)
      : x(SavedInput(op, 0)),
        scale(SavedInput(op, 1)),
        epsilon(NormalizationAttributes(op.attrs).epsilon),
        per_channel(per_channel) {}

  // Those that the statistics are taken over.
  IntList axes() const {
    const int leading = x.rank() - scale.rank();
    IntList list;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if ((axis < leading) == per_channel) list.push_back(axis);
    }
    return list;
  }

  Tensor Average(Tensor terms) const { return Mean(std::move(terms), axes(), /*keep_dims=*/true); }

  // `values` less their average. The second average takes out the rounding of the first.
  Tensor Centered(const Tensor& values) const {
    const Tensor nearly = values - Average(StopGradient(values));
    return nearly - Average(nearly);
  }

  // 1 / sqrt(variance + epsilon), even where the variance itself is out of range.
  Tensor InverseDeviation() const {
    // Halves have differences that cannot overflow.
    const Tensor deviations = Centered(x * 0.5);
    const double least = std::sqrt(epsilon) * 0.5;
    // The result does not depend on the unit, in which no square is above 1.
    const Tensor unit =
        Maximum(Max(Abs(StopGradient(deviations)), axes(), /*keep_dims=*/true), least);
    return Rsqrt(Average(Square(deviations / unit)) + Square(least / unit)) * 0.5 / unit;
  }

  Tensor Standardized() const {
    return per_channel ? BatchNorm(x, OnesLike(scale), ZerosLike(scale), epsilon).y
                       : LayerNorm(x, OnesLike(scale), ZerosLike(scale), epsilon);
  }

  NormGradients Backward(const Tensor& weights, Tensor dy) const {
    return (per_channel ? BatchNormGrad : LayerNormGrad)(x, weights, std::move(dy), epsilon);
  }

  // `g` through the Jacobian of `Standardized`, which is symmetric.
  Tensor ThroughStandardizing(Tensor g) const { return Backward(OnesLike(scale), std::move(g)).x; }

  Tensor x, scale;
  double epsilon;
  bool per_channel;
};

class LayerNormGradient final : public JointGradient<3, 1> {
 public:
  explicit LayerNormGradient(const ForwardOperation& op)
      : JointGradient(op), norm_(op, /*per_channel=*/false) {}

 private:
  Gradients Apply(Upstream g) const override {
    auto [x, scale, offset] = norm_.Backward(norm_.scale, std::move(g[0]));
    return {std::move(x), std::move(scale), std::move(offset)};
  }

  const SavedNorm norm_;
};

class BatchNormGradient final : public JointGradient<3, 3> {
 public:
  explicit BatchNormGradient(const ForwardOperation& op)
      : JointGradient(op), norm_(op, /*per_channel=*/true) {}

 private:
  Gradients Apply(Upstream g) const override {
    auto& [of_y, of_mean, of_variance] = g;
    NormGradients result;
    if (of_y.ok()) result = norm_.Backward(norm_.scale, std::move(of_y));
    const Tensor& x = norm_.x;
    const int64_t batch = std::max<int64_t>(NumElements(Sizes(x.shape(), 0, x.rank() - 1)), 1);
    if (of_mean.ok() && Wants(0)) {
      result.x = AddGradients(std::move(result.x), BroadcastTo(of_mean / batch, x.shape()));
    }
    if (of_variance.ok() && Wants(0)) {
      result.x = AddGradients(std::move(result.x), norm_.Centered(x) * (of_variance / batch * 2));
    }
    return {std::move(result.x), std::move(result.scale), std::move(result.offset)};
  }

  const SavedNorm norm_;
};

// With z the standardised `x` and r = 1 / sqrt(variance + epsilon), the backward op gives
//
//   dx = r (h - Average(h) - z Average(h z)), where h = dy scale
//   dscale = Sum(dy z),  doffset = Sum(dy)
class NormGradGradient final : public JointGradient<3, 3> {
 public:
  NormGradGradient(const ForwardOperation& op, bool per_channel)
      : JointGradient(op), norm_(op, per_channel), dy_(SavedInput(op, 2)), dx_(SavedOutput(op)) {}

 private:
  Gradients Apply(Upstream g) const override {
    const auto& [of_dx, of_dscale, of_doffset] = g;
    const Tensor z = norm_.Standardized();
    Gradients result;
    auto& [x, scale, dy] = result;
    if (of_dx.ok()) {
      const Tensor of_h = norm_.ThroughStandardizing(of_dx);
      if (Wants(0)) {
        // Each gradient meets its factor of r before it meets the other, to stay in range.
        const Tensor r = norm_.InverseDeviation();
        const Tensor u = of_dx * r;
        x = -(z * norm_.Average(u * dx_) + of_h * (norm_.Average(dy_ * norm_.scale * z) * r) +
              dx_ * norm_.Average(u * z));
      }
      if (Wants(1)) scale = SumToShape(of_h * dy_, norm_.scale.shape());
      if (Wants(2)) dy = of_h * norm_.scale;
    }
    if (of_dscale.ok()) {
      if (Wants(0)) x = AddGradients(std::move(x), norm_.ThroughStandardizing(dy_ * of_dscale));
      if (Wants(2)) dy = AddGradients(std::move(dy), z * of_dscale);
    }
    if (of_doffset.ok() && Wants(2)) {
      dy = AddGradients(std::move(dy), BroadcastTo(of_doffset, dy_.shape()));
    }
    return result;
  }

  const SavedNorm norm_;
  const Tensor dy_, dx_;
};

template <bool kPerChannel>
GradientFunction* NormGradRegisterer(const ForwardOperation& op) {
  return new NormGradGradient(op, kPerChannel);
}

class BatchNormInferenceGradient final : public JointGradient<5, 1> {
 public:
  explicit BatchNormInferenceGradient(const ForwardOperation& op)
      : JointGradient(op),
        x_(op.Skips(1) && op.Skips(4) ? Tensor() : SavedInput(op, 0)),
        scale_(SavedInput(op, 1)),
        mean_(SavedInput(op, 3)),
        variance_(SavedInput(op, 4)),
        epsilon_(NormalizationAttributes(op.attrs).epsilon) {}

 private:
  Gradients Apply(Upstream g) const override {
    const Tensor r = Rsqrt(variance_ + epsilon_);
    Gradients result;
    auto& [x, scale, offset, mean, variance] = result;
    if (Wants(1) || Wants(4)) scale = SumToShape((x_ - mean_) * r * g[0], scale_.shape());
    if (Wants(2) || Wants(3)) offset = SumToShape(g[0], scale_.shape());
    if (Wants(3)) mean = offset * scale_ * -r;
    if (Wants(4)) variance = scale * scale_ * -0.5 * r * r;
    if (Wants(0)) x = std::move(g[0]) * (scale_ * r);
    return result;
  }

  const Tensor x_, scale_, mean_, variance_;
  const double epsilon_;
};

}  // namespace

absl::Status RegisterNormalizationGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"BatchNorm", BatchNormRegisterer},
                                    {"BatchNormGrad", NormGradRegisterer</*kPerChannel=*/true>},
                                    {"BatchNormInference", BatchNormInferenceRegisterer},
                                    {"LayerNorm", LayerNormRegisterer},
                                    {"LayerNormGrad", NormGradRegisterer</*kPerChannel=*/false>},
                                });
}

}  // namespace internal

GradientFunction* LayerNormRegisterer(const ForwardOperation& op) {
  return new internal::LayerNormGradient(op);
}

GradientFunction* BatchNormRegisterer(const ForwardOperation& op) {
  return new internal::BatchNormGradient(op);
}

GradientFunction* BatchNormInferenceRegisterer(const ForwardOperation& op) {
  return new internal::BatchNormInferenceGradient(op);
}

}  // namespace backtape
