// Checks the shapes in a call of a pooling op and works out its sizes. Shape rules return the
// errors, so a kernel, whose call has passed, takes the value as it is.

#ifndef BACKTAPE_C_OPS_PLANS_POOLING_PLAN_H_
#define BACKTAPE_C_OPS_PLANS_POOLING_PLAN_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/core/shape.h"
#include "c/ops/plans/pooling_attributes.h"
#include "c/ops/plans/sliding_window.h"
#include "c/ops/plans/window_placement.h"

namespace backtape::internal {

// No window is of padding alone.
struct PoolingPlan {
  SlidingWindow window;
  int64_t channels;
  // Whether an average divides by the taps on padding too.
  bool counts_padding;
};

absl::StatusOr<PoolingPlan> PlanPooling(NamedShape input, const PoolingAttributes& attributes);

// For a ShapeCall or a KernelCall, after `PoolingAttributes::Check`. An average's gradient has the
// input's shape as an attribute, and the other ops have the input.
template <typename Call>
absl::StatusOr<PoolingPlan> PlanPooling(const Call& call, PoolingOp op,
                                        absl::string_view input_name = "input") {
  const Shape& input = op == PoolingOp::kAverageGrad
                           ? PoolingAttributes::InputShapeOf(call.attributes())
                           : call.input(0).shape();
  return PlanPooling({input_name, input}, PoolingAttributes(call.attributes(), op));
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_POOLING_PLAN_H_
