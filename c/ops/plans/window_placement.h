// Places the windows of a convolution or a pooling on its input, and checks the shapes involved.

#ifndef BACKTAPE_C_OPS_PLANS_WINDOW_PLACEMENT_H_
#define BACKTAPE_C_OPS_PLANS_WINDOW_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/sliding_window.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

// A shape, and the argument that it comes from.
struct NamedShape {
  // Such as "`filter` ([3, 3, 1, 8])", for error messages.
  std::string Describe() const;

  absl::string_view name;
  const Shape& shape;
};

// Whether `x` is a valid shape with `rank` spatial axes and two others. `before` and `after` name
// those others, for the error message.
absl::Status CheckSpatialAxes(NamedShape x, size_t rank, absl::string_view before = "batch, ",
                              absl::string_view after = ", channels");

// Fails if a window does not fit. `input` has passed `CheckSpatialAxes`, and `taps` are in range.
// `round_up` keeps a last window that overhangs the padding, unless it starts beyond the input.
absl::StatusOr<SlidingWindow> PlaceWindows(NamedShape input, const WindowSteps& taps,
                                           const WindowAttributes& attributes,
                                           bool round_up = false);

Shape OutputShape(const SlidingWindow& window, int64_t channels);

// For an input of a backward op that stands for the forward op's output, whose shape is `shape`.
absl::Status RequireOutputShape(const ShapeCall& call, size_t input, const Shape& shape);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_WINDOW_PLACEMENT_H_
