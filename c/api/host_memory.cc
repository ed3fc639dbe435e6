#include "c/api/host_memory.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/buffer.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/eager/row_sparse_tensor.h"
#include "c/eager/traced_handle.h"

namespace backtape::internal {

bool CanBorrow(const TensorSpec& spec, const void* data, size_t num_bytes) {
  const size_t element_size = DTypeSize(spec.dtype);
  if (data == nullptr || num_bytes != NumElements(spec.shape) * element_size ||
      reinterpret_cast<uintptr_t>(data) % element_size != 0) {
    return false;
  }
  const auto* bytes = static_cast<const uint8_t*>(data);
  return spec.dtype != DType::kBool ||
         std::all_of(bytes, bytes + num_bytes, [](uint8_t byte) { return byte <= 1; });
}

absl::StatusOr<RefPtr<DenseTensor>> BorrowOrCopy(const TensorSpec& spec, const void* data,
                                                 size_t num_bytes, UserData owner) {
  // Copying also explains what is wrong with data that does not fit the shape.
  if (!CanBorrow(spec, data, num_bytes)) {
    return DenseTensor::CopyFromHost(spec.dtype, spec.shape, data, num_bytes);
  }
  RefPtr<Buffer> buffer = BorrowHostBuffer(data, owner.destructor(), owner.data());
  owner.Dismiss();
  return RefPtr<DenseTensor>::Adopt(
      new DenseTensor(spec.dtype, spec.shape, CpuDevice(), std::move(buffer)));
}

absl::StatusOr<RefPtr<Buffer>> ShowBuffer(const AbstractTensorHandle& tensor) {
  // It refuses to be read, with the reason.
  if (IsTraced(tensor)) return tensor.CopyToHost(nullptr);
  if (tensor.kind() == HandleKind::kVariable) {
    return InvalidArgument("a variable's memory cannot be shared: read the variable first");
  }
  if (!IsComputed(tensor.kind())) {
    return InvalidArgument("the tensor (", tensor.TypeString(), ") has no value in memory");
  }
  BACKTAPE_RETURN_IF_ERROR(NoteHostRead(tensor));
  BACKTAPE_ASSIGN_OR_RETURN(const AbstractTensorHandle* const whole, WithoutSparseRows(tensor));
  const RefPtr<Buffer>& buffer = static_cast<const DenseTensor&>(*whole).buffer();
  buffer->MarkReadOnly();
  return buffer;
}

absl::StatusOr<void*> ShowData(const AbstractTensorHandle& tensor) {
  if (&tensor.device() != &CpuDevice()) {
    return InvalidArgument("the tensor (", tensor.TypeString(), ") is on ", tensor.device().name(),
                           ", and not in host memory");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<Buffer> buffer, ShowBuffer(tensor));
  return buffer->data();
}

void NormalizeBools(void* data, size_t count) {
  auto* bytes = static_cast<uint8_t*>(data);
  std::transform(bytes, bytes + count, bytes, [](uint8_t byte) { return byte != 0; });
}

}  // namespace backtape::internal
