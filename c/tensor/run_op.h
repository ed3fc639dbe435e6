// Runs any op on tensors, in the current context. Typed functions are one call of this:
//
//   Tensor Cube(Operand x) { return RunOp(kCube, {std::move(x)}); }

#ifndef BACKTAPE_C_TENSOR_RUN_OP_H_
#define BACKTAPE_C_TENSOR_RUN_OP_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/eager/op_def.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// For an op with one output. If an input holds an error, that is the result and nothing runs.
Tensor RunOp(const OpDef& op, absl::Span<const Operand> inputs, Attributes attributes = {});

// For an op with any number of outputs. On failure each of them holds the error too, and counts as
// a tensor that nobody has looked at yet.
absl::Status RunOp(const OpDef& op, absl::Span<const Operand> inputs, Attributes attributes,
                   absl::Span<Tensor> outputs);

namespace internal {

// Runs `body`. If memory runs out, the result is `count` tensors that hold that error, or none if
// there is no room even for those.
std::vector<Tensor> CatchOutOfMemoryInList(size_t count,
                                           absl::FunctionRef<std::vector<Tensor>()> body);

}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_TENSOR_RUN_OP_H_
