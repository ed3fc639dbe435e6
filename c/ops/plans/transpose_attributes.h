// The attributes of Transpose. A struct that cannot be copied refers to the call's own values, so a
// gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_TRANSPOSE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_TRANSPOSE_ATTRIBUTES_H_

#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct TransposeAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("perm", AttributeKind::kIntList,
                         "For each axis of the output, the axis of `x` that it is.")
                .As(AttributeRole::kAxis)};
  }
  explicit TransposeAttributes(Attributes all) : perm(all[0].AsIntList()) {}
  TransposeAttributes(const TransposeAttributes&) = delete;

  const IntList& perm;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_TRANSPOSE_ATTRIBUTES_H_
