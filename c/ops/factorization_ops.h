// Ops that factorise square matrices: the last two axes of a tensor, whose others are a batch. An
// adjoint is a conjugate transpose. They compute in double precision, on the host even for a GPU.
//
// A matrix counts as singular if a pivot is exactly 0. One that is nearly so gives large results.

#ifndef BACKTAPE_C_OPS_FACTORIZATION_OPS_H_
#define BACKTAPE_C_OPS_FACTORIZATION_OPS_H_

#include "absl/types/span.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Overflows only if the result does. Its derivatives are right at singular matrices too.
Tensor MatrixDeterminant(Operand input);

// The determinant is sign * exp(log_abs_determinant). Both have the input's dtype.
struct LogDeterminantResult {
  Tensor sign;
  Tensor log_abs_determinant;
};

// A singular matrix gives 0 and -inf.
LogDeterminantResult LogMatrixDeterminant(Operand input);

// The inverse of each matrix, or of its adjoint. A singular one is an error.
Tensor MatrixInverse(Operand input, bool adjoint = false);

// The x for which `matrix`, or its adjoint, times x is `rhs`. The batches broadcast, and a singular
// matrix is an error.
Tensor MatrixSolve(Operand matrix, Operand rhs, bool adjoint = false);

// Likewise, and reads only the lower or the upper triangle of `matrix`.
Tensor MatrixTriangularSolve(Operand matrix, Operand rhs, bool lower = true, bool adjoint = false);

// The lower triangular L whose product with its adjoint is `input`, which must be positive
// definite. Only the lower triangle is read, and the gradient is Hermitian.
Tensor Cholesky(Operand input);

namespace internal {

// The cofactors of `inputs[0]`, which are the derivatives of its determinant, differentiated once
// more along each of the other inputs. With k of those, n by n matrices take n^max(3, k + 1) steps.
Tensor MatrixCofactors(absl::Span<const Tensor> inputs);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_FACTORIZATION_OPS_H_
