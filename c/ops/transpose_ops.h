// Puts the axes of a tensor in another order.

#ifndef BACKTAPE_C_OPS_TRANSPOSE_OPS_H_
#define BACKTAPE_C_OPS_TRANSPOSE_OPS_H_

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Axis i of the result is axis `perm[i]` of `x`. Without `perm`, the axes are reversed.
Tensor Transpose(Operand x, const IntList& perm);
Tensor Transpose(Operand x);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_TRANSPOSE_OPS_H_
