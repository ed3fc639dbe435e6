// Whether a derivative passes through a tensor. A binding asks before it lets an array library read
// the tensor, since what that computes is a constant to every tape.

#ifndef BACKTAPE_C_AUTODIFF_FOLLOWED_TENSORS_H_
#define BACKTAPE_C_AUTODIFF_FOLLOWED_TENSORS_H_

#include <cstdint>
#include <unordered_set>

#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// A context whose ops the tapes further out learn of only later: a trace's or a recomputed block's.
class ConcealingContext : public WrappingContext {
 public:
  bool keeps_results() const override { return true; }

  // It tracks what its ops have computed from a tensor that is tracked further out.
  Tracking TrackingOf(const AbstractTensorHandle& tensor) const final {
    return derived_.contains(tensor.id()) ? Tracking::kTracked : Tracking::kNone;
  }

 protected:
  using WrappingContext::WrappingContext;

  // Call this after each op. Throws std::bad_alloc.
  void NoteDerived(const OpDef& op, HandleSpan inputs, HandleSpan outputs);

 private:
  std::unordered_set<uint64_t> derived_;
};

// Whether a tape that is recording, or an accumulator, would follow an op on `tensor` in `ctx`.
// Inside a block with a custom gradient, those outside do not follow what that gradient covers.
// `outer`, if it is not null, and the contexts beyond it are not asked.
bool IsFollowedIn(const AbstractContext* ctx, const AbstractTensorHandle& tensor,
                  const AbstractContext* outer = nullptr);

// Whether one that is recording on another thread follows `tensor`, and no block or gradient
// function that is running would answer for a read of it.
bool IsFollowedOnAnotherThread(const AbstractTensorHandle& tensor);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_FOLLOWED_TENSORS_H_
