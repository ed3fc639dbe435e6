// Ops that join tensors along an axis, and cut them apart again.
//
// An op that cuts gives as many tensors as it was asked for, each of which holds any error. If that
// number is itself wrong, it gives one tensor with the error. With no memory even for the
// list, it gives none.

#ifndef BACKTAPE_C_OPS_JOIN_OPS_H_
#define BACKTAPE_C_OPS_JOIN_OPS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "c/core/shape.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// One or more tensors end to end along `axis`, the only one in which they may differ.
Tensor ConcatV2(absl::Span<const Tensor> values, int64_t axis = 0);

// `value` cut along `axis` into `num_split` equal parts.
std::vector<Tensor> Split(Operand value, int64_t num_split, int64_t axis = 0);

// `value` cut along `axis` into parts of these sizes. One may be -1, and is then worked out.
std::vector<Tensor> SplitV(Operand value, const IntList& size_splits, int64_t axis = 0);

// One or more tensors of the same shape, stacked along the new axis `axis`.
Tensor Pack(absl::Span<const Tensor> values, int64_t axis = 0);

// The slices of `value` along `axis`, which has size `num` and is dropped.
std::vector<Tensor> Unpack(Operand value, int64_t num, int64_t axis = 0);

// `input` with its elements moved `shift[i]` places toward the end of `axis[i]`, or toward the
// start if that is negative. Those that leave one end enter at the other: `Roll(x, {1}, {-1})`.
Tensor Roll(Operand input, const IntList& shift, const IntList& axis);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_JOIN_OPS_H_
