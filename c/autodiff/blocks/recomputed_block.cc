#include "c/autodiff/blocks/recomputed_block.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "c/autodiff/blocks/block_script.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/origins.h"
#include "c/eager/owned_handles.h"
#include "c/ops/array_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

// The inputs of `node` to which a derivative can flow.
absl::Span<const ValueId> DifferentiatedInputs(const TraceNode& node) {
  return {node.inputs.data(),
          node.op->NumDifferentiatedInputs(node.inputs.size(), node.outputs.size())};
}

}  // namespace

RecomputedBlock::RecomputedBlock(AbstractContext* parent, absl::Span<const Tensor> inputs)
    : ConcealingContext(parent),
      status_(ValuesOf("RecomputeGrad: input", inputs).status()),
      is_plain_(MayRewriteOps(parent)) {}

ValueId RecomputedBlock::AddValue(Value value) {
  script_.values.resize(values_.size() + 1);
  values_.push_back(std::move(value));
  return values_.size() - 1;
}

void RecomputedBlock::Keep(AbstractTensorHandle& tensor) {
  const ValueId id = AddValue(
      {.kept = HandlePtr::Share(&tensor), .is_dependent = IsDifferentiable(tensor.dtype())});
  ids_.Slot(tensor.id()) = id;
  kept_ids_.Slot(tensor.id()) = id;
}

ValueId RecomputedBlock::ValueOf(AbstractTensorHandle& tensor) {
  if (ids_.Find(tensor.id()) == kNoNode) {
    Keep(tensor);
    TieToDepartures(tensor, tensor);
  }
  return ids_.Find(tensor.id());
}

void RecomputedBlock::TieToDepartures(AbstractTensorHandle& tensor,
                                      const AbstractTensorHandle& returned) {
  for (const Departure& departure : follower_.DeparturesOf(returned)) {
    std::vector<ValueId> causes;
    if (departure.is_merged() && ids_.HasAny(departure.first_id, departure.last_id)) {
      for (ValueId id = 0; id < values_.size(); ++id) {
        if (values_[id].kept && values_[id].is_dependent) causes.push_back(id);
      }
    } else if (const NodeId id = ids_.Find(departure.first_id);
               id != kNoNode && !values_[id].kept) {
      causes.push_back(id);
    }
    if (causes.empty()) continue;
    // The node takes the tensor's place, so it must not make a constant of the tensor either.
    causes.push_back(ids_.Find(tensor.id()));
    AddBlock(std::move(causes), {&tensor}, RefusingGradient(CutDerivative(departure.route)));
  }
}

absl::StatusOr<AbstractTensorHandle*> RecomputedBlock::ConstantFor(ValueId id) {
  const HandlePtr kept = values_[id].kept;
  if (!IsDifferentiable(kept->dtype())) return kept.get();
  if (!values_[id].constant) {
    const ContextScope scope(parent());
    Tensor constant = StopGradient(Tensor(kept));
    BACKTAPE_RETURN_IF_ERROR(constant.status());
    values_[id].constant = std::move(constant).TakeHandle();
  }
  return values_[id].constant.get();
}

void RecomputedBlock::AddNode(TraceNode node, HandleSpan outputs) {
  node.outputs.resize(outputs.size());
  const bool is_dependent = std::ranges::any_of(
      DifferentiatedInputs(node), [&](ValueId id) { return values_[id].is_dependent; });
  for (size_t i = 0; i < outputs.size(); ++i) {
    AbstractTensorHandle* const output = outputs[i];
    const ValueId id =
        AddValue({.maker = script_.nodes.size(),
                  .is_dependent = is_dependent && IsDifferentiable(output->dtype())});
    node.outputs[i] = id;
    ids_.Slot(output->id()) = id;
    if (!values_[id].is_dependent) continue;
    dependents_->Add(*output);
    Following::Mark(*output, follower_.home());
  }
  script_.nodes.push_back(std::move(node));
}

void RecomputedBlock::AddBlock(std::vector<ValueId> inputs, HandleSpan tensors,
                               RefPtr<CarriedFunction> gradient) {
  for (const AbstractTensorHandle* tensor : tensors) inputs.push_back(ids_.Find(tensor->id()));
  inputs.push_back(AddValue({}));
  script_.values.back().known = std::move(gradient);
  AddNode({.op = &BlockOp(),
           .inputs = std::move(inputs),
           .attributes = {static_cast<int64_t>(tensors.size())}},
          tensors);
}

void RecomputedBlock::RecordStateful(const OpDef& op, HandleSpan inputs,
                                     const std::vector<ValueId>& input_ids, Attributes attributes,
                                     HandleSpan outputs) {
  for (AbstractTensorHandle* output : outputs) Keep(*output);
  const auto is_dependent = [&](ValueId id) { return values_[id].is_dependent; };
  if (!outputs.empty() && std::ranges::any_of(input_ids, is_dependent)) {
    AddBlock(input_ids, outputs, SkippedOpGradient(op, attributes));
  }
  for (const AbstractTensorHandle* input : inputs) {
    if (input->kind() != HandleKind::kVariable) continue;
    for (AbstractTensorHandle* output : outputs) TieToDepartures(*output, *input);
  }
}

absl::Status RecomputedBlock::Assign(const OpDef& op, const OpInputs& inputs,
                                     Attributes attributes) {
  AbstractTensorHandle* const value = inputs.handles[1];
  const NodeId id = ids_.Find(value->id());
  if (id == kNoNode || values_[id].kept || !values_[id].is_dependent) {
    return parent()->Execute(op, inputs, attributes, {});
  }
  BACKTAPE_ASSIGN_OR_RETURN(
      const std::vector<Tensor> tied,
      RunBlock(parent(), CausesOf(id), {value}, RefusingGradient(CutDerivative(Route::kVariable))));
  HandleList handles(inputs.handles.begin(), inputs.handles.end());
  handles[1] = tied[0].handle();
  OpInputs replaced = inputs;
  replaced.handles = handles;
  replaced.donated = 0;
  return parent()->Execute(op, replaced, attributes, {});
}

absl::Status RecomputedBlock::Run(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                  absl::Span<AbstractTensorHandle*> outputs) {
  if (std::ranges::count(inputs.handles, nullptr) > 0) {
    return parent()->Execute(op, inputs, attributes, outputs);
  }
  if (op.assigns_variable() && inputs.handles.size() >= 2 && outputs.empty()) {
    return Assign(op, inputs, attributes);
  }
  HandleList handles(inputs.handles.begin(), inputs.handles.end());
  OpInputs replaced = inputs;
  replaced.handles = handles;
  std::vector<ValueId> ids;
  for (size_t i = 0; i < handles.size(); ++i) {
    if (handles[i]->kind() == HandleKind::kVariable) continue;
    if (handles[i]->kind() == HandleKind::kFunction) {
      ids.push_back(AddValue({}));
      script_.values.back().known = HandlePtr::Share(handles[i]);
      continue;
    }
    ids.push_back(ValueOf(*handles[i]));
    const NodeId kept = kept_ids_.Find(handles[i]->id());
    if (kept == kNoNode) continue;
    BACKTAPE_ASSIGN_OR_RETURN(handles[i], ConstantFor(kept));
    replaced.donated &= ~InputBit(i);
  }
  const OpCallScope call;
  BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, replaced, attributes, outputs));

  ReleaseGuard guard(outputs);
  NoteDerived(op, inputs.handles, outputs);
  if (op.schema().stateful || op.takes_variables()) {
    RecordStateful(op, inputs.handles, ids, attributes, outputs);
  } else {
    AddNode({.op = &op,
             .inputs = std::move(ids),
             .attributes = std::vector<Attribute>(attributes.begin(), attributes.end()),
             .device = inputs.device,
             .place = PlaceOf(inputs),
             .defers_missing_gradient = DeferMissingGradients::active(),
             .origin = OpCallScope::origin()},
            outputs);
  }
  guard.Dismiss();
  return absl::OkStatus();
}

absl::Status RecomputedBlock::Execute(const OpDef& op, const OpInputs& inputs,
                                      Attributes attributes,
                                      absl::Span<AbstractTensorHandle*> outputs) {
  if (is_plain_) return parent()->Execute(op, inputs, attributes, outputs);
  SetAllNull(outputs);
  // After that, the script may hold part of a call.
  if (absl::IsResourceExhausted(status_)) return status_;
  try {
    return Run(op, inputs, attributes, outputs);
  } catch (const std::bad_alloc&) {
    return status_ = OutOfMemory();
  }
}

absl::Status RecomputedBlock::RefuseDerivative(const EscapedTensor& escaped) {
  if (is_plain_) return WrappingContext::RefuseDerivative(escaped);
  if (!status_.ok() || ids_.Find(escaped.tensor.id()) == kNoNode) return absl::OkStatus();
  try {
    std::vector<ValueId> ids;
    for (AbstractTensorHandle* cause : escaped.causes) ids.push_back(ValueOf(*cause));
    AddBlock(std::move(ids), {&escaped.tensor}, RefusingGradient(escaped.error));
  } catch (const std::bad_alloc&) {
    status_ = OutOfMemory();
  }
  return absl::OkStatus();
}

HandleList RecomputedBlock::CausesOf(ValueId id) {
  HandleList causes;
  ++num_visits_;
  for (PooledVector<ValueId> pending = {id}; !pending.empty();) {
    Value& value = values_[pending.back()];
    pending.pop_back();
    if (!value.is_dependent || std::exchange(value.visit, num_visits_) == num_visits_) continue;
    if (value.kept) {
      causes.push_back(value.kept.get());
    } else {
      const absl::Span<const ValueId> inputs = DifferentiatedInputs(script_.nodes[value.maker]);
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
  }
  return causes;
}

Trace RecomputedBlock::WithArgumentsFirst(HandleList& arguments) const {
  std::vector<ValueId> moved_to(values_.size());
  for (ValueId id = 0; id < values_.size(); ++id) {
    if (!values_[id].kept) continue;
    moved_to[id] = arguments.size();
    arguments.push_back(values_[id].kept.get());
  }
  Trace script = script_;
  ValueId next = arguments.size();
  for (ValueId id = 0; id < values_.size(); ++id) {
    if (!values_[id].kept) moved_to[id] = next++;
    script.values[moved_to[id]] = script_.values[id];
  }
  for (TraceNode& node : script.nodes) {
    for (ValueId& id : node.inputs) id = moved_to[id];
    for (ValueId& id : node.outputs) id = moved_to[id];
  }
  for (ValueId& id : script.results) id = moved_to[id];
  for (HeldValue& held : script.held) held.value = moved_to[held.value];
  return script;
}

absl::StatusOr<std::vector<Tensor>> RecomputedBlock::Finish(absl::Span<const Tensor> values) {
  BACKTAPE_RETURN_IF_ERROR(status_);
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList results, ValuesOf("RecomputeGrad: value", values));
  if (is_plain_) return ShareAll(results);
  for (AbstractTensorHandle* value : results) script_.results.push_back(ValueOf(*value));
  if (CarriesFunctions(script_)) {
    // The closure of a custom gradient may hold any tensor that is still alive.
    BACKTAPE_RETURN_IF_ERROR(dependents_->ForEach([&](const AbstractTensorHandle& tensor) {
      script_.held.push_back({tensor.id(), ids_.Find(tensor.id())});
      return absl::OkStatus();
    }));
  }
  HandleList kept;
  Trace script = WithArgumentsFirst(kept);
  Prune(script);
  const Device& device = *parent()->device().value_or(&CpuDevice());
  BACKTAPE_ASSIGN_OR_RETURN(
      std::vector<Tensor> outputs,
      RunBlock(parent(), kept, results, ReplayingGradient(std::move(script), device)));

  const absl::Status cut = CutDerivative(Route::kRecomputedBlock);
  BACKTAPE_RETURN_IF_ERROR(dependents_->ForEach([&](AbstractTensorHandle& tensor) {
    return parent()->RefuseDerivative(
        {tensor, CausesOf(ids_.Find(tensor.id())), "RecomputeGrad", cut});
  }));
  return outputs;
}

}  // namespace backtape::internal
