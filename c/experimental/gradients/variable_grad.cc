#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/gradients.h"
#include "c/experimental/gradients/rule_helpers.h"

namespace backtape {

namespace {

// A read passes its gradient to the variable.
class ReadGradient final : public GradientFunction {
 public:
  absl::Status Compute(AbstractContext* /*ctx*/, HandleSpan grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    if (grad_outputs.size() != 1 || grad_inputs.size() != 1) {
      return absl::InvalidArgumentError("a read has one input and one output");
    }
    grad_inputs[0] = HandlePtr::Share(grad_outputs[0]).release();
    return absl::OkStatus();
  }

 private:
  bool PassesGradientOn() const override { return true; }
};

GradientFunction* ReadRegisterer(const ForwardOperation& /*op*/) { return new ReadGradient; }

}  // namespace

// Nothing flows through an assignment.
absl::Status internal::RegisterVariableGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"AssignAddVariableOp", nullptr},
                                    {"AssignSubVariableOp", nullptr},
                                    {"AssignVariableOp", nullptr},
                                    {"ReadVariableOp", ReadRegisterer},
                                    {"SwapVariables", nullptr},
                                });
}

}  // namespace backtape
