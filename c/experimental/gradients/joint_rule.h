// For an op whose inputs' gradients share their work, so that one rule gives them all.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_JOINT_RULE_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_JOINT_RULE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/status_macros.h"
#include "c/eager/gradients.h"
#include "c/tensor/current_context.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

template <size_t kInputs, size_t kOutputs>
class JointGradient : public GradientFunction {
 public:
  using Upstream = std::array<Tensor, kOutputs>;
  using Gradients = std::array<Tensor, kInputs>;

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) final {
    return CatchOutOfMemory([&] {
      if (grad_inputs.size() != kInputs || grad_outputs.size() != kOutputs) {
        return InvalidArgument("the rule is for ", kInputs, " inputs and ", kOutputs,
                               " outputs, not ", grad_inputs.size(), " and ", grad_outputs.size());
      }
      const BackwardStep* step = backward_step();
      Upstream upstream;
      for (size_t i = 0; i < kOutputs; ++i) {
        upstream[i] =
            Tensor(step != nullptr ? HandlePtr::Adopt(std::exchange(step->grad_outputs[i], nullptr))
                                   : HandlePtr::Share(grad_outputs[i]));
      }
      if (std::ranges::all_of(upstream, &Tensor::is_null)) return absl::OkStatus();
      const ContextScope scope(ctx);
      Gradients gradients = Apply(std::move(upstream));
      for (size_t i = 0; i < kInputs; ++i) {
        if (!Wants(i) || gradients[i].is_null()) continue;
        if (!gradients[i].ok()) return gradients[i].status();
        grad_inputs[i] = std::move(gradients[i]).TakeHandle().release();
      }
      return absl::OkStatus();
    });
  }

 protected:
  explicit JointGradient(const ForwardOperation& op) {
    for (size_t i = 0; i < kInputs; ++i) skips_[i] = op.Skips(i);
  }

  // During `Apply`: whether this input's gradient is of any use.
  bool Wants(size_t input) const { return !skips_[input] && IsWanted(input); }

 private:
  // A null tensor is zero, in `upstream` and in the result. Not all of `upstream` is null.
  virtual Gradients Apply(Upstream upstream) const = 0;

  std::array<bool, kInputs> skips_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_JOINT_RULE_H_
