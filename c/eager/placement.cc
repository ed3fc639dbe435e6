#include "c/eager/placement.h"

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

bool IsOnHost(const AbstractTensorHandle& tensor) { return &tensor.device() == &CpuDevice(); }

bool IsHostScalar(const AbstractTensorHandle& tensor) {
  return tensor.rank() == 0 && IsOnHost(tensor) && tensor.kind() != HandleKind::kVariable;
}

// Learning rates and generators' states stay on the host, and are set from wherever the program
// happens to make its tensors.
bool SetsHostState(const OpDef& op, HandleSpan inputs) {
  return op.assigns_variable() && IsOnHost(*inputs[0]) && !IsTrainableVariable(*inputs[0]);
}

absl::Status MixedDevices(const OpDef& op, const OpInputs& inputs, size_t first, size_t second) {
  const ShapeCall call(op, inputs.handles, {}, {});
  return InvalidArgument(call.Describe(first), " is on ", inputs.handles[first]->device().name(),
                         ", but ", call.Describe(second), " is on ",
                         inputs.handles[second]->device().name(), "; CopyToDevice moves a tensor");
}

}  // namespace

absl::StatusOr<const Device*> ChooseDevice(const OpDef& op, const OpInputs& inputs,
                                           Attributes attributes, DeviceSet& devices) {
  const HandleSpan handles = inputs.handles;
  const auto scoped = [&]() -> absl::StatusOr<const Device*> {
    if (inputs.device != nullptr) return inputs.device;
    return devices.Default();
  };
  for (size_t i = 0; i < attributes.size(); ++i) {
    if (op.schema().attributes[i].role != AttributeRole::kDevice ||
        attributes[i].kind() != AttributeKind::kString)
      continue;
    const std::string& name = attributes[i].AsString();
    return name.empty() ? scoped() : devices.Find(name);
  }
  if (SetsHostState(op, handles)) return &CpuDevice();

  std::optional<size_t> anchor;
  for (size_t i = 0; i < handles.size(); ++i) {
    if (IsHostScalar(*handles[i]) || handles[i]->kind() == HandleKind::kFunction) continue;
    if (!anchor) anchor = i;
    if (&handles[i]->device() != &handles[*anchor]->device()) {
      return MixedDevices(op, inputs, *anchor, i);
    }
  }
  if (anchor) return &handles[*anchor]->device();
  return op.schema().creates || handles.empty() ? scoped() : &CpuDevice();
}

absl::StatusOr<RefPtr<DenseTensor>> Transfer(const DenseTensor& tensor, const Device& device) {
  if (!IsOnHost(tensor) && &device != &CpuDevice()) {
    BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> staged, Transfer(tensor, CpuDevice()));
    return Transfer(*staged, device);
  }
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> copy,
                            DenseTensor::Allocate(tensor.dtype(), tensor.shape(), device));
  const size_t bytes = tensor.num_bytes();
  BACKTAPE_RETURN_IF_ERROR(
      IsOnHost(tensor)
          ? MemoryOf(device).CopyFromHost(tensor.data(), bytes, *copy->buffer())
          : MemoryOf(tensor.device()).CopyToHost(*tensor.buffer(), bytes, copy->data()));
  return copy;
}

}  // namespace backtape::internal
