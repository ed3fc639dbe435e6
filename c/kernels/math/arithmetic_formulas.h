// The formulas of the ops in c/ops/arithmetic_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_ARITHMETIC_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_ARITHMETIC_FORMULAS_H_

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Neg, (T x), math::Negate(x))
BACKTAPE_FORMULA(Square, (T x), math::Multiply(x, x))
BACKTAPE_FORMULA(Reciprocal, (T x), 1 / x)
BACKTAPE_FORMULA(Add, (T x, T y), math::Add(x, y))
BACKTAPE_FORMULA(Sub, (T x, T y), math::Subtract(x, y))
BACKTAPE_FORMULA(Mul, (T x, T y), math::Multiply(x, y))
BACKTAPE_FORMULA(Div, (T x, T y), x / y)
BACKTAPE_FORMULA(DivNoNan, (T x, T y), y == 0 ? 0 : x / y)
BACKTAPE_FORMULA(MulNoNan, (T x, T y), y == 0 ? 0 : x * y)
BACKTAPE_FORMULA(Xdivy, (T x, T y), x == 0 && !math::IsNan(y) ? 0 : x / y)
BACKTAPE_FORMULA(SquaredDifference, (T x, T y), SquareFunctor{}(math::Subtract(x, y)))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_ARITHMETIC_FORMULAS_H_
