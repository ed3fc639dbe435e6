// Checks the shapes in a call of a convolution op and works out its sizes. Shape rules return the
// errors, so a kernel, whose call has passed, takes the value as it is.

#ifndef BACKTAPE_C_OPS_PLANS_CONVOLUTION_PLAN_H_
#define BACKTAPE_C_OPS_PLANS_CONVOLUTION_PLAN_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "c/core/shape.h"
#include "c/ops/plans/convolution_attributes.h"
#include "c/ops/plans/sliding_window.h"
#include "c/ops/plans/window_placement.h"

namespace backtape::internal {

// With its taps first, the filter is [taps, group_inputs, groups, group_outputs] in memory, which
// holds for a depthwise one too. Otherwise it is [groups, group_outputs, group_inputs, taps].
struct ConvolutionPlan {
  int64_t taps() const { return ProductOf(window, &WindowAxis::taps); }
  int64_t inputs() const { return groups * group_inputs; }
  int64_t outputs() const { return groups * group_outputs; }

  SlidingWindow window;
  bool outputs_first;
  int64_t groups;
  // Channels.
  int64_t group_inputs, group_outputs;
};

absl::StatusOr<ConvolutionPlan> PlanConvolution(NamedShape input, NamedShape filter, bool depthwise,
                                                const ConvolutionAttributes& attributes);

// For a ShapeCall or a KernelCall of the op that gives `part`, after
// `ConvolutionAttributes::Check`.
template <typename Call>
absl::StatusOr<ConvolutionPlan> PlanConvolution(const Call& call, ConvolutionPart part,
                                                bool depthwise) {
  const ConvolutionAttributes attributes(call.attributes(), part);
  const Shape& first = call.input(0).shape();
  if (part == ConvolutionPart::kOutput) {
    return PlanConvolution({"input", first}, {"filter", call.input(1).shape()}, depthwise,
                           attributes);
  }
  const Shape& sizes = ConvolutionAttributes::ResultShapeOf(call.attributes());
  return part == ConvolutionPart::kInput
             ? PlanConvolution({"input_sizes", sizes}, {"filter", first}, depthwise, attributes)
             : PlanConvolution({"input", first}, {"filter_sizes", sizes}, depthwise, attributes);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_CONVOLUTION_PLAN_H_
