#include <cstddef>
#include <utility>

#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/position_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

// An end's weight in the values falls evenly from 1 at that end to 0 at the other.
GradientFunction* LinSpaceRegisterer(const ForwardOperation& op) {
  const internal::LinSpaceAttributes attributes(op.attrs);
  const auto rule_of = [&](size_t end) {
    return [attributes, end, shape = op.inputs[end]->shape()](Tensor g) {
      const DeviceScope scope(g.device());
      if (g.num_elements() == 0) return Zeros(shape, g.dtype());
      Shape along_axis = internal::Repeated(1, g.rank());
      along_axis[internal::WrapAxis(attributes.axis, g.rank())] = attributes.num;
      const double at_start = end == 0 ? 1 : 0;
      const Tensor weights = Cast(LinSpace(at_start, 1 - at_start, attributes.num), g.dtype());
      return internal::SumToShape(Sum(std::move(g) * Reshape(weights, along_axis), attributes.axis),
                                  shape);
    };
  };
  return MakeGradient(op, rule_of(0), rule_of(1));
}

}  // namespace

GradientFunction* OneHotRegisterer(const ForwardOperation& op) {
  const internal::OneHotAttributes attributes(op.attrs);
  const auto sum_where = [&](bool hot) {
    return [hot, indices = SavedInput(op, 0), attributes](const Tensor& g) {
      return Sum(SelectV2(OneHot(indices, attributes.depth, hot, !hot, attributes.axis), g, 0));
    };
  };
  return MakeGradient(op, kNoGradient, sum_where(true), sum_where(false));
}

GradientFunction* RangeRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [](const Tensor& g) { return Sum(g); }, kNoGradient,
      [](const Tensor& g) {
        const DeviceScope scope(g.device());
        return Sum(g * Cast(Range(0, g.num_elements()), g.dtype()));
      });
}

absl::Status internal::RegisterPositionGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"LinSpace", LinSpaceRegisterer, kAllInputs},
                                    {"OneHot", OneHotRegisterer, ~InputBit(0)},
                                    {"Range", RangeRegisterer, kAllInputs},
                                    {"Where", nullptr},
                                });
}

}  // namespace backtape
