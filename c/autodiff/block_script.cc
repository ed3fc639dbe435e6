#include "c/autodiff/block_script.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/autodiff/escaped_tensors.h"
#include "c/core/status_macros.h"
#include "c/eager/owned_handles.h"
#include "c/eager/placing_context.h"
#include "c/eager/tape.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/experimental/gradients/tape/tape_context.h"
#include "c/ops/array_ops.h"
#include "c/ops/current_context.h"

namespace backtape::internal {
namespace {

// The registered gradient of a stateful op that does not run again, for its tensor inputs.
class SkippedOpGradient final : public BlockGradient {
 public:
  SkippedOpGradient(const OpDef& op, Attributes attributes)
      : BlockGradient(/*saves_outputs=*/true),
        op_(op),
        attributes_(attributes.begin(), attributes.end()) {}

  absl::Status Compute(AbstractContext* ctx, const BlockCall& call, HandleSpan grad_outputs,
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

absl::Status Diverged(absl::string_view how) {
  return absl::FailedPreconditionError(
      absl::StrCat("a recomputed block must run the same ops each time, but the second run ", how));
}

// Checks each call against the script. Wherever the first run used a kept tensor, this one gets
// that tensor, whatever the block's captures have become since.
class Replay final : public SubstitutingContext {
 public:
  Replay(TapeContext* parent, const BlockScript& script, HandleSpan kept)
      : SubstitutingContext(parent), tape_(*parent->tape()), script_(script), kept_(kept) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    SetAllNull(outputs);
    return CatchOutOfMemory([&] {
      BACKTAPE_RETURN_IF_ERROR(
          Advance(op, {op.index(), inputs.handles.size(), outputs.size()}, attributes));
      HandleList handles(inputs.handles.begin(), inputs.handles.end());
      OpInputs replaced = inputs;
      replaced.handles = handles;
      replaced.donated &= ~PutKept(absl::MakeSpan(handles));
      if (op.schema().stateful) return Skip(op, handles, attributes, outputs);
      BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, replaced, attributes, outputs));
      ReleaseGuard guard(outputs);
      if (EscapedTensors* escaped = EscapedTensors::Finishing()) {
        for (AbstractTensorHandle* output : outputs) {
          if (tape_.IsWatched(output)) escaped->Add(*output);
        }
      }
      guard.Dismiss();
      return absl::OkStatus();
    });
  }

  absl::StatusOr<HandleList> Finish(absl::Span<const Tensor> values) {
    BACKTAPE_ASSIGN_OR_RETURN(HandleList handles, ValuesOf("recomputed value", values));
    if (next_call_ != script_.calls.size()) {
      return Diverged(absl::StrCat("ended after ", next_call_, " of ", script_.calls.size()));
    }
    if (handles.size() != script_.num_values) {
      return Diverged(absl::StrCat("gave ", handles.size(), " values, not ", script_.num_values));
    }
    PutKept(absl::MakeSpan(handles));
    return handles;
  }

 private:
  absl::Status Advance(const OpDef& op, const BlockScript::Call& call, Attributes attributes) {
    const Attributes expected =
        Attributes(script_.attributes).subspan(next_attribute_, attributes.size());
    if (next_call_ == script_.calls.size() || script_.calls[next_call_] != call ||
        !std::ranges::equal(attributes, expected)) {
      return Diverged(absl::StrCat("differs at its op ", next_call_, ", ", op.name()));
    }
    ++next_call_;
    next_attribute_ += attributes.size();
    return absl::OkStatus();
  }

  // Follows the script's next uses, and returns the positions that it changed.
  InputMask PutKept(absl::Span<AbstractTensorHandle*> handles) {
    InputMask changed = 0;
    for (size_t i = 0; i < handles.size(); ++i) {
      const uint32_t position = script_.uses[next_use_++];
      if (position == BlockScript::kNotKept) continue;
      handles[i] = kept_[position];
      changed |= InputBit(i);
    }
    return changed;
  }

  // Gives what a stateful op gave the first time.
  absl::Status Skip(const OpDef& op, HandleList& inputs, Attributes attributes,
                    absl::Span<AbstractTensorHandle*> outputs) {
    HandleList values(outputs.size());
    PutKept(absl::MakeSpan(values));
    if (outputs.empty() || !TakesDifferentiableTensor(inputs)) return Alias(values, outputs);
    std::erase_if(inputs, [](const AbstractTensorHandle* input) {
      return input != nullptr && input->kind() == HandleKind::kVariable;
    });
    const auto gradient = RefPtr<BlockGradient>::Adopt(new SkippedOpGradient(op, attributes));
    return ExecuteBlock(parent(), inputs, values, *gradient, outputs);
  }

  absl::Status Alias(HandleSpan values, absl::Span<AbstractTensorHandle*> outputs) {
    ReleaseGuard guard(outputs);
    const ContextScope scope(parent());
    for (size_t i = 0; i < values.size(); ++i) {
      Tensor alias = Identity(Tensor(HandlePtr::Share(values[i])));
      BACKTAPE_RETURN_IF_ERROR(alias.status());
      outputs[i] = std::move(alias).TakeHandle().release();
    }
    guard.Dismiss();
    return absl::OkStatus();
  }

  const Tape& tape_;
  const BlockScript& script_;
  const HandleSpan kept_;
  size_t next_call_ = 0;
  size_t next_attribute_ = 0;
  size_t next_use_ = 0;
};

class RecomputingGradient final : public BlockGradient {
 public:
  RecomputingGradient(ListFunction block, BlockScript script)
      : BlockGradient(/*saves_outputs=*/false),
        block_(std::move(block)),
        script_(std::move(script)) {}

  absl::Status Compute(AbstractContext* ctx, const BlockCall& call, HandleSpan grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    // Each source is a tensor of its own, since one may stand for several inputs of the call.
    Tape tape(StandardTapeOps(), /*persistent=*/false);
    std::vector<Tensor> kept = ShareAll(call.inputs);
    HandleList sources;
    for (size_t i = 0; i < kept.size(); ++i) {
      if (!call.wanted[i]) continue;
      const ContextScope scope(ctx);
      kept[i] = Identity(kept[i]);
      sources.push_back(kept[i].handle());
      tape.Watch(sources.back());
    }
    BACKTAPE_ASSIGN_OR_RETURN(const HandleList kept_handles, HandlesOf(kept));

    PlacingContext placing(ctx, script_.device != nullptr ? *script_.device : CpuDevice());
    TapeContext recording(&placing, &tape, &call.registry, /*watch_variables=*/false);
    Replay replay(&recording, script_, kept_handles);
    std::vector<Tensor> values;
    {
      const ContextScope scope(&replay);
      values = block_(ShareAll(call.inputs.first(script_.num_inputs)));
    }
    BACKTAPE_ASSIGN_OR_RETURN(const HandleList targets, replay.Finish(values));
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> gradients,
                              GradientsOn(tape, ctx, targets, sources, grad_outputs));
    auto next = gradients.begin();
    for (size_t i = 0; i < kept.size(); ++i) {
      if (call.wanted[i]) grad_inputs[i] = std::move(*next++).TakeHandle().release();
    }
    return absl::OkStatus();
  }

 private:
  const ListFunction block_;
  const BlockScript script_;
};

}  // namespace

bool TakesDifferentiableTensor(HandleSpan inputs) {
  return std::ranges::any_of(inputs, [](const AbstractTensorHandle* input) {
    return input != nullptr && input->kind() != HandleKind::kVariable &&
           IsDifferentiable(input->dtype());
  });
}

RefPtr<BlockGradient> ReplayingGradient(ListFunction block, BlockScript script) {
  return RefPtr<BlockGradient>::Adopt(new RecomputingGradient(std::move(block), std::move(script)));
}

}  // namespace backtape::internal
