// The elementwise ops that no one formula describes; formula_ops.h has Exp, Add and their kind.

#ifndef BACKTAPE_C_OPS_ELEMENTWISE_OPS_H_
#define BACKTAPE_C_OPS_ELEMENTWISE_OPS_H_

#include "absl/types/span.h"
#include "c/core/dtype.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// `t` where `condition`, which is bool, is true, and `e` elsewhere.
Tensor SelectV2(Operand condition, Operand t, Operand e);

// The sum of one or more tensors of the same shape.
Tensor AddN(absl::Span<const Tensor> inputs);

// `x` as another dtype. Between integers it wraps. From floating point to an integer it rounds
// toward zero and saturates, and NaN gives 0. Everything but zero is a true bool. From complex to
// any other number it drops the imaginary part.
Tensor Cast(Operand x, DType dtype);

// `value` plus the vector `bias`, which is as long as its last axis.
Tensor BiasAdd(Operand value, Operand bias);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_ELEMENTWISE_OPS_H_
