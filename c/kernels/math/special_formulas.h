// The formulas of the ops in c/ops/special_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_SPECIAL_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_SPECIAL_FORMULAS_H_

#include "c/kernels/math/activation_math.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/gamma_functions.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Erf, (T x), math::Erf(x))
BACKTAPE_FORMULA(Erfc, (T x), math::Erfc(x))
BACKTAPE_FORMULA(Lgamma, (T x), math::Lgamma(x))
BACKTAPE_FORMULA(Digamma, (T x), math::Digamma(x))
BACKTAPE_FORMULA(Polygamma, (T a, T x), math::Polygamma(a, x))
BACKTAPE_FORMULA(ErfGrad, (T x, T dy), dy * math::ErfSlope(x))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_SPECIAL_FORMULAS_H_
