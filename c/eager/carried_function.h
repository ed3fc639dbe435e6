// The one way for an op to carry code, such as a block's gradient or the body of a loop.
//
// The code travels as the op's last input: a `CarriedFunction`, which is a handle without a value.
// So a context that knows nothing of functions passes the call on like any other, and a trace can
// keep the call and make it again with other tensors. The schema's `function_role` says what the
// function is for:
//
//   kGradient            Op(arguments..., values..., function) gives a view of each value.
//   kOutputsAndGradient  Op(arguments..., function) gives what the function computes.
//
// In both cases a tape asks the function, and not its registry, for the arguments' gradients.

#ifndef BACKTAPE_C_EAGER_CARRIED_FUNCTION_H_
#define BACKTAPE_C_EAGER_CARRIED_FUNCTION_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape {

class GradientRegistry;

namespace internal {

// What a tape has kept of one call.
struct SavedCall {
  // The call's arguments, without any values and without the function.
  HandleSpan inputs;
  // Empty unless the function `saves_outputs()`.
  HandleSpan outputs;
  // Per argument, whether the tape has a use for its gradient.
  absl::Span<const bool> wanted;
  // The tape's own.
  const GradientRegistry& registry;
};

// Immutable, so one may serve many calls. As a tensor it is an empty bool vector on the CPU.
//
// Like a closure, it may hold tensors from the place where it was made. When a trace is replayed,
// those stand for other tensors. The replay then wraps the function, and replaces them on their way
// into `ctx`.
class CarriedFunction : public AbstractTensorHandle {
 public:
  // For kOutputsAndGradient: runs ops in `ctx`, and fills `outputs` as `Execute` would.
  virtual absl::Status ComputeOutputs(AbstractContext* /*ctx*/, HandleSpan /*arguments*/,
                                      absl::Span<AbstractTensorHandle*> /*outputs*/) const {
    return absl::UnimplementedError("the function gives only a gradient");
  }

  // As `GradientFunction::Compute`, with one of `grad_inputs` per `call.inputs`.
  virtual absl::Status ComputeGradient(AbstractContext* ctx, const SavedCall& call,
                                       HandleSpan grad_outputs,
                                       absl::Span<AbstractTensorHandle*> grad_inputs) const = 0;

  // Whether the values may depend on this argument by way of a read on the host, which no op shows.
  virtual bool WasReadOnHost(size_t /*argument*/) const { return false; }

  bool saves_outputs() const { return saves_outputs_; }

  absl::Status CopyToHost(void* /*destination*/) const final { return absl::OkStatus(); }

 protected:
  explicit CarriedFunction(bool saves_outputs)
      : AbstractTensorHandle(DType::kBool, {0}, CpuDevice(), HandleKind::kFunction),
        saves_outputs_(saves_outputs) {}

 private:
  const bool saves_outputs_;
};

// The inputs of a call, by their parts. T is a handle's pointer, or a trace's number for a value.
// For an op that carries no function, all are arguments.
template <typename T>
struct CallParts {
  CallParts(const OpDef& op, absl::Span<const T> inputs, size_t num_outputs) : arguments(inputs) {
    if (!op.carries_function()) return;
    arguments = inputs.first(op.NumDifferentiatedInputs(inputs.size(), num_outputs));
    values = inputs.subspan(arguments.size(), inputs.size() - 1 - arguments.size());
  }

  absl::Span<const T> arguments;
  // One for each output, which is a view of it, or none.
  absl::Span<const T> values;
};
using HandleParts = CallParts<AbstractTensorHandle*>;

// Null unless the last of `inputs` is a function.
inline CarriedFunction* FunctionAmong(HandleSpan inputs) {
  if (inputs.empty() || inputs.back() == nullptr || inputs.back()->kind() != HandleKind::kFunction)
    return nullptr;
  return static_cast<CarriedFunction*>(inputs.back());
}

}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_CARRIED_FUNCTION_H_
