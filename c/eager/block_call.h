// How a block of code with a gradient of its own reaches the contexts around it.
//
// The block's ops run first, as any others do. Then one ordinary call through `Execute` ties its
// results to its inputs:
//
//   Block(inputs..., values..., gradient) -> one new handle per value, with the same contents
//
// `gradient` is a `BlockGradient`, a handle that carries code instead of a value. A tape asks it,
// and not its registry, for the gradients of `inputs`. None flows to `values`, so what the block's
// ops recorded is passed by. The eager context makes views. The op is pure and has a shape rule, so
// any other context passes it on, or keeps it and makes it again later with other tensors.

#ifndef BACKTAPE_C_EAGER_BLOCK_CALL_H_
#define BACKTAPE_C_EAGER_BLOCK_CALL_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape {

class GradientRegistry;

namespace internal {

// What a tape has kept of one call.
struct BlockCall {
  // The block's `inputs` alone.
  HandleSpan inputs;
  // The call's outputs. Empty unless the gradient `saves_outputs()`.
  HandleSpan outputs;
  // Per input, whether the tape has a use for its gradient.
  absl::Span<const bool> wanted;
  // The tape's own.
  const GradientRegistry& registry;
};

// Immutable, so one may serve many calls. As a tensor it is an empty bool vector on the CPU.
class BlockGradient : public AbstractTensorHandle {
 public:
  // As `GradientFunction::Compute`, with one of `grad_inputs` per `call.inputs`.
  //
  // It may also use tensors that the block's ops took or made, as a closure does. A context that
  // makes the call again with other tensors gives it a gradient that wraps this one, and has those
  // replaced on their way into `ctx`.
  virtual absl::Status Compute(AbstractContext* ctx, const BlockCall& call, HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const = 0;

  // Whether the values may depend on this one of the call's `inputs` by way of a read on the host,
  // which no op shows.
  virtual bool WasReadOnHost(size_t /*input*/) const { return false; }

  bool saves_outputs() const { return saves_outputs_; }

  absl::Status CopyToHost(void* /*destination*/) const final { return absl::OkStatus(); }

 protected:
  explicit BlockGradient(bool saves_outputs)
      : AbstractTensorHandle(DType::kBool, {0}, CpuDevice()), saves_outputs_(saves_outputs) {}

 private:
  const bool saves_outputs_;
};

// Its one attribute is the number of values. It is in no registry.
const OpDef& BlockOp();

// The parts of a call of `BlockOp()`.
struct BlockArguments {
  BlockArguments(HandleSpan all, Attributes attributes);

  HandleSpan inputs;
  HandleSpan values;
  BlockGradient* gradient;
};

// Makes the call in `ctx`. `outputs` has a slot per value, and no handle is a variable.
absl::Status ExecuteBlock(AbstractContext* ctx, HandleSpan inputs, HandleSpan values,
                          BlockGradient& gradient, absl::Span<AbstractTensorHandle*> outputs);

// While one lasts, this thread's tapes let an op without a registered gradient run, and fail only
// if a backward pass reaches it. A block with a custom gradient runs its ops so.
class DeferMissingGradients {
 public:
  DeferMissingGradients();
  DeferMissingGradients(const DeferMissingGradients&) = delete;
  DeferMissingGradients& operator=(const DeferMissingGradients&) = delete;
  ~DeferMissingGradients();

  static bool active();
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_BLOCK_CALL_H_
