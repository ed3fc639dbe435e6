// The attributes of the ops in complex_ops.h.

#ifndef BACKTAPE_C_OPS_PLANS_COMPLEX_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_COMPLEX_ATTRIBUTES_H_

#include <vector>

#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For the ops that turn real numbers into complex ones, or the reverse.
struct ComplexAttributes {
  // The inputs decide the output's dtype, so `Tout` may be left out.
  static constexpr DType kInferred = DType::kInvalid;

  static std::vector<AttributeDef> Schema() {
    return {
        AttributeDef("Tout", Attribute(kInferred),
                     "The output's dtype, which follows from the input's and is only checked.")};
  }
  explicit ComplexAttributes(Attributes all) : output_type(all[0].AsDType()) {}

  DType output_type;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_COMPLEX_ATTRIBUTES_H_
