#include "c/tensor/tensor.h"

#include <cstddef>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/placement.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape {

Tensor internal::BytesOn(const Device& device, DType dtype, const Shape& shape, const void* data,
                         size_t num_bytes) {
  return CatchOutOfMemory([&] {
    auto tensor = DenseTensor::CopyFromHost(dtype, shape, data, num_bytes);
    if (tensor.ok() && &device != &CpuDevice()) tensor = Transfer(**tensor, device);
    if (!tensor.ok()) return Tensor(WithPrefix("Constant", tensor.status()));
    return Tensor(HandlePtr(*std::move(tensor)));
  });
}

Tensor Tensor::FromBytes(DType dtype, const Shape& shape, const void* data, size_t num_bytes) {
  return internal::CatchOutOfMemory([&] {
    const absl::StatusOr<const Device*> device = CurrentContext()->device();
    if (!device.ok()) return Tensor(internal::WithPrefix("Constant", device.status()));
    return internal::BytesOn(**device, dtype, shape, data, num_bytes);
  });
}

absl::Status Tensor::status() const {
  if (!is_null()) return failure_.Take();
  return internal::CatchOutOfMemory([] {
    return absl::FailedPreconditionError(
        "the tensor is null: it was never set, was moved from, or is the gradient of a source that "
        "does not reach the target");
  });
}

const Shape& Tensor::NoShape() {
  static const Shape kNoShape;
  return kNoShape;
}

absl::Status Tensor::Read(DType dtype, size_t count, void* destination) const {
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(status());
    if (dtype != handle_->dtype() || std::cmp_not_equal(count, handle_->num_elements())) {
      return internal::InvalidArgument("cannot read a tensor of ", handle_->TypeString(), " as ",
                                       count, " of ", DTypeName(dtype));
    }
    return handle_->CopyToHost(destination);
  });
}

absl::Status Tensor::ReadInto(DType dtype, void* vector, void* (*reserve)(void*, size_t)) const {
  return internal::CatchOutOfMemory([&] {
    return Read(dtype, num_elements(),
                dtype == this->dtype() ? reserve(vector, num_elements()) : nullptr);
  });
}

}  // namespace backtape
