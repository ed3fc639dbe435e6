// Ops that combine the rows of `data` that have the same id. Row i of the result is for id i.
//
//   SegmentSum(Constant({1.0, 2.0, 4.0}), Constant({0, 0, 2}))              // {3, 0, 4}
//   UnsortedSegmentSum(Constant({1.0, 2.0, 4.0}), Constant({1, -1, 1}), 2)  // {0, 5}
//
// Results are repeatable on every device. Floating-point sums and products run in double precision,
// and integers wrap. NaN propagates, ties share the gradient evenly, and the derivatives of
// products are exact at zeros.

#ifndef BACKTAPE_C_OPS_SEGMENT_OPS_H_
#define BACKTAPE_C_OPS_SEGMENT_OPS_H_

#include <cstdint>

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// `segment_ids` is a sorted vector with an id, not negative, for each row. The last id gives the
// result's shape, so these wait for the device. An id with no rows gets 1 for a product, else 0.
Tensor SegmentSum(Operand data, Operand segment_ids);
Tensor SegmentMean(Operand data, Operand segment_ids);
Tensor SegmentMin(Operand data, Operand segment_ids);
Tensor SegmentMax(Operand data, Operand segment_ids);
Tensor SegmentProd(Operand data, Operand segment_ids);

// The shape of `data` starts with that of `segment_ids`, which are below `num_segments`. A negative
// id drops its row. An id with no rows gets 0, the highest finite value, the lowest, or 1.
Tensor UnsortedSegmentSum(Operand data, Operand segment_ids, int64_t num_segments);
Tensor UnsortedSegmentMin(Operand data, Operand segment_ids, int64_t num_segments);
Tensor UnsortedSegmentMax(Operand data, Operand segment_ids, int64_t num_segments);
Tensor UnsortedSegmentProd(Operand data, Operand segment_ids, int64_t num_segments);

// What the gradients are made of. Ids are as for the unsorted ops, and a dropped row gets zeros.
namespace internal {

// The row of `values` for each id: the adjoint of UnsortedSegmentSum.
Tensor SegmentSpread(Operand values, Operand segment_ids);

// An exclusive Cumprod, and a LinearRecurrence, along the rows of each segment.
Tensor SegmentPrefixProd(Operand data, Operand segment_ids, int64_t num_segments, bool reverse);
Tensor SegmentRecurrence(Operand coefficients, Operand terms, Operand segment_ids,
                         int64_t num_segments, bool reverse);

// Both are int64. The shapes do not depend on values, so nothing waits for a device.
struct DistinctIndicesResult {
  // In rising order. Repeats of the last fill it up to the lesser of `size` and the indices' count.
  Tensor distinct;
  // For each index, its first position in `distinct`.
  Tensor positions;
};

// For `indices` of any shape, each in [0, size).
DistinctIndicesResult DistinctIndices(Operand indices, int64_t size);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_SEGMENT_OPS_H_
