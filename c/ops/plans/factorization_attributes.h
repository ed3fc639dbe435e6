// The attributes of the ops that invert matrices or solve with them.

#ifndef BACKTAPE_C_OPS_PLANS_FACTORIZATION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_FACTORIZATION_ATTRIBUTES_H_

#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// Of MatrixSolve or MatrixInverse.
struct SolveAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"adjoint", false, "Whether each matrix is conjugated and transposed first."}};
  }
  explicit SolveAttributes(Attributes all) : adjoint(all[0].AsBool()) {}

  bool adjoint;
};

struct TriangularSolveAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"lower", true, "Whether the lower triangle of `matrix` is read, or else the upper."},
            {"adjoint", false, "Whether that triangle is conjugated and transposed first."}};
  }
  explicit TriangularSolveAttributes(Attributes all)
      : lower(all[0].AsBool()), adjoint(all[1].AsBool()) {}

  bool lower, adjoint;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_FACTORIZATION_ATTRIBUTES_H_
