// The fact that a thread is tracing a function, for the code that runs meanwhile and has no context
// to ask. The tracer sees the function's ops through its context, and learns the rest from here.

#ifndef BACKTAPE_C_EAGER_TRACE_RECORDING_H_
#define BACKTAPE_C_EAGER_TRACE_RECORDING_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/thread_state.h"
#include "c/eager/traced_setting.h"

namespace backtape::internal {

// While one lasts, its thread is recording a function. Recordings nest when one traced function
// calls another, and each `Note` function tells all of them.
class TraceRecording {
 public:
  TraceRecording(const TraceRecording&) = delete;
  TraceRecording& operator=(const TraceRecording&) = delete;

  // This thread's innermost, or null.
  static TraceRecording* Current() { return thread_state.recording; }

  static void NoteNewVariable();
  bool made_variables() const { return made_variables_; }

  // Notes a tensor whose identity matters to the function. Say that the function captures `c`, and
  // is also called with `c` as its argument `x`. Then `tape.Watch(c)` must watch `x` too, although
  // no op has taken `c`. These throw std::bad_alloc.
  static void NoteIdentity(uint64_t id) {
    if (Current() != nullptr) [[unlikely]] {
      Current()->AddIdentity(id);
    }
  }
  // Only those that could have a gradient.
  static void NoteIdentities(HandleSpan tensors);
  std::vector<uint64_t> TakeSortedIdentities();

  // Only the first note on a setting counts. If memory runs out, the recording fails.
  static void NoteSetting(const SeenSetting& seen);
  std::vector<SeenSetting> SeenSettings() const;

  // Has the traced call fail with `error`, even if the function ignores it. The first error counts.
  virtual void Fail(const absl::Status& error) = 0;

  // The error for reading a variable on the host, which would freeze its value into the trace.
  virtual absl::Status RefuseRead(const AbstractTensorHandle& variable) = 0;

  // Expires when the recording ends.
  std::weak_ptr<const void> life() const { return life_; }

 protected:
  TraceRecording();
  ~TraceRecording();

 private:
  void AddIdentity(uint64_t id);

  // First, since making it may throw, and the thread's state must then be as it was.
  const std::shared_ptr<const void> life_ = std::make_shared<bool>();
  TraceRecording* const outer_;
  bool made_variables_ = false;
  std::vector<uint64_t> identities_;
  std::map<const void*, SeenSetting> settings_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_TRACE_RECORDING_H_
