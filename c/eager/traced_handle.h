// What the eager layer knows about tensors that stand for values inside a traced function.

#ifndef BACKTAPE_C_EAGER_TRACED_HANDLE_H_
#define BACKTAPE_C_EAGER_TRACED_HANDLE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/trace_recording.h"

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

// Whether tracing keeps this thread from reading `handle`.
inline bool IsTraced(const AbstractTensorHandle& handle) {
  return TracedHandle::Of(&handle) != nullptr ||
         (handle.kind() == HandleKind::kVariable && TraceRecording::Current() != nullptr);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_TRACED_HANDLE_H_
