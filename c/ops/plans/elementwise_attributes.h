// The attributes of Cast.

#ifndef BACKTAPE_C_OPS_PLANS_ELEMENTWISE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_ELEMENTWISE_ATTRIBUTES_H_

#include <vector>

#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct CastAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("DstT", AttributeKind::kDType, "The output's dtype.")};
  }
  explicit CastAttributes(Attributes all) : dtype(all[0].AsDType()) {}

  DType dtype;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_ELEMENTWISE_ATTRIBUTES_H_
