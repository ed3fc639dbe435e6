// The attributes of the ops in gather_ops.h. A struct that cannot be copied refers to the call's
// own values, so a gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_GATHER_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_GATHER_ATTRIBUTES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/shape_rules.h"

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

// For TakeAlongAxis, PutAlongAxis and AddAlongAxis.
struct AlongAxisAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        AttributeDef("axis", -1, "The axis that `indices` refers to.").As(AttributeRole::kAxis)};
  }
  explicit AlongAxisAttributes(Attributes all) : axis(all[0].AsInt()) {}

  // An entry for each element that is read or written: the size of `indices` along `axis`, and
  // elsewhere what the two broadcast to. They have one rank, and `axis` is in range.
  std::optional<Shape> PlacesIn(Shape indexed, const Shape& indices) const {
    indexed[WrapAxis(axis, indexed.size())] = 1;
    if (!BroadcastInto(indexed, indices)) return std::nullopt;
    return indexed;
  }

  int64_t axis;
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
