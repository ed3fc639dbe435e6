// Products of matrices and of tensors. The last two axes of a batch of matrices are its rows and
// columns. An adjoint is a conjugate transpose, which for real numbers is a transpose. Integers
// wrap.

#ifndef BACKTAPE_C_OPS_MATMUL_OPS_H_
#define BACKTAPE_C_OPS_MATMUL_OPS_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// The product of two matrices, either of which may be transposed first at no cost.
Tensor MatMul(Operand a, Operand b, bool transpose_a = false, bool transpose_b = false);

// The products of two batches of matrices, or of their adjoints. The batches broadcast.
Tensor BatchMatMulV2(Operand x, Operand y, bool adj_x = false, bool adj_y = false);

// A sum of products, with a letter for each axis: Einsum("bij,bjk->bik", {x, y}).
//
// Letters that the output lacks are summed over, and one that a term repeats stands for a diagonal.
// "..." stands for a term's other axes. Without "->", the output is those axes and then the letters
// that appear once, in ASCII order. An axis of size 1 broadcasts against those of other inputs.
// Inputs are multiplied from left to right.
Tensor Einsum(absl::string_view equation, absl::Span<const Tensor> inputs);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_MATMUL_OPS_H_
