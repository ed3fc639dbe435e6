// The attributes of the ops that turn a key into random numbers.

#ifndef BACKTAPE_C_OPS_PLANS_RANDOM_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_RANDOM_ATTRIBUTES_H_

#include <vector>

#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct DrawAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"shape", AttributeKind::kIntList, "The result's shape."},
            {"dtype", DType::kFloat32, "The result's dtype, which is floating-point."}};
  }
  static const Shape& ShapeOf(Attributes all) { return all[0].AsIntList(); }
  explicit DrawAttributes(Attributes all) : dtype(all[1].AsDType()) {}

  DType dtype;
};

struct DropoutAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"rate", AttributeKind::kFloat, "The chance that an element is dropped, from 0 to 1."}};
  }
  explicit DropoutAttributes(Attributes all) : rate(all[0].AsFloat()) {}

  double rate;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_RANDOM_ATTRIBUTES_H_
