// Keeps arrays of owned handles from leaking on error paths.

#ifndef BACKTAPE_C_EAGER_OWNED_HANDLES_H_
#define BACKTAPE_C_EAGER_OWNED_HANDLES_H_

#include <cstddef>
#include <utility>

#include "absl/types/span.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape::internal {

// Drops each handle that is not null, and leaves null behind.
[[gnu::always_inline]] inline void ReleaseAll(absl::Span<AbstractTensorHandle*> handles) {
  for (AbstractTensorHandle*& handle : handles) {
    if (handle != nullptr) std::exchange(handle, nullptr)->Unref();
  }
}

// Releases what `handles` holds at the end of the scope, unless dismissed first.
class ReleaseGuard {
 public:
  explicit ReleaseGuard(absl::Span<AbstractTensorHandle*> handles) : handles_(handles) {}
  ReleaseGuard(const ReleaseGuard&) = delete;
  ReleaseGuard& operator=(const ReleaseGuard&) = delete;
  [[gnu::always_inline]] ~ReleaseGuard() { ReleaseAll(handles_); }

  void Dismiss() { handles_ = {}; }

 private:
  absl::Span<AbstractTensorHandle*> handles_;
};

inline void SetAllNull(absl::Span<AbstractTensorHandle*> handles) {
  // One output is the common case, and a loop would compile to a call of memset.
  if (handles.size() == 1) {
    handles[0] = nullptr;
    return;
  }
  for (AbstractTensorHandle*& handle : handles) handle = nullptr;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_OWNED_HANDLES_H_
