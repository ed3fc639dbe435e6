// Ops that make, copy and reshape tensors.

#ifndef BACKTAPE_C_OPS_ARRAY_OPS_H_
#define BACKTAPE_C_OPS_ARRAY_OPS_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/device.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// A tensor whose every element is the scalar `value`.
Tensor Fill(const Shape& shape, Operand value);
Tensor Zeros(const Shape& shape, DType dtype = DType::kFloat32);
Tensor Ones(const Shape& shape, DType dtype = DType::kFloat32);

// Zeros or ones with the dtype and shape of `x`.
Tensor ZerosLike(Operand x);
Tensor OnesLike(Operand x);

// The same elements in another shape, with no copy. One size may be -1, and is then worked out.
Tensor Reshape(Operand tensor, const Shape& shape);

// `input` with an axis of size 1 inserted as `axis`, with no copy.
Tensor ExpandDims(Operand input, int64_t axis);

// `input` without the listed axes, which have size 1, or without all such if none is listed.
Tensor Squeeze(Operand input, const IntList& axis = {});

// `input` repeated along new leading axes and along those of size 1.
Tensor BroadcastTo(Operand input, const Shape& shape);

// The same values as new tensors, with no copy.
Tensor Identity(Operand input);
std::vector<Tensor> IdentityN(absl::Span<const Tensor> input);

// The same value as a constant, through which no gradient flows.
Tensor StopGradient(Operand input);

// The same value, or an error with `message` if it holds NaN or infinity. Its gradient is checked
// in the same way.
Tensor CheckNumerics(Operand tensor, absl::string_view message);

// The same value on `device`, with no copy if it is there already. Its gradient is copied back.
Tensor CopyToDevice(Operand input, const Device& device);

namespace internal {

// Zeros with the dtype, shape and device of `like`, which may be a variable.
Tensor ZerosBeside(const AbstractTensorHandle& like);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_ARRAY_OPS_H_
