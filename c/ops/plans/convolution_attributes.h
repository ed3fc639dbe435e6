// The attributes of the convolutions and of their backward ops.

#ifndef BACKTAPE_C_OPS_PLANS_CONVOLUTION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_CONVOLUTION_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

// A backward op has one more attribute in front of these: the shape of its result.
struct ConvolutionAttributes {
  static constexpr size_t kCount = WindowAttributes::kCount + 1;

  static std::vector<AttributeDef> Schema();
  static std::vector<AttributeDef> BackwardSchema(bool gives_input);
  static absl::Status Check(Attributes all);
  static const Shape& ResultShapeOf(Attributes all) { return all[0].AsIntList(); }

  // Requires that `Check` has passed.
  explicit ConvolutionAttributes(Attributes all);
  ConvolutionAttributes(const WindowAttributes& window, HeightAndWidth dilations)
      : window(window), dilations(dilations) {}

  std::array<Attribute, kCount> Encode() const;
  std::array<Attribute, kCount + 1> EncodeBackward(const Shape& result_shape) const;

  WindowAttributes window;
  HeightAndWidth dilations;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_CONVOLUTION_ATTRIBUTES_H_
