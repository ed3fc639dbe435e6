#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/array_ops.h"
#include "c/ops/complex_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/reduction_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/reduction_ops.h"

namespace backtape {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The geometry of one call of a reduction.
class Reduction {
 public:
  explicit Reduction(const ForwardOperation& op)
      : input_shape_(op.inputs[0]->shape()), axes_(internal::ReductionAttributes(op.attrs).axis) {}

  const IntList& axes() const { return axes_; }

  // How many elements go into each result; 1 if there are none.
  int64_t count() const {
    int64_t count = 1;
    for (int64_t axis : axes_) count *= input_shape_[internal::WrapAxis(axis, input_shape_.size())];
    return std::max<int64_t>(count, 1);
  }

  // Gives a tensor that is shaped like the output a shape that broadcasts against the input.
  Tensor Align(Tensor reduced) const {
    if (reduced.rank() == 0 || reduced.shape().size() == input_shape_.size()) return reduced;
    const internal::AxisSet axes = internal::ToAxisSet(axes_, input_shape_.size());
    return Reshape(std::move(reduced),
                   internal::ReducedShape(input_shape_, axes, /*keep_dims=*/true));
  }

  Tensor Spread(Tensor reduced) const {
    return BroadcastTo(Align(std::move(reduced)), input_shape_);
  }

 private:
  Shape input_shape_;
  IntList axes_;
};

// `g` times the derivative of the product of `x` along `axes`, taken as a product along one axis of
// products along another. `g` broadcasts against `x`, and so does the result.
Tensor TimesProductOfOthers(Tensor g, const Tensor& x, absl::Span<const int64_t> axes) {
  if (axes.empty()) return g;
  if (axes.size() > 1) {
    g = TimesProductOfOthers(std::move(g), Prod(x, axes[0], /*keep_dims=*/true), axes.subspan(1));
  }
  return internal::ScanRuns::AlongAxis(axes[0]).ProductOfOthers(x) * std::move(g);
}

// A constant near `norm` that is neither infinite nor smaller than a normal number.
Tensor SafeScale(const Tensor& norm) {
  using Float = std::numeric_limits<float>;
  using Double = std::numeric_limits<double>;
  const bool is_float = internal::PartDType(norm.dtype()) == DType::kFloat32;
  const Tensor value = StopGradient(norm);
  return SelectV2(Equal(value, kInfinity), is_float ? double{Float::max()} : Double::max(),
                  value + (is_float ? double{Float::min()} : Double::min()));
}

}  // namespace

GradientFunction* SumRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [reduction = Reduction(op)](Tensor g) { return reduction.Spread(std::move(g)); });
}

GradientFunction* MeanRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [reduction = Reduction(op)](Tensor g) {
    return reduction.Spread(std::move(g) / reduction.count());
  });
}

GradientFunction* ProdRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [reduction = Reduction(op), x = SavedInput(op, 0)](Tensor g) {
    Tensor wide =
        TimesProductOfOthers(internal::Widen(reduction.Align(std::move(g))),
                             internal::Widen(internal::ConjIfComplex(x)), reduction.axes());
    return internal::AsDType(std::move(wide), x.dtype());
  });
}

GradientFunction* MaxRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [reduction = Reduction(op), x = SavedInput(op, 0),
                           y = SavedOutput(op)](Tensor g) {
    // With no ties to count, the derivative by `g` would be 0 / 0.
    if (x.num_elements() == 0) return ZerosLike(x);
    Tensor ties = Cast(Equal(x, reduction.Align(y)), x.dtype());
    Tensor share = reduction.Align(std::move(g)) / Sum(ties, reduction.axes(), /*keep_dims=*/true);
    return std::move(ties) * std::move(share);
  });
}

GradientFunction* MinRegisterer(const ForwardOperation& op) { return MaxRegisterer(op); }

// x / |x| does not depend on the scale of x, and the norm itself may have overflowed, or be too
// small to have kept its digits.
GradientFunction* EuclideanNormRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [reduction = Reduction(op), x = SavedInput(op, 0), y = SavedOutput(op)](Tensor g) {
        if (internal::IsComplex(x.dtype())) g = Cast(Real(std::move(g)), x.dtype());
        Tensor scaled = x / reduction.Align(SafeScale(y));
        Tensor norm = EuclideanNorm(scaled, reduction.axes(), /*keep_dims=*/true);
        return DivNoNan(std::move(scaled), std::move(norm)) * reduction.Align(std::move(g));
      });
}

// A softmax. Its value does not depend on the shift, but the shift is differentiated all the same.
// A dominant element's curvature is a difference that cancels, and through the maximum it gets
// minus the sum of the others' instead, which keeps its digits.
GradientFunction* LogSumExpRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [reduction = Reduction(op), x = SavedInput(op, 0)](Tensor g) {
    const Tensor maximum = Max(x, reduction.axes(), /*keep_dims=*/true);
    Tensor shift = SelectV2(Equal(maximum, -kInfinity), 0, maximum);
    Tensor weights = Exp(SelectV2(Equal(x, kInfinity), 0, x - std::move(shift)));
    Tensor total = Sum(weights, reduction.axes(), /*keep_dims=*/true);
    return std::move(weights) * DivNoNan(reduction.Align(std::move(g)), std::move(total));
  });
}

absl::Status internal::RegisterReductionGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"All", nullptr},
                                    {"Any", nullptr},
                                    {"ArgMax", nullptr},
                                    {"ArgMin", nullptr},
                                    {"EuclideanNorm", EuclideanNormRegisterer},
                                    {"LogSumExp", LogSumExpRegisterer},
                                    {"Max", MaxRegisterer},
                                    {"Mean", MeanRegisterer, kAllInputs},
                                    {"Min", MinRegisterer},
                                    {"Prod", ProdRegisterer},
                                    {"Sum", SumRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
