#include "c/eager/tape.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/backward_pass.h"
#include "c/eager/following.h"
#include "c/eager/op_names.h"
#include "c/eager/owned_handles.h"
#include "c/eager/tape_records.h"
#include "c/eager/trace_recording.h"

namespace backtape {
namespace {

using internal::InvalidArgument;

absl::Status CheckNoneNull(absl::string_view what, HandleSpan handles) {
  const auto null = std::ranges::find(handles, nullptr);
  if (null == handles.end()) return absl::OkStatus();
  return InvalidArgument(what, " ", null - handles.begin(), " is null");
}

absl::Status CheckGradientArguments(HandleSpan targets, HandleSpan sources,
                                    HandleSpan output_gradients, size_t num_results) {
  BACKTAPE_RETURN_IF_ERROR(CheckNoneNull("target", targets));
  BACKTAPE_RETURN_IF_ERROR(CheckNoneNull("source", sources));
  if (num_results != sources.size()) {
    return InvalidArgument(sources.size(), " sources, but room for ", num_results, " results");
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!IsDifferentiable(sources[i]->dtype())) {
      return InvalidArgument("source ", i, " is ", sources[i]->TypeString(),
                             ", and only float32, float64 and complex tensors have gradients");
    }
  }
  if (!output_gradients.empty() && output_gradients.size() != targets.size()) {
    return InvalidArgument(targets.size(), " targets, but ", output_gradients.size(),
                           " output gradients");
  }
  for (size_t i = 0; i < output_gradients.size(); ++i) {
    const AbstractTensorHandle* gradient = output_gradients[i];
    if (gradient == nullptr) continue;
    if (gradient->kind() == internal::HandleKind::kVariable) {
      return InvalidArgument("output gradient ", i, " must be a tensor: read the variable first");
    }
    if (gradient->dtype() != targets[i]->dtype() || gradient->shape() != targets[i]->shape()) {
      return InvalidArgument("target ", i, " is ", targets[i]->TypeString(),
                             ", but its output gradient is ", gradient->TypeString());
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<Tape> internal::HandOver(Tape& tape) {
  const auto lock = tape.Lock();
  if (tape.persistent_ || tape.used_up()) return nullptr;
  auto lasting = std::make_unique<Tape>(tape.ops_, /*persistent=*/true);
  lasting->home_ = tape.home_;
  lasting->records_ = std::move(tape.records_);
  if (lasting->records_ != nullptr) lasting->records_->SetAnnounced(false);
  lasting->ran_out_of_memory_ = tape.ran_out_of_memory_;
  tape.has_differentiated_ = true;
  return lasting;
}

Tape::Tape(const internal::TapeOps& ops, bool persistent)
    : ops_(ops),
      home_(internal::Following::ThisThread()),
      persistent_(persistent),
      allows_interrupts_(persistent) {
  internal::Following::NoteTrainer();
}

Tape::~Tape() = default;

internal::TapeRecords* Tape::StartRecords() {
  if (records_ != nullptr || used_up()) return records_.get();
  try {
    records_ = std::make_unique<internal::TapeRecords>(home_);
  } catch (const std::bad_alloc&) {
    ran_out_of_memory_ = true;
  }
  return records_.get();
}

void Tape::FollowVariables() {
  const auto lock = Lock();
  if (internal::TapeRecords* records = StartRecords()) records->FollowVariables();
}

void Tape::SetAnnounced(bool is_announced) {
  const auto lock = Lock();
  if (internal::TapeRecords* records = StartRecords()) records->SetAnnounced(is_announced);
}

void Tape::MakeThisThreadHome() {
  const auto lock = Lock();
  home_ = internal::Following::ThisThread();
  if (records_ != nullptr) records_->set_home(home_);
}

bool Tape::IsAtHome() const {
  const auto lock = Lock();
  return home_ == internal::Following::ThisThread();
}

void Tape::Watch(const AbstractTensorHandle* tensor) {
  const auto lock = Lock();
  if (tensor == nullptr || !IsDifferentiable(tensor->dtype()) || used_up()) return;
  try {
    if (tensor->kind() != internal::HandleKind::kVariable)
      internal::TraceRecording::NoteIdentity(tensor->id());
    if (records_ == nullptr) records_ = std::make_unique<internal::TapeRecords>(home_);
    records_->Watch(*tensor);
  } catch (const std::bad_alloc&) {
    ran_out_of_memory_ = true;
  }
}

bool Tape::IsWatched(const AbstractTensorHandle* tensor) const {
  const auto lock = Lock();
  if (records_ == nullptr || tensor == nullptr) return false;
  try {
    return records_->Find(tensor) != internal::kNoNode || records_->HasReturned(*tensor);
  } catch (const std::bad_alloc&) {
    // The tensor has departures, and to take it for a constant is the answer that could do harm.
    return true;
  }
}

absl::Status Tape::RecordOperation(const ForwardOperation& op,
                                   std::unique_ptr<GradientFunction> gradient_function) {
  const auto lock = Lock();
  return internal::CatchOutOfMemory([&] {
    if (gradient_function == nullptr) {
      return InvalidArgument(op.op_name, ": the gradient function is null");
    }
    const auto is_watched = [&](const AbstractTensorHandle* tensor) { return IsWatched(tensor); };
    const auto has_node = [&](const AbstractTensorHandle* tensor) {
      return records_ != nullptr && records_->Find(tensor) != internal::kNoNode;
    };
    if (std::ranges::count(op.outputs, nullptr) > 0 || std::ranges::any_of(op.outputs, has_node)) {
      return InvalidArgument(op.op_name, ": an output is null, or is on the tape already");
    }
    if (std::ranges::none_of(op.inputs, is_watched)) return absl::OkStatus();
    internal::PooledVector<internal::NodeId> inputs(op.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = op.Skips(i) ? internal::kNoNode : records_->Resolve(op.inputs[i]);
    }
    ForwardOperation lasting = op;
    lasting.op_name = internal::LastingOpName(op.op_name);
    records_->Append(lasting, inputs, std::move(gradient_function));
    return absl::OkStatus();
  });
}

absl::Status Tape::ComputeGradient(AbstractContext* ctx, HandleSpan targets, HandleSpan sources,
                                   HandleSpan output_gradients,
                                   absl::Span<AbstractTensorHandle*> result,
                                   const SourceCallback& on_source) {
  internal::SetAllNull(result);
  const auto lock = Lock();
  return internal::CatchOutOfMemory([&] {
    if (ctx == nullptr) return InvalidArgument("Gradient: the context is null");
    if (const absl::Status status =
            CheckGradientArguments(targets, sources, output_gradients, result.size());
        !status.ok()) {
      return internal::WithPrefix("Gradient", status);
    }
    if (used_up()) {
      return absl::FailedPreconditionError(
          "Gradient: a one-shot tape computes gradients only once; use a persistent tape");
    }
    if (ran_out_of_memory_ || (records_ != nullptr && records_->is_incomplete())) {
      return internal::OutOfMemory();
    }
    if (records_ == nullptr) records_ = std::make_unique<internal::TapeRecords>(home_);

    internal::TraceRecording::NoteIdentities(targets);
    internal::TraceRecording::NoteIdentities(sources);
    internal::TapeRecords& records = *records_;
    internal::PooledVector<internal::NodeId> target_nodes;
    target_nodes.reserve(targets.size());
    for (const auto* target : targets) target_nodes.push_back(records.Resolve(target));

    // A one-shot tape gives up its records first, so it does not record its own backward pass.
    has_differentiated_ = true;
    const std::unique_ptr<internal::TapeRecords> freed = used_up() ? std::move(records_) : nullptr;
    if (freed != nullptr) freed->SetAnnounced(false);

    internal::ReleaseGuard guard(result);
    BACKTAPE_RETURN_IF_ERROR(
        internal::BackwardPass(records, ops_, ctx, used_up(), allows_interrupts_)
            .Run(targets, target_nodes, sources, output_gradients, result, on_source));
    guard.Dismiss();
    return absl::OkStatus();
  });
}

}  // namespace backtape
