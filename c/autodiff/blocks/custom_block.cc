#include "c/autodiff/blocks/custom_block.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "c/autodiff/blocks/custom_block_gradient.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/owned_handles.h"
#include "c/ops/variable_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

constexpr NodeId kFromOutside = 0;
constexpr NodeId kMadeInside = 1;

std::vector<uint64_t> IdsOf(absl::Span<const Tensor> tensors) {
  std::vector<uint64_t> ids;
  for (const Tensor& tensor : tensors) ids.push_back(tensor.ok() ? tensor.handle()->id() : 0);
  return ids;
}

bool IsAmong(absl::Span<const Variable> variables, const Tensor& resource) {
  return std::ranges::any_of(variables, [&](const Variable& variable) {
    return variable.resource().handle() == resource.handle();
  });
}

}  // namespace

CustomBlock::CustomBlock(AbstractContext* parent, absl::Span<const Tensor> inputs)
    : WrappingContext(parent),
      inputs_(inputs.begin(), inputs.end()),
      host_reads_(IdsOf(inputs)),
      delegated_reads_(IdsOf(inputs)) {
  for (const Tensor& input : inputs) {
    if (input.ok()) origins_.Slot(input.handle()->id()) = kFromOutside;
  }
}

void CustomBlock::NoteUse(AbstractTensorHandle* tensor) {
  if (origins_.Find(tensor->id()) != kNoNode) return;
  if (!IsDifferentiable(tensor->dtype()) && FindRead(tensor) == nullptr) return;
  Tensor kept(HandlePtr::Share(tensor));
  if (IsTrainableVariable(*tensor)) {
    trainable_.push_back(VariableOf(std::move(kept)));
  } else {
    captured_.push_back(std::move(kept));
  }
  origins_.Slot(tensor->id()) = kFromOutside;
}

CustomBlock::VariableRead* CustomBlock::FindRead(const AbstractTensorHandle* variable) {
  if (variable->kind() != HandleKind::kVariable) return nullptr;
  const auto read = std::ranges::find_if(
      variable_reads_, [&](const VariableRead& r) { return r.variable.handle() == variable; });
  return read != variable_reads_.end() ? &*read : nullptr;
}

void CustomBlock::NoteVariables(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  if (!op.reads_variable()) {
    for (const AbstractTensorHandle* input : inputs) {
      if (VariableRead* read = FindRead(input)) read->is_updated_since = true;
    }
    return;
  }
  VariableRead* read = FindRead(inputs[0]);
  if (read == nullptr) read = &variable_reads_.emplace_back();
  *read = {Tensor(HandlePtr::Share(inputs[0])), Tensor(HandlePtr::Share(outputs[0]))};
  NoteUse(inputs[0]);
}

bool CustomBlock::FollowsHostData() {
  if (!host_data_ && has_read_on_host()) host_data_.emplace(host_reads_.first_read());
  return host_data_.has_value();
}

// A new read where that gives the same, since a tape may have been paused during the block's own.
Tensor CustomBlock::ValueSeenOf(const Tensor& variable) {
  const VariableRead* read = variable.ok() ? FindRead(variable.handle()) : nullptr;
  return read != nullptr && read->is_updated_since ? read->value : ReadVariable(variable);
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
    if (op.takes_variables()) NoteVariables(op, inputs.handles, outputs);
    if (FollowsHostData()) host_data_->NoteCall(op, inputs.handles, outputs);
    const bool is_constant =
        op.gives_constants() ||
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
  host_reads_.Stop();
  const std::vector<HandlePtr> read_elsewhere = delegated_reads_.Stop();
  // The read of anything but an input may depend on every input.
  const auto was_read_elsewhere = [&](const Tensor& tensor) {
    return std::ranges::any_of(read_elsewhere, [&](const HandlePtr& read) {
      return read.get() == tensor.handle() ||
             std::ranges::count(inputs_, read.get(), &Tensor::handle) == 0;
    });
  };
  if (FollowsHostData()) host_data_->EndAt(IdWatermark());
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

  std::vector<Tensor> used = inputs_;
  for (const Variable& variable : variables) used.push_back(variable.resource());
  for (const Tensor& tensor : captured_) {
    if (!IsAmong(variables, tensor)) used.push_back(tensor);
  }
  const ContextScope scope(parent());
  CustomBlockSummary summary{.num_own_inputs = inputs_.size(),
                             .num_variables = variables.size(),
                             .trusts_host_numbers = trusts_host_numbers_,
                             .was_read_elsewhere = !read_elsewhere.empty(),
                             .finished_at = IdWatermark()};
  std::vector<Tensor> tied;
  for (const Tensor& tensor : used) {
    BACKTAPE_RETURN_IF_ERROR(tensor.status());
    summary.inputs.push_back(
        {tensor.handle()->id(), host_reads_.Covers(tied.size()) || was_read_elsewhere(tensor)});
    tied.push_back(tensor.handle()->kind() == HandleKind::kVariable ? ValueSeenOf(tensor) : tensor);
  }
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList tied_handles, HandlesOf(tied));
  for (const AbstractTensorHandle* value : results) {
    const bool is_input = std::ranges::count(inputs_, value, &Tensor::handle) > 0;
    summary.value_ids.push_back(is_input ? 0 : value->id());
  }
  summary.host_data = std::exchange(host_data_, std::nullopt);
  return RunBlock(parent(), tied_handles, results,
                  MakeCustomBlockGradient(std::move(gradient), std::move(summary)));
}

}  // namespace backtape::internal
