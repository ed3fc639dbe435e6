#include "c/ops/plans/convolution_plan.h"

#include <cstdint>

#include "c/core/status_macros.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

absl::StatusOr<ConvolutionPlan> PlanConvolution(NamedShape input, NamedShape filter, bool depthwise,
                                                const ConvolutionAttributes& attributes) {
  BACKTAPE_RETURN_IF_ERROR(CheckImageAxes(input));
  BACKTAPE_RETURN_IF_ERROR(
      CheckFourAxes(filter, depthwise ? "height, width, input channels, multiplier"
                                      : "height, width, input channels, output channels"));
  const Shape& sizes = filter.shape;
  if (!IsWindowStep(sizes[0]) || !IsWindowStep(sizes[1])) {
    return InvalidArgument(filter.Describe(), " must have a height and a width from 1 to ",
                           kMaxWindowStep);
  }
  BACKTAPE_ASSIGN_OR_RETURN(
      const SlidingWindow window,
      PlaceWindows(input, {sizes[0], sizes[1]}, attributes.dilations, attributes.window));

  const int64_t channels = input.shape[3];
  if (channels == sizes[2]) {
    return depthwise ? ConvolutionPlan{window, channels, 1, sizes[3]}
                     : ConvolutionPlan{window, 1, channels, sizes[3]};
  }
  if (depthwise || channels == 0 || sizes[2] == 0 || channels % sizes[2] != 0) {
    return InvalidArgument(input.Describe(), " has ", channels, " channels, but ",
                           filter.Describe(), " takes ", sizes[2],
                           depthwise ? "" : " or a multiple of that");
  }
  const int64_t groups = channels / sizes[2];
  if (sizes[3] % groups != 0) {
    return InvalidArgument(filter.Describe(), " splits ", input.Describe(), " into ", groups,
                           " groups, which cannot share its ", sizes[3], " output channels evenly");
  }
  return ConvolutionPlan{window, groups, sizes[2], sizes[3] / groups};
}

}  // namespace backtape::internal
