// What the eager layer knows about tensors that stand for values inside a traced function.

#ifndef BACKTAPE_C_EAGER_TRACED_HANDLE_H_
#define BACKTAPE_C_EAGER_TRACED_HANDLE_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape::internal {

// Has a dtype, a shape and a device, but no value.
class TracedHandle : public AbstractTensorHandle {
 public:
  // Null unless `handle` is one.
  static const TracedHandle* Of(const AbstractTensorHandle* handle) {
    if (handle == nullptr || handle->kind() != HandleKind::kTraced) return nullptr;
    return static_cast<const TracedHandle*>(handle);
  }

  // The error for a use outside its trace, which says where it comes from.
  virtual absl::Status OutsideItsTrace() const = 0;

  // Runs what its trace has recorded so far, to give a new variable its first value. The result may
  // belong to an enclosing trace.
  virtual absl::StatusOr<HandlePtr> Evaluate() const = 0;

 protected:
  TracedHandle(DType dtype, const Shape& shape, const Device& device)
      : AbstractTensorHandle(dtype, shape, device, HandleKind::kTraced) {}
};

// While one lasts, its thread is recording a function. It learns what that does with variables
// without running an op.
class TraceRecording {
 public:
  TraceRecording(const TraceRecording&) = delete;
  TraceRecording& operator=(const TraceRecording&) = delete;

  // This thread's innermost, or null.
  static TraceRecording* Current() { return current_; }

  static void NoteNewVariable() {
    for (TraceRecording* r = current_; r != nullptr; r = r->outer_) r->made_variables_ = true;
  }
  bool made_variables() const { return made_variables_; }

  // The error for reading a variable on the host, which would freeze its value.
  virtual absl::Status RefuseRead(const AbstractTensorHandle& variable) = 0;

 protected:
  TraceRecording() : outer_(std::exchange(current_, this)) {}
  ~TraceRecording() { current_ = outer_; }

 private:
  static inline constinit thread_local TraceRecording* current_ = nullptr;

  TraceRecording* const outer_;
  bool made_variables_ = false;
};

// Whether tracing keeps this thread from reading `handle`.
inline bool IsTraced(const AbstractTensorHandle& handle) {
  return TracedHandle::Of(&handle) != nullptr ||
         (handle.kind() == HandleKind::kVariable && TraceRecording::Current() != nullptr);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_TRACED_HANDLE_H_
