// The formulas of the ops in c/ops/piecewise_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_PIECEWISE_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_PIECEWISE_FORMULAS_H_

#include "c/kernels/math/formula.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Abs, (T x), math::Abs(x))
BACKTAPE_FORMULA(Sign, (T x), math::Sign(x))
BACKTAPE_FORMULA(Maximum, (T x, T y), x < y || math::IsNan(y) ? y : x)
BACKTAPE_FORMULA(Minimum, (T x, T y), x > y || math::IsNan(y) ? y : x)
BACKTAPE_FORMULA(ClipByValue, (T t, T clip_value_min, T clip_value_max),
                 MaximumFunctor{}(MinimumFunctor{}(t, clip_value_max), clip_value_min))
BACKTAPE_FORMULA(Floor, (T x), math::Floor(x))
BACKTAPE_FORMULA(Ceil, (T x), math::Ceil(x))
BACKTAPE_FORMULA(Round, (T x), math::Round(x))
BACKTAPE_FORMULA(FloorDiv, (T x, T y), math::FloorDivide(x, y))
BACKTAPE_FORMULA(FloorMod, (T x, T y), math::FloorRemainder(x, y))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_PIECEWISE_FORMULAS_H_
