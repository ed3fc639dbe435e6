// Checks a call of a convolution or pooling op and works out its sizes. Shape rules return the
// errors, so a kernel, whose call has passed, takes the value as it is.

#ifndef BACKTAPE_C_OPS_PLANS_WINDOW_PLANS_H_
#define BACKTAPE_C_OPS_PLANS_WINDOW_PLANS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal {

// The attributes that place the windows. A backward op may have a shape before them.
//   Convolutions: strides, padding, explicit_paddings, data_format, dilations.
//   Poolings:     strides, padding, explicit_paddings, data_format, and ksize before those.
inline constexpr size_t kWindowAttributes = 5;

// A shape, and the argument that it comes from.
struct NamedShape {
  absl::string_view name;
  const Shape& shape;
};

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
                                                Attributes attributes);

// For a ShapeCall or a KernelCall of the op that gives `part`.
template <typename Call>
absl::StatusOr<ConvolutionPlan> PlanConvolution(const Call& call, ConvolutionPart part,
                                                bool depthwise) {
  const Attributes attributes(&call.attribute(part == ConvolutionPart::kOutput ? 0 : 1),
                              kWindowAttributes);
  const Shape& first = call.input(0).shape();
  if (part == ConvolutionPart::kOutput) {
    return PlanConvolution({"input", first}, {"filter", call.input(1).shape()}, depthwise,
                           attributes);
  }
  const Shape& sizes = call.attribute(0).AsIntList();
  return part == ConvolutionPart::kInput
             ? PlanConvolution({"input_sizes", sizes}, {"filter", first}, depthwise, attributes)
             : PlanConvolution({"input", first}, {"filter_sizes", sizes}, depthwise, attributes);
}

// No window is of padding alone.
struct PoolingPlan {
  SlidingWindow window;
  int64_t channels;
};

absl::StatusOr<PoolingPlan> PlanPooling(NamedShape input, Attributes attributes);

// For a ShapeCall or a KernelCall. AvgPoolGrad has the input's shape as an attribute, and the other
// ops have the input.
template <typename Call>
absl::StatusOr<PoolingPlan> PlanPooling(const Call& call, bool has_input,
                                        absl::string_view input_name = "input") {
  return PlanPooling(
      {input_name, has_input ? call.input(0).shape() : call.attribute(0).AsIntList()},
      Attributes(&call.attribute(has_input ? 0 : 1), kWindowAttributes));
}

inline Shape OutputShape(const SlidingWindow& window, int64_t channels) {
  return {window.batch, window.rows.output, window.columns.output, channels};
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_WINDOW_PLANS_H_
