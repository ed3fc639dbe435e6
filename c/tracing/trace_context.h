// The context that records a trace.
//
// The user's function runs once in this context. For its arguments it gets *traced tensors*, which
// have a dtype, a shape and a device, but no value. For each op the context runs only the shape
// rule, appends a node to the trace, and returns new traced tensors. So recording computes nothing
// and changes no variable.
//
// There is one exception. In `x * Sqrt(c)`, where `c` is a tensor that the function has captured,
// `Sqrt(c)` is the same in every call. Such a *constant* op also runs at once, so that the function
// can read its result. It still gets a node, since a tape may be watching `c` in a later call.

#ifndef BACKTAPE_C_TRACING_TRACE_CONTEXT_H_
#define BACKTAPE_C_TRACING_TRACE_CONTEXT_H_

#include <memory>
#include <source_location>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/blocks/escaped_tensors.h"
#include "c/autodiff/blocks/trace.h"
#include "c/eager/abstract_context.h"
#include "c/eager/failure.h"
#include "c/eager/following.h"
#include "c/eager/origins.h"
#include "c/eager/traced_handle.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// It belongs to the thread that made it.
class TraceContext final : public WrappingContext, public TraceRecording {
 public:
  // `parent` is where the first call will run, with `arguments`. Both are borrowed. `place` is
  // where the function was made, for errors.
  TraceContext(AbstractContext& parent, absl::Span<const Tensor> arguments,
               std::source_location place);
  ~TraceContext() override;

  // What the function gets for the arguments. Variables and null tensors stay as they are.
  std::vector<Tensor> MakeParameters();

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  void Fail(const absl::Status& error) override;
  absl::Status RefuseRead(const AbstractTensorHandle& variable) override;
  // Records the refusal, so that it is repeated in each replay.
  absl::Status RefuseDerivative(const EscapedTensor& escaped) override;

  // The trace, without its dead ops. It is an error if a result holds one, if the function has left
  // an error unseen, or if it has tried to read a traced tensor, even if it then went on.
  absl::StatusOr<Trace> Finish(std::vector<Tensor> results);

 private:
  class Link;
  class TracedTensor;

  absl::Status RecordConstant(TraceNode node, const OpInputs& inputs,
                              absl::Span<AbstractTensorHandle*> outputs);
  absl::Status RecordTraced(TraceNode node, const OpInputs& inputs,
                            absl::Span<AbstractTensorHandle*> outputs);

  // The gradient rule that the function is in, or null.
  std::shared_ptr<const TracedRule> CurrentRule() const;

  ValueId AddValue(const AbstractTensorHandle& handle);
  // The trace's number for `handle`. One that is new to the trace comes from outside the function,
  // and the trace captures it. The trace holds the result of a constant op only if `keep` is set,
  // which it is when an op that is not constant takes that result.
  ValueId ValueOf(AbstractTensorHandle& handle, bool keep);

  // For a new variable whose first value is a traced tensor. Runs the nodes so far in the parent,
  // drops them, and keeps the tensors that they gave as captured ones. Returns that of `id`.
  absl::StatusOr<HandlePtr> Evaluate(ValueId id);

  // The end of the chain, where constant ops run. A tape in between must not see them now, since it
  // will see them when the trace is replayed for this same call.
  AbstractContext& root_;
  absl::Span<const Tensor> arguments_;
  std::shared_ptr<Link> link_;
  Trace trace_;
  // From `Fail`. It goes before any error that it has caused in the results.
  absl::Status misuse_;
  UnseenErrors errors_;
  // While this exists, other threads mark what they compute from variables. `ValueOf` refuses to
  // capture such a tensor, which would go stale.
  Follower follower_;
  // While this exists, a library function that runs several ops tells them the user's line, which
  // the nodes keep for error messages.
  Diagnosis diagnosis_;
  // If a kernel or a gradient rule makes the first call, these describe that caller. The nodes must
  // not keep them, since later calls come from elsewhere.
  const OriginPtr callers_origin_ = OpCallScope::origin();
  const GradientStep* const callers_step_ = BackwardScope::CurrentStep();
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_TRACE_CONTEXT_H_
