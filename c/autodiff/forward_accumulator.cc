#include "c/autodiff/forward_accumulator.h"

#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/eager/trace_recording.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {

ForwardAccumulator::ForwardAccumulator(const Sources& primals, absl::Span<const Tensor> tangents,
                                       const ForwardAccumulatorOptions& options)
    : context_(nullptr, internal::RegistryOrDefault(options.registry)),
      status_(internal::CatchOutOfMemory([&] {
        BACKTAPE_ASSIGN_OR_RETURN(const internal::HandleList handles, internal::HandlesOf(primals));
        return context_.SetPrimals(handles, tangents);
      })) {
  Resume();
}

void ForwardAccumulator::Stop() {
  if (birthplace_.RefuseInLaterTrace("ForwardAccumulator::Stop").ok()) entry_.Leave();
}

void ForwardAccumulator::Resume() {
  if (!birthplace_.RefuseInLaterTrace("ForwardAccumulator::Resume").ok()) return;
  if (!is_recording()) entry_.Wrap(&context_);
}

Tensor ForwardAccumulator::Jvp(const Tensor& target, UnconnectedGradients unconnected) const {
  if (!status_.ok()) return Tensor(status_);
  if (const absl::Status status = birthplace_.RefuseInLaterTrace("ForwardAccumulator::Jvp");
      !status.ok()) {
    return Tensor(status);
  }
  if (!target.ok()) return Tensor(target.status());
  if (const absl::Status unseen = errors_.Take(); !unseen.ok()) return Tensor(unseen);
  return internal::CatchOutOfMemory([&] {
    internal::TraceRecording::NoteIdentity(target.handle()->id());
    Tensor tangent = context_.TangentOf(target.handle());
    if (!tangent.is_null() || unconnected == UnconnectedGradients::kNone) return tangent;
    return internal::ZerosBeside(*target.handle());
  });
}

}  // namespace backtape
