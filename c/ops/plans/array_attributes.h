// The attributes of the ops in array_ops.h. A struct that cannot be copied refers to the call's own
// values, so a gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_ARRAY_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_ARRAY_ATTRIBUTES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For Fill, Reshape and BroadcastTo, which are given the shape of their output.
struct ShapeAttributes {
  static std::vector<AttributeDef> Schema(const char* name, const char* summary) {
    return {AttributeDef(name, AttributeKind::kIntList, summary)};
  }
  explicit ShapeAttributes(Attributes all) : shape(all[0].AsIntList()) {}
  ShapeAttributes(const ShapeAttributes&) = delete;

  const IntList& shape;
};

struct ExpandDimsAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", AttributeKind::kInt,
                         "The new axis's position in the output; -1 puts it last.")
                .As(AttributeRole::kNewAxis)};
  }
  explicit ExpandDimsAttributes(Attributes all) : axis(all[0].AsInt()) {}

  int64_t axis;
};

struct SqueezeAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        AttributeDef("axis", IntList(), "Distinct axes of size 1, or none to drop all such axes.")
            .As(AttributeRole::kAxis)};
  }
  explicit SqueezeAttributes(Attributes all) : axis(all[0].AsIntList()) {}
  SqueezeAttributes(const SqueezeAttributes&) = delete;

  const IntList& axis;
};

struct CheckNumericsAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("message", AttributeKind::kString, "Text to put in the error.")};
  }
  explicit CheckNumericsAttributes(Attributes all) : message(all[0].AsString()) {}
  CheckNumericsAttributes(const CheckNumericsAttributes&) = delete;

  const std::string& message;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_ARRAY_ATTRIBUTES_H_
