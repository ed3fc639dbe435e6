#include "c/autodiff/birthplace.h"

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

Birthplace::Birthplace() : recording_(TraceRecording::Current()) {
  if (recording_ != nullptr) life_ = recording_->life();
}

absl::Status Birthplace::RefuseInLaterTrace(absl::string_view caller) const {
  TraceRecording* const current = TraceRecording::Current();
  if (current == nullptr || current == recording_ || (recording_ != nullptr && life_.expired())) {
    return absl::OkStatus();
  }
  absl::Status error = CatchOutOfMemory([&] {
    return absl::FailedPreconditionError(
        absl::StrCat(caller,
                     ": it was made outside the traced function that uses it, and would miss that "
                     "function's ops; make it inside, or use it outside"));
  });
  current->Fail(error);
  return error;
}

absl::Status Birthplace::RefuseInLaterTrace(absl::string_view caller, const Tape& tape,
                                            HandleSpan targets) const {
  for (const AbstractTensorHandle* target : targets) {
    if (!tape.IsWatched(target)) return RefuseInLaterTrace(caller);
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
