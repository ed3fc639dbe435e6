// Ops that give a running result along one axis.
//
//   Cumsum(x)                                          // {a, a + b, a + b + c}
//   Cumsum(x, 0, /*exclusive=*/true)                   // {0, a, a + b}
//   Cumsum(x, 0, /*exclusive=*/false, /*reverse=*/true)  // {a + b + c, b + c, c}
//
// Floating-point results run in double precision, and integers wrap.

#ifndef BACKTAPE_C_OPS_CUMULATIVE_OPS_H_
#define BACKTAPE_C_OPS_CUMULATIVE_OPS_H_

#include <cstdint>

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// The running sum along `axis`.
Tensor Cumsum(Operand x, int64_t axis = 0, bool exclusive = false, bool reverse = false);

// The running product along `axis`. Its derivatives are exact at zeros.
Tensor Cumprod(Operand x, int64_t axis = 0, bool exclusive = false, bool reverse = false);

namespace internal {

// y[0] = 0 and y[i + 1] = coefficients[i] * y[i] + terms[i] along `axis`, or likewise from its end.
// A coefficient that meets a y of 0 is ignored, even if it is not finite. The op in one direction
// is the transpose of the op in the other, so products have derivatives of any order through it.
Tensor LinearRecurrence(Operand coefficients, Operand terms, int64_t axis, bool reverse);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_CUMULATIVE_OPS_H_
