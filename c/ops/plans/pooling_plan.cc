#include "c/ops/plans/pooling_plan.h"

#include <cstddef>

#include "c/core/status_macros.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

absl::StatusOr<PoolingPlan> PlanPooling(NamedShape input, const PoolingAttributes& attributes) {
  BACKTAPE_RETURN_IF_ERROR(CheckImageAxes(input));
  BACKTAPE_ASSIGN_OR_RETURN(const SlidingWindow window,
                            PlaceWindows(input, attributes.ksize, {1, 1}, attributes.window));
  for (size_t side = 0; side < 4; ++side) {
    if (attributes.window.explicit_paddings[side] >= attributes.ksize[side / 2]) {
      return InvalidArgument("`explicit_paddings` is ",
                             attributes.window.EncodePaddings().ToString(),
                             ", but each must be less than the window in `ksize`, ",
                             EncodeWindowSteps(attributes.ksize).ToString());
    }
  }
  for (const WindowAxis& axis : {window.rows, window.columns}) {
    if (axis.input == 0 && axis.output > 0) {
      return InvalidArgument(input.Describe(), " has no pixels, so `explicit_paddings` ",
                             attributes.window.EncodePaddings().ToString(),
                             " makes windows of padding alone");
    }
  }
  return PoolingPlan{window, input.shape[3]};
}

}  // namespace backtape::internal
