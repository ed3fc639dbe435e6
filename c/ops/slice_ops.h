// Ops that cut a box out of a tensor, or pad, repeat or reverse it. `Index`, in indexing.h, is the
// short way to write most slices.
//
// The gradient of a slice costs as much as the slice, however large the tensor is.

#ifndef BACKTAPE_C_OPS_SLICE_OPS_H_
#define BACKTAPE_C_OPS_SLICE_OPS_H_

#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// `size[i]` elements from `begin[i]` on along each axis i. A size of -1 takes all that are left.
Tensor Slice(Operand input, const IntList& begin, const IntList& size);

// Bit i of a mask changes the meaning of entry i of a strided slice.
struct StridedSliceMasks {
  // The range is open at this side, as in `:stop` and `start:`.
  int64_t begin = 0;
  int64_t end = 0;
  // The entry stands for all axes that the others leave.
  int64_t ellipsis = 0;
  // The entry adds an axis of size 1.
  int64_t new_axis = 0;
  // The entry picks position `begin[i]`, and drops the axis.
  int64_t shrink_axis = 0;
};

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

// Two elements before [1, 2, 3] are [3, 2] with kReflect, and [2, 1] with kSymmetric.
enum class MirrorMode : uint8_t { kReflect, kSymmetric };

// `input` in a border of its mirror images, none of which is longer than it.
Tensor MirrorPad(Operand input, Paddings paddings, MirrorMode mode);

// `input` repeated `multiples[i]` times along each axis i.
Tensor Tile(Operand input, const IntList& multiples);

// `tensor` back to front along each of the listed axes.
Tensor ReverseV2(Operand tensor, const IntList& axis);

namespace internal {

// Those ops, and MirrorPad's adjoint, with their attributes as a recorded call has them.
Tensor RunStridedSlice(Operand input, Attributes attributes);
Tensor RunTensorStridedSliceAdd(Operand input, Operand value, Attributes attributes);
Tensor RunPad(Operand input, const IntList& paddings);
Tensor RunMirrorPad(Operand input, Attributes attributes);
Tensor RunMirrorPadGrad(Operand input, Attributes attributes);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_SLICE_OPS_H_
