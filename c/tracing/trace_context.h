// The context that records a trace.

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

// Checks each call and gives handles without values, so recording has no effects. The exception is
// a pure op on computed tensors, which also runs at once: its outputs are the same in every
// call, and so may be read. It belongs to the thread that made it.
class TraceContext final : public WrappingContext, public TraceRecording {
 public:
  // `parent` is where the first call will run, with `arguments`. Both are borrowed. `place` is
  // where the function was made, for errors.
  TraceContext(AbstractContext& parent, absl::Span<const Tensor> arguments,
               std::source_location place);
  ~TraceContext() override;

  // What the function gets for the arguments. Variables and null tensors stay as they are.
  std::vector<Tensor> MakeParameters();

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  void Fail(const absl::Status& error) override;
  absl::Status RefuseRead(const AbstractTensorHandle& variable) override;
  // Records the refusal, so that it is repeated in each replay.
  absl::Status RefuseDerivative(const EscapedTensor& escaped) override;

  // The pruned trace. An error if a result holds one, if the function has overlooked one, or if it
  // has tried to read a traced value, whatever it did about that.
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
  // Captures `handle` if it is new to the trace. With `keep`, a constant's value is kept too.
  ValueId ValueOf(AbstractTensorHandle& handle, bool keep);

  // Runs the nodes so far in the parent, and keeps their outputs in their place.
  absl::StatusOr<HandlePtr> Evaluate(ValueId id);

  // Constants run here. The contexts in between must see the same ops in the first call as in any.
  AbstractContext& root_;
  absl::Span<const Tensor> arguments_;
  std::shared_ptr<Link> link_;
  Trace trace_;
  // From `Fail`. It goes before any error that it has caused in the results.
  absl::Status misuse_;
  UnseenErrors errors_;
  // Has other threads note the variables that they read meanwhile.
  Follower follower_;
  // Has the library's own functions pass on the line that called them.
  Diagnosis diagnosis_;
  // These belong to the first call alone, if an op or a gradient rule makes that.
  const OriginPtr callers_origin_ = OpCallScope::origin();
  const GradientStep* const callers_step_ = BackwardScope::CurrentStep();
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_TRACE_CONTEXT_H_
