// The formulas of the ops in c/ops/trigonometric_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_TRIGONOMETRIC_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_TRIGONOMETRIC_FORMULAS_H_

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Sin, (T x), math::Sin(x))
BACKTAPE_FORMULA(Cos, (T x), math::Cos(x))
BACKTAPE_FORMULA(Tan, (T x), math::Tan(x))
BACKTAPE_FORMULA(Asin, (T x), math::Asin(x))
BACKTAPE_FORMULA(Acos, (T x), math::Acos(x))
BACKTAPE_FORMULA(Atan, (T x), math::Atan(x))
BACKTAPE_FORMULA(Atan2, (T y, T x), math::Atan2(y, x))
BACKTAPE_FORMULA(Sinh, (T x), math::Sinh(x))
BACKTAPE_FORMULA(Cosh, (T x), math::Cosh(x))
BACKTAPE_FORMULA(Asinh, (T x), math::Asinh(x))
BACKTAPE_FORMULA(Acosh, (T x), math::Acosh(x))
BACKTAPE_FORMULA(Atanh, (T x), math::Atanh(x))
BACKTAPE_FORMULA(Hypot, (T x, T y), math::Hypot(x, y))
BACKTAPE_FORMULA(HypotSlope, (T x, T y), math::HypotSlope(x, y))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_TRIGONOMETRIC_FORMULAS_H_
