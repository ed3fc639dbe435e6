#include "c/eager/row_sparse_tensor.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/eager/placement.h"

namespace backtape::internal {
namespace {

// The parts of a row-sparse tensor are handles of its own, which no tape has marked.
RefPtr<DenseTensor> PrivateView(const DenseTensor& tensor, const Shape& shape) {
  return RefPtr<DenseTensor>::Adopt(
      new DenseTensor(tensor.dtype(), shape, tensor.device(), tensor.buffer()));
}

absl::StatusOr<RefPtr<DenseTensor>> SharedOrDownloaded(const RefPtr<DenseTensor>& tensor) {
  if (&tensor->device() == &CpuDevice()) return tensor;
  return Transfer(*tensor, CpuDevice());
}

// It adds, as the op that makes the dense form does, so that both give a zero the same sign.
template <typename T>
void AddEntriesToRows(const DenseTensor& rows, const DenseTensor& values, void* destination) {
  const int64_t width = values.num_elements() / rows.num_elements();
  for (int64_t i = 0; i < rows.num_elements(); ++i) {
    const T* const from = static_cast<const T*>(values.data()) + i * width;
    // A caller's memory need not be aligned.
    char* to = static_cast<char*>(destination) +
               static_cast<const int64_t*>(rows.data())[i] * width * sizeof(T);
    for (int64_t j = 0; j < width; ++j, to += sizeof(T)) {
      T sum = 0;
      std::memcpy(&sum, to, sizeof(T));
      sum += from[j];
      std::memcpy(to, &sum, sizeof(T));
    }
  }
}

}  // namespace

RowSparseTensor::RowSparseTensor(const AbstractTensorHandle& like, RefPtr<DenseTensor> rows,
                                 RefPtr<DenseTensor> values)
    : AbstractTensorHandle(like.dtype(), like.shape(), like.device(), HandleKind::kRowSparse),
      rows_(std::move(rows)),
      values_(std::move(values)) {}

RowSparseTensor::~RowSparseTensor() {
  if (DenseTensor* const kept = dense()) kept->Unref();
}

bool RowSparseTensor::CanHold(DType dtype, const Shape& shape) {
  return kFloatTypes.Contains(dtype) && !shape.empty() && NumElements(shape) > 0;
}

HandlePtr RowSparseTensor::ZerosLike(const AbstractTensorHandle& like) {
  return HandlePtr::Adopt(new RowSparseTensor(like, nullptr, nullptr));
}

HandlePtr RowSparseTensor::Like(const AbstractTensorHandle& like, int64_t num_entries,
                                const DenseTensor& rows, const DenseTensor& values) {
  Shape shape = like.shape();
  shape[0] = num_entries;
  return HandlePtr::Adopt(
      new RowSparseTensor(like, PrivateView(rows, {num_entries}), PrivateView(values, shape)));
}

HandlePtr RowSparseTensor::View() const {
  return HandlePtr::Adopt(new RowSparseTensor(*this, rows_, values_));
}

DenseTensor& RowSparseTensor::KeepDense(const DenseTensor& dense) const {
  RefPtr<DenseTensor> view = PrivateView(dense, shape());
  DenseTensor* earlier = nullptr;
  if (!dense_.compare_exchange_strong(earlier, view.get())) return *earlier;
  return *view.release();
}

absl::StatusOr<DenseTensor*> RowSparseTensor::MakeDense() const {
  if (DenseTensor* const kept = dense()) return kept;
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> made, DenseTensor::Allocate(dtype(), shape()));
  BACKTAPE_RETURN_IF_ERROR(SpreadOnHost(made->data()));
  if (&device() != &CpuDevice()) {
    BACKTAPE_ASSIGN_OR_RETURN(made, Transfer(*made, device()));
  }
  return &KeepDense(*made);
}

absl::Status RowSparseTensor::CopyToHost(void* destination) const {
  BACKTAPE_RETURN_IF_ERROR(NoteHostRead(*this));
  return CatchOutOfMemory([&] { return SpreadOnHost(destination); });
}

absl::Status RowSparseTensor::SpreadOnHost(void* destination) const {
  std::memset(destination, 0, num_bytes());
  // Any read reports a device's late error.
  if (num_entries() == 0) return MemoryOf(device()).Synchronize();
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> rows, SharedOrDownloaded(rows_));
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> values, SharedOrDownloaded(values_));
  const auto add = dtype() == DType::kFloat32 ? AddEntriesToRows<float> : AddEntriesToRows<double>;
  add(*rows, *values, destination);
  return absl::OkStatus();
}

absl::StatusOr<const AbstractTensorHandle*> WithoutSparseRows(const AbstractTensorHandle& tensor) {
  const RowSparseTensor* const sparse = RowSparseTensor::Of(&tensor);
  if (sparse == nullptr) return &tensor;
  return sparse->MakeDense();
}

}  // namespace backtape::internal
