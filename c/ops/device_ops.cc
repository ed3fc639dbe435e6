#include "c/ops/device_ops.h"

#include <string>

#include "c/eager/placement.h"
#include "c/ops/array_ops.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

const OpDef& CopyToDeviceOp() {
  static const OpDef& op = DefineOp({
      .name = std::string(kCopyToDevice),
      .summary = "The same value on `device`, or on the current device if that is empty.",
      .inputs = {{"input", kStoredTypes}},
      .attributes = {{"device", ""}},
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .creates = true,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

}  // namespace

OpList DeviceOps() { return {&CopyToDeviceOp()}; }

Tensor ZerosBeside(const AbstractTensorHandle& like) {
  const DeviceScope scope(like.device());
  return Zeros(like.shape(), like.dtype());
}

}  // namespace internal

Tensor CopyToDevice(Operand input, const Device& device) {
  const DeviceScope scope(device);
  return RunOp(internal::CopyToDeviceOp(), {&input, 1}, {""});
}

}  // namespace backtape
