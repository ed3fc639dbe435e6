#include "c/tracing/traced_function.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "c/autodiff/blocks/trace.h"
#include "c/autodiff/blocks/trace_replay.h"
#include "c/autodiff/followed_tensors.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/eager_context.h"
#include "c/eager/owned_handles.h"
#include "c/eager/trace_recording.h"
#include "c/eager/traced_handle.h"
#include "c/tensor/current_context.h"
#include "c/tracing/compiler/plan.h"
#include "c/tracing/trace_context.h"

namespace backtape {
namespace {

using internal::HandleKind;
using internal::Trace;
using Arguments = absl::Span<const Tensor>;
using Results = absl::StatusOr<std::vector<Tensor>>;
using Signature = internal::PooledVector<uint64_t>;

// The ids of the arguments that a function gets as they are, and that count by their identity.
//
// A function may be passed a tensor that it also takes from outside. A tape inside the function
// must then see one tensor, not the outside one and a stand-in for the argument.
using FixedIds = internal::PooledVector<uint64_t>;

bool IsFixed(const Tensor& argument, const FixedIds& fixed) {
  return argument.ok() && (argument.handle()->kind() == HandleKind::kVariable ||
                           std::ranges::count(fixed, argument.handle()->id()) > 0);
}

// For each argument, the first position that holds the same tensor.
internal::PooledVector<size_t> FirstPositions(Arguments arguments) {
  internal::PooledVector<std::pair<uint64_t, size_t>> by_id(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    by_id[i] = {arguments[i].ok() ? arguments[i].handle()->id() : 0, i};
  }
  std::ranges::sort(by_id);
  internal::PooledVector<size_t> positions(arguments.size());
  for (size_t i = 0, first = 0; i < by_id.size(); ++i) {
    if (by_id[i].first != by_id[first].first) first = i;
    positions[by_id[i].second] = by_id[first].second;
  }
  return positions;
}

Signature SignatureOf(const AbstractContext& ctx, Arguments arguments, const FixedIds& fixed) {
  // A recomputed block is recorded in another way where a context may rewrite its ops.
  Signature signature = {reinterpret_cast<uintptr_t>(ctx.device().value_or(nullptr)),
                         internal::MayRewriteOps(&ctx) ? 1U : 0U};
  const internal::PooledVector<size_t> first_positions = FirstPositions(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& argument = arguments[i];
    signature.insert(signature.end(),
                     {IsFixed(argument, fixed) ? argument.handle()->id() : 0, first_positions[i],
                      static_cast<uint64_t>(argument.dtype()),
                      reinterpret_cast<uintptr_t>(&argument.device()), argument.shape().size()});
    signature.insert(signature.end(), argument.shape().begin(), argument.shape().end());
  }
  return signature;
}

// Notes the tensors that could have a gradient among the inputs of all ops, even of those ops that
// the trace will drop.
class InputLog final : public internal::ConcealingContext {
 public:
  explicit InputLog(AbstractContext* parent) : ConcealingContext(parent) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    internal::SetAllNull(outputs);
    return internal::CatchOutOfMemory([&] {
      internal::TraceRecording::NoteIdentities(inputs.handles);
      BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, inputs, attributes, outputs));
      internal::ReleaseGuard guard(outputs);
      NoteDerived(op, inputs.handles, outputs);
      guard.Dismiss();
      return absl::OkStatus();
    });
  }
};

bool LacksBuffer(const Tensor& tensor) {
  return tensor.ok() && tensor.handle()->kind() > HandleKind::kVariable;
}

// Whether the function has captured a traced tensor of a function that is being recorded around it.
// That tensor means nothing once the outer recording has ended, so the trace cannot be kept.
bool CapturesFromAnotherTrace(const Trace& trace) {
  return std::ranges::any_of(trace.values, [](const internal::TraceValue& value) {
    return internal::TracedHandle::Of(value.known.get()) != nullptr;
  });
}

// One signature's trace, with a plan for the eager context that it last ran in.
class Recording {
 public:
  Recording(Trace trace, std::vector<uint64_t> sorted_input_ids,
            std::vector<internal::SeenSetting> settings, bool made_variables)
      : trace_(std::move(trace)),
        input_ids_(std::move(sorted_input_ids)),
        settings_(std::move(settings)),
        made_variables_(made_variables) {
    std::map<internal::ValueId, size_t> positions;
    for (const internal::ValueId id : trace_.results) {
      first_results_.push_back(positions.try_emplace(id, first_results_.size()).first->second);
    }
  }

  const Trace& trace() const { return trace_; }
  bool made_variables() const { return made_variables_; }

  // Whether each setting that the function has looked at is as the function first found it.
  bool IsCurrent() const {
    return std::ranges::all_of(settings_, &internal::SeenSetting::IsCurrent);
  }

  // Adds the arguments that the function has also taken from outside. False if there are none.
  bool FixCaptured(Arguments arguments, FixedIds& fixed) const {
    const size_t before = fixed.size();
    for (const Tensor& argument : arguments) {
      if (argument.ok() && !IsFixed(argument, fixed) &&
          std::ranges::binary_search(input_ids_, argument.handle()->id())) {
        fixed.push_back(argument.handle()->id());
      }
    }
    return fixed.size() > before;
  }

  Results Run(AbstractContext& ctx, Arguments arguments) {
    // A function that is being traced takes from outside whatever this one does.
    if (internal::TraceRecording::Current() != nullptr) {
      for (const uint64_t id : input_ids_) internal::TraceRecording::NoteIdentity(id);
      for (const auto& seen : settings_) internal::TraceRecording::NoteSetting(seen);
    }
    internal::EagerContext* eager = ctx.UnobservedEager();
    if (eager == nullptr || std::ranges::any_of(arguments, LacksBuffer) ||
        MayTakeFromAnotherThread(trace_, arguments)) {
      return Replay(trace_, ctx, arguments);
    }
    BACKTAPE_ASSIGN_OR_RETURN(const auto plan, PlanFor(*eager, arguments.size()));
    if (plan == nullptr) return Replay(trace_, ctx, arguments);
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> results, plan->Run(arguments));
    // A plan makes each result a new tensor, even one that is an argument or an earlier result.
    for (size_t i = 0; i < results.size(); ++i) {
      if (trace_.results[i] < arguments.size()) {
        results[i] = arguments[trace_.results[i]];
      } else if (first_results_[i] != i) {
        results[i] = results[first_results_[i]];
      }
    }
    return results;
  }

 private:
  absl::StatusOr<std::shared_ptr<internal::TracePlan>> PlanFor(internal::EagerContext& eager,
                                                               size_t num_arguments) {
    if (const std::scoped_lock lock(mutex_); plan_ != nullptr && plan_->IsFor(eager)) {
      return plan_;
    }
    BACKTAPE_ASSIGN_OR_RETURN(auto plan, internal::TracePlan::Create(trace_, num_arguments, eager));
    // The former plan goes after the lock.
    const std::scoped_lock lock(mutex_);
    plan_.swap(plan);
    return plan_;
  }

  const Trace trace_;
  const std::vector<uint64_t> input_ids_;
  const std::vector<internal::SeenSetting> settings_;
  const bool made_variables_;
  // For each result, the first position that holds the same value.
  std::vector<size_t> first_results_;
  internal::ForkSafeMutex mutex_;
  std::shared_ptr<internal::TracePlan> plan_;
};

using RecordingPtr = std::shared_ptr<Recording>;

// Whether two recordings of a function run the same ops, and leave the same results null.
bool AreAlike(const Trace& a, const Trace& b) {
  const auto is_null = [](internal::ValueId id) { return id == internal::kNoValue; };
  return std::ranges::equal(a.nodes, b.nodes, {}, &internal::TraceNode::op,
                            &internal::TraceNode::op) &&
         std::ranges::equal(a.results, b.results, {}, is_null, is_null);
}

// Notices a function for which nearly every call makes a new trace.
class RetraceWatch {
 public:
  void NoteReplay() { recent_ <<= 1; }

  // True once at the most.
  bool NoteNewTrace() {
    recent_ = recent_ << 1 | 1;
    return std::popcount(recent_ % (1U << kCalls)) >= kTooMany && !std::exchange(has_told_, true);
  }

  static void Tell(const std::source_location& place) {
    std::fprintf(stderr,
                 "backtape: a traced function has been recorded anew in %d of its last %d calls, "
                 "which is slower than not tracing it; pass it fewer shapes or variables, or raise "
                 "`max_traces`",
                 kTooMany, kCalls);
    if (place.line() != 0) std::fprintf(stderr, " (%s:%u)", place.file_name(), place.line());
    std::fputc('\n', stderr);
  }

 private:
  static constexpr int kCalls = 20;
  static constexpr int kTooMany = 16;

  // A bit per call, which is set for a new trace. The lowest is the last call's.
  uint32_t recent_ = 0;
  bool has_told_ = false;
};

}  // namespace

class TracedFunction::Cache {
 public:
  using Function = std::function<Results(Arguments)>;

  template <typename Body>
  static std::shared_ptr<Cache> Create(Body body, bool is_null, const TraceOptions& options,
                                       std::source_location place) {
    try {
      return std::make_shared<Cache>(is_null ? Function() : Function(std::move(body)), options,
                                     place);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  Cache(Function function, const TraceOptions& options, std::source_location place)
      : function_(std::move(function)), options_(options), place_(place) {}

  Results Call(AbstractContext& ctx, Arguments arguments) {
    if (!function_) return internal::InvalidArgument("TracedFunction: the function is null");
    if (options_.max_traces == 0) {
      return internal::InvalidArgument("TracedFunction: `max_traces` is 0, but must be positive");
    }
    for (const Tensor& argument : arguments) {
      if (!argument.is_null()) BACKTAPE_RETURN_IF_ERROR(argument.status());
    }
    FixedIds fixed;
    while (true) {
      const Signature signature = SignatureOf(ctx, arguments, fixed);
      RecordingPtr recording = Find(signature);
      if (recording == nullptr) {
        const std::scoped_lock lock(recording_mutex_);
        recording = Find(signature);
        if (recording == nullptr) {
          BACKTAPE_ASSIGN_OR_RETURN(recording, Record(ctx, arguments, fixed));
          // Other calls may start only once the new variables have their first values.
          if (recording->made_variables()) return RunFirstCall(*recording, ctx, arguments, fixed);
          Keep(signature, recording);
        }
      }
      if (!recording->FixCaptured(arguments, fixed)) return recording->Run(ctx, arguments);
    }
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    RecordingPtr recording;
    uint64_t last_use = 0;
  };
  // A signature has several recordings if they were made under different settings.
  using Entries = std::multimap<Signature, Entry>;

  // For a function that has made variables, as a lazily built model does. The recording `first`
  // lacks the ops that gave those their first values, so it suits only this call. This runs it, and
  // records the function once more for later calls.
  Results RunFirstCall(const Recording& first, AbstractContext& ctx, Arguments arguments,
                       FixedIds& fixed) {
    const Signature signature = SignatureOf(ctx, arguments, fixed);
    BACKTAPE_ASSIGN_OR_RETURN(const RecordingPtr second, Record(ctx, arguments, fixed));
    if (second->made_variables()) {
      return absl::FailedPreconditionError(
          "a traced function makes a new variable each time it runs, which a replay would not; "
          "make variables outside it, or only in its first run");
    }
    // An argument that the function also captures must be recorded as itself, not as a stand-in.
    // The first run cannot be repeated in that way, since the variables exist by now. So it is used
    // only if a recording with the stand-in and one without have the same ops.
    if (first.FixCaptured(arguments, fixed)) {
      BACKTAPE_ASSIGN_OR_RETURN(const RecordingPtr exact, Record(ctx, arguments, fixed));
      if (!AreAlike(second->trace(), exact->trace())) {
        return absl::FailedPreconditionError(
            "a traced function makes variables, and differentiates an argument that it also takes "
            "from outside; make the variables before the first call, or use only the argument");
      }
    }
    Results results = Replay(first.trace(), ctx, arguments);
    Keep(signature, second);
    return results;
  }

  absl::StatusOr<RecordingPtr> Record(AbstractContext& ctx, Arguments arguments,
                                      const FixedIds& fixed) const {
    internal::TraceContext recorder(ctx, arguments, place_);
    InputLog log(&recorder);
    const ContextScope scope(&log);
    std::vector<Tensor> parameters = recorder.MakeParameters();
    const internal::PooledVector<size_t> first_positions = FirstPositions(arguments);
    for (size_t i = 0; i < arguments.size(); ++i) {
      parameters[i] = IsFixed(arguments[i], fixed) ? arguments[i] : parameters[first_positions[i]];
    }
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> results, function_(parameters));
    // `Finish` takes the handles that are still alive for those that gradients hold.
    parameters.clear();
    BACKTAPE_ASSIGN_OR_RETURN(Trace trace, recorder.Finish(std::move(results)));
    return std::make_shared<Recording>(std::move(trace), recorder.TakeSortedIdentities(),
                                       recorder.SeenSettings(), recorder.made_variables());
  }

  RecordingPtr Find(const Signature& signature) {
    const std::scoped_lock lock(mutex_);
    auto [entry, end] = entries_.equal_range(signature);
    while (entry != end && !entry->second.recording->IsCurrent()) ++entry;
    if (entry == end) return nullptr;
    entry->second.last_use = ++clock_;
    retraces_.NoteReplay();
    return entry->second.recording;
  }

  // Does nothing for a recording that cannot serve another call. One such is that of a function
  // which has left a setting changed, since a replay would not change it.
  void Keep(const Signature& signature, const RecordingPtr& recording) {
    if (CapturesFromAnotherTrace(recording->trace()) || !recording->IsCurrent()) return;
    // Entries are made before the lock and go after it, since both reach the allocator, and their
    // tensors may run a user's deleter.
    Entries added = {{signature, Entry{recording}}};
    Entries::node_type evicted;
    std::unique_lock lock(mutex_);
    if (entries_.size() >= options_.max_traces) {
      evicted = entries_.extract(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    added.begin()->second.last_use = ++clock_;
    entries_.merge(added);
    const bool is_too_often = retraces_.NoteNewTrace();
    lock.unlock();
    if (is_too_often) RetraceWatch::Tell(place_);
  }

  const Function function_;
  const TraceOptions options_;
  const std::source_location place_;

  // The function runs on one thread at a time, where it may call itself with another signature.
  internal::AbandonableMutex recording_mutex_;
  mutable internal::ForkSafeMutex mutex_;
  Entries entries_;
  uint64_t clock_ = 0;
  RetraceWatch retraces_;
};

TracedFunction::TracedFunction(std::function<Results(Arguments)> function,
                               const TraceOptions& options, std::source_location place) {
  const bool is_null = !function;
  cache_ = Cache::Create(std::move(function), is_null, options, place);
}

TracedFunction::TracedFunction(std::function<Tensor(Arguments)> function,
                               const TraceOptions& options, std::source_location place) {
  const bool is_null = !function;
  auto as_list = [one = std::move(function)](Arguments x) { return std::vector<Tensor>{one(x)}; };
  cache_ = Cache::Create(std::move(as_list), is_null, options, place);
}

Results TracedFunction::operator()(Arguments arguments) const {
  return internal::CatchOutOfMemory([&]() -> Results {
    if (cache_ == nullptr) return internal::OutOfMemory();
    return cache_->Call(*CurrentContext(), arguments);
  });
}

size_t TracedFunction::num_traces() const { return cache_ != nullptr ? cache_->size() : 0; }

}  // namespace backtape
