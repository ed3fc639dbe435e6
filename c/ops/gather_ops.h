// Reading by index, and its adjoint.

#ifndef BACKTAPE_C_OPS_GATHER_OPS_H_
#define BACKTAPE_C_OPS_GATHER_OPS_H_

#include <cstdint>

#include "c/core/shape.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// The slices of `params` at `indices` along `axis`, which the axes of `indices` replace. The first
// `batch_dims` axes of both are the same, and each batch entry has its own indices. An index
// outside [0, size) is an error.
Tensor GatherV2(Operand params, Operand indices, int64_t axis = 0, int64_t batch_dims = 0);

// `tensor` with `updates` added at the places that GatherV2 would read. Repeated indices add up.
Tensor AxisScatterAdd(Operand tensor, Operand indices, Operand updates, int64_t axis = 0,
                      int64_t batch_dims = 0);

// The slices of `params` at the coordinates in the last axis of `indices`, which index its leading
// axes. The other axes of `indices` replace those. A coordinate outside [0, size) is an error.
Tensor GatherNd(Operand params, Operand indices);

// Zeros of `shape`, or `tensor`, with `updates` added at the places that GatherNd would read.
// Repeated indices add up, as accurately as in Sum.
Tensor ScatterNd(Operand indices, Operand updates, const Shape& shape);
Tensor TensorScatterAdd(Operand tensor, Operand indices, Operand updates);

// `tensor` with `updates` written to those places. Of repeated indices, the last counts.
Tensor TensorScatterUpdate(Operand tensor, Operand indices, Operand updates);

// From each line of `tensor` along `axis`, the elements at that line's `indices`. For matrices and
// axis 1, element [i, j] is tensor[i, indices[i, j]]. The two have one rank, and their other axes
// broadcast. A negative index counts from the end, and one that is out of range is an error.
Tensor TakeAlongAxis(Operand tensor, Operand indices, int64_t axis = -1);

// `tensor` with `values` written to, or added at, the places that TakeAlongAxis would read.
// `values` broadcasts to the shape that it would give. Of repeated indices the last is written, and
// all add.
Tensor PutAlongAxis(Operand tensor, Operand indices, Operand values, int64_t axis = -1);
Tensor AddAlongAxis(Operand tensor, Operand indices, Operand values, int64_t axis = -1);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_GATHER_OPS_H_
