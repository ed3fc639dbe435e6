#include "c/autodiff/gradient_tape.h"

#include <cstddef>
#include <new>
#include <vector>

#include "c/autodiff/tape_jacobian.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/eager/tape_records.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/ops/array_ops.h"

namespace backtape {
namespace {

using Handles = internal::HandleList;
using internal::HandlesOf;

}  // namespace

GradientTape::GradientTape(const GradientTapeOptions& options)
    : tape_(StandardTapeOps(), options.persistent),
      context_(nullptr, &tape_, &internal::RegistryOrDefault(options.registry),
               options.watch_variables) {
  tape_.AllowInterrupts();
  Resume();
}

GradientTape::Worker::Worker(GradientTape& owner)
    : owner_(owner), context_(nullptr, owner.context_) {
  if (owner.tape_.IsAtHome() && owner.is_recording()) return;
  if (owner.birthplace_.RefuseInLaterTrace("GradientTape::Share").ok()) entry_.Wrap(&context_);
}

GradientTape::Worker::~Worker() {
  if (!entry_.entered()) return;
  const auto lock = owner_.tape_.Lock();
  try {
    errors_.MoveTo(owner_.workers_errors_);
  } catch (const std::bad_alloc&) {
    if (owner_.tape_.records() != nullptr) owner_.tape_.records()->set_is_incomplete();
  }
}

absl::Status GradientTape::TakeUnseenError() {
  BACKTAPE_RETURN_IF_ERROR(errors_.Take());
  const auto lock = tape_.Lock();
  return internal::UnseenErrors::TakeFrom(workers_errors_);
}

void GradientTape::Watch(const Sources& sources) {
  if (!birthplace_.RefuseInLaterTrace("GradientTape::Watch").ok()) return;
  for (size_t i = 0; i < sources.size(); ++i) tape_.Watch(sources[i].handle());
}

void GradientTape::Stop() {
  if (birthplace_.RefuseInLaterTrace("GradientTape::Stop").ok()) entry_.Leave();
}

void GradientTape::Resume() {
  if (!birthplace_.RefuseInLaterTrace("GradientTape::Resume").ok()) return;
  if (is_recording() || tape_.used_up()) return;
  tape_.MakeThisThreadHome();
  entry_.Wrap(&context_);
}

absl::StatusOr<std::vector<Tensor>> GradientTape::Jacobians(
    const Tensor& target, const Sources& sources, const internal::JacobianRequest& request) {
  auto jacobians = internal::CatchOutOfMemory([&]() -> absl::StatusOr<std::vector<Tensor>> {
    BACKTAPE_ASSIGN_OR_RETURN(const Handles targets, HandlesOf(target));
    BACKTAPE_RETURN_IF_ERROR(
        birthplace_.RefuseInLaterTrace("GradientTape::Jacobian", tape_, targets));
    BACKTAPE_ASSIGN_OR_RETURN(const Handles source_handles, HandlesOf(sources));
    BACKTAPE_RETURN_IF_ERROR(TakeUnseenError());
    return internal::TapeJacobian(tape_, CurrentContext(), targets[0], source_handles, request);
  });
  if (tape_.used_up()) entry_.Leave();
  if (!jacobians.ok()) errors_.NoteFailure();
  return jacobians;
}

absl::StatusOr<std::vector<Tensor>> GradientTape::Jacobian(const Tensor& target,
                                                           const Sources& sources,
                                                           UnconnectedGradients unconnected) {
  return Jacobians(target, sources, {.unconnected = unconnected});
}

Tensor GradientTape::BatchJacobian(const Tensor& target, const Sources::Item& source) {
  const absl::StatusOr<std::vector<Tensor>> jacobians =
      Jacobians(target, {source}, {internal::JacobianKind::kBatch, UnconnectedGradients::kZero});
  return jacobians.ok() ? (*jacobians)[0] : Tensor(jacobians.status());
}

absl::StatusOr<std::vector<Tensor>> GradientTape::Gradient(absl::Span<const Tensor> targets,
                                                           const Sources& sources,
                                                           const GradientOptions& options) {
  auto result = internal::CatchOutOfMemory([&]() -> absl::StatusOr<std::vector<Tensor>> {
    BACKTAPE_ASSIGN_OR_RETURN(const Handles target_handles, HandlesOf(targets));
    BACKTAPE_RETURN_IF_ERROR(
        birthplace_.RefuseInLaterTrace("GradientTape::Gradient", tape_, target_handles));
    BACKTAPE_ASSIGN_OR_RETURN(const Handles source_handles, HandlesOf(sources));
    BACKTAPE_ASSIGN_OR_RETURN(const Handles seeds, HandlesOf(options.output_gradients));
    BACKTAPE_RETURN_IF_ERROR(TakeUnseenError());
    SourceCallback on_source;
    if (options.on_source) {
      on_source = [&](size_t source, AbstractTensorHandle* gradient) {
        return options.on_source(source, Tensor(HandlePtr::Share(gradient)));
      };
    }
    std::vector<Tensor> gradients(sources.size());
    Handles results(sources.size());

    // A one-shot tape would only pass its own backward pass along, so that goes straight by it.
    AbstractContext* ctx = CurrentContext();
    if (ctx == &context_ && !tape_.persistent()) ctx = context_.parent();
    const absl::Status status = tape_.ComputeGradient(ctx, target_handles, source_handles, seeds,
                                                      absl::MakeSpan(results), on_source);
    if (tape_.used_up()) entry_.Leave();
    BACKTAPE_RETURN_IF_ERROR(status);

    for (size_t i = 0; i < results.size(); ++i) gradients[i] = Tensor(HandlePtr::Adopt(results[i]));
    for (size_t i = 0; i < results.size(); ++i) {
      if (gradients[i].ok() || options.unconnected == UnconnectedGradients::kNone) continue;
      gradients[i] = internal::ZerosBeside(*source_handles[i]);
      BACKTAPE_RETURN_IF_ERROR(gradients[i].status());
    }
    return gradients;
  });
  if (!result.ok()) errors_.NoteFailure();
  return result;
}

}  // namespace backtape
