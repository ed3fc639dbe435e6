// A tensor that is zero outside a few of its rows, as the gradient of an embedding is.
//
// It is an ordinary tensor to every context but the eager one. That keeps it sparse in the few ops
// that have a rule for it (row_sparse_rules.h), and gives any other op its dense form.

#ifndef BACKTAPE_C_EAGER_ROW_SPARSE_TENSOR_H_
#define BACKTAPE_C_EAGER_ROW_SPARSE_TENSOR_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/buffer.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/dense_tensor.h"

namespace backtape::internal {

// It is float32 or float64, has one axis or more, and is not empty. A row is a position on the
// first axis. Entry i says that row `rows()[i]` holds `values()[i]`:
//
//   rows [1, 3, 3], values [[1, 2], [3, 4], [0, 0]]   is   [[0, 0], [1, 2], [0, 0], [3, 4]]
//
// The rows are int64 and rise, except that the last may be repeated, with zeros for its values.
// Such padding spares the host a wait for a GPU, which alone knows how many rows are distinct.
//
// The functions that return handles throw std::bad_alloc.
class RowSparseTensor final : public AbstractTensorHandle {
 public:
  // Null unless `handle` is one.
  static const RowSparseTensor* Of(const AbstractTensorHandle* handle) {
    if (handle == nullptr || handle->kind() != HandleKind::kRowSparse) return nullptr;
    return static_cast<const RowSparseTensor*>(handle);
  }

  // Whether a tensor of this type can be one.
  static bool CanHold(DType dtype, const Shape& shape);

  // Zeros of the type and on the device of `like`, which take no memory.
  static HandlePtr ZerosLike(const AbstractTensorHandle& like);

  // Likewise with the first `num_entries` of `rows` and `values`, whose memory it shares.
  static HandlePtr Like(const AbstractTensorHandle& like, int64_t num_entries,
                        const DenseTensor& rows, const DenseTensor& values);

  // An equal tensor with an id of its own.
  HandlePtr View() const;

  int64_t num_entries() const { return rows_ ? rows_->num_elements() : 0; }
  // Both are null if there are no entries.
  DenseTensor* rows() const { return rows_.get(); }
  DenseTensor* values() const { return values_.get(); }

  // The dense form, which lasts as long as this tensor once it has been made. Null until then.
  DenseTensor* dense() const { return dense_.load(std::memory_order_acquire); }
  // Gives it the memory of `dense`, unless another thread has been quicker. Returns `dense()`.
  DenseTensor& KeepDense(const DenseTensor& dense) const;
  // Makes it if need be. This needs no context, but waits for a GPU.
  absl::StatusOr<DenseTensor*> MakeDense() const;

  absl::Status CopyToHost(void* destination) const override;

 private:
  RowSparseTensor(const AbstractTensorHandle& like, RefPtr<DenseTensor> rows,
                  RefPtr<DenseTensor> values);
  ~RowSparseTensor() override;

  absl::Status SpreadOnHost(void* destination) const;

  const RefPtr<DenseTensor> rows_;
  const RefPtr<DenseTensor> values_;
  mutable std::atomic<DenseTensor*> dense_{nullptr};
};

// For code that reads a tensor's memory: the dense form of a row-sparse tensor, which lasts as long
// as that does, or else `tensor` itself.
absl::StatusOr<const AbstractTensorHandle*> WithoutSparseRows(const AbstractTensorHandle& tensor);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_ROW_SPARSE_TENSOR_H_
