// The shape of a batch of matrices, whose last two axes are the rows and the columns.

#ifndef BACKTAPE_C_OPS_PLANS_MATRIX_SHAPES_H_
#define BACKTAPE_C_OPS_PLANS_MATRIX_SHAPES_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal {

inline Shape BatchOf(const Shape& shape) { return Sizes(shape, 0, shape.size() - 2); }
inline int64_t RowsOf(const Shape& shape) { return shape[shape.size() - 2]; }
inline int64_t ColumnsOf(const Shape& shape) { return shape.back(); }

// For each axis of the batch that the tensor broadcasts to, the elements between its matrices.
inline IntList BatchStrides(const Shape& shape, size_t batch_rank) {
  IntList strides;
  strides.resize(batch_rank, 0);
  int64_t stride = RowsOf(shape) * ColumnsOf(shape);
  for (size_t axis = shape.size() - 2; axis-- > 0;) {
    if (shape[axis] != 1) strides[axis + batch_rank + 2 - shape.size()] = stride;
    stride *= shape[axis];
  }
  return strides;
}

// Checks that the first two inputs are batches of matrices, and gives their common batch.
inline absl::StatusOr<Shape> BroadcastBatches(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 2));
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 1, 2));
  Shape batch = BatchOf(call.input(0).shape());
  if (BroadcastInto(batch, BatchOf(call.input(1).shape()))) return batch;
  return InvalidArgument("the batches of ", call.Describe(0), " and ", call.Describe(1),
                         " do not broadcast");
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_MATRIX_SHAPES_H_
