#include "c/autodiff/followed_tensors.h"

#include <algorithm>
#include <new>

#include "c/core/dtype.h"
#include "c/eager/announcement.h"
#include "c/eager/delegated_reads.h"

namespace backtape::internal {

void ConcealingContext::NoteDerived(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  const auto is_followed = [&](const AbstractTensorHandle* input) {
    return input != nullptr && IsFollowedIn(this, *input);
  };
  if (std::ranges::none_of(inputs, is_followed) || op.gives_constants()) return;
  for (const AbstractTensorHandle* output : outputs) {
    if (IsDifferentiable(output->dtype())) derived_.insert(output->id());
  }
}

bool IsFollowedIn(const AbstractContext* ctx, const AbstractTensorHandle& tensor,
                  const AbstractContext* outer) {
  if (!IsDifferentiable(tensor.dtype())) return false;
  for (; ctx != nullptr && ctx != outer; ctx = ctx->next()) {
    const Tracking tracking = ctx->TrackingOf(tensor);
    if (tracking != Tracking::kNone) return tracking == Tracking::kTracked;
  }
  return false;
}

bool IsFollowedOnAnotherThread(const AbstractTensorHandle& tensor) {
  try {
    return Announcement::IsFollowedElsewhere(tensor) && !DelegatedReads::IsAwaited(tensor);
  } catch (const std::bad_alloc&) {
    // To take the tensor for a constant is the answer that could do harm.
    return true;
  }
}

}  // namespace backtape::internal
