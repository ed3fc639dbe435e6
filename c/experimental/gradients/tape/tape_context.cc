#include "c/experimental/gradients/tape/tape_context.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/following.h"
#include "c/eager/origins.h"
#include "c/eager/owned_handles.h"
#include "c/eager/tape_records.h"
#include "c/experimental/gradients/tape/unregistered_gradients.h"

namespace backtape {
namespace {

using internal::NodeId;

// Those of `candidates` that only the caller refers to.
InputMask UnsharedInputs(HandleSpan inputs, InputMask candidates) {
  for (size_t i = 0; candidates != 0 && i < inputs.size(); ++i) {
    if (!inputs[i]->HasOneRef()) candidates &= ~InputBit(i);
  }
  return candidates;
}

// Rounding to a storage dtype looks smooth, unlike rounding to an integer, so taking the result for
// a constant would give a wrong gradient without a word.
absl::Status RefuseStorageOutputs(const OpDef& op, absl::Span<AbstractTensorHandle*> outputs) {
  for (const AbstractTensorHandle* output : outputs) {
    if (!kHalfTypes.Contains(output->dtype())) continue;
    const internal::ReleaseGuard guard(outputs);
    return internal::InvalidArgument(
        op.name(), ": a tape watches the input, but no gradient flows ", "through ",
        DTypeName(output->dtype()), ", which is only for storage; apply StopGradient first");
  }
  return absl::OkStatus();
}

// How many of `outputs` are not new: they are inputs, or the tape has met them before. A user's
// context may give such a handle, as when it skips a product with 1 or keeps a cache.
[[gnu::noinline]] size_t CountOldOutputs(const Tape& tape, HandleSpan inputs, HandleSpan outputs) {
  return std::ranges::count_if(outputs, [&](const AbstractTensorHandle* output) {
    return std::ranges::count(inputs, output) > 0 || std::ranges::count(outputs, output) > 1 ||
           (tape.records() != nullptr && tape.records()->Find(output) != internal::kNoNode);
  });
}

// One call of an op that has a gradient, under a tape that watches something.
struct Recording {
  AbstractContext& parent;
  Tape& tape;
  const GradientRegistry::Entry& gradient;
  const OpDef& op;
  const OpInputs& inputs;
  Attributes attributes;
  absl::Span<AbstractTensorHandle*> outputs;

  absl::Status Run() const {
    constexpr size_t kFewInputs = 8;
    const size_t count = inputs.handles.size();
    if (count <= kFewInputs) [[likely]] {
      NodeId nodes[kFewInputs];
      int64_t skipped[kFewInputs];
      return Run(nodes, skipped);
    }
    return Run(internal::PooledVector<NodeId>(count).data(),
               internal::PooledVector<int64_t>(count).data());
  }

  absl::Status Run(NodeId* nodes, int64_t* skipped) const {
    const HandleSpan handles = inputs.handles;
    size_t num_skipped = 0;
    for (size_t i = 0; i < handles.size(); ++i) {
      nodes[i] = tape.records()->Resolve(handles[i]);
      if (nodes[i] == internal::kNoNode) skipped[num_skipped++] = static_cast<int64_t>(i);
    }
    if (num_skipped == handles.size()) return parent.Execute(op, inputs, attributes, outputs);

    const internal::OpCallScope call;
    const InputMask donated = inputs.donated & gradient.options.unsaved_inputs;
    OpInputs passed_on = inputs;
    passed_on.donated = donated;
    BACKTAPE_RETURN_IF_ERROR(parent.Execute(op, passed_on, attributes, outputs));
    if (std::ranges::none_of(outputs, IsDifferentiable, &AbstractTensorHandle::dtype)) {
      return RefuseStorageOutputs(op, outputs);
    }

    internal::ReleaseGuard guard(outputs);
    if (!std::ranges::all_of(outputs, &AbstractTensorHandle::HasOneRef)) [[unlikely]] {
      const size_t num_old = CountOldOutputs(tape, handles, outputs);
      if (num_old > 0) return KeepHistories(num_old, guard);
    }
    const ForwardOperation forward{
        op.name(), handles, outputs, attributes, {skipped, num_skipped}, op.schema().broadcasts};
    const InputMask overwritable = UnsharedInputs(handles, donated);
    std::unique_ptr<GradientFunction> function;
    BACKTAPE_RETURN_IF_ERROR(internal::MakeGradientFunction(gradient, forward, function));
    if (UnsharedInputs(handles, overwritable) != overwritable) [[unlikely]] {
      return internal::InvalidArgument(
          op.name(), ": the gradient saved an input that it was registered as never saving");
    }
    // A kernel or a registerer of the user's may have used the tape up in the meantime.
    if (tape.records() != nullptr) {
      tape.records()->Append(forward, {nodes, handles.size()}, std::move(function), inputs.place);
    }
    guard.Dismiss();
    return absl::OkStatus();
  }

  // An old output already has its history, which a record of this call would replace.
  absl::Status KeepHistories(size_t num_old, internal::ReleaseGuard& guard) const {
    if (num_old < outputs.size()) {
      return internal::InvalidArgument(op.name(),
                                       ": a context has given both new outputs and tensors that "
                                       "existed before; give the Identity of each of those");
    }
    guard.Dismiss();
    return absl::OkStatus();
  }
};

[[gnu::noinline]] absl::Status RecordUnregistered(AbstractContext& parent, Tape& tape,
                                                  const GradientRegistry& registry, const OpDef& op,
                                                  const OpInputs& inputs, Attributes attributes,
                                                  absl::Span<AbstractTensorHandle*> outputs) {
  BACKTAPE_ASSIGN_OR_RETURN(const GradientRegistry::Entry gradient,
                            internal::UnregisteredGradient(op, registry));
  if (tape.records() == nullptr) return parent.Execute(op, inputs, attributes, outputs);
  return Recording{parent, tape, gradient, op, inputs, attributes, outputs}.Run();
}

// Gives a departure to each variable that `op` has changed by a tensor that the tape follows. In an
// optimizer's step, a gradient changes the variable at its own place in the first list, and a
// single tensor such as the learning rate changes them all.
void NoteUpdates(internal::TapeRecords& records, const OpDef& op, HandleSpan inputs) {
  const auto is_variable = [](const AbstractTensorHandle* input) {
    return input->kind() == internal::HandleKind::kVariable;
  };
  const auto first = std::ranges::find_if(inputs, is_variable);
  const HandleSpan variables(first, std::find_if_not(first, inputs.end(), is_variable) - first);
  const InputDef* previous = nullptr;
  for (size_t i = 0, place = 0; i < inputs.size(); ++i) {
    const InputDef* argument = op.ArgumentOf(i, inputs.size());
    place = std::exchange(previous, argument) == argument ? place + 1 : 0;
    if (is_variable(inputs[i]) || records.Resolve(inputs[i]) == internal::kNoNode) continue;
    const bool has_own_variable = argument->is_list && place < variables.size();
    for (AbstractTensorHandle* variable :
         has_own_variable ? variables.subspan(place, 1) : variables) {
      internal::Following::NoteAssignment(*variable, *inputs[i]);
    }
  }
}

// For an op whose outputs are constants by its schema or its registration. That may be an update of
// variables.
[[gnu::noinline]] absl::Status RunConstant(AbstractContext& parent, Tape& tape, const OpDef& op,
                                           const OpInputs& inputs, Attributes attributes,
                                           absl::Span<AbstractTensorHandle*> outputs) {
  BACKTAPE_RETURN_IF_ERROR(parent.Execute(op, inputs, attributes, outputs));
  for (AbstractTensorHandle* output : outputs) internal::Following::ForgetDepartures(*output);
  if (!op.takes_variables() || !outputs.empty() || tape.records() == nullptr) {
    return absl::OkStatus();
  }
  // A persistent tape records its own backward passes, but training goes on from their steps.
  if (tape.has_differentiated() && !op.assigns_variable()) return absl::OkStatus();
  try {
    NoteUpdates(*tape.records(), op, inputs.handles);
  } catch (const std::bad_alloc&) {
    // The variable has changed, so the update must not fail. The gradient does instead.
    tape.records()->set_is_incomplete();
  }
  return absl::OkStatus();
}

// Lets the other threads of a shared tape record while this one's op runs.
class UnlockingContext final : public WrappingContext {
 public:
  UnlockingContext(AbstractContext* parent, std::unique_lock<internal::AbandonableMutex>& lock)
      : WrappingContext(parent), lock_(lock) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    lock_.unlock();
    const absl::Cleanup relock = [this] { lock_.lock(); };
    return parent()->Execute(op, inputs, attributes, outputs);
  }

 private:
  std::unique_lock<internal::AbandonableMutex>& lock_;
};

}  // namespace

[[gnu::always_inline]] inline absl::Status TapeContext::Record(
    AbstractContext& parent, const OpDef& op, const OpInputs& inputs, Attributes attributes,
    absl::Span<AbstractTensorHandle*> outputs) {
  if (tape_->used_up()) return parent.Execute(op, inputs, attributes, outputs);
  if (op.gives_constants()) return RunConstant(parent, *tape_, op, inputs, attributes, outputs);
  const GradientRegistry::Entry* gradient = registry_->Find(op);
  if (gradient == nullptr) [[unlikely]] {
    return RecordUnregistered(parent, *tape_, *registry_, op, inputs, attributes, outputs);
  }
  if (gradient->options.constant_outputs) {
    return RunConstant(parent, *tape_, op, inputs, attributes, outputs);
  }
  if (watch_variables_ && op.takes_variables()) {
    for (const AbstractTensorHandle* input : inputs.handles) {
      if (input != nullptr && internal::IsTrainableVariable(*input)) tape_->Watch(input);
    }
  }
  if (tape_->records() == nullptr) return parent.Execute(op, inputs, attributes, outputs);
  return Recording{parent, *tape_, *gradient, op, inputs, attributes, outputs}.Run();
}

[[gnu::noinline]] absl::Status TapeContext::ExecuteShared(
    const OpDef& op, const OpInputs& inputs, Attributes attributes,
    absl::Span<AbstractTensorHandle*> outputs) {
  std::unique_lock lock = tape_->Lock();
  UnlockingContext unlocking(parent(), lock);
  return Record(unlocking, op, inputs, attributes, outputs);
}

absl::Status TapeContext::Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                  absl::Span<AbstractTensorHandle*> outputs) {
  internal::SetAllNull(outputs);
  return internal::CatchOutOfMemory([&] {
    if (parent() == nullptr || tape_ == nullptr || registry_ == nullptr) [[unlikely]] {
      return internal::InvalidArgument(op.name(),
                                       ": a TapeContext needs a parent, a tape and a registry");
    }
    if (tape_->is_shared()) [[unlikely]] {
      return ExecuteShared(op, inputs, attributes, outputs);
    }
    return Record(*parent(), op, inputs, attributes, outputs);
  });
}

Tracking TapeContext::TrackingOf(const AbstractTensorHandle& tensor) const {
  if (tape_ == nullptr) return Tracking::kNone;
  const bool would_watch =
      watch_variables_ && !tape_->used_up() && internal::IsTrainableVariable(tensor);
  return would_watch || tape_->IsWatched(&tensor) ? Tracking::kTracked : Tracking::kNone;
}

absl::Status TapeContext::RefuseDerivative(const internal::EscapedTensor& escaped) {
  AbstractTensorHandle* const output = &escaped.tensor;
  if (tape_ != nullptr && !tape_->IsWatched(output)) {
    BACKTAPE_RETURN_IF_ERROR(
        tape_->RecordOperation({escaped.source, escaped.causes, {&output, 1}, {}},
                               internal::FailingGradient(escaped.error)));
  }
  return WrappingContext::RefuseDerivative(escaped);
}

}  // namespace backtape
