// The attributes that convolutions and poolings share, which say where their windows lie.

#ifndef BACKTAPE_C_OPS_PLANS_WINDOW_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_WINDOW_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape {

enum class Padding : uint8_t {
  // None: every window lies within the image.
  kValid,
  // Enough for ceil(size / stride) windows. An odd one goes at the end of its axis.
  kSame,
  // What `explicit_paddings` says.
  kExplicit,
};

namespace internal {

inline constexpr const char* kPaddingNames[] = {"VALID", "SAME", "EXPLICIT"};

// Bounds strides, dilations, windows and paddings, so that no position overflows.
inline constexpr int64_t kMaxWindowStep = (int64_t{1} << 31) - 1;

inline bool IsWindowStep(int64_t value) { return value >= 1 && value <= kMaxWindowStep; }

// How documentation and errors speak of tensors with some number of spatial axes.
struct SpatialWords {
  const char* examples;     // "images"
  const char* data_format;  // "NHWC"
  const char* axes;         // "height, width"
  const char* sides;        // "top, bottom, left, right"
};

// Here and below, `rank` is the number of spatial axes, from 1 to `kMaxWindowRank`.
const SpatialWords& SpatialWordsFor(size_t rank);

// Strides, dilations or a window's size, with a number for each spatial axis and then ones.
// Attributes spell them with a 1 for the batch and the channels, as in [1, height, width, 1].
using WindowSteps = std::array<int64_t, kMaxWindowRank>;

WindowSteps ToWindowSteps(absl::Span<const int64_t> per_axis);
absl::Status CheckWindowSteps(absl::string_view name, const IntList& steps, size_t rank);
WindowSteps DecodeWindowSteps(const IntList& steps);
IntList EncodeWindowSteps(const WindowSteps& steps, size_t rank);

// `kCount` consecutive attributes of an op. `own` starts with those.
struct WindowAttributes {
  static constexpr size_t kCount = 5;
  // For the schema of an op that takes any rank.
  static constexpr size_t kAnyRank = 0;

  static std::vector<AttributeDef> Schema(size_t rank);
  static absl::Status Check(Attributes own, size_t rank);

  // For a struct such as `ConvOptions`.
  template <typename Options>
  static WindowAttributes Of(const Options& options) {
    return {options.strides.size(), options.strides, options.padding, options.explicit_paddings,
            options.dilations};
  }

  // Requires that `Check` has passed.
  explicit WindowAttributes(Attributes own);
  explicit WindowAttributes(size_t rank) : rank(rank) {}
  // Each list has a number for each axis, or two for paddings, or is empty for its default.
  WindowAttributes(size_t rank, absl::Span<const int64_t> strides, Padding padding,
                   absl::Span<const int64_t> explicit_paddings,
                   absl::Span<const int64_t> dilations);

  // Returns what `join` makes of the attributes, which are its arguments.
  template <typename Join>
  auto Encode(const char* data_format, Join join) const {
    return join(EncodeWindowSteps(strides, rank), EncodeChoice<kPaddingNames>(padding),
                EncodePaddings(), data_format, EncodeWindowSteps(dilations, rank));
  }

  // Amounts that would have no effect are passed on, for the op to refuse.
  IntList EncodePaddings() const;

  // What an op would say of these.
  absl::Status Check() const;

  size_t rank;
  WindowSteps strides = {1, 1, 1};
  Padding padding = Padding::kValid;
  // Before and after each axis.
  std::array<int64_t, 2 * kMaxWindowRank> explicit_paddings = {};
  WindowSteps dilations = {1, 1, 1};
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_WINDOW_ATTRIBUTES_H_
