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

// A convolution is bilinear in its input and its filter. Each of its three ops gives one of these
// from the other two, where the output stands for its gradient.
enum class ConvolutionPart : uint8_t { kOutput, kInput, kFilter };

// The filter is [rows.taps, columns.taps, group_inputs, groups, group_outputs] in memory, which
// holds for a depthwise one too.
struct ConvolutionPlan {
  SlidingWindow window;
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
  const ConvolutionAttributes attributes(call.attributes());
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
