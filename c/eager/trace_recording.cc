#include "c/eager/trace_recording.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace backtape::internal {

TraceRecording::TraceRecording() : outer_(std::exchange(thread_state.recording, this)) {}

TraceRecording::~TraceRecording() { thread_state.recording = outer_; }

void TraceRecording::NoteNewVariable() {
  for (TraceRecording* r = Current(); r != nullptr; r = r->outer_) r->made_variables_ = true;
}

void TraceRecording::AddIdentity(uint64_t id) {
  for (TraceRecording* r = this; r != nullptr; r = r->outer_) r->identities_.push_back(id);
}

void TraceRecording::NoteIdentities(HandleSpan tensors) {
  if (Current() == nullptr) return;
  for (const AbstractTensorHandle* tensor : tensors) {
    if (tensor != nullptr && IsDifferentiable(tensor->dtype())) NoteIdentity(tensor->id());
  }
}

std::vector<uint64_t> TraceRecording::TakeSortedIdentities() {
  std::ranges::sort(identities_);
  identities_.erase(std::ranges::unique(identities_).begin(), identities_.end());
  return std::move(identities_);
}

}  // namespace backtape::internal
