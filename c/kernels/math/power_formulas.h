// The formulas of the ops in c/ops/power_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_POWER_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_POWER_FORMULAS_H_

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/complex_power.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Sqrt, (T x), math::Sqrt(x))
BACKTAPE_FORMULA(Rsqrt, (T x), 1 / math::Sqrt(x))
BACKTAPE_FORMULA(Exp, (T x), math::Exp(x))
BACKTAPE_FORMULA(Expm1, (T x), math::Expm1(x))
BACKTAPE_FORMULA(Log, (T x), math::Log(x))
BACKTAPE_FORMULA(Log1p, (T x), math::Log1p(x))
BACKTAPE_FORMULA(Pow, (T x, T y), math::Pow(x, y))
BACKTAPE_FORMULA(Xlogy, (T x, T y), x == 0 && !math::IsNan(y) ? 0 : x * math::Log(y))
BACKTAPE_FORMULA(Xlog1py, (T x, T y), x == 0 && !math::IsNan(y) ? 0 : x * math::Log1p(y))
BACKTAPE_FORMULA(RsqrtGrad, (T y, T dy), dy * math::Splat<T>(-0.5) * y * y * y)
BACKTAPE_FORMULA(ScaledPow, (T scale, T x, T y), math::ScaledPow(scale, x, y))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_POWER_FORMULAS_H_
