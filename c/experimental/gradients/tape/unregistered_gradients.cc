#include "c/experimental/gradients/tape/unregistered_gradients.h"

#include <cstddef>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/owned_handles.h"

namespace backtape::internal {
namespace {

class BlockGradientFunction final : public GradientFunction {
 public:
  BlockGradientFunction(const ForwardOperation& op, const GradientRegistry& registry)
      : registry_(registry) {
    const BlockArguments arguments(op.inputs, op.attrs);
    gradient_ = RefPtr<BlockGradient>::Share(arguments.gradient);
    num_inputs_ = arguments.inputs.size();
    saved_.assign(arguments.inputs.begin(), arguments.inputs.end());
    if (gradient_->saves_outputs())
      saved_.insert(saved_.end(), op.outputs.begin(), op.outputs.end());
    for (AbstractTensorHandle* handle : saved_) handle->Ref();
  }
  BlockGradientFunction(const BlockGradientFunction&) = delete;
  BlockGradientFunction& operator=(const BlockGradientFunction&) = delete;
  ~BlockGradientFunction() override { ReleaseAll(absl::MakeSpan(saved_)); }

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    absl::InlinedVector<bool, 16> wanted(num_inputs_);
    for (size_t i = 0; i < num_inputs_; ++i) wanted[i] = IsWanted(i);
    const HandleSpan saved = saved_;
    return gradient_->Compute(
        ctx, {saved.first(num_inputs_), saved.subspan(num_inputs_), wanted, registry_},
        grad_outputs, grad_inputs.first(num_inputs_));
  }

 private:
  const GradientRegistry& registry_;
  RefPtr<BlockGradient> gradient_;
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

absl::StatusOr<GradientRegistry::Entry> UnregisteredGradient(const OpDef& op,
                                                             const GradientRegistry& registry) {
  if (&op == &BlockOp()) {
    return GradientRegistry::Entry{[&registry](const ForwardOperation& call) {
      return new BlockGradientFunction(call, registry);
    }};
  }
  if (!DeferMissingGradients::active()) return MissingGradient(op.name());
  return GradientRegistry::Entry{[](const ForwardOperation& call) {
    return new FailingGradientFunction(MissingGradient(call.op_name));
  }};
}

}  // namespace backtape::internal
