#include "c/autodiff/custom_block.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "c/autodiff/linearity.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/owned_handles.h"
#include "c/ops/current_context.h"
#include "c/ops/device_ops.h"
#include "c/ops/variable_ops.h"

namespace backtape::internal {
namespace {

constexpr NodeId kFromOutside = 0;
constexpr NodeId kMadeInside = 1;

// A gradient's closure holds the block's values as its ops made them. This puts the block's outputs
// in their place, so that higher derivatives use the custom gradient too.
class OutputsForValues final : public WrappingContext {
 public:
  OutputsForValues(AbstractContext* parent, absl::Span<const uint64_t> value_ids,
                   HandleSpan outputs)
      : WrappingContext(parent), value_ids_(value_ids), outputs_(outputs) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    SetAllNull(outputs);
    return CatchOutOfMemory([&] {
      HandleList handles(inputs.handles.begin(), inputs.handles.end());
      OpInputs replaced = inputs;
      replaced.handles = handles;
      for (size_t i = 0; i < handles.size(); ++i) {
        if (handles[i] == nullptr) continue;
        const auto found = std::ranges::find(value_ids_, handles[i]->id());
        if (found == value_ids_.end()) continue;
        handles[i] = outputs_[found - value_ids_.begin()];
        replaced.donated &= ~InputBit(i);
      }
      return parent()->Execute(op, replaced, attributes, outputs);
    });
  }

 private:
  absl::Span<const uint64_t> value_ids_;
  HandleSpan outputs_;
};

// The call's inputs are the block's own, then reads of its variables, and then what it captured.
class CustomBlockGradient final : public BlockGradient {
 public:
  CustomBlockGradient(ListFunction function, size_t num_inputs, size_t num_variables,
                      std::vector<uint64_t> value_ids)
      : BlockGradient(/*saves_outputs=*/true),
        function_(std::move(function)),
        num_inputs_(num_inputs),
        num_variables_(num_variables),
        value_ids_(std::move(value_ids)) {}

  absl::Status Compute(AbstractContext* ctx, const BlockCall& call, HandleSpan grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    const size_t count = num_inputs_ + num_variables_;
    for (size_t i = count; i < call.inputs.size(); ++i) {
      if (!call.wanted[i]) continue;
      return InvalidArgument("a block with a custom gradient uses a tensor from outside (",
                             call.inputs[i]->TypeString(),
                             ") that needs a gradient: make it an input, or stop its gradient");
    }
    Tape* const transposer = Transposition::Watching(grad_outputs);
    std::optional<LinearityCheck> check;
    if (transposer != nullptr) check.emplace(ctx, *transposer);
    OutputsForValues context(check ? &*check : ctx, value_ids_, call.outputs);
    const ContextScope scope(&context);
    std::vector<Tensor> upstream = ShareAll(grad_outputs);
    for (size_t i = 0; i < upstream.size(); ++i) {
      if (upstream[i].is_null()) upstream[i] = ZerosBeside(*call.outputs[i]);
      BACKTAPE_RETURN_IF_ERROR(upstream[i].status());
      if (transposer != nullptr) transposer->Watch(upstream[i].handle());
    }
    const std::vector<Tensor> gradients = function_(upstream);
    BACKTAPE_ASSIGN_OR_RETURN(const HandleList handles, HandlesOf(gradients));
    if (handles.size() != count) {
      return InvalidArgument("the custom gradient gave ", handles.size(), " gradients for ",
                             num_inputs_, " inputs and ", num_variables_, " variables");
    }
    for (size_t i = 0; i < count; ++i) {
      if (handles[i] == nullptr && i >= num_inputs_) {
        return InvalidArgument("the custom gradient gave none for variable ", i - num_inputs_, " (",
                               call.inputs[i]->TypeString(), "); give zeros if that is meant");
      }
      if (handles[i] != nullptr && handles[i]->kind() == HandleKind::kVariable) {
        return InvalidArgument("gradient ", i, " must be a tensor: read the variable first");
      }
      if (check && call.wanted[i]) BACKTAPE_RETURN_IF_ERROR(check->Judge(handles[i]));
      grad_inputs[i] = HandlePtr::Share(handles[i]).release();
    }
    return absl::OkStatus();
  }

 private:
  const ListFunction function_;
  const size_t num_inputs_;
  const size_t num_variables_;
  // 0, which no tensor has, for a value that the block only passed on.
  const std::vector<uint64_t> value_ids_;
};

bool IsAmong(absl::Span<const Variable> variables, const Tensor& resource) {
  return std::ranges::any_of(variables, [&](const Variable& variable) {
    return variable.resource().handle() == resource.handle();
  });
}

}  // namespace

CustomBlock::CustomBlock(AbstractContext* parent, absl::Span<const Tensor> inputs)
    : WrappingContext(parent), inputs_(inputs.begin(), inputs.end()) {
  for (const Tensor& input : inputs) {
    if (input.ok()) origins_.Slot(input.handle()->id()) = kFromOutside;
  }
}

void CustomBlock::NoteUse(AbstractTensorHandle* tensor) {
  if (!IsDifferentiable(tensor->dtype()) || origins_.Find(tensor->id()) != kNoNode) return;
  Tensor kept(HandlePtr::Share(tensor));
  if (IsTrainableVariable(*tensor)) {
    trainable_.push_back(VariableOf(std::move(kept)));
  } else {
    captured_.push_back(std::move(kept));
  }
  origins_.Slot(tensor->id()) = kFromOutside;
}

absl::Status CustomBlock::Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                  absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    OpInputs passed_on = inputs;
    for (size_t i = 0; i < inputs.handles.size(); ++i) {
      const AbstractTensorHandle* input = inputs.handles[i];
      if (input != nullptr && origins_.Find(input->id()) != kMadeInside) {
        passed_on.donated &= ~InputBit(i);
      }
    }
    const DeferMissingGradients defer;
    BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, passed_on, attributes, outputs));
    ReleaseGuard guard(outputs);
    for (const AbstractTensorHandle* output : outputs) origins_.Slot(output->id()) = kMadeInside;
    const bool is_constant =
        GivesConstants(op) ||
        std::ranges::none_of(outputs, IsDifferentiable, &AbstractTensorHandle::dtype);
    if (!is_constant) {
      for (AbstractTensorHandle* input : inputs.handles) NoteUse(input);
    }
    guard.Dismiss();
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<Tensor>> CustomBlock::Finish(absl::Span<const Tensor> values,
                                                        absl::Span<const Variable> variables,
                                                        ListFunction gradient) {
  BACKTAPE_RETURN_IF_ERROR(ValuesOf("CustomGradient: input", inputs_).status());
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList results, ValuesOf("CustomGradient: value", values));
  if (!gradient) return InvalidArgument("CustomGradient: the gradient function is null");
  // A value may be a tensor from outside that no op has touched.
  for (AbstractTensorHandle* value : results) NoteUse(value);
  for (const Variable& variable : trainable_) {
    if (IsAmong(variables, variable.resource())) continue;
    return InvalidArgument("CustomGradient: the block reads a trainable variable (",
                           variable.resource().handle()->TypeString(),
                           ") that is not among its `variables`, and so has no gradient");
  }

  const ContextScope scope(parent());
  std::vector<Tensor> tied = inputs_;
  for (const Variable& variable : variables) tied.push_back(variable.Read());
  for (const Tensor& tensor : captured_) {
    if (tensor.handle()->kind() != HandleKind::kVariable) {
      tied.push_back(tensor);
    } else if (!IsAmong(variables, tensor)) {
      tied.push_back(ReadVariable(tensor));
    }
  }
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList tied_handles, HandlesOf(tied));
  std::vector<uint64_t> value_ids;
  for (const AbstractTensorHandle* value : results) {
    value_ids.push_back(origins_.Find(value->id()) == kMadeInside ? value->id() : 0);
  }
  return RunBlock(
      parent(), tied_handles, results,
      RefPtr<BlockGradient>::Adopt(new CustomBlockGradient(
          std::move(gradient), inputs_.size(), variables.size(), std::move(value_ids))));
}

}  // namespace backtape::internal
