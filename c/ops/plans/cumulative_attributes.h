// The attributes of the ops in cumulative_ops.h.

#ifndef BACKTAPE_C_OPS_PLANS_CUMULATIVE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_CUMULATIVE_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For Cumsum and Cumprod.
struct CumulativeAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", 0, "The axis to run along.").As(AttributeRole::kAxis),
            AttributeDef("exclusive", false,
                         "Whether each result leaves out the element at its own position."),
            AttributeDef("reverse", false, "Whether to run from the last element to the first.")};
  }
  explicit CumulativeAttributes(Attributes all)
      : axis(all[0].AsInt()), exclusive(all[1].AsBool()), reverse(all[2].AsBool()) {}

  int64_t axis;
  bool exclusive;
  bool reverse;
};

struct LinearRecurrenceAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", 0, "The axis to run along.").As(AttributeRole::kAxis),
            AttributeDef("reverse", false, "Whether to run from the last element to the first.")};
  }
  explicit LinearRecurrenceAttributes(Attributes all)
      : axis(all[0].AsInt()), reverse(all[1].AsBool()) {}

  int64_t axis;
  bool reverse;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_CUMULATIVE_ATTRIBUTES_H_
