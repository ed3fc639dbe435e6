#include "c/autodiff/recording_scope.h"

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

constinit thread_local RecordingScope* innermost = nullptr;

}  // namespace

RecordingScope::RecordingScope() : outer_(innermost) { innermost = this; }

RecordingScope::~RecordingScope() { innermost = outer_; }

Birthplace::Birthplace() : scope_(innermost) {
  if (scope_ != nullptr) life_ = scope_->life_;
}

absl::Status Birthplace::RefuseInLaterTrace(absl::string_view caller) const {
  if (innermost == nullptr || innermost == scope_ || (scope_ != nullptr && life_.expired())) {
    return absl::OkStatus();
  }
  absl::Status error = CatchOutOfMemory([&] {
    return absl::FailedPreconditionError(
        absl::StrCat(caller,
                     ": it was made outside the traced function that uses it, and would miss that "
                     "function's ops; make it inside, or use it outside"));
  });
  innermost->status_.Update(error);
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
