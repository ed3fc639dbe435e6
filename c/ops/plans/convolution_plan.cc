#include "c/ops/plans/convolution_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/core/status_macros.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

absl::StatusOr<ConvolutionPlan> PlanConvolution(NamedShape input, NamedShape filter, bool depthwise,
                                                const ConvolutionAttributes& attributes) {
  const size_t rank = attributes.window.rank;
  const bool outputs_first = attributes.filter_format == FilterFormat::kOutputsFirst;
  BACKTAPE_RETURN_IF_ERROR(CheckSpatialAxes(input, rank));
  const char* const channel_axes =
      depthwise ? ", input channels, multiplier" : ", input channels, output channels";
  BACKTAPE_RETURN_IF_ERROR(
      outputs_first ? CheckSpatialAxes(filter, rank, "output channels, input channels, ", "")
                    : CheckSpatialAxes(filter, rank, "", channel_axes));
  const WindowSteps taps =
      ToWindowSteps(outputs_first ? Sizes(filter.shape, 2) : Sizes(filter.shape, 0, rank));
  if (!std::ranges::all_of(taps, IsWindowStep)) {
    constexpr const char* kSizes[] = {"a width", "a height and a width",
                                      "a depth, a height and a width"};
    return InvalidArgument(filter.Describe(), " must have ", kSizes[rank - 1], " from 1 to ",
                           kMaxWindowStep);
  }
  BACKTAPE_ASSIGN_OR_RETURN(const SlidingWindow window,
                            PlaceWindows(input, taps, attributes.window));

  const int64_t channels = input.shape.back();
  const int64_t inputs = filter.shape[outputs_first ? 1 : rank];
  const int64_t outputs = filter.shape[outputs_first ? 0 : rank + 1];
  if (channels == inputs) {
    return depthwise ? ConvolutionPlan{window, outputs_first, channels, 1, outputs}
                     : ConvolutionPlan{window, outputs_first, 1, channels, outputs};
  }
  if (depthwise || channels == 0 || inputs == 0 || channels % inputs != 0) {
    return InvalidArgument(input.Describe(), " has ", channels, " channels, but ",
                           filter.Describe(), " takes ", inputs,
                           depthwise ? "" : " or a multiple of that");
  }
  const int64_t groups = channels / inputs;
  if (outputs % groups != 0) {
    return InvalidArgument(filter.Describe(), " splits ", input.Describe(), " into ", groups,
                           " groups, which cannot share its ", outputs, " output channels evenly");
  }
  return ConvolutionPlan{window, outputs_first, groups, inputs, outputs / groups};
}

}  // namespace backtape::internal
