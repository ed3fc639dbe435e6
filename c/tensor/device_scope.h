// Where tensors live.
//
// An op runs on the device of its inputs, which must agree, except that a scalar on the CPU goes
// with any device. New tensors (`Constant`, `Fill`, random draws) go to the current device: that of
// the innermost `DeviceScope`, or else the default one.

#ifndef BACKTAPE_C_TENSOR_DEVICE_SCOPE_H_
#define BACKTAPE_C_TENSOR_DEVICE_SCOPE_H_

#include <cstddef>

#include "c/core/device.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/placing_context.h"
#include "c/tensor/current_context.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Makes a device current on this thread while the scope lasts. Recording tapes go on recording.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device) : context_(nullptr, device) { entry_.Wrap(&context_); }

 private:
  internal::PlacingContext context_;
  internal::ContextEntry entry_;
};

namespace internal {

// As `Tensor::FromBytes`, but on `device`. It needs no context.
Tensor BytesOn(const Device& device, DType dtype, const Shape& shape, const void* data,
               size_t num_bytes);

template <Element T>
Tensor HostScalar(T value) {
  return BytesOn(CpuDevice(), DTypeOf<T>(), {}, &value, sizeof(T));
}

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_TENSOR_DEVICE_SCOPE_H_
