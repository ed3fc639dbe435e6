// The attributes that convolutions and poolings share, which say where their windows lie.

#ifndef BACKTAPE_C_OPS_PLANS_WINDOW_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_WINDOW_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"

namespace backtape {

enum class Padding : uint8_t {
  // None: every window lies within the image.
  kValid,
  // Enough for ceil(size / stride) windows. An odd one goes at the bottom or on the right.
  kSame,
  // What `explicit_paddings` says.
  kExplicit,
};

namespace internal {

inline constexpr const char* kPaddingNames[] = {"VALID", "SAME", "EXPLICIT"};

// Bounds strides, dilations, windows and paddings, so that no position overflows.
inline constexpr int64_t kMaxWindowStep = (int64_t{1} << 31) - 1;

inline bool IsWindowStep(int64_t value) { return value >= 1 && value <= kMaxWindowStep; }

// Strides, dilations or a window's size. Attributes spell them as [1, height, width, 1].
using HeightAndWidth = std::array<int64_t, 2>;

absl::Status CheckWindowSteps(absl::string_view name, const IntList& steps);
inline HeightAndWidth DecodeWindowSteps(const IntList& steps) { return {steps[1], steps[2]}; }
inline IntList EncodeWindowSteps(HeightAndWidth steps) { return {1, steps[0], steps[1], 1}; }

// `kCount` consecutive attributes of an op. `own` is just those.
struct WindowAttributes {
  static constexpr size_t kCount = 4;

  static std::vector<AttributeDef> Schema();
  static absl::Status Check(Attributes own);

  // Requires that `Check` has passed.
  explicit WindowAttributes(Attributes own);
  WindowAttributes(HeightAndWidth strides, Padding padding,
                   std::array<int64_t, 4> explicit_paddings)
      : strides(strides), padding(padding), explicit_paddings(explicit_paddings) {}

  // Returns what `join` makes of the attributes, which are its arguments.
  template <typename Join>
  auto Encode(Join join) const {
    return join(EncodeWindowSteps(strides), EncodeChoice<kPaddingNames>(padding), EncodePaddings(),
                "NHWC");
  }

  // Amounts that would have no effect are passed on, for the op to refuse.
  IntList EncodePaddings() const;

  HeightAndWidth strides;
  Padding padding;
  // {top, bottom, left, right}.
  std::array<int64_t, 4> explicit_paddings = {};
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_WINDOW_ATTRIBUTES_H_
