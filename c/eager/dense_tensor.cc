#include "c/eager/dense_tensor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_value.h"
#include "c/eager/following.h"
#include "c/eager/host_reads.h"
#include "c/eager/row_sparse_tensor.h"
#include "c/eager/traced_handle.h"

namespace backtape::internal {
namespace {

absl::StatusOr<size_t> BytesFor(DType dtype, const Shape& shape) {
  if (DTypeSize(dtype) == 0) return InvalidArgument(static_cast<int>(dtype), " is not a dtype");
  if (!IsValidShape(shape)) return CheckShape(shape);
  return NumElements(shape) * DTypeSize(dtype);
}

}  // namespace

absl::StatusOr<RefPtr<DenseTensor>> DenseTensor::Allocate(DType dtype, const Shape& shape,
                                                          const Device& device) {
  BACKTAPE_ASSIGN_OR_RETURN(const size_t bytes, BytesFor(dtype, shape));
  RefPtr<Buffer> buffer = MemoryOf(device).Allocate(bytes);
  if (!buffer) return AllocationFailure(dtype, shape, device);
  return RefPtr<DenseTensor>::Adopt(new DenseTensor(dtype, shape, device, std::move(buffer)));
}

absl::StatusOr<RefPtr<DenseTensor>> DenseTensor::CopyFromHost(DType dtype, const Shape& shape,
                                                              const void* data, size_t num_bytes) {
  BACKTAPE_ASSIGN_OR_RETURN(const size_t needed, BytesFor(dtype, shape));
  if (num_bytes != needed) {
    return InvalidArgument(DTypeName(dtype), shape.ToString(), " holds ", NumElements(shape),
                           " elements (", needed, " bytes), but the data has ",
                           num_bytes / DTypeSize(dtype), " (", num_bytes, " bytes)");
  }
  if (data == nullptr && needed > 0) return InvalidArgument("the data is null");
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> tensor, Allocate(dtype, shape));
  if (dtype == DType::kBool) {
    const auto* bytes = static_cast<const uint8_t*>(data);
    std::transform(bytes, bytes + needed, static_cast<bool*>(tensor->data()),
                   [](uint8_t byte) { return byte != 0; });
  } else if (needed > 0) {
    std::memcpy(tensor->data(), data, needed);
  }
  return tensor;
}

absl::Status DenseTensor::CopyToHost(void* destination) const {
  BACKTAPE_RETURN_IF_ERROR(NoteHostRead(*this));
  return MemoryOf(device()).CopyToHost(*buffer_, num_bytes(), destination);
}

absl::Status AllocationFailure(DType dtype, const Shape& shape, const Device& device) {
  // A device that cannot be used at all has no memory to give either.
  BACKTAPE_RETURN_IF_ERROR(MemoryOf(device).Synchronize());
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory on ", device.name(), " for ", DTypeName(dtype), shape.ToString(),
                   " (", NumElements(shape) * DTypeSize(dtype), " bytes)"));
}

absl::StatusOr<HandlePtr> VariableHandle::Create(const AbstractTensorHandle& value,
                                                 bool trainable) {
  TraceRecording::NoteNewVariable();
  if (const TracedHandle* traced = TracedHandle::Of(&value)) {
    BACKTAPE_ASSIGN_OR_RETURN(const HandlePtr evaluated, traced->Evaluate());
    BACKTAPE_ASSIGN_OR_RETURN(HandlePtr variable, Create(*evaluated, trainable));
    Following::NoteFirstValue(*variable, value);
    return variable;
  }
  if (!IsComputed(value.kind())) {
    return InvalidArgument("a variable's first value must be a tensor that has been computed");
  }
  BACKTAPE_RETURN_IF_ERROR(NoteHostRead(value));
  BACKTAPE_ASSIGN_OR_RETURN(const AbstractTensorHandle* const whole, WithoutSparseRows(value));
  const auto& dense = static_cast<const DenseTensor&>(*whole);
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<Buffer> buffer, BufferFor(dense));
  HandlePtr variable = HandlePtr::Adopt(
      new VariableHandle(dense, std::move(buffer), trainable && IsDifferentiable(value.dtype())));
  Following::NoteFirstValue(*variable, value);
  return variable;
}

absl::StatusOr<RefPtr<Buffer>> VariableHandle::BufferFor(const DenseTensor& value) {
  if (value.buffer()->ClaimForVariables()) return value.buffer();
  const DeviceMemory& memory = MemoryOf(value.device());
  RefPtr<Buffer> copy = memory.Allocate(value.num_bytes());
  if (!copy) return AllocationFailure(value.dtype(), value.shape(), value.device());
  BACKTAPE_RETURN_IF_ERROR(memory.Copy(*value.buffer(), value.num_bytes(), *copy));
  copy->ClaimForVariables();
  return copy;
}

absl::Status VariableHandle::SetTrainable(bool trainable) {
  if (trainable && !IsDifferentiable(dtype())) {
    return InvalidArgument("a variable of ", TypeString(),
                           " cannot be trainable, since that dtype has no gradients");
  }
  training_.Set(trainable ? kTrainable : kFrozen);
  return absl::OkStatus();
}

absl::Status VariableHandle::CopyToHost(void* destination) const {
  if (TraceRecording* recording = TraceRecording::Current()) return recording->RefuseRead(*this);
  BACKTAPE_ASSIGN_OR_RETURN(const auto lock, LockValue(*this));
  return DenseTensor::CopyToHost(destination);
}

}  // namespace backtape::internal
