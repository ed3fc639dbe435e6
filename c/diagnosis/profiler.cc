#include "c/diagnosis/profiler.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "c/core/buffer.h"
#include "c/core/linux.h"
#include "c/core/status_macros.h"
#include "c/eager/owned_handles.h"

namespace backtape::internal {
namespace {

constexpr absl::string_view kForward = "forward";
constexpr absl::string_view kBackward = "backward";

int64_t Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Waits for the GPU that the tensors of a call are on, if any. They can be on only one.
absl::Status WaitFor(HandleSpan tensors) {
  for (const AbstractTensorHandle* tensor : tensors) {
    if (tensor != nullptr && &tensor->device() != &CpuDevice()) {
      return MemoryOf(tensor->device()).Synchronize();
    }
  }
  return absl::OkStatus();
}

std::string CurrentPass() {
  const GradientStep* step = BackwardScope::CurrentStep();
  if (step == nullptr) return std::string(kForward);
  return step->op_name.empty() ? std::string(kBackward)
                               : absl::StrCat("gradient of ", step->op_name);
}

std::string JsonString(absl::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&json, "\\u%04x", c);
    } else {
      json += c;
    }
  }
  return json + '"';
}

double Microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

}  // namespace

ProfilingContext::ProfilingContext(AbstractContext* parent, const ProfilerOptions& options)
    : WrappingContext(parent), max_events_(options.max_events), epoch_(Now()) {}

absl::Status ProfilingContext::Execute(const OpDef& op, const OpInputs& inputs,
                                       Attributes attributes,
                                       absl::Span<AbstractTensorHandle*> outputs) {
  if (stopped_) return parent()->Execute(op, inputs, attributes, outputs);
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(WaitFor(inputs.handles));
    const int64_t start = Now();
    BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, inputs, attributes, outputs));
    ReleaseGuard guard(outputs);
    BACKTAPE_RETURN_IF_ERROR(WaitFor(outputs.empty() ? inputs.handles : HandleSpan(outputs)));
    guard.Dismiss();
    // The op may have changed state, so it must not fail for want of memory to note it in.
    CatchOutOfMemory([&] {
      Record(op, outputs, start, Now());
      return absl::OkStatus();
    }).IgnoreError();
    return absl::OkStatus();
  });
}

void ProfilingContext::Record(const OpDef& op, HandleSpan outputs, int64_t start, int64_t end) {
  const std::scoped_lock lock(mutex_);
  ++num_ops_;
  auto& [row, totals] = *rows_.try_emplace({std::string(op.name()), CurrentPass()}).first;
  ++totals.calls;
  totals.nanoseconds += end - start;
  if (events_.size() == max_events_) return;
  Event event{&row, start - epoch_, end - start, SystemThreadId(), nullptr};
  if (!outputs.empty()) {
    event.device = &outputs[0]->device();
    event.type = outputs[0]->TypeString();
  }
  events_.push_back(std::move(event));
}

void ProfilingContext::Stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  diagnosis_.reset();
}

absl::StatusOr<std::string> ProfilingContext::Table() const {
  return CatchOutOfMemory([&]() -> absl::StatusOr<std::string> {
    const std::scoped_lock lock(mutex_);
    std::vector<const Rows::value_type*> rows;
    Totals all;
    int op_width = sizeof("total");
    int pass_width = sizeof("pass");
    for (const Rows::value_type& row : rows_) {
      rows.push_back(&row);
      all.calls += row.second.calls;
      all.nanoseconds += row.second.nanoseconds;
      op_width = std::max(op_width, static_cast<int>(row.first.first.size()));
      pass_width = std::max(pass_width, static_cast<int>(row.first.second.size()));
    }
    std::ranges::sort(rows, {}, [](const auto* row) { return -row->second.nanoseconds; });

    std::string table =
        absl::StrFormat("%-*s  %-*s %9s %12s %12s %7s\n", op_width, "op", pass_width, "pass",
                        "calls", "total us", "mean us", "share");
    const auto append = [&](absl::string_view op, absl::string_view pass, const Totals& totals) {
      const double time = Microseconds(totals.nanoseconds);
      absl::StrAppendFormat(&table, "%-*s  %-*s %9d %12.1f %12.2f %6.1f%%\n", op_width, op,
                            pass_width, pass, totals.calls, time,
                            time / static_cast<double>(std::max<int64_t>(totals.calls, 1)),
                            100 * time / Microseconds(std::max<int64_t>(all.nanoseconds, 1)));
    };
    for (const auto* row : rows) append(row->first.first, row->first.second, row->second);
    append("total", "", all);
    return table;
  });
}

absl::StatusOr<std::string> ProfilingContext::ChromeTrace() const {
  return CatchOutOfMemory([&]() -> absl::StatusOr<std::string> {
    const std::scoped_lock lock(mutex_);
    const pid_t process = getpid();
    std::string json = R"({"traceEvents": [)";
    for (const Event& event : events_) {
      const auto& [op, pass] = *event.row;
      absl::StrAppendFormat(
          &json,
          "%s\n"
          R"({"name": %s, "cat": "%s", "ph": "X", "ts": %.3f, "dur": %.3f, "pid": %d, "tid": %d, )"
          R"("args": {"pass": %s)",
          &event == events_.data() ? "" : ",", JsonString(op),
          pass == kForward ? kForward : kBackward, Microseconds(event.start),
          Microseconds(event.duration), process, event.thread, JsonString(pass));
      if (event.device != nullptr) {
        absl::StrAppend(&json, R"(, "output": ")", event.type, R"(", "device": ")",
                        event.device->name(), "\"");
      }
      json += "}}";
    }
    absl::StrAppend(&json, "\n", R"(], "displayTimeUnit": "ns", "otherData": {"dropped_events": )",
                    num_ops_ - events_.size(), "}}\n");
    return json;
  });
}

}  // namespace backtape::internal
