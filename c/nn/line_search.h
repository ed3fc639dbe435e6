// A line search for the strong Wolfe conditions (Nocedal and Wright, 2006, section 3.5).

#ifndef BACKTAPE_C_NN_LINE_SEARCH_H_
#define BACKTAPE_C_NN_LINE_SEARCH_H_

#include <functional>

#include "absl/status/statusor.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct LinePoint {
  // How far along the line it is, and the loss and its derivative along the line there.
  double step = 0;
  double loss = 0;
  double slope = 0;
  // The search only carries these.
  Tensor position, gradient;
};

using LineFunction = std::function<absl::StatusOr<LinePoint>(double step)>;

// `start` is at step 0 and slopes down, and the first trial is at step 1. If no point meets both
// conditions within a few dozen evaluations, the result is the lowest one with enough of a
// decrease, or else `start`. A loss or a slope that is not finite counts as a step too far.
//
// `noise` bounds the rounding error of losses near the start's. A step that changes the loss by no
// more than that, and keeps the slope, counts as too short: from a float32 of 1e8, a step of 1 goes
// nowhere.
absl::StatusOr<LinePoint> SearchLine(const LineFunction& evaluate, const LinePoint& start,
                                     double noise);

// Whether `point` meets the second condition, that its slope be well below that of `start`.
bool HasFlattened(const LinePoint& point, const LinePoint& start);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_LINE_SEARCH_H_
