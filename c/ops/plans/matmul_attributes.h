// The attributes of the products of matrices and of tensors.

#ifndef BACKTAPE_C_OPS_PLANS_MATMUL_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_MATMUL_ATTRIBUTES_H_

#include <string>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct MatmulAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"transpose_a", false, "Whether `a` is transposed first."},
            {"transpose_b", false, "Whether `b` is transposed first."}};
  }
  explicit MatmulAttributes(Attributes all)
      : transpose_a(all[0].AsBool()), transpose_b(all[1].AsBool()) {}

  bool transpose_a, transpose_b;
};

struct BatchMatmulAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"adj_x", false, "Whether each matrix of `x` is conjugated and transposed first."},
            {"adj_y", false, "Whether each matrix of `y` is conjugated and transposed first."}};
  }
  explicit BatchMatmulAttributes(Attributes all) : adj_x(all[0].AsBool()), adj_y(all[1].AsBool()) {}

  bool adj_x, adj_y;
};

// `PlanEinsum` decodes the equation.
struct EinsumAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"equation", AttributeKind::kString,
             "A letter for each axis; those that the output lacks are summed over."}};
  }
  static const std::string& EquationOf(Attributes all) { return all[0].AsString(); }
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_MATMUL_ATTRIBUTES_H_
