#include "c/eager/trace_recording.h"

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"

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

void TraceRecording::NoteSetting(const SeenSetting& seen) {
  for (TraceRecording* r = Current(); r != nullptr; r = r->outer_) {
    try {
      r->settings_.try_emplace(seen.setting.identity(), seen);
    } catch (const std::bad_alloc&) {
      r->Fail(OutOfMemory());
    }
  }
}

std::vector<SeenSetting> TraceRecording::SeenSettings() const {
  std::vector<SeenSetting> all;
  all.reserve(settings_.size());
  for (const auto& [identity, seen] : settings_) all.push_back(seen);
  return all;
}

}  // namespace backtape::internal
