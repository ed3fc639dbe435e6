#include "c/experimental/gradients/tape/unregistered_gradients.h"

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/carried_function.h"
#include "c/eager/owned_handles.h"

namespace backtape::internal {
namespace {

class CarriedGradient final : public GradientFunction {
 public:
  CarriedGradient(const ForwardOperation& op, HandleSpan arguments,
                  const GradientRegistry& registry)
      : registry_(registry) {
    gradient_ = RefPtr<CarriedFunction>::Share(FunctionAmong(op.inputs));
    num_inputs_ = arguments.size();
    saved_.assign(arguments.begin(), arguments.end());
    if (gradient_->saves_outputs())
      saved_.insert(saved_.end(), op.outputs.begin(), op.outputs.end());
    for (AbstractTensorHandle* handle : saved_) handle->Ref();
  }
  CarriedGradient(const CarriedGradient&) = delete;
  CarriedGradient& operator=(const CarriedGradient&) = delete;
  ~CarriedGradient() override { ReleaseAll(absl::MakeSpan(saved_)); }

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    absl::InlinedVector<bool, 16> wanted(num_inputs_);
    for (size_t i = 0; i < num_inputs_; ++i) wanted[i] = IsWanted(i);
    const HandleSpan saved = saved_;
    return gradient_->ComputeGradient(
        ctx, {saved.first(num_inputs_), saved.subspan(num_inputs_), wanted, registry_},
        grad_outputs, grad_inputs.first(num_inputs_));
  }

 private:
  const GradientRegistry& registry_;
  RefPtr<CarriedFunction> gradient_;
  size_t num_inputs_;
  // The inputs, and then any outputs.
  PooledVector<AbstractTensorHandle*> saved_;
};

class FailingGradientFunction final : public GradientFunction {
 public:
  explicit FailingGradientFunction(absl::Status error) : error_(std::move(error)) {}

  absl::Status Compute(AbstractContext* /*ctx*/,
                       absl::Span<AbstractTensorHandle* const> /*grad_outputs*/,
                       absl::Span<AbstractTensorHandle*> /*grad_inputs*/) override {
    return error_;
  }

 private:
  const absl::Status error_;
};

}  // namespace

std::unique_ptr<GradientFunction> FailingGradient(absl::Status error) {
  return std::make_unique<FailingGradientFunction>(std::move(error));
}

absl::StatusOr<GradientRegistry::Entry> UnregisteredGradient(const OpDef& op,
                                                             const GradientRegistry& registry) {
  if (op.carries_function()) {
    // The eager context has refused any call whose last input is no function.
    return GradientRegistry::Entry{[&op, &registry](const ForwardOperation& call) {
      return new CarriedGradient(call, HandleParts(op, call.inputs, call.outputs.size()).arguments,
                                 registry);
    }};
  }
  if (!DeferMissingGradients::active()) return MissingGradient(op.name());
  return GradientRegistry::Entry{[](const ForwardOperation& call) {
    return new FailingGradientFunction(MissingGradient(call.op_name));
  }};
}

}  // namespace backtape::internal
