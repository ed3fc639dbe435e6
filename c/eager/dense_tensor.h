// The handles that the eager context computes with: values in a buffer, and variables.

#ifndef BACKTAPE_C_EAGER_DENSE_TENSOR_H_
#define BACKTAPE_C_EAGER_DENSE_TENSOR_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/buffer.h"
#include "c/core/fork.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/traced_setting.h"

namespace backtape::internal {

class DenseTensor : public AbstractTensorHandle {
 public:
  // `buffer` is on `device`, large enough and aligned for `dtype`.
  DenseTensor(DType dtype, const Shape& shape, const Device& device, RefPtr<Buffer> buffer)
      : DenseTensor(dtype, shape, device, std::move(buffer), HandleKind::kDense) {}

  // Checks `dtype` and `shape`. The contents are uninitialised until the caller writes them.
  static absl::StatusOr<RefPtr<DenseTensor>> Allocate(DType dtype, const Shape& shape,
                                                      const Device& device = CpuDevice());

  // A host tensor with a copy of `data`, which holds `num_bytes`: exactly what the shape needs. Any
  // byte but zero is a true bool.
  static absl::StatusOr<RefPtr<DenseTensor>> CopyFromHost(DType dtype, const Shape& shape,
                                                          const void* data, size_t num_bytes);

  const RefPtr<Buffer>& buffer() const { return buffer_; }
  void* data() const { return buffer_->data(); }

  absl::Status CopyToHost(void* destination) const override;

 protected:
  DenseTensor(DType dtype, const Shape& shape, const Device& device, RefPtr<Buffer> buffer,
              HandleKind kind)
      : AbstractTensorHandle(dtype, shape, device, kind), buffer_(std::move(buffer)) {}

  RefPtr<Buffer> buffer_;
};

// The error for a device that had no room for a tensor.
absl::Status AllocationFailure(DType dtype, const Shape& shape, const Device& device);

// The one mutable handle. It has its value's dtype and shape, and an op takes it only where the
// schema asks for a variable. A tape that watches it sums the gradients of all its reads.
//
// Its buffer is guarded by `mutex()`, which the eager context holds while a kernel runs.
class VariableHandle final : public DenseTensor {
 public:
  // Shares the buffer of `value` until the first update, if `BufferFor` does.
  static absl::StatusOr<HandlePtr> Create(const AbstractTensorHandle& value, bool trainable);

  // The buffer of `value`, or a copy if code outside the library can reach that.
  static absl::StatusOr<RefPtr<Buffer>> BufferFor(const DenseTensor& value);

  bool trainable() const { return training_.Get() == kTrainable; }
  // Whether `SetTrainable(false)` holds. One that was made untrainable is not frozen by that alone:
  // tapes do not watch it by themselves, but an optimizer applies any gradient that it is given.
  bool frozen() const { return training_.Get() == kFrozen; }
  // An error if the dtype has no gradients, and so cannot be trainable.
  absl::Status SetTrainable(bool trainable);

  ForkSafeMutex& mutex() const { return mutex_; }
  // `buffer` is new, was a variable's, or comes from `BufferFor`.
  void set_buffer(RefPtr<Buffer> buffer) {
    buffer->ClaimForVariables();
    buffer_ = std::move(buffer);
  }

  absl::Status CopyToHost(void* destination) const override;

 private:
  enum Training : uint8_t { kUnwatched, kTrainable, kFrozen };

  VariableHandle(const DenseTensor& value, RefPtr<Buffer> buffer, bool trainable)
      : DenseTensor(value.dtype(), value.shape(), value.device(), std::move(buffer),
                    HandleKind::kVariable),
        training_(trainable ? kTrainable : kUnwatched) {}

  mutable ForkSafeMutex mutex_;
  const TracedSetting training_;
};

inline bool IsTrainableVariable(const AbstractTensorHandle& handle) {
  return handle.kind() == HandleKind::kVariable &&
         static_cast<const VariableHandle&>(handle).trainable();
}

inline bool IsFrozenVariable(const AbstractTensorHandle& handle) {
  return handle.kind() == HandleKind::kVariable &&
         static_cast<const VariableHandle&>(handle).frozen();
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_DENSE_TENSOR_H_
