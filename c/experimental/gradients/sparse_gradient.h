// The deferred gradients of gathers and slices.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_SPARSE_GRADIENT_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_SPARSE_GRADIENT_H_

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "c/eager/deferred_gradient.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

class RowsGradient;

// Every deferred gradient is one of these. Adding to one gives another, which counts its terms, so
// that a sum of many can go on in double precision.
class SparseGradient : public DeferredGradient {
 public:
  absl::StatusOr<HandlePtr> AddTo(AbstractContext* ctx, HandlePtr sum) const override;

  // `sum` plus this gradient, in the dtype of `sum`, which may be wider than the gradient's own.
  virtual Tensor AddInto(Tensor sum) const = 0;

  // How many gathers' and slices' gradients this one is the sum of.
  virtual int64_t num_terms() const { return 1; }

  // Null unless it comes from `DeferRows`.
  virtual const RowsGradient* AsRows() const { return nullptr; }

 protected:
  using DeferredGradient::DeferredGradient;
};

// A deferred gradient of `shape`, with the dtype of `values`. `add(sum, values)` puts the values
// into a tensor of that shape, with an op that may overwrite it. Both come in one dtype.
template <typename Add>
Tensor Defer(const Shape& shape, Tensor values, Add add) {
  class Deferred final : public SparseGradient {
   public:
    Deferred(const Shape& shape, Tensor values, Add add)
        : SparseGradient(values.dtype(), shape, values.device()),
          values_(std::move(values)),
          add_(std::move(add)) {}

    Tensor AddInto(Tensor sum) const override {
      if (!sum.ok()) return sum;
      const Tensor values = AsDType(values_, sum.dtype());
      return add_(std::move(sum), values);
    }

   private:
    Tensor values_;
    Add add_;
  };
  if (!values.ok()) return values;
  return Tensor(HandlePtr::Adopt(new Deferred(shape, std::move(values), std::move(add))));
}

// The deferred gradient of a gather along the first axis of a tensor of `shape`: `values` at the
// rows `indices`. A variable gets a row-sparse tensor from any number of these.
Tensor DeferRows(const Shape& shape, Tensor indices, Tensor values);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_SPARSE_GRADIENT_H_
