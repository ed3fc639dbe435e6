// The formulas of the ops in c/ops/logic_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_LOGIC_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_LOGIC_FORMULAS_H_

#include "c/kernels/math/bit_shifts.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Equal, (T x, T y), x == y)
BACKTAPE_FORMULA(NotEqual, (T x, T y), x != y)
BACKTAPE_FORMULA(Less, (T x, T y), x < y)
BACKTAPE_FORMULA(LessEqual, (T x, T y), x <= y)
BACKTAPE_FORMULA(Greater, (T x, T y), x > y)
BACKTAPE_FORMULA(GreaterEqual, (T x, T y), x >= y)
BACKTAPE_FORMULA(IsNan, (T x), math::IsNan(x))
BACKTAPE_FORMULA(IsInf, (T x), math::IsInf(x))
BACKTAPE_FORMULA(IsFinite, (T x), !math::IsNan(x) && !math::IsInf(x))
BACKTAPE_FORMULA(LogicalNot, (T x), x ^ 1)
BACKTAPE_FORMULA(LogicalAnd, (T x, T y), x & y)
BACKTAPE_FORMULA(LogicalOr, (T x, T y), x | y)
BACKTAPE_FORMULA(Invert, (T x), ~x)
BACKTAPE_FORMULA(BitwiseAnd, (T x, T y), x & y)
BACKTAPE_FORMULA(BitwiseOr, (T x, T y), x | y)
BACKTAPE_FORMULA(BitwiseXor, (T x, T y), x ^ y)
BACKTAPE_FORMULA(LeftShift, (T x, T y), math::ShiftLeft(x, y))
BACKTAPE_FORMULA(RightShift, (T x, T y), math::ShiftRight(x, y))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_LOGIC_FORMULAS_H_
