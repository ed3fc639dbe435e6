#include "c/eager/traced_setting.h"

#include <atomic>
#include <cstdint>

#include "c/eager/trace_recording.h"

namespace backtape::internal {

int64_t TracedSetting::Get() const {
  const int64_t value = Peek();
  if (TraceRecording::Current() != nullptr) TraceRecording::NoteSetting({*this, value});
  return value;
}

void TracedSetting::Set(int64_t value) const {
  const int64_t before = value_->exchange(value, std::memory_order_relaxed);
  TraceRecording::NoteSetting({*this, before});
}

}  // namespace backtape::internal
