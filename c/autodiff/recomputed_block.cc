#include "c/autodiff/recomputed_block.h"

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/owned_handles.h"
#include "c/ops/array_ops.h"
#include "c/ops/current_context.h"

namespace backtape::internal {

RecomputedBlock::RecomputedBlock(AbstractContext* parent, absl::Span<const Tensor> inputs)
    : ConcealingContext(parent), kept_(inputs.begin(), inputs.end()) {
  script_.num_inputs = inputs.size();
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].ok()) positions_.Slot(inputs[i].handle()->id()) = i;
  }
}

uint32_t RecomputedBlock::PositionOf(AbstractTensorHandle* tensor) {
  if (tensor == nullptr || tensor->kind() == HandleKind::kVariable) return BlockScript::kNotKept;
  NodeId& position = positions_.Slot(tensor->id());
  if (position == kNoNode) {
    kept_.emplace_back(HandlePtr::Share(tensor));
    position = kept_.size() - 1;
  }
  return position;
}

absl::StatusOr<AbstractTensorHandle*> RecomputedBlock::ConstantAt(uint32_t position) {
  if (!IsDifferentiable(kept_[position].dtype())) return kept_[position].handle();
  if (position >= constants_.size()) constants_.resize(kept_.size());
  Tensor& constant = constants_[position];
  if (!constant.ok()) {
    const ContextScope scope(parent());
    constant = StopGradient(kept_[position]);
    BACKTAPE_RETURN_IF_ERROR(constant.status());
  }
  return constant.handle();
}

absl::Status RecomputedBlock::Run(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                  absl::Span<AbstractTensorHandle*> outputs) {
  HandleList handles(inputs.handles.begin(), inputs.handles.end());
  OpInputs replaced = inputs;
  replaced.handles = handles;
  PooledVector<uint32_t> uses(handles.size(), BlockScript::kNotKept);
  // The gradient of a block within this one is made anew by each run.
  const size_t num_tensors = handles.size() - (&op == &BlockOp() ? 1 : 0);
  bool is_dependent = false;
  for (size_t i = 0; i < num_tensors; ++i) {
    uses[i] = PositionOf(handles[i]);
    if (!is_dependent && handles[i] != nullptr && IsDifferentiable(handles[i]->dtype())) {
      is_dependent = uses[i] == BlockScript::kNotKept ? dependents_->Contains(*handles[i])
                                                      : MayBeFollowed(parent(), *handles[i]);
    }
    if (uses[i] == BlockScript::kNotKept) continue;
    BACKTAPE_ASSIGN_OR_RETURN(handles[i], ConstantAt(uses[i]));
    replaced.donated &= ~InputBit(i);
  }
  BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, replaced, attributes, outputs));

  ReleaseGuard guard(outputs);
  NoteDerived(op, inputs.handles, outputs);
  for (AbstractTensorHandle* output : outputs) {
    if (op.schema().stateful) uses.push_back(PositionOf(output));
    if (!op.schema().stateful || TakesDifferentiableTensor(handles)) {
      positions_.Slot(output->id()) = BlockScript::kNotKept;
      if (is_dependent && IsDifferentiable(output->dtype()) && !GivesConstants(op)) {
        dependents_->Add(*output);
      }
    }
  }
  script_.calls.push_back({op.index(), handles.size(), outputs.size()});
  script_.attributes.insert(script_.attributes.end(), attributes.begin(), attributes.end());
  script_.uses.insert(script_.uses.end(), uses.begin(), uses.end());
  guard.Dismiss();
  return absl::OkStatus();
}

absl::Status RecomputedBlock::Execute(const OpDef& op, const OpInputs& inputs,
                                      Attributes attributes,
                                      absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  try {
    return Run(op, inputs, attributes, outputs);
  } catch (const std::bad_alloc&) {
    // The script may hold part of the call.
    ran_out_of_memory_ = true;
    return OutOfMemory();
  }
}

absl::StatusOr<std::vector<Tensor>> RecomputedBlock::Finish(absl::Span<const Tensor> values,
                                                            ListFunction block) {
  if (ran_out_of_memory_) return OutOfMemory();
  BACKTAPE_RETURN_IF_ERROR(
      ValuesOf("RecomputeGrad: input", absl::MakeSpan(kept_).first(script_.num_inputs)).status());
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList results, ValuesOf("RecomputeGrad: value", values));
  for (AbstractTensorHandle* value : results) script_.uses.push_back(PositionOf(value));
  script_.num_values = results.size();
  script_.device = parent()->device().value_or(nullptr);
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList kept, HandlesOf(kept_));
  const absl::Cleanup restore =
      [outer = std::exchange(EscapedTensors::Finishing(), dependents_.get())] {
        EscapedTensors::Finishing() = outer;
      };
  BACKTAPE_ASSIGN_OR_RETURN(
      std::vector<Tensor> outputs,
      RunBlock(parent(), kept, results, ReplayingGradient(std::move(block), std::move(script_))));
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList tied, HandlesOf(outputs));
  BACKTAPE_RETURN_IF_ERROR(dependents_->RefuseDerivatives(parent(), tied));
  return outputs;
}

}  // namespace backtape::internal
