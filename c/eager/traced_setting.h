// A value on the host that decides which ops a function runs, such as whether a variable is frozen.
//
// A replay runs none of the function's code, and so would miss a change. Therefore a recording
// notes each setting that the function has looked at, and serves only while all are as they were.

#ifndef BACKTAPE_C_EAGER_TRACED_SETTING_H_
#define BACKTAPE_C_EAGER_TRACED_SETTING_H_

#include <atomic>
#include <cstdint>
#include <memory>

namespace backtape::internal {

// Thread-safe. Copies refer to the same setting.
class TracedSetting {
 public:
  // Throws std::bad_alloc.
  explicit TracedSetting(int64_t value) : value_(std::make_shared<std::atomic<int64_t>>(value)) {}

  // Both tell this thread's recordings the value that they find.
  int64_t Get() const;
  void Set(int64_t value) const;

  // Tells no recording.
  int64_t Peek() const { return value_->load(std::memory_order_relaxed); }
  const void* identity() const { return value_.get(); }

 private:
  std::shared_ptr<std::atomic<int64_t>> value_;
};

// What a setting was when a recording first looked at it.
struct SeenSetting {
  bool IsCurrent() const { return setting.Peek() == value; }

  TracedSetting setting;
  int64_t value;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_TRACED_SETTING_H_
