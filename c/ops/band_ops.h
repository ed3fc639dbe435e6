// Ops on the diagonals of matrices, which are a tensor's last two axes.

#ifndef BACKTAPE_C_OPS_BAND_OPS_H_
#define BACKTAPE_C_OPS_BAND_OPS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Keeps the main diagonal, `num_lower` below it and `num_upper` above it, and zeroes the rest. A
// negative number keeps the whole triangle, so (-1, 0) is the lower one.
Tensor MatrixBandPart(Operand input, int64_t num_lower, int64_t num_upper);

// Square matrices with the last axis of `diagonal` on their main diagonal, and zeros elsewhere.
Tensor MatrixDiag(Operand diagonal);

// The main diagonal of each matrix, which need not be square.
Tensor MatrixDiagPart(Operand input);

// A matrix with ones on its main diagonal and zeros elsewhere, or a batch of those.
Tensor Eye(int64_t size, DType dtype = DType::kFloat32);
Tensor Eye(int64_t num_rows, int64_t num_columns, DType dtype = DType::kFloat32,
           const Shape& batch_shape = {});

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_BAND_OPS_H_
