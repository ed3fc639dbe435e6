// Ops that cut a box out of a tensor, or pad, repeat or reverse it. `Index`, in indexing.h, is the
// short way to write most slices.
//
// The gradient of a slice costs as much as the slice, however large the tensor is.

#ifndef BACKTAPE_C_OPS_SLICE_OPS_H_
#define BACKTAPE_C_OPS_SLICE_OPS_H_

#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "c/core/shape.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/slice_modes.h"  // IWYU pragma: export
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// `size[i]` elements from `begin[i]` on along each axis i. A size of -1 takes all that are left.
Tensor Slice(Operand input, const IntList& begin, const IntList& size);

// Python's `begin[i]:end[i]:strides[i]` along the leading axes.
Tensor StridedSlice(Operand input, const IntList& begin, const IntList& end, const IntList& strides,
                    const StridedSliceMasks& masks = {});

// `input` with `value` added at the places that StridedSlice would read.
Tensor TensorStridedSliceAdd(Operand input, Operand value, const IntList& begin, const IntList& end,
                             const IntList& strides, const StridedSliceMasks& masks = {});

// For each axis, how many elements go before and after: `Pad(image, {{1, 1}, {0, 2}})`. It is a
// view: to keep such a list, use a vector of pairs.
using Paddings = absl::Span<const std::pair<int64_t, int64_t>>;

// `input` in a border of zeros, or of the scalar `constant_values`.
Tensor Pad(Operand input, Paddings paddings);
Tensor PadV2(Operand input, Paddings paddings, Operand constant_values);

// `input` in a border of its mirror images, none of which is longer than it.
Tensor MirrorPad(Operand input, Paddings paddings, MirrorMode mode);

// `input` repeated `multiples[i]` times along each axis i.
Tensor Tile(Operand input, const IntList& multiples);

// `input` with each slice along `axis` repeated in place, so that [a, b] may give [a, a, b, b].
// `repeats` is one count for all, or a vector of one each. The result's shape depends on its
// values, so the op waits if it is on a GPU, and a trace takes it only as a constant.
Tensor Repeat(Operand input, Operand repeats, int64_t axis);

// `tensor` back to front along each of the listed axes.
Tensor ReverseV2(Operand tensor, const IntList& axis);

namespace internal {

// Pad, MirrorPad and MirrorPad's adjoint, with each axis's two paddings in turn in one flat list.
Tensor RunPad(Operand input, const IntList& paddings);
Tensor RunMirrorPad(Operand input, const IntList& paddings, MirrorMode mode);
Tensor RunMirrorPadGrad(Operand input, const IntList& paddings, MirrorMode mode);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_SLICE_OPS_H_
