// The attributes that convolutions and poolings share, which say where their windows lie.

#ifndef BACKTAPE_C_OPS_WINDOW_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_WINDOW_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/window_plans.h"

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

using WindowAttributes = std::array<Attribute, kWindowAttributes>;

// Those among all the attributes of a call.
WindowAttributes WindowAttributesOf(Attributes attributes);

// `sizes` is the name of a shape that comes first, or null.
std::vector<AttributeDef> DefineWindowAttributes(const char* sizes, bool pools);

std::array<Attribute, kWindowAttributes + 1> WithSizes(const Shape& sizes,
                                                       const WindowAttributes& rest);

absl::Status RequireOutputShape(const ShapeCall& call, size_t input, const Shape& shape);

IntList ForEachAxis(std::array<int64_t, 2> steps);

const char* PaddingName(Padding padding);

// Amounts that would have no effect are passed on, for the op to refuse.
IntList Amounts(Padding padding, std::array<int64_t, 4> amounts);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_WINDOW_ATTRIBUTES_H_
