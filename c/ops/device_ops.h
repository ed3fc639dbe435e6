// Moves tensors between devices. device_scope.h says where they are to begin with.

#ifndef BACKTAPE_C_OPS_DEVICE_OPS_H_
#define BACKTAPE_C_OPS_DEVICE_OPS_H_

#include "c/core/device.h"
#include "c/tensor/device_scope.h"  // IWYU pragma: export
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// The same value on `device`, with no copy if it is there already. Its gradient is copied back.
Tensor CopyToDevice(Operand input, const Device& device);

namespace internal {

// Zeros with the dtype, shape and device of `like`, which may be a variable.
Tensor ZerosBeside(const AbstractTensorHandle& like);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_DEVICE_OPS_H_
