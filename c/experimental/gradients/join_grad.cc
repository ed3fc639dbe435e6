#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/formula_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/plans/join_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"

namespace backtape {
namespace {

using internal::PooledVector;
using internal::Repeated;

// Where the parts that an op joins or cuts lie in the whole tensor.
class Parts {
 public:
  Parts(const ForwardOperation& op, const AbstractTensorHandle& whole, HandleSpan parts)
      : axis_(internal::WrapAxis(internal::JoinAttributes(op.attrs).axis, whole.rank())),
        stacked_(!parts.empty() && parts[0]->rank() != whole.rank()),
        bounds_({0}) {
    for (const AbstractTensorHandle* part : parts) {
      bounds_.push_back(bounds_.back() + (stacked_ ? 1 : part->shape()[axis_]));
    }
  }

  Tensor Join(absl::Span<const Tensor> parts) const {
    const auto axis = static_cast<int64_t>(axis_);
    return stacked_ ? Pack(parts, axis) : ConcatV2(parts, axis);
  }

  Tensor Read(const Tensor& whole, size_t i) const {
    return StridedSlice(whole, Bound(i), Bound(i + 1), Repeated(1, axis_ + 1), Masks());
  }

  Tensor AddTo(Tensor whole, size_t i, const Tensor& part) const {
    return TensorStridedSliceAdd(std::move(whole), part, Bound(i), Bound(i + 1),
                                 Repeated(1, axis_ + 1), Masks());
  }

 private:
  IntList Bound(size_t i) const {
    IntList bound = Repeated(0, axis_);
    bound.push_back(bounds_[i]);
    return bound;
  }

  StridedSliceMasks Masks() const {
    const int64_t bit = int64_t{1} << axis_;
    return {.end = bit - 1, .shrink_axis = stacked_ ? bit : 0};
  }

  size_t axis_;
  // The parts lack the axis.
  bool stacked_;
  IntList bounds_;
};

GradientFunction* RollRegisterer(const ForwardOperation& op) {
  IntList back = internal::RollAttributes(op.attrs).ShiftsIn(op.inputs[0]->shape());
  for (int64_t& shift : back) shift = -shift;
  return MakeGradient(op, [back](Tensor g) {
    return Roll(std::move(g), back, Axes::All().ForRank(static_cast<int>(back.size())));
  });
}

}  // namespace

GradientFunction* ConcatV2Registerer(const ForwardOperation& op) {
  return MakeListGradient(
      op, [parts = Parts(op, *op.outputs[0], op.inputs)](size_t input, absl::Span<const Tensor> g) {
        return parts.Read(g[0], input);
      });
}

GradientFunction* PackRegisterer(const ForwardOperation& op) { return ConcatV2Registerer(op); }

GradientFunction* SplitRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape(),
                           parts =
                               Parts(op, *op.inputs[0], op.outputs)](absl::Span<const Tensor> g) {
    if (std::ranges::all_of(g, &Tensor::ok)) return parts.Join(g);
    // Parts that were not used cost nothing.
    return internal::Defer(
        shape, *std::ranges::find_if(g, &Tensor::ok),
        [parts, used = PooledVector<Tensor>(g.begin(), g.end())](Tensor sum, const Tensor& first) {
          for (size_t i = 0; i < used.size(); ++i) {
            if (!used[i].ok()) continue;
            sum = parts.AddTo(std::move(sum), i, internal::AsDType(used[i], first.dtype()));
          }
          return sum;
        });
  });
}

GradientFunction* UnpackRegisterer(const ForwardOperation& op) { return SplitRegisterer(op); }

absl::Status internal::RegisterJoinGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"ConcatV2", ConcatV2Registerer, kAllInputs},
                                    {"Pack", PackRegisterer, kAllInputs},
                                    {"Roll", RollRegisterer, kAllInputs},
                                    {"Split", SplitRegisterer, kAllInputs},
                                    {"SplitV", SplitRegisterer, kAllInputs},
                                    {"Unpack", UnpackRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
