#include "c/ops/plans/window_attributes.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "c/core/status_macros.h"

namespace backtape::internal {

absl::Status CheckWindowSteps(absl::string_view name, const IntList& steps) {
  if (steps.size() == 4 && steps[0] == 1 && steps[3] == 1 && IsWindowStep(steps[1]) &&
      IsWindowStep(steps[2])) {
    return absl::OkStatus();
  }
  return InvalidArgument("`", name, "` is ", steps.ToString(),
                         ", but must be [1, height, width, 1] with each from 1 to ",
                         kMaxWindowStep);
}

std::vector<AttributeDef> WindowAttributes::Schema() {
  return {{"strides", AttributeKind::kIntList,
           "The distances between windows, as [1, height, width, 1]."},
          AttributeDef("padding", AttributeKind::kString,
                       "VALID pads nothing, and SAME pads for ceil(size / stride) windows.")
              .OneOf(kPaddingNames),
          {"explicit_paddings", IntList(),
           "[0, 0, top, bottom, left, right, 0, 0] if `padding` is EXPLICIT, else empty."},
          AttributeDef("data_format", "NHWC", "The order of the images' axes.").OneOf({"NHWC"})};
}

absl::Status WindowAttributes::Check(Attributes own) {
  BACKTAPE_RETURN_IF_ERROR(CheckWindowSteps("strides", own[0].AsIntList()));
  const IntList& amounts = own[2].AsIntList();
  if (DecodeChoice<Padding, kPaddingNames>(own[1]) != Padding::kExplicit) {
    if (amounts.empty()) return absl::OkStatus();
    return InvalidArgument("`explicit_paddings` is ", amounts.ToString(),
                           ", but must be empty when `padding` is ", own[1].AsString());
  }
  const auto in_range = [](int64_t amount) { return amount >= 0 && amount <= kMaxWindowStep; };
  if (amounts.size() == 8 && (amounts[0] | amounts[1] | amounts[6] | amounts[7]) == 0 &&
      std::ranges::all_of(amounts, in_range)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "`explicit_paddings` is ", amounts.ToString(),
      ", but must be [0, 0, top, bottom, left, right, 0, 0] with each from 0 to ", kMaxWindowStep);
}

WindowAttributes::WindowAttributes(Attributes own)
    : strides(DecodeWindowSteps(own[0].AsIntList())),
      padding(DecodeChoice<Padding, kPaddingNames>(own[1])) {
  const IntList& amounts = own[2].AsIntList();
  if (!amounts.empty()) explicit_paddings = {amounts[2], amounts[3], amounts[4], amounts[5]};
}

IntList WindowAttributes::EncodePaddings() const {
  const auto [top, bottom, left, right] = explicit_paddings;
  if (padding != Padding::kExplicit && (top | bottom | left | right) == 0) return {};
  return {0, 0, top, bottom, left, right, 0, 0};
}

}  // namespace backtape::internal
