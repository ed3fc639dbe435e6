// The attributes of the ops in reduction_ops.h. A struct that cannot be copied refers to the call's
// own values, so a gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_REDUCTION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_REDUCTION_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For every reduction but ArgMax and ArgMin.
struct ReductionAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", AttributeKind::kIntList,
                         "The distinct axes to combine; an empty list combines none.")
                .As(AttributeRole::kAxis),
            AttributeDef("keep_dims", false, "Whether those axes stay, with size 1.")};
  }
  explicit ReductionAttributes(Attributes all)
      : axis(all[0].AsIntList()), keep_dims(all[1].AsBool()) {}
  ReductionAttributes(const ReductionAttributes&) = delete;

  const IntList& axis;
  bool keep_dims;
};

// For ArgMax and ArgMin.
struct ArgReductionAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        AttributeDef("dimension", AttributeKind::kInt,
                     "The axis to search along, which must not be empty.")
            .As(AttributeRole::kAxis),
        AttributeDef("output_type", DType::kInt64, "The dtype of the positions: int32 or int64.")};
  }
  explicit ArgReductionAttributes(Attributes all)
      : axis(all[0].AsInt()), output_type(all[1].AsDType()) {}

  int64_t axis;
  DType output_type;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_REDUCTION_ATTRIBUTES_H_
