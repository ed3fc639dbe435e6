#include "c/autodiff/traced_function.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "c/autodiff/trace.h"
#include "c/autodiff/trace_context.h"
#include "c/autodiff/trace_plan.h"
#include "c/autodiff/trace_replay.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/eager_context.h"
#include "c/eager/forwarding_context.h"
#include "c/eager/placing_context.h"
#include "c/eager/traced_handle.h"
#include "c/ops/current_context.h"

namespace backtape {
namespace {

using internal::HandleKind;
using internal::Trace;
using Arguments = absl::Span<const Tensor>;
using Results = absl::StatusOr<std::vector<Tensor>>;
using Signature = internal::PooledVector<uint64_t>;

Signature SignatureOf(const AbstractContext& ctx, Arguments arguments) {
  Signature signature = {reinterpret_cast<uintptr_t>(ctx.device().value_or(nullptr))};
  for (const Tensor& argument : arguments) {
    const bool is_variable = argument.ok() && argument.handle()->kind() == HandleKind::kVariable;
    signature.insert(
        signature.end(),
        {is_variable ? argument.handle()->id() : 0, static_cast<uint64_t>(argument.dtype()),
         reinterpret_cast<uintptr_t>(&argument.device()), argument.shape().size()});
    signature.insert(signature.end(), argument.shape().begin(), argument.shape().end());
  }
  return signature;
}

// Null if anything but device scopes, which a trace has resolved, stands before the eager context.
internal::EagerContext* AsEager(AbstractContext* ctx) {
  while (true) {
    if (auto* eager = dynamic_cast<internal::EagerContext*>(ctx)) return eager;
    if (const auto* link = dynamic_cast<internal::ForwardingContext*>(ctx)) {
      ctx = link->target();
    } else if (const auto* scope = dynamic_cast<internal::PlacingContext*>(ctx)) {
      ctx = scope->parent();
    } else {
      return nullptr;
    }
  }
}

bool LacksBuffer(const Tensor& tensor) {
  return tensor.ok() && tensor.handle()->kind() > HandleKind::kVariable;
}

// Such a trace is good only while the other is being recorded.
bool CapturesFromAnotherTrace(const Trace& trace) {
  return std::ranges::any_of(trace.values, [](const internal::TraceValue& value) {
    return internal::TracedHandle::Of(value.known.get()) != nullptr;
  });
}

// One signature's trace, with a plan for the eager context that it last ran in.
class CachedTrace {
 public:
  explicit CachedTrace(Trace trace) : trace_(std::move(trace)) {}

  Results Run(AbstractContext& ctx, Arguments arguments) {
    internal::EagerContext* eager = AsEager(&ctx);
    if (eager == nullptr || std::ranges::any_of(arguments, LacksBuffer)) {
      return Replay(trace_, ctx, arguments);
    }
    BACKTAPE_ASSIGN_OR_RETURN(const auto plan, PlanFor(*eager, arguments.size()));
    return plan != nullptr ? plan->Run(arguments) : Replay(trace_, ctx, arguments);
  }

 private:
  absl::StatusOr<std::shared_ptr<internal::TracePlan>> PlanFor(internal::EagerContext& eager,
                                                               size_t num_arguments) {
    const std::scoped_lock lock(mutex_);
    if (plan_ == nullptr || !plan_->IsFor(eager)) {
      BACKTAPE_ASSIGN_OR_RETURN(plan_, internal::TracePlan::Create(trace_, num_arguments, eager));
    }
    return plan_;
  }

  const Trace trace_;
  // Making a plan folds constants, which may run a user's kernel.
  internal::AbandonableMutex mutex_;
  std::shared_ptr<internal::TracePlan> plan_;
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
    const Signature signature = SignatureOf(ctx, arguments);
    if (const auto cached = Find(signature)) return cached->Run(ctx, arguments);
    return RecordAndRun(signature, ctx, arguments);
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    std::shared_ptr<CachedTrace> trace;
    uint64_t last_use = 0;
  };

  struct Recording {
    Trace trace;
    bool made_variables;
  };

  Results RecordAndRun(const Signature& signature, AbstractContext& ctx, Arguments arguments) {
    std::unique_lock lock(recording_mutex_);
    std::shared_ptr<CachedTrace> cached = Find(signature);
    if (cached != nullptr) {
      lock.unlock();
      return cached->Run(ctx, arguments);
    }
    BACKTAPE_ASSIGN_OR_RETURN(Recording first, Record(ctx, arguments));
    if (first.made_variables) {
      // Their first values are no part of later calls, which may start only once these are set.
      BACKTAPE_ASSIGN_OR_RETURN(Recording second, Record(ctx, arguments));
      if (second.made_variables) {
        return absl::FailedPreconditionError(
            "a traced function makes a new variable each time it runs, which a replay would not; "
            "make variables outside it, or only in its first run");
      }
      Results results = Replay(first.trace, ctx, arguments);
      Keep(signature, second.trace);
      return results;
    }
    cached = Keep(signature, first.trace);
    lock.unlock();
    return cached != nullptr ? cached->Run(ctx, arguments) : Replay(first.trace, ctx, arguments);
  }

  absl::StatusOr<Recording> Record(AbstractContext& ctx, Arguments arguments) const {
    internal::TraceContext recorder(ctx, arguments, place_);
    const ContextScope scope(&recorder);
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> results, function_(recorder.MakeParameters()));
    BACKTAPE_ASSIGN_OR_RETURN(Trace trace, recorder.Finish(std::move(results)));
    return Recording{std::move(trace), recorder.made_variables()};
  }

  std::shared_ptr<CachedTrace> Find(const Signature& signature) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(signature);
    if (entry == entries_.end()) return nullptr;
    entry->second.last_use = ++clock_;
    return entry->second.trace;
  }

  // Takes `trace`, unless it cannot serve another call. Then the result is null.
  std::shared_ptr<CachedTrace> Keep(const Signature& signature, Trace& trace) {
    if (CapturesFromAnotherTrace(trace)) return nullptr;
    auto cached = std::make_shared<CachedTrace>(std::move(trace));
    // It goes after the lock, since its tensors may run a user's deleter.
    std::shared_ptr<CachedTrace> evicted;
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= options_.max_traces) {
      const auto oldest = std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; });
      evicted = std::move(oldest->second.trace);
      entries_.erase(oldest);
    }
    entries_.try_emplace(signature, Entry{cached, ++clock_});
    return cached;
  }

  const Function function_;
  const TraceOptions options_;
  const std::source_location place_;

  // The function runs on one thread at a time, where it may call itself with another signature.
  internal::AbandonableMutex recording_mutex_;
  mutable internal::ForkSafeMutex mutex_;
  std::map<Signature, Entry> entries_;
  uint64_t clock_ = 0;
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
