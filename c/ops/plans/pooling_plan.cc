#include "c/ops/plans/pooling_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/core/status_macros.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {
namespace {

absl::StatusOr<SlidingWindow> PlaceAdaptiveWindows(NamedShape input, const WindowSteps& outputs,
                                                   size_t rank) {
  SlidingWindow window = {.batch = input.shape[0], .rank = rank};
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes[kMaxWindowRank - rank + i];
    axis = {.input = input.shape[1 + i], .output = outputs[i]};
    if (axis.output == 0) continue;
    // Kernels multiply the two sizes.
    if (axis.input == 0 || axis.input > kMaxElements / axis.output) {
      return InvalidArgument(input.Describe(), " has an axis of size ", axis.input,
                             ", which is too ", axis.input == 0 ? "short" : "long", " to pool to ",
                             axis.output);
    }
    axis.is_adaptive = axis.input % axis.output != 0;
    axis.taps = axis.input / axis.output + (axis.is_adaptive ? 2 : 0);
    axis.stride = std::max<int64_t>(1, axis.input / axis.output);
  }
  return window;
}

// Whether some window has taps on both sides of the input, and none on it.
bool StraddlesInput(const WindowAxis& axis) {
  if (axis.dilation <= axis.input) return false;
  // Only `input` remainders are good, so after that many windows they repeat.
  for (int64_t output = 0; output < axis.output && output <= axis.input; ++output) {
    const int64_t remainder = (output * axis.stride - axis.padding) % axis.dilation;
    if (remainder + (remainder < 0 ? axis.dilation : 0) >= axis.input) return true;
  }
  return false;
}

absl::StatusOr<SlidingWindow> PlaceSlidingWindows(NamedShape input,
                                                  const PoolingAttributes& attributes) {
  const WindowAttributes& placement = attributes.window;
  BACKTAPE_ASSIGN_OR_RETURN(
      const SlidingWindow window,
      PlaceWindows(input, attributes.sizes, placement, /*round_up=*/attributes.ceil_mode));
  for (const WindowAxis& axis : window.axes) {
    const int64_t span = (axis.taps - 1) * axis.dilation + 1;
    if (placement.padding == Padding::kExplicit &&
        std::max(axis.padding, axis.padding_after) >= span) {
      return InvalidArgument("`explicit_paddings` is ", placement.EncodePaddings().ToString(),
                             ", but each must be less than the window in `ksize`, ",
                             EncodeWindowSteps(attributes.sizes, window.rank).ToString(),
                             axis.dilation > 1 ? ", once that is dilated" : "");
    }
    if (axis.input == 0 && axis.output > 0) {
      return InvalidArgument(input.Describe(), " has no pixels, so `explicit_paddings` ",
                             placement.EncodePaddings().ToString(),
                             " makes windows of padding alone");
    }
    if (NumElements(input.shape) > 0 && StraddlesInput(axis)) {
      return InvalidArgument(
          "`dilations` is ", EncodeWindowSteps(placement.dilations, window.rank).ToString(),
          ", so a window steps over ", input.Describe(), " and is of padding alone");
    }
  }
  return window;
}

}  // namespace

absl::StatusOr<PoolingPlan> PlanPooling(NamedShape input, const PoolingAttributes& attributes) {
  const size_t rank = attributes.window.rank;
  BACKTAPE_RETURN_IF_ERROR(CheckSpatialAxes(input, rank));
  BACKTAPE_ASSIGN_OR_RETURN(const SlidingWindow window,
                            attributes.is_adaptive
                                ? PlaceAdaptiveWindows(input, attributes.sizes, rank)
                                : PlaceSlidingWindows(input, attributes));
  return PoolingPlan{window, input.shape.back(), attributes.count_include_pad};
}

}  // namespace backtape::internal
