#include "c/autodiff/blocks/block_script.h"

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/autodiff/blocks/trace_replay.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/eager/placing_context.h"
#include "c/eager/tape.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/experimental/gradients/tape/tape_context.h"
#include "c/ops/array_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

class RegisteredGradient final : public CarriedFunction {
 public:
  RegisteredGradient(const OpDef& op, Attributes attributes)
      : CarriedFunction(/*saves_outputs=*/true),
        op_(op),
        attributes_(attributes.begin(), attributes.end()) {}

  absl::Status ComputeGradient(AbstractContext* ctx, const SavedCall& call, HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    const GradientRegistry::Entry* entry = call.registry.Find(op_);
    if (entry == nullptr) return MissingGradient(op_.name());
    if (entry->options.constant_outputs) return absl::OkStatus();
    if (op_.takes_variables()) {
      return absl::UnimplementedError(
          absl::StrCat(op_.name(),
                       ": a recomputed block cannot differentiate the tensor inputs of an op that "
                       "also takes a variable"));
    }
    std::unique_ptr<GradientFunction> function;
    BACKTAPE_RETURN_IF_ERROR(MakeGradientFunction(
        *entry, {op_.name(), call.inputs, call.outputs, attributes_}, function));
    return function->Compute(ctx, grad_outputs, grad_inputs);
  }

 private:
  const OpDef& op_;
  const PooledVector<Attribute> attributes_;
};

class RecomputingGradient final : public CarriedFunction {
 public:
  RecomputingGradient(Trace script, const Device& device)
      : CarriedFunction(/*saves_outputs=*/false), script_(std::move(script)), device_(device) {}

  absl::Status ComputeGradient(AbstractContext* ctx, const SavedCall& call, HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    // Each source is a tensor of its own, since one may stand for several inputs of the call.
    Tape tape(StandardTapeOps(), /*persistent=*/false);
    tape.AllowInterrupts();
    std::vector<Tensor> kept = ShareAll(call.inputs);
    HandleList sources;
    for (size_t i = 0; i < kept.size(); ++i) {
      if (!call.wanted[i]) continue;
      const ContextScope scope(ctx);
      kept[i] = Identity(kept[i]);
      sources.push_back(kept[i].handle());
      tape.Watch(sources.back());
    }
    BACKTAPE_RETURN_IF_ERROR(HandlesOf(kept).status());

    PlacingContext placing(ctx, device_);
    TapeContext recording(&placing, &tape, &call.registry, /*watch_variables=*/false);
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> values, Replay(script_, recording, kept));
    BACKTAPE_ASSIGN_OR_RETURN(const HandleList targets, HandlesOf(values));
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> gradients,
                              GradientsOn(tape, ctx, targets, sources, grad_outputs));
    auto next = gradients.begin();
    for (size_t i = 0; i < kept.size(); ++i) {
      if (call.wanted[i]) grad_inputs[i] = std::move(*next++).TakeHandle().release();
    }
    return absl::OkStatus();
  }

 private:
  const Trace script_;
  const Device& device_;
};

}  // namespace

RefPtr<CarriedFunction> ReplayingGradient(Trace script, const Device& device) {
  return RefPtr<CarriedFunction>::Adopt(new RecomputingGradient(std::move(script), device));
}

RefPtr<CarriedFunction> SkippedOpGradient(const OpDef& op, Attributes attributes) {
  return RefPtr<CarriedFunction>::Adopt(new RegisteredGradient(op, attributes));
}

}  // namespace backtape::internal
