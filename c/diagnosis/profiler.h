// Times each op, forward and backward.
//
//   Profiler profiler;  // Times this thread's ops until it stops or goes out of scope.
//   TrainingStep();
//   absl::StatusOr<std::string> table = profiler.Table();
//
// It waits for a GPU before and after each op, so a time is that of the op's own work there, and
// the whole runs more slowly than it otherwise would.

#ifndef BACKTAPE_C_DIAGNOSIS_PROFILER_H_
#define BACKTAPE_C_DIAGNOSIS_PROFILER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/core/fork.h"
#include "c/eager/abstract_context.h"
#include "c/eager/origins.h"
#include "c/tensor/current_context.h"

namespace backtape {

struct ProfilerOptions {
  // The trace has only the first ops, about 100 bytes for each. The table counts all of them.
  size_t max_events = 100000;
};

namespace internal {

// Thread-safe.
class ProfilingContext final : public WrappingContext {
 public:
  ProfilingContext(AbstractContext* parent, const ProfilerOptions& options);

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  // From then on it only passes ops on.
  void Stop();

  absl::StatusOr<std::string> Table() const;
  absl::StatusOr<std::string> ChromeTrace() const;

 private:
  struct Totals {
    int64_t calls = 0;
    int64_t nanoseconds = 0;
  };
  // By op and pass, which is "forward", "backward" or "gradient of <op>".
  using Rows = std::map<std::pair<std::string, std::string>, Totals>;

  struct Event {
    const Rows::key_type* row;
    // In nanoseconds.
    int64_t start;
    int64_t duration;
    int64_t thread;
    // Those of the first output, if there is one.
    const Device* device;
    std::string type;
  };

  void Record(const OpDef& op, HandleSpan outputs, int64_t start, int64_t end);

  const size_t max_events_;
  const int64_t epoch_;
  std::atomic<bool> stopped_{false};
  mutable ForkSafeMutex mutex_;
  std::optional<Diagnosis> diagnosis_{std::in_place};
  Rows rows_;
  std::vector<Event> events_;
  size_t num_ops_ = 0;
};

}  // namespace internal

// Belongs to the thread that made it. Ops that fail are left out. A time includes the work of tapes
// that began before the profiler.
class Profiler {
 public:
  explicit Profiler(const ProfilerOptions& options = {}) : context_(nullptr, options) {
    entry_.Wrap(&context_);
  }

  // For good.
  void Stop() {
    entry_.Leave();
    context_.Stop();
  }

  // Text with a line per op and pass, the longest in total first.
  absl::StatusOr<std::string> Table() const { return context_.Table(); }

  // JSON with an event per op, for Perfetto or chrome://tracing.
  absl::StatusOr<std::string> ChromeTrace() const { return context_.ChromeTrace(); }

 private:
  internal::ProfilingContext context_;
  internal::ContextEntry entry_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_DIAGNOSIS_PROFILER_H_
