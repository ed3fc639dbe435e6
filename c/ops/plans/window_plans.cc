#include "c/ops/plans/window_plans.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// Bounds strides, dilations, windows and paddings, so that no position overflows.
constexpr int64_t kMaxStep = (int64_t{1} << 31) - 1;

std::string Describe(NamedShape x) {
  return absl::StrCat("`", x.name, "` (", x.shape.ToString(), ")");
}

absl::Status CheckRank4(NamedShape x, absl::string_view axes) {
  if (x.shape.size() != 4) return InvalidArgument(Describe(x), " must have 4 axes: ", axes);
  const absl::Status status = CheckShape(x.shape);
  return status.ok() ? status : WithPrefix(absl::StrCat("`", x.name, "`"), status);
}

absl::Status CheckImages(NamedShape x) { return CheckRank4(x, "batch, height, width, channels"); }

bool IsStep(int64_t value) { return value >= 1 && value <= kMaxStep; }

absl::Status CheckSteps(absl::string_view name, const IntList& steps) {
  if (steps.size() == 4 && steps[0] == 1 && steps[3] == 1 && std::ranges::all_of(steps, IsStep)) {
    return absl::OkStatus();
  }
  return InvalidArgument("`", name, "` is ", steps.ToString(),
                         ", but must be [1, height, width, 1] with each from 1 to ", kMaxStep);
}

absl::Status CheckPadding(const std::string& padding, const IntList& amounts) {
  if (padding == "SAME" || padding == "VALID") {
    if (amounts.empty()) return absl::OkStatus();
    return InvalidArgument("`explicit_paddings` is ", amounts.ToString(),
                           ", but must be empty when `padding` is ", padding);
  }
  if (padding != "EXPLICIT") {
    return InvalidArgument("`padding` is \"", padding, "\", but must be SAME, VALID or EXPLICIT");
  }
  const auto in_range = [](int64_t amount) { return amount >= 0 && amount <= kMaxStep; };
  if (amounts.size() == 8 && (amounts[0] | amounts[1] | amounts[6] | amounts[7]) == 0 &&
      std::ranges::all_of(amounts, in_range)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "`explicit_paddings` is ", amounts.ToString(),
      ", but must be [0, 0, top, bottom, left, right, 0, 0] with each from 0 to ", kMaxStep);
}

// `placement` is strides, padding, explicit_paddings and data_format. The other lists are checked
// already, and are in the order of the images' axes.
absl::StatusOr<SlidingWindow> Slide(NamedShape input, const IntList& taps, const IntList& dilations,
                                    Attributes placement) {
  const IntList& strides = placement[0].AsIntList();
  const std::string& padding = placement[1].AsString();
  const IntList& amounts = placement[2].AsIntList();
  BACKTAPE_RETURN_IF_ERROR(CheckSteps("strides", strides));
  BACKTAPE_RETURN_IF_ERROR(CheckPadding(padding, amounts));
  if (placement[3].AsString() != "NHWC") {
    return InvalidArgument("`data_format` is \"", placement[3].AsString(), "\", but must be NHWC");
  }
  SlidingWindow window = {.batch = input.shape[0]};
  for (const size_t i : {1, 2}) {
    WindowAxis& axis = i == 1 ? window.rows : window.columns;
    axis = {
        .input = input.shape[i], .taps = taps[i], .stride = strides[i], .dilation = dilations[i]};
    const int64_t span = (axis.taps - 1) * axis.dilation + 1;
    if (padding == "SAME") {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      axis.padding = std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input) / 2;
      continue;
    }
    axis.padding = amounts.empty() ? 0 : amounts[2 * i];
    const int64_t padded = axis.input + axis.padding + (amounts.empty() ? 0 : amounts[2 * i + 1]);
    // As in TensorFlow, a window that only just fails to fit gives an empty result.
    axis.output = (padded - span + axis.stride) / axis.stride;
    if (axis.output < 0) {
      return InvalidArgument("the window spans ", span, i == 1 ? " rows" : " columns", ", but ",
                             Describe(input), " has ", padded, " with its padding");
    }
  }
  return window;
}

}  // namespace

absl::StatusOr<ConvolutionPlan> PlanConvolution(NamedShape input, NamedShape filter, bool depthwise,
                                                Attributes attributes) {
  BACKTAPE_RETURN_IF_ERROR(CheckImages(input));
  BACKTAPE_RETURN_IF_ERROR(
      CheckRank4(filter, depthwise ? "height, width, input channels, multiplier"
                                   : "height, width, input channels, output channels"));
  const Shape& sizes = filter.shape;
  if (!IsStep(sizes[0]) || !IsStep(sizes[1])) {
    return InvalidArgument(Describe(filter), " must have a height and a width from 1 to ",
                           kMaxStep);
  }
  const IntList& dilations = attributes[4].AsIntList();
  BACKTAPE_RETURN_IF_ERROR(CheckSteps("dilations", dilations));
  BACKTAPE_ASSIGN_OR_RETURN(const SlidingWindow window,
                            Slide(input, {1, sizes[0], sizes[1], 1}, dilations, attributes));

  const int64_t channels = input.shape[3];
  if (channels == sizes[2]) {
    return depthwise ? ConvolutionPlan{window, channels, 1, sizes[3]}
                     : ConvolutionPlan{window, 1, channels, sizes[3]};
  }
  if (depthwise || channels == 0 || sizes[2] == 0 || channels % sizes[2] != 0) {
    return InvalidArgument(Describe(input), " has ", channels, " channels, but ", Describe(filter),
                           " takes ", sizes[2], depthwise ? "" : " or a multiple of that");
  }
  const int64_t groups = channels / sizes[2];
  if (sizes[3] % groups != 0) {
    return InvalidArgument(Describe(filter), " splits ", Describe(input), " into ", groups,
                           " groups, which cannot share its ", sizes[3], " output channels evenly");
  }
  return ConvolutionPlan{window, groups, sizes[2], sizes[3] / groups};
}

absl::StatusOr<PoolingPlan> PlanPooling(NamedShape input, Attributes attributes) {
  BACKTAPE_RETURN_IF_ERROR(CheckImages(input));
  const IntList& taps = attributes[0].AsIntList();
  BACKTAPE_RETURN_IF_ERROR(CheckSteps("ksize", taps));
  BACKTAPE_ASSIGN_OR_RETURN(const SlidingWindow window,
                            Slide(input, taps, {1, 1, 1, 1}, attributes.subspan(1)));
  const IntList& amounts = attributes[3].AsIntList();
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] >= taps[i / 2]) {
      return InvalidArgument("`explicit_paddings` is ", amounts.ToString(),
                             ", but each must be less than the window in `ksize`, ",
                             taps.ToString());
    }
  }
  for (const WindowAxis& axis : {window.rows, window.columns}) {
    if (axis.input == 0 && axis.output > 0) {
      return InvalidArgument(Describe(input), " has no pixels, so `explicit_paddings` ",
                             amounts.ToString(), " makes windows of padding alone");
    }
  }
  return PoolingPlan{window, input.shape[3]};
}

}  // namespace backtape::internal
