// Collects the tensors whose identity matters to a function that is being traced.
//
// Say that the function captures `c`, and is called with `c` as its argument `x`. Then
// `tape.Watch(c)` must watch `x` too, although no op has taken `c`.

#ifndef BACKTAPE_C_EAGER_IDENTITY_LOG_H_
#define BACKTAPE_C_EAGER_IDENTITY_LOG_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// While one lasts, it gets all that its thread notes. Noting throws std::bad_alloc.
class IdentityLog {
 public:
  IdentityLog() : outer_(std::exchange(innermost_, this)) {}
  IdentityLog(const IdentityLog&) = delete;
  IdentityLog& operator=(const IdentityLog&) = delete;
  ~IdentityLog() { innermost_ = outer_; }

  static bool IsOn() { return innermost_ != nullptr; }

  static void Note(uint64_t id) {
    for (IdentityLog* log = innermost_; log != nullptr; log = log->outer_) log->ids_.push_back(id);
  }

  // Notes those that could have a gradient.
  static void Note(HandleSpan tensors) {
    if (!IsOn()) return;
    for (const AbstractTensorHandle* tensor : tensors) {
      if (tensor != nullptr && IsDifferentiable(tensor->dtype())) Note(tensor->id());
    }
  }

  std::vector<uint64_t> TakeSortedIds() {
    std::ranges::sort(ids_);
    ids_.erase(std::ranges::unique(ids_).begin(), ids_.end());
    return std::move(ids_);
  }

 private:
  static inline constinit thread_local IdentityLog* innermost_ = nullptr;

  IdentityLog* const outer_;
  std::vector<uint64_t> ids_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_IDENTITY_LOG_H_
