// The attributes of the ops in gather_ops.h. A struct that cannot be copied refers to the call's
// own values, so a gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_GATHER_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_GATHER_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For GatherV2 and its adjoint, AxisScatterAdd.
struct GatherAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", 0, "The axis that `indices` refers to.").As(AttributeRole::kAxis),
            AttributeDef("batch_dims", 0,
                         "How many leading axes the indexed tensor and `indices` share.")};
  }
  explicit GatherAttributes(Attributes all) : axis(all[0].AsInt()), batch_dims(all[1].AsInt()) {}

  int64_t axis;
  int64_t batch_dims;
};

struct ScatterNdAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("shape", AttributeKind::kIntList, "The output's shape.")};
  }
  explicit ScatterNdAttributes(Attributes all) : shape(all[0].AsIntList()) {}
  ScatterNdAttributes(const ScatterNdAttributes&) = delete;

  const IntList& shape;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_GATHER_ATTRIBUTES_H_
