#include "c/autodiff/blocks/followed_tensors.h"

#include <algorithm>
#include <new>

#include "c/autodiff/blocks/custom_block.h"
#include "c/autodiff/forward_context.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/dtype.h"
#include "c/eager/announcement.h"
#include "c/eager/delegated_reads.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/forwarding_context.h"
#include "c/experimental/gradients/tape/tape_context.h"

namespace backtape::internal {
namespace {

bool FollowsByItself(const WrappingContext& ctx, const AbstractTensorHandle& tensor) {
  if (const auto* recorder = dynamic_cast<const TapeContext*>(&ctx)) {
    const Tape& tape = *recorder->tape();
    return tape.IsWatched(&tensor) ||
           (recorder->watches_variables() && !tape.used_up() && IsTrainableVariable(tensor));
  }
  if (const auto* forward = dynamic_cast<const ForwardContext*>(&ctx)) {
    return !forward->TangentOf(&tensor).is_null();
  }
  const auto* concealer = dynamic_cast<const ConcealingContext*>(&ctx);
  return concealer != nullptr && concealer->HasDerived(tensor);
}

}  // namespace

void ConcealingContext::NoteDerived(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  const auto is_followed = [&](const AbstractTensorHandle* input) {
    return input != nullptr && (HasDerived(*input) || IsFollowedIn(parent(), *input));
  };
  if (std::ranges::none_of(inputs, is_followed) || GivesConstants(op)) return;
  for (const AbstractTensorHandle* output : outputs) {
    if (IsDifferentiable(output->dtype())) derived_.insert(output->id());
  }
}

bool IsFollowedIn(const AbstractContext* ctx, const AbstractTensorHandle& tensor,
                  const AbstractContext* outer) {
  if (ctx == outer || !IsDifferentiable(tensor.dtype())) return false;
  if (const auto* link = dynamic_cast<const ForwardingContext*>(ctx)) {
    return IsFollowedIn(link->target(), tensor, outer);
  }
  const auto* wrapper = dynamic_cast<const WrappingContext*>(ctx);
  if (wrapper == nullptr) return false;
  const auto* block = dynamic_cast<const CustomBlock*>(wrapper);
  if (block != nullptr && block->HasSeen(tensor)) return false;
  return FollowsByItself(*wrapper, tensor) || IsFollowedIn(wrapper->parent(), tensor, outer);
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
