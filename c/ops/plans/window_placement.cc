#include "c/ops/plans/window_placement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

std::string NamedShape::Describe() const {
  return absl::StrCat("`", name, "` (", shape.ToString(), ")");
}

absl::Status CheckFourAxes(NamedShape x, absl::string_view axes) {
  if (x.shape.size() != 4) return InvalidArgument(x.Describe(), " must have 4 axes: ", axes);
  const absl::Status status = CheckShape(x.shape);
  return status.ok() ? status : WithPrefix(absl::StrCat("`", x.name, "`"), status);
}

absl::StatusOr<SlidingWindow> PlaceWindows(NamedShape input, HeightAndWidth taps,
                                           HeightAndWidth dilations,
                                           const WindowAttributes& attributes) {
  SlidingWindow window = {.batch = input.shape[0]};
  for (const size_t i : {0, 1}) {
    WindowAxis& axis = i == 0 ? window.rows : window.columns;
    axis = {.input = input.shape[1 + i],
            .taps = taps[i],
            .stride = attributes.strides[i],
            .dilation = dilations[i]};
    const int64_t span = (axis.taps - 1) * axis.dilation + 1;
    if (attributes.padding == Padding::kSame) {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      axis.padding = std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input) / 2;
      continue;
    }
    axis.padding = attributes.explicit_paddings[2 * i];
    const int64_t padded = axis.input + axis.padding + attributes.explicit_paddings[2 * i + 1];
    // As in TensorFlow, a window that only just fails to fit gives an empty result.
    axis.output = (padded - span + axis.stride) / axis.stride;
    if (axis.output < 0) {
      return InvalidArgument("the window spans ", span, i == 0 ? " rows" : " columns", ", but ",
                             input.Describe(), " has ", padded, " with its padding");
    }
  }
  return window;
}

absl::Status RequireOutputShape(const ShapeCall& call, size_t input, const Shape& shape) {
  if (call.input(input).shape() == shape) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have the shape of the forward op's output, ",
                         shape.ToString());
}

}  // namespace backtape::internal
