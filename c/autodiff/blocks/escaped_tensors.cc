#include "c/autodiff/blocks/escaped_tensors.h"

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

class EscapedGradient final : public GradientFunction {
 public:
  absl::Status Compute(AbstractContext* /*ctx*/,
                       absl::Span<AbstractTensorHandle* const> /*grad_outputs*/,
                       absl::Span<AbstractTensorHandle*> /*grad_inputs*/) override {
    return CutDerivative(Route::kRecomputedBlock);
  }
};

class CutBlockGradient final : public BlockGradient {
 public:
  explicit CutBlockGradient(Route route) : BlockGradient(/*saves_outputs=*/false), route_(route) {}

  absl::Status Compute(AbstractContext* /*ctx*/, const BlockCall& /*call*/,
                       HandleSpan /*grad_outputs*/,
                       absl::Span<AbstractTensorHandle*> /*grad_inputs*/) const override {
    return CutDerivative(route_);
  }

 private:
  const Route route_;
};

// Null at the end of the chain.
AbstractContext* Next(AbstractContext* ctx) {
  if (const auto* link = dynamic_cast<ForwardingContext*>(ctx)) return link->target();
  const auto* wrapper = dynamic_cast<WrappingContext*>(ctx);
  return wrapper != nullptr ? wrapper->parent() : nullptr;
}

}  // namespace

RefPtr<BlockGradient> RefusingGradient(Route route) {
  return RefPtr<BlockGradient>::Adopt(new CutBlockGradient(route));
}

absl::Status RefuseDerivatives(AbstractContext* ctx, AbstractTensorHandle& tensor,
                               HandleSpan causes) {
  AbstractTensorHandle* const output = &tensor;
  for (; ctx != nullptr; ctx = Next(ctx)) {
    if (auto* recorder = dynamic_cast<OpRecorder*>(ctx)) {
      // The contexts beyond it learn of this from the recorder.
      recorder->NoteEscape(tensor, causes);
      break;
    }
    if (auto* forward = dynamic_cast<ForwardContext*>(ctx)) {
      forward->Spoil(tensor, causes, CutDerivative(Route::kRecomputedBlock));
    } else if (const auto* recording = dynamic_cast<TapeContext*>(ctx)) {
      if (recording->tape()->IsWatched(output)) continue;
      BACKTAPE_RETURN_IF_ERROR(recording->tape()->RecordOperation(
          {"RecomputeGrad", causes, {&output, 1}, {}}, std::make_unique<EscapedGradient>()));
    }
  }
  return absl::OkStatus();
}

void EscapedTensors::Add(AbstractTensorHandle& tensor) {
  ObserveDeath(tensor, weak_from_this());
  const std::scoped_lock lock(mutex_);
  tensors_.emplace(tensor.id(), &tensor);
}

void EscapedTensors::OnDeath(uint64_t id) noexcept {
  const std::scoped_lock lock(mutex_);
  tensors_.erase(id);
}

absl::Status EscapedTensors::ForEach(
    absl::FunctionRef<absl::Status(AbstractTensorHandle&)> visit) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, tensor] : tensors_) BACKTAPE_RETURN_IF_ERROR(visit(*tensor));
  return absl::OkStatus();
}

}  // namespace backtape::internal
