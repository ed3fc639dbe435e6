// The two ops that the derivatives of softmax are made of, to any order. Sums run along the last
// axis. Both ops keep their digits where one weight is nearly the whole of its row.

#ifndef BACKTAPE_C_OPS_ROW_DIFFERENCE_OPS_H_
#define BACKTAPE_C_OPS_ROW_DIFFERENCE_OPS_H_

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// values * Sum(weights) - Sum(values * weights). If the weights are probabilities, that is each
// value's distance from the mean.
Tensor CenterRows(Operand values, Operand weights);

// values * Sum(weights) - weights * Sum(values), whose rows sum to 0. It is CenterRows' adjoint.
Tensor BalanceRows(Operand values, Operand weights);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_ROW_DIFFERENCE_OPS_H_
