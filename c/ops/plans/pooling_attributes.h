// The attributes of the poolings and of their backward ops.

#ifndef BACKTAPE_C_OPS_PLANS_POOLING_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_POOLING_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

// AvgPoolGrad has one more attribute in front of these: the shape of the images that were pooled.
struct PoolingAttributes {
  static constexpr size_t kCount = 1 + WindowAttributes::kCount;

  static std::vector<AttributeDef> Schema();
  static std::vector<AttributeDef> SchemaWithInputShape();
  static absl::Status Check(Attributes all);
  static const Shape& InputShapeOf(Attributes all) { return all[0].AsIntList(); }

  // Requires that `Check` has passed.
  explicit PoolingAttributes(Attributes all);
  PoolingAttributes(HeightAndWidth ksize, const WindowAttributes& window)
      : ksize(ksize), window(window) {}

  std::array<Attribute, kCount> Encode() const;
  std::array<Attribute, kCount + 1> EncodeWithInputShape(const Shape& input_shape) const;

  HeightAndWidth ksize;
  WindowAttributes window;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_POOLING_ATTRIBUTES_H_
