// The attributes of the ops in position_ops.h.

#ifndef BACKTAPE_C_OPS_PLANS_POSITION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_POSITION_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct OneHotAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("depth", AttributeKind::kInt, "The size of the new axis, 0 or more."),
            AttributeDef("axis", -1, "The new axis's position in the output; -1 puts it last.")
                .As(AttributeRole::kNewAxis)};
  }
  explicit OneHotAttributes(Attributes all) : depth(all[0].AsInt()), axis(all[1].AsInt()) {}

  int64_t depth;
  int64_t axis;
};

struct LinSpaceAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("num", AttributeKind::kInt, "The number of values, 0 or more."),
            AttributeDef("axis", 0, "The new axis's position in the output; -1 puts it last.")
                .As(AttributeRole::kNewAxis)};
  }
  explicit LinSpaceAttributes(Attributes all) : num(all[0].AsInt()), axis(all[1].AsInt()) {}

  int64_t num;
  int64_t axis;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_POSITION_ATTRIBUTES_H_
