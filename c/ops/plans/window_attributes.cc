#include "c/ops/plans/window_attributes.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

const SpatialWords& SpatialWordsFor(size_t rank) {
  static constexpr SpatialWords kByRank[kMaxWindowRank] = {
      {"signals", "NWC", "width", "left, right"},
      {"images", "NHWC", "height, width", "top, bottom, left, right"},
      {"volumes", "NDHWC", "depth, height, width", "front, back, top, bottom, left, right"}};
  return kByRank[rank - 1];
}

WindowSteps ToWindowSteps(absl::Span<const int64_t> per_axis) {
  WindowSteps steps = {1, 1, 1};
  for (size_t i = 0; i < per_axis.size() && i < kMaxWindowRank; ++i) steps[i] = per_axis[i];
  return steps;
}

absl::Status CheckWindowSteps(absl::string_view name, const IntList& steps, size_t rank) {
  if (steps.size() == rank + 2 && steps[0] == 1 && steps.back() == 1 &&
      std::ranges::all_of(steps, IsWindowStep)) {
    return absl::OkStatus();
  }
  return InvalidArgument("`", name, "` is ", steps.ToString(), ", but must be [1, ",
                         SpatialWordsFor(rank).axes, ", 1] with each from 1 to ", kMaxWindowStep);
}

WindowSteps DecodeWindowSteps(const IntList& steps) {
  return steps.empty() ? WindowSteps{1, 1, 1} : ToWindowSteps(Sizes(steps, 1, steps.size() - 1));
}

IntList EncodeWindowSteps(const WindowSteps& steps, size_t rank) {
  IntList list;
  list.push_back(1);
  for (size_t i = 0; i < rank; ++i) list.push_back(steps[i]);
  list.push_back(1);
  return list;
}

std::vector<AttributeDef> WindowAttributes::Schema(size_t rank) {
  const bool is_any = rank == kAnyRank;
  const SpatialWords& words = SpatialWordsFor(is_any ? 2 : rank);
  const char* const for_images = is_any ? " for images" : "";
  return {
      {"strides", AttributeKind::kIntList,
       absl::StrCat("The distances between windows, as [1, ", words.axes, ", 1]", for_images, ".")},
      AttributeDef("padding", AttributeKind::kString,
                   "VALID pads nothing, and SAME pads for ceil(size / stride) windows.")
          .OneOf(kPaddingNames),
      {"explicit_paddings", IntList(),
       absl::StrCat("[0, 0, ", words.sides, ", 0, 0]", for_images,
                    " if `padding` is EXPLICIT, else empty.")},
      AttributeDef("data_format", words.data_format,
                   is_any ? "The channels come last, whatever the number of axes."
                          : "The order of the input's axes.")
          .OneOf({words.data_format}),
      {"dilations", is_any ? IntList() : EncodeWindowSteps({1, 1, 1}, rank),
       "The distances between a window's taps, in the form of `strides`, or empty for 1."}};
}

absl::Status WindowAttributes::Check(Attributes own, size_t rank) {
  BACKTAPE_RETURN_IF_ERROR(CheckWindowSteps("strides", own[0].AsIntList(), rank));
  if (const IntList& dilations = own[4].AsIntList(); !dilations.empty()) {
    BACKTAPE_RETURN_IF_ERROR(CheckWindowSteps("dilations", dilations, rank));
  }
  const IntList& amounts = own[2].AsIntList();
  if (DecodeChoice<Padding, kPaddingNames>(own[1]) != Padding::kExplicit) {
    if (amounts.empty()) return absl::OkStatus();
    return InvalidArgument("`explicit_paddings` is ", amounts.ToString(),
                           ", but must be empty when `padding` is ", own[1].AsString());
  }
  const auto in_range = [](int64_t amount) { return amount >= 0 && amount <= kMaxWindowStep; };
  if (amounts.size() == 2 * rank + 4 &&
      (amounts[0] | amounts[1] | amounts[2 * rank + 2] | amounts[2 * rank + 3]) == 0 &&
      std::ranges::all_of(amounts, in_range)) {
    return absl::OkStatus();
  }
  return InvalidArgument("`explicit_paddings` is ", amounts.ToString(), ", but must be [0, 0, ",
                         SpatialWordsFor(rank).sides, ", 0, 0] with each from 0 to ",
                         kMaxWindowStep);
}

absl::Status WindowAttributes::Check() const {
  const auto join = [](auto... own) { return std::array<Attribute, kCount>{std::move(own)...}; };
  return Check(Encode(SpatialWordsFor(rank).data_format, join), rank);
}

WindowAttributes::WindowAttributes(Attributes own)
    : rank(own[0].AsIntList().size() - 2),
      strides(DecodeWindowSteps(own[0].AsIntList())),
      padding(DecodeChoice<Padding, kPaddingNames>(own[1])),
      dilations(DecodeWindowSteps(own[4].AsIntList())) {
  const IntList& amounts = own[2].AsIntList();
  if (!amounts.empty()) std::copy_n(amounts.begin() + 2, 2 * rank, explicit_paddings.begin());
}

WindowAttributes::WindowAttributes(size_t rank, absl::Span<const int64_t> strides, Padding padding,
                                   absl::Span<const int64_t> explicit_paddings,
                                   absl::Span<const int64_t> dilations)
    : rank(rank),
      strides(ToWindowSteps(strides)),
      padding(padding),
      dilations(ToWindowSteps(dilations)) {
  std::ranges::copy(explicit_paddings, this->explicit_paddings.begin());
}

IntList WindowAttributes::EncodePaddings() const {
  IntList amounts;
  if (padding == Padding::kExplicit || explicit_paddings != decltype(explicit_paddings){}) {
    amounts.resize(2 * rank + 4);
    std::copy_n(explicit_paddings.begin(), 2 * rank, amounts.begin() + 2);
  }
  return amounts;
}

}  // namespace backtape::internal
