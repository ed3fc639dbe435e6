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

absl::Status CheckSpatialAxes(NamedShape x, size_t rank, absl::string_view before,
                              absl::string_view after) {
  if (x.shape.size() != rank + 2) {
    return InvalidArgument(x.Describe(), " must have ", rank + 2, " axes: ", before,
                           SpatialWordsFor(rank).axes, after);
  }
  const absl::Status status = CheckShape(x.shape);
  return status.ok() ? status : WithPrefix(absl::StrCat("`", x.name, "`"), status);
}

absl::StatusOr<SlidingWindow> PlaceWindows(NamedShape input, const WindowSteps& taps,
                                           const WindowAttributes& attributes, bool round_up) {
  SlidingWindow window = {.batch = input.shape[0], .rank = attributes.rank};
  for (size_t i = 0; i < window.rank; ++i) {
    const size_t position = kMaxWindowRank - window.rank + i;
    WindowAxis& axis = window.axes[position];
    axis = {.input = input.shape[1 + i],
            .taps = taps[i],
            .stride = attributes.strides[i],
            .dilation = attributes.dilations[i]};
    const int64_t span = (axis.taps - 1) * axis.dilation + 1;
    if (attributes.padding == Padding::kSame) {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      const int64_t total =
          std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input);
      axis.padding = total / 2;
      axis.padding_after = total - axis.padding;
      continue;
    }
    axis.padding = attributes.explicit_paddings[2 * i];
    axis.padding_after = attributes.explicit_paddings[2 * i + 1];
    const int64_t padded = axis.input + axis.padding + axis.padding_after;
    // As in TensorFlow, a window that only just fails to fit gives an empty result.
    axis.output = (padded - span + axis.stride + (round_up ? axis.stride - 1 : 0)) / axis.stride;
    if (axis.output < 0) {
      constexpr const char* kUnits[] = {" planes", " rows", " columns"};
      return InvalidArgument("the window spans ", span, kUnits[position], ", but ",
                             input.Describe(), " has ", padded, " with its padding");
    }
    if (round_up && (axis.output - 1) * axis.stride >= axis.input + axis.padding) --axis.output;
  }
  return window;
}

Shape OutputShape(const SlidingWindow& window, int64_t channels) {
  Shape shape;
  shape.push_back(window.batch);
  for (size_t i = kMaxWindowRank - window.rank; i < kMaxWindowRank; ++i) {
    shape.push_back(window.axes[i].output);
  }
  shape.push_back(channels);
  return shape;
}

absl::Status RequireOutputShape(const ShapeCall& call, size_t input, const Shape& shape) {
  if (call.input(input).shape() == shape) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have the shape of the forward op's output, ",
                         shape.ToString());
}

}  // namespace backtape::internal
