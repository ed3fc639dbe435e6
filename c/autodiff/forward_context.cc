#include "c/autodiff/forward_context.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/autodiff/tensor_lists.h"
#include "c/autodiff/transposer.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/announcement.h"
#include "c/eager/owned_handles.h"
#include "c/eager/tape.h"
#include "c/eager/trace_recording.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/experimental/gradients/tape/tape_context.h"

namespace backtape::internal {
namespace {

// An error in a tangent counts only once the tangent is asked for. Looking at the error keeps it
// from failing a step before that.
Tensor Postponed(const Tensor& tangent) {
  if (!tangent.is_null()) tangent.status().IgnoreError();
  return tangent;
}

}  // namespace

// Tangents by the id of their tensor, for as long as that lives.
class ForwardContext::Table final : public DeathObserver, private Announcement::Index {
 public:
  // False if there is one already.
  bool Insert(const AbstractTensorHandle& tensor, const Tensor& tangent) {
    Following::MarkTangent(tensor, follower.home());
    const std::scoped_lock lock(mutex_);
    return tangents_.try_emplace(tensor.id(), Postponed(tangent)).second;
  }

  Tensor Find(uint64_t id) const {
    const std::scoped_lock lock(mutex_);
    const auto found = tangents_.find(id);
    return found != tangents_.end() ? found->second : Tensor();
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return tangents_.size();
  }

  void OnDeath(uint64_t id) noexcept override {
    // The tangent goes after the lock, since its own death may come back here.
    Map::node_type entry;
    const std::scoped_lock lock(mutex_);
    entry = tangents_.extract(id);
  }

  // An error if `tensor` has lost a tangent on another thread or in a variable.
  absl::Status CheckUncut(const AbstractTensorHandle& tensor) const {
    if (!Following::HasDepartures(tensor)) return absl::OkStatus();
    BACKTAPE_RETURN_IF_ERROR(follower.CheckTangent(tensor));
    return CatchOutOfMemory([&] {
      const auto is_primal = [&](const VariableRead& read) { return Holds(read.variable_id); };
      if (std::ranges::none_of(follower.VariableReadsOf(tensor), is_primal)) {
        return absl::OkStatus();
      }
      // A variable that is assigned the tensor must inherit the error.
      Following::MarkTangent(tensor, follower.home());
      return CutDerivative(Route::kThread);
    });
  }

  Announcement& announcement() { return announcement_; }

  const Follower follower;

 private:
  bool Holds(uint64_t id) const override {
    const std::scoped_lock lock(mutex_);
    return tangents_.contains(id);
  }

  // Unlike Abseil's maps, this one survives a failed allocation.
  using Map = std::unordered_map<uint64_t, Tensor, std::hash<uint64_t>, std::equal_to<>,
                                 PoolAllocator<std::pair<const uint64_t, Tensor>>>;

  mutable ForkSafeMutex mutex_;
  Map tangents_;
  // Last, so that it is withdrawn before the map goes.
  Announcement announcement_{*this};
};

namespace {

// The tangents of `outputs`, given a tape that holds the one call that made them from `sources`.
absl::StatusOr<std::vector<Tensor>> PushForward(AbstractContext* ctx, const OpDef& op,
                                                const GradientRegistry& registry, Tape& call,
                                                HandleSpan sources,
                                                absl::Span<const Tensor> tangents,
                                                HandleSpan outputs) {
  Transposer transposer(ctx, registry, {.checks_linearity = HasUsersGradient(op, registry)});
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> gradients,
                            transposer.Record(call, outputs, sources));
  HandleList recorded;
  HandleList weights;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].is_null()) continue;
    BACKTAPE_RETURN_IF_ERROR(tangents[i].status());
    recorded.push_back(gradients[i].handle());
    weights.push_back(tangents[i].handle());
  }
  return transposer.Tangents(recorded, weights);
}

// The tangent of an output of `op`. An error that came in with a tangent names its op already.
Tensor FailedTangent(const OpDef& op, absl::Span<const Tensor> tangents,
                     const absl::Status& error) {
  for (const Tensor& tangent : tangents) {
    if (tangent.status() == error) return tangent;
  }
  return Tensor(WithPrefix(absl::StrCat("tangent of ", op.name()), error));
}

}  // namespace

absl::Status ForwardContext::SetPrimals(HandleSpan primals, absl::Span<const Tensor> tangents) {
  BACKTAPE_RETURN_IF_ERROR(ValuesOf("ForwardAccumulator: tangent", tangents).status());
  if (primals.size() != tangents.size()) {
    return InvalidArgument("ForwardAccumulator: ", primals.size(), " primals, but ",
                           tangents.size(), " tangents");
  }
  TraceRecording::NoteIdentities(primals);
  auto table = std::make_shared<Table>();
  for (size_t i = 0; i < primals.size(); ++i) {
    const auto refuse = [i](const std::string& reason) {
      return InvalidArgument("ForwardAccumulator: primal ", i, " is ", reason);
    };
    if (primals[i] == nullptr) return refuse("null");
    const AbstractTensorHandle& primal = *primals[i];
    if (!IsDifferentiable(primal.dtype())) {
      return refuse(primal.TypeString() +
                    ", and only floating-point and complex tensors have tangents");
    }
    if (tangents[i].dtype() != primal.dtype() || tangents[i].shape() != primal.shape()) {
      return refuse(primal.TypeString() + ", but its tangent is " +
                    tangents[i].handle()->TypeString());
    }
    if (!table->Insert(primal, tangents[i])) return refuse("listed twice");
  }
  primals_ = ShareAll(primals);
  table_ = std::move(table);
  return absl::OkStatus();
}

Tensor ForwardContext::TangentOf(const AbstractTensorHandle* tensor) const {
  if (table_ == nullptr || tensor == nullptr || !IsDifferentiable(tensor->dtype())) return {};
  Tensor tangent = table_->Find(tensor->id());
  if (!tangent.is_null() && tensor->kind() != HandleKind::kVariable) return tangent;
  const absl::Status cut = table_->CheckUncut(*tensor);
  return cut.ok() ? tangent : Postponed(Tensor(cut));
}

Tracking ForwardContext::TrackingOf(const AbstractTensorHandle& tensor) const {
  return TangentOf(&tensor).is_null() ? Tracking::kNone : Tracking::kTracked;
}

// The error takes the place of the tangent, unless the tensor has one already.
absl::Status ForwardContext::RefuseDerivative(const EscapedTensor& escaped) {
  const auto has_tangent = [&](const AbstractTensorHandle* cause) {
    return !TangentOf(cause).is_null();
  };
  if (std::ranges::any_of(escaped.causes, has_tangent)) {
    ObserveDeath(escaped.tensor, table_);
    table_->Insert(escaped.tensor, Tensor(escaped.error));
  }
  return WrappingContext::RefuseDerivative(escaped);
}

void ForwardContext::SetAnnounced(bool is_announced) {
  if (table_ == nullptr) return;
  if (is_announced) {
    table_->announcement().Make();
  } else {
    table_->announcement().Withdraw();
  }
}

size_t ForwardContext::num_tangents() const { return table_ != nullptr ? table_->size() : 0; }

absl::Status ForwardContext::Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                     absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    Tape call(StandardTapeOps(), /*persistent=*/false);
    HandleList sources;
    PooledVector<Tensor> tangents;
    for (AbstractTensorHandle* input : inputs.handles) {
      Tensor tangent = TangentOf(input);
      if (tangent.is_null() || call.IsWatched(input)) continue;
      call.Watch(input);
      if (!call.IsWatched(input)) return OutOfMemory();
      sources.push_back(input);
      tangents.push_back(std::move(tangent));
    }
    if (sources.empty()) return parent()->Execute(op, inputs, attributes, outputs);

    BACKTAPE_RETURN_IF_ERROR(TapeContext(parent(), &call, &registry_, /*watch_variables=*/false)
                                 .Execute(op, inputs, attributes, outputs));
    ReleaseGuard guard(outputs);
    HandleList recorded;
    for (AbstractTensorHandle* output : outputs) {
      if (call.IsWatched(output)) recorded.push_back(output);
    }
    if (!recorded.empty()) {
      const absl::StatusOr<std::vector<Tensor>> results =
          PushForward(parent(), op, registry_, call, sources, tangents, recorded);
      for (size_t i = 0; i < recorded.size(); ++i) {
        const Tensor tangent =
            results.ok() ? (*results)[i] : FailedTangent(op, tangents, results.status());
        if (tangent.is_null()) continue;
        ObserveDeath(*recorded[i], table_);
        table_->Insert(*recorded[i], tangent);
      }
    }
    guard.Dismiss();
    return absl::OkStatus();
  });
}

}  // namespace backtape::internal
