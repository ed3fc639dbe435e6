// The backward ops work the statistics out anew from `x`, so the tape saves no by-product.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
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

enum class NormKind : uint8_t { kLayer, kRms, kGroup, kBatch };

// What each normalisation and its backward op start with.
struct SavedNorm {
  using Reduction = Tensor (*)(Tensor terms, const IntList& axes);

  SavedNorm(const ForwardOperation& op, NormKind kind)
      : x(SavedInput(op, 0)),
        scale(SavedInput(op, 1)),
        kind(kind),
        groups(kind == NormKind::kGroup ? GroupNormAttributes(op.attrs).groups : 1),
        epsilon(kind == NormKind::kGroup ? GroupNormAttributes(op.attrs).epsilon
                                         : NormalizationAttributes(op.attrs).epsilon) {}

  // Reduces the `terms` whose elements of `x` share their statistics. The result broadcasts to `x`.
  Tensor Reduced(Tensor terms, Reduction reduce) const {
    if (kind == NormKind::kGroup) return ReducedByGroup(std::move(terms), reduce);
    const int leading = x.rank() - scale.rank();
    IntList axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if ((axis < leading) == (kind == NormKind::kBatch)) axes.push_back(axis);
    }
    return reduce(std::move(terms), axes);
  }

  Tensor ReducedByGroup(Tensor terms, Reduction reduce) const {
    if (x.num_elements() == 0) return terms;
    const int64_t examples = x.size(0);
    const int64_t channels = scale.size(0);
    const int64_t size = channels / groups;
    const Tensor per_group =
        reduce(Reshape(std::move(terms), {examples, -1, groups, size}), {1, 3});
    IntList per_channel = Repeated(1, x.rank());
    per_channel[0] = examples;
    per_channel[x.rank() - 1] = channels;
    return Reshape(BroadcastTo(per_group, {examples, 1, groups, size}), per_channel);
  }

  Tensor Average(Tensor terms) const {
    return Reduced(std::move(terms), [](Tensor all, const IntList& axes) {
      return Mean(std::move(all), axes, /*keep_dims=*/true);
    });
  }

  Tensor Largest(Tensor terms) const {
    return Reduced(std::move(terms), [](Tensor all, const IntList& axes) {
      return Max(std::move(all), axes, /*keep_dims=*/true);
    });
  }

  // `values` less the mean that the op takes out. The second average takes out the rounding of the
  // first.
  Tensor Centered(const Tensor& values) const {
    if (kind == NormKind::kRms) return values;
    const Tensor nearly = values - Average(StopGradient(values));
    return nearly - Average(nearly);
  }

  // 1 / sqrt(variance + epsilon), even where the variance itself is out of range.
  Tensor InverseDeviation() const {
    // Halves have differences that cannot overflow.
    const Tensor deviations = Centered(x * 0.5);
    const double least = std::sqrt(epsilon) * 0.5;
    // The result does not depend on the unit, in which no square is above 1.
    const Tensor unit = Maximum(Largest(Abs(StopGradient(deviations))), least);
    return Rsqrt(Average(Square(deviations / unit)) + Square(least / unit)) * 0.5 / unit;
  }

  Tensor Standardized() const {
    const Tensor ones = OnesLike(scale);
    if (kind == NormKind::kRms) return RmsNorm(x, ones, epsilon);
    const Tensor zeros = ZerosLike(scale);
    if (kind == NormKind::kGroup) return GroupNorm(x, groups, ones, zeros, epsilon);
    return kind == NormKind::kBatch ? BatchNorm(x, ones, zeros, epsilon).y
                                    : LayerNorm(x, ones, zeros, epsilon);
  }

  NormGradients Backward(const Tensor& weights, Tensor dy) const {
    if (kind == NormKind::kRms) return RmsNormGrad(x, weights, std::move(dy), epsilon);
    if (kind == NormKind::kGroup) return GroupNormGrad(x, groups, weights, std::move(dy), epsilon);
    return (kind == NormKind::kBatch ? BatchNormGrad : LayerNormGrad)(x, weights, std::move(dy),
                                                                      epsilon);
  }

  // `g` through the Jacobian of `Standardized`, which is symmetric.
  Tensor ThroughStandardizing(Tensor g) const { return Backward(OnesLike(scale), std::move(g)).x; }

  Tensor x, scale;
  NormKind kind;
  int64_t groups;
  double epsilon;
};

// For an op whose one output is `y`. Its inputs are `x`, `scale` and, if there are three, `offset`.
template <size_t kInputs>
class NormGradient final : public JointGradient<kInputs, 1> {
 public:
  NormGradient(const ForwardOperation& op, NormKind kind)
      : JointGradient<kInputs, 1>(op), norm_(op, kind) {}

 private:
  std::array<Tensor, kInputs> Apply(std::array<Tensor, 1> g) const override {
    auto [x, scale, offset] = norm_.Backward(norm_.scale, std::move(g[0]));
    std::array<Tensor, kInputs> result = {std::move(x), std::move(scale)};
    if constexpr (kInputs == 3) result[2] = std::move(offset);
    return result;
  }

  const SavedNorm norm_;
};

GradientFunction* RmsNormRegisterer(const ForwardOperation& op) {
  return new NormGradient<2>(op, NormKind::kRms);
}

GradientFunction* GroupNormRegisterer(const ForwardOperation& op) {
  return new NormGradient<3>(op, NormKind::kGroup);
}

class BatchNormGradient final : public JointGradient<3, 3> {
 public:
  explicit BatchNormGradient(const ForwardOperation& op)
      : JointGradient(op), norm_(op, NormKind::kBatch) {}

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
//
// For RMS normalisation, there is no Average(h) and no doffset. The same gradients follow.
struct SavedNormGrad {
  SavedNormGrad(const ForwardOperation& op, NormKind kind)
      : norm(op, kind), dy(SavedInput(op, 2)), dx(SavedOutput(op)) {}

  // The gradients of `x`, `scale` and `dy` that are wanted, from those of the outputs.
  std::array<Tensor, 3> Gradients(const NormGradients& of, std::array<bool, 3> wants) const {
    const Tensor z = norm.Standardized();
    std::array<Tensor, 3> result;
    auto& [of_x, of_scale, of_dy] = result;
    if (of.x.ok()) {
      const Tensor of_h = norm.ThroughStandardizing(of.x);
      if (wants[0]) {
        // Each gradient meets its factor of r before it meets the other, to stay in range.
        const Tensor r = norm.InverseDeviation();
        const Tensor u = of.x * r;
        of_x = -(z * norm.Average(u * dx) + of_h * (norm.Average(dy * norm.scale * z) * r) +
                 dx * norm.Average(u * z));
      }
      if (wants[1]) of_scale = SumToShape(of_h * dy, norm.scale.shape());
      if (wants[2]) of_dy = of_h * norm.scale;
    }
    if (of.scale.ok()) {
      if (wants[0]) of_x = AddGradients(std::move(of_x), norm.ThroughStandardizing(dy * of.scale));
      if (wants[2]) of_dy = AddGradients(std::move(of_dy), z * of.scale);
    }
    if (of.offset.ok() && wants[2]) {
      of_dy = AddGradients(std::move(of_dy), BroadcastTo(of.offset, dy.shape()));
    }
    return result;
  }

  SavedNorm norm;
  Tensor dy, dx;
};

template <size_t kOutputs>
class NormGradGradient final : public JointGradient<3, kOutputs> {
 public:
  NormGradGradient(const ForwardOperation& op, NormKind kind)
      : JointGradient<3, kOutputs>(op), saved_(op, kind) {}

 private:
  std::array<Tensor, 3> Apply(std::array<Tensor, kOutputs> g) const override {
    NormGradients of_outputs = {std::move(g[0]), std::move(g[1]), {}};
    if constexpr (kOutputs == 3) of_outputs.offset = std::move(g[2]);
    return saved_.Gradients(of_outputs, {this->Wants(0), this->Wants(1), this->Wants(2)});
  }

  const SavedNormGrad saved_;
};

template <NormKind kKind>
GradientFunction* NormGradRegisterer(const ForwardOperation& op) {
  return new NormGradGradient<kKind == NormKind::kRms ? 2 : 3>(op, kKind);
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
                                    {"BatchNormGrad", NormGradRegisterer<NormKind::kBatch>},
                                    {"BatchNormInference", BatchNormInferenceRegisterer},
                                    {"GroupNorm", GroupNormRegisterer},
                                    {"GroupNormGrad", NormGradRegisterer<NormKind::kGroup>},
                                    {"LayerNorm", LayerNormRegisterer},
                                    {"LayerNormGrad", NormGradRegisterer<NormKind::kLayer>},
                                    {"RmsNorm", RmsNormRegisterer},
                                    {"RmsNormGrad", NormGradRegisterer<NormKind::kRms>},
                                });
}

}  // namespace internal

GradientFunction* LayerNormRegisterer(const ForwardOperation& op) {
  return new internal::NormGradient<3>(op, internal::NormKind::kLayer);
}

GradientFunction* BatchNormRegisterer(const ForwardOperation& op) {
  return new internal::BatchNormGradient(op);
}

GradientFunction* BatchNormInferenceRegisterer(const ForwardOperation& op) {
  return new internal::BatchNormInferenceGradient(op);
}

}  // namespace backtape
