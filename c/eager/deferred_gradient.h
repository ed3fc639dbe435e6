// A gradient that is zero almost everywhere, such as a gather's or a slice's.

#ifndef BACKTAPE_C_EAGER_DEFERRED_GRADIENT_H_
#define BACKTAPE_C_EAGER_DEFERRED_GRADIENT_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape::internal {

// Holds only the values and where they go, and has the dtype and shape of the whole gradient. A
// rule may return one to a tape, which adds it in place: n slices of a tensor then cost their own
// size in the backward pass, not n times the tensor's. It never leaves the tape.
class DeferredGradient : public AbstractTensorHandle {
 public:
  // `sum` plus this gradient, in the memory of `sum` if nothing else uses that. Null means zero,
  // and gives a dense result. Otherwise `sum` and the result may be deferred, and this is used up.
  virtual absl::StatusOr<HandlePtr> AddTo(AbstractContext* ctx, HandlePtr sum) const = 0;

  // Likewise for the gradient of a variable. If that has only whole rows, then a null `sum` gives a
  // row-sparse result, and no dense sum is made on the way to it.
  virtual absl::StatusOr<HandlePtr> AddKeepingRows(AbstractContext* ctx, HandlePtr sum) const {
    return AddTo(ctx, std::move(sum));
  }

  absl::Status CopyToHost(void* /*destination*/) const final {
    return absl::InternalError("a deferred gradient was read before it was made dense");
  }

 protected:
  DeferredGradient(DType dtype, const Shape& shape, const Device& device)
      : AbstractTensorHandle(dtype, shape, device, HandleKind::kDeferred) {}
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_DEFERRED_GRADIENT_H_
