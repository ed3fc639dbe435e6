// As for softmax's losses, the gradients are made from the output `backprop`. That has a gradient
// of its own, which is what makes second derivatives right.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/joint_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/loss_ops.h"
#include "c/ops/plans/loss_attributes.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/segment_ops.h"
#include "c/ops/softmax_ops.h"

namespace backtape::internal {
namespace {

// A value per example, in a shape that broadcasts along the classes. A scalar stays one, since it
// may be on the host.
Tensor AlongClasses(const Tensor& x) { return x.rank() == 0 ? x : ExpandDims(x, -1); }

// An example's *targets* are its smoothed labels times the class weights. Its loss is
// -Sum(targets * LogSoftmax(logits)), and its `backprop` is Sum(targets) * Softmax(logits) -
// targets. With class indices, the targets are never formed.
class CrossEntropyGradient final : public JointGradient<3, 3> {
 public:
  explicit CrossEntropyGradient(const ForwardOperation& op)
      : JointGradient(op),
        attributes_(op.attrs),
        logits_(SavedInput(op, 0)),
        labels_(SavedInput(op, 1)),
        weights_(SavedInput(op, 2)),
        loss_(SavedOutput(op, 0)),
        backprop_(SavedOutput(op, 1)),
        total_weight_(SavedOutput(op, 2)) {}

 private:
  Gradients Apply(Upstream upstream) const override {
    auto& [g_losses, g_backprop, g_total] = upstream;
    if (attributes_.reduction == LossReduction::kMean && !g_losses.is_null()) {
      g_losses = DivNoNan(std::move(g_losses), total_weight_);
      if (Wants(2) && has_indices())
        g_total = AddGradients(std::move(g_total), -(g_losses * loss_));
    }
    // Ignored examples are masked, and not multiplied by 0, since their values may be NaN.
    const Tensor counts =
        has_indices() ? Cast(labels_, DType::kInt64) != attributes_.ignore_index : Tensor();
    const auto masked = [&](const Tensor& x) {
      return x.is_null() || !has_indices() ? x : SelectV2(AlongClasses(counts), x, 0);
    };
    if (!g_losses.is_null()) g_losses = masked(AlongClasses(g_losses));
    g_backprop = masked(g_backprop);

    Gradients gradients;
    if (Wants(0) && !g_losses.is_null()) gradients[0] = g_losses * backprop_;
    const bool wants_targets = Wants(1) || Wants(2);
    if ((g_backprop.is_null() && !wants_targets) || (has_indices() && classes() == 0)) {
      return gradients;
    }

    const Tensor logits = masked(logits_);
    const Tensor indices = has_indices() ? SelectV2(counts, labels_, 0) : Tensor();
    Tensor g_targets;
    if (!g_backprop.is_null()) {
      const Tensor p = Softmax(logits);
      const Tensor centered = CenterRows(g_backprop, p);
      if (Wants(0)) {
        gradients[0] =
            AddGradients(std::move(gradients[0]), MulNoNan(centered * p, SumOfTargets(indices)));
      }
      if (wants_targets) g_targets = -centered;
    }
    if (!wants_targets) return gradients;

    if (!g_losses.is_null()) {
      g_targets = AddGradients(std::move(g_targets), MulNoNan(-LogSoftmax(logits), g_losses));
    }
    if (has_indices()) {
      gradients[2] = ByWeightsOfIndices(g_targets, g_total, indices, counts);
    } else if (!g_targets.is_null()) {
      if (Wants(1)) gradients[1] = MulNoNan(g_targets, weights_ * attributes_.KeptPart());
      if (Wants(2)) gradients[2] = SumToShape(MulNoNan(g_targets, Smoothed()), weights_.shape());
    }
    return gradients;
  }

  bool has_indices() const { return kIndexTypes.Contains(labels_.dtype()); }
  int64_t classes() const { return logits_.size(-1); }

  // For labels that are probabilities.
  Tensor Smoothed() const {
    return labels_ * attributes_.KeptPart() + attributes_.SpreadPart(classes());
  }

  // Per example, in a shape that broadcasts along the classes.
  Tensor SumOfTargets(const Tensor& indices) const {
    if (!has_indices()) return Sum(Smoothed() * weights_, -1, /*keep_dims=*/true);
    if (weights_.rank() == 0) return weights_;
    return AlongClasses(GatherV2(weights_, indices)) * attributes_.KeptPart() +
           Sum(weights_) * attributes_.SpreadPart(classes());
  }

  // Either gradient may be null. `g_targets` is 0 for the ignored examples.
  Tensor ByWeightsOfIndices(const Tensor& g_targets, const Tensor& g_total, const Tensor& indices,
                            const Tensor& counts) const {
    // Per example, the gradient of its own class's weight.
    Tensor own = g_total.is_null() ? Tensor() : SelectV2(counts, g_total, 0);
    Tensor of_spread;
    if (!g_targets.is_null()) {
      const int64_t last = g_targets.rank() - 1;
      own = AddGradients(std::move(own), MulNoNan(GatherV2(g_targets, indices, last, last),
                                                  attributes_.KeptPart()));
      if (attributes_.label_smoothing != 0) {
        of_spread = SumToShape(g_targets, {classes()}) * attributes_.SpreadPart(classes());
      }
    }
    return SumToShape(
        AddGradients(UnsortedSegmentSum(std::move(own), indices, classes()), of_spread),
        weights_.shape());
  }

  const CrossEntropyAttributes attributes_;
  const Tensor logits_, labels_, weights_, loss_, backprop_, total_weight_;
};

GradientFunction* CrossEntropyRegisterer(const ForwardOperation& op) {
  return new CrossEntropyGradient(op);
}

// The inputs that all of a loss's derivatives share.
class CtcProblem {
 public:
  explicit CtcProblem(const ForwardOperation& op)
      : attributes_(op.attrs),
        logits_(SavedInput(op, kCtcLogits)),
        labels_(SavedInput(op, kCtcLabels)),
        logit_length_(SavedInput(op, kCtcLogitLength)),
        label_length_(SavedInput(op, kCtcLabelLength)) {}

  Tensor Derivative(absl::Span<const Tensor> directions) const {
    return CtcLossDerivative(logits_, labels_, logit_length_, label_length_, directions,
                             attributes_);
  }

  // Each sequence's frames of `backprop`, times that sequence's entry of `g`.
  Tensor ScaleSequences(const Tensor& g, const Tensor& backprop) const {
    Shape shape = {1, 1, 1};
    shape[attributes_.batch_axis()] = g.size(0);
    // An infinite loss has a gradient of 0, whatever an outer function makes of it.
    return MulNoNan(Reshape(g, shape), backprop);
  }

 private:
  CtcAttributes attributes_;
  Tensor logits_, labels_, logit_length_, label_length_;
};

GradientFunction* CtcLossRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [problem = CtcProblem(op), backprop = SavedOutput(op, 1)](absl::Span<const Tensor> g) {
        return AddGradients(g[0].ok() ? problem.ScaleSequences(g[0], backprop) : Tensor(),
                            g[1].ok() ? problem.Derivative(g.subspan(1)) : Tensor());
      },
      kNoGradient, kNoGradient, kNoGradient);
}

// A derivative of the loss is symmetric in its axes. So the upstream gradient is one more direction
// for the logits' gradient, and takes a direction's place for that direction's gradient.
GradientFunction* CtcLossDerivativeRegisterer(const ForwardOperation& op) {
  PooledVector<Tensor> saved;
  for (size_t i = kCtcDirections; i < op.inputs.size(); ++i) saved.push_back(SavedInput(op, i));
  return MakeListGradient(op, [problem = CtcProblem(op), saved = std::move(saved)](
                                  size_t input, absl::Span<const Tensor> g) {
    if (input != kCtcLogits && input < kCtcDirections) return Tensor();
    PooledVector<Tensor> directions = saved;
    if (input == kCtcLogits) {
      directions.push_back(g[0]);
    } else {
      directions[input - kCtcDirections] = g[0];
    }
    return problem.Derivative(directions);
  });
}

}  // namespace

absl::Status RegisterLossGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"CrossEntropy", CrossEntropyRegisterer},
                                    {"CtcLoss", CtcLossRegisterer},
                                    {"CtcLossDerivative", CtcLossDerivativeRegisterer},
                                });
}

}  // namespace backtape::internal
