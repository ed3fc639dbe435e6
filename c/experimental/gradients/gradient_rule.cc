#include "c/experimental/gradients/gradient_rule.h"

#include <cstddef>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_gradient.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {

absl::Status RuleGradient::Compute(AbstractContext* ctx,
                                   absl::Span<AbstractTensorHandle* const> grad_outputs,
                                   absl::Span<AbstractTensorHandle*> grad_inputs) {
  return CatchOutOfMemory([&] {
    if (grad_inputs.size() != num_rules_) [[unlikely]] {
      return InvalidArgument("there are ", num_rules_, " rules for ", grad_inputs.size(),
                             " inputs");
    }
    if (grad_outputs.size() == 1) {
      Tensor upstream;
      return ComputeWith(ctx, grad_outputs, {&upstream, 1}, grad_inputs);
    }
    PooledVector<Tensor> upstream(grad_outputs.size());
    return ComputeWith(ctx, grad_outputs, absl::MakeSpan(upstream), grad_inputs);
  });
}

inline absl::Status RuleGradient::ComputeWith(AbstractContext* ctx,
                                              absl::Span<AbstractTensorHandle* const> grad_outputs,
                                              absl::Span<Tensor> upstream,
                                              absl::Span<AbstractTensorHandle*> grad_inputs) {
  // A function that the tape called may pass the call on to this one, which then has no step.
  const BackwardStep* step = backward_step();
  bool all_zero = true;
  for (size_t i = 0; i < upstream.size(); ++i) {
    upstream[i] =
        Tensor(step != nullptr ? HandlePtr::Adopt(std::exchange(step->grad_outputs[i], nullptr))
                               : HandlePtr::Share(grad_outputs[i]));
    all_zero &= !upstream[i].ok();
  }
  if (all_zero) return absl::OkStatus();

  size_t end = grad_inputs.size();
  while (end > 0 && !IsWanted(end - 1)) --end;
  const ContextScope scope(ctx);
  for (size_t i = 0; i < end; ++i) {
    if (!IsWanted(i)) continue;
    Tensor result = Apply(i, upstream, /*is_last=*/i + 1 == end);
    if (result.is_null()) continue;
    if (!result.ok()) return result.status();
    HandlePtr gradient = std::move(result).TakeHandle();
    if (step == nullptr && gradient->kind() == HandleKind::kDeferred) {
      BACKTAPE_ASSIGN_OR_RETURN(gradient,
                                static_cast<DeferredGradient&>(*gradient).AddTo(ctx, nullptr));
    }
    grad_inputs[i] = gradient.release();
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
