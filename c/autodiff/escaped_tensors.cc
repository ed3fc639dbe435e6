#include "c/autodiff/escaped_tensors.h"

#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/types/span.h"
#include "c/autodiff/forward_context.h"
#include "c/core/status_macros.h"
#include "c/eager/forwarding_context.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"
#include "c/experimental/gradients/tape/tape_context.h"

namespace backtape::internal {
namespace {

absl::Status Escaped() {
  return absl::FailedPreconditionError(
      "a tensor has left a recomputed block without being returned, and has no derivative; "
      "return it and use that result, or stop its gradient");
}

class EscapedGradient final : public GradientFunction {
 public:
  absl::Status Compute(AbstractContext* /*ctx*/,
                       absl::Span<AbstractTensorHandle* const> /*grad_outputs*/,
                       absl::Span<AbstractTensorHandle*> /*grad_inputs*/) override {
    return Escaped();
  }
};

// Null at the end of the chain.
AbstractContext* Next(AbstractContext* ctx) {
  if (const auto* link = dynamic_cast<ForwardingContext*>(ctx)) return link->target();
  const auto* wrapper = dynamic_cast<WrappingContext*>(ctx);
  return wrapper != nullptr ? wrapper->parent() : nullptr;
}

}  // namespace

bool MayBeFollowed(AbstractContext* ctx, const AbstractTensorHandle& tensor) {
  for (; ctx != nullptr; ctx = Next(ctx)) {
    if (const auto* recorder = dynamic_cast<TapeContext*>(ctx)) {
      if (recorder->tape()->IsWatched(&tensor)) return true;
    } else if (const auto* forward = dynamic_cast<ForwardContext*>(ctx)) {
      if (!forward->TangentOf(&tensor).is_null()) return true;
    } else if (dynamic_cast<SubstitutingContext*>(ctx) != nullptr) {
      return true;
    }
  }
  return false;
}

EscapedTensors*& EscapedTensors::Finishing() {
  static constinit thread_local EscapedTensors* finishing = nullptr;
  return finishing;
}

void EscapedTensors::Add(AbstractTensorHandle& tensor) {
  ObserveDeath(tensor, weak_from_this());
  const std::scoped_lock lock(mutex_);
  tensors_.emplace(tensor.id(), &tensor);
}

bool EscapedTensors::Contains(const AbstractTensorHandle& tensor) const {
  const std::scoped_lock lock(mutex_);
  return tensors_.contains(tensor.id());
}

void EscapedTensors::OnDeath(uint64_t id) noexcept {
  const std::scoped_lock lock(mutex_);
  tensors_.erase(id);
}

absl::Status EscapedTensors::RefuseDerivatives(AbstractContext* ctx, HandleSpan outputs) const {
  // The lock holds up the end of a tensor that is dying, and nothing here takes a reference.
  const std::scoped_lock lock(mutex_);
  for (; ctx != nullptr; ctx = Next(ctx)) {
    if (auto* forward = dynamic_cast<ForwardContext*>(ctx)) {
      for (const auto& [id, tensor] : tensors_) forward->Spoil(*tensor, outputs, Escaped());
    } else if (const auto* recorder = dynamic_cast<TapeContext*>(ctx)) {
      for (const auto& [id, tensor] : tensors_) {
        if (recorder->tape()->IsWatched(tensor)) continue;
        BACKTAPE_RETURN_IF_ERROR(recorder->tape()->RecordOperation(
            {"RecomputeGrad", outputs, {&tensor, 1}, {}}, std::make_unique<EscapedGradient>()));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
