#include "c/autodiff/blocks/trace_replay.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/origins.h"
#include "c/eager/owned_handles.h"

namespace backtape::internal {
namespace {

// A carried function was made while recording, so its closure holds the recording's handles. This
// maps their ids to the tensors of one call.
using Bindings = std::unordered_map<uint64_t, HandlePtr>;

HandlePtr Rebind(CarriedFunction& function, std::shared_ptr<const Bindings> bindings);

AbstractTensorHandle* Bound(const Bindings& bindings, AbstractTensorHandle* handle) {
  const auto entry = handle != nullptr ? bindings.find(handle->id()) : bindings.end();
  return entry != bindings.end() ? entry->second.get() : handle;
}

class BindingContext final : public WrappingContext {
 public:
  BindingContext(AbstractContext* parent, std::shared_ptr<const Bindings> bindings)
      : WrappingContext(parent), bindings_(std::move(bindings)) {}

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    SetAllNull(outputs);
    return CatchOutOfMemory([&] {
      PooledVector<AbstractTensorHandle*> handles(inputs.handles.size());
      OpInputs bound = inputs;
      bound.handles = handles;
      for (size_t i = 0; i < handles.size(); ++i) {
        handles[i] = Bound(*bindings_, inputs.handles[i]);
        if (handles[i] != inputs.handles[i]) bound.donated &= ~InputBit(i);
      }
      // The function may run blocks of its own, whose closures hold the same handles.
      HandlePtr rebound;
      if (CarriedFunction* carried = FunctionAmong(handles)) {
        rebound = Rebind(*carried, bindings_);
        handles.back() = rebound.get();
      }
      return parent()->Execute(op, bound, attributes, outputs);
    });
  }

 private:
  const std::shared_ptr<const Bindings> bindings_;
};

class BoundFunction final : public CarriedFunction {
 public:
  BoundFunction(CarriedFunction& function, std::shared_ptr<const Bindings> bindings)
      : CarriedFunction(function.saves_outputs()),
        function_(RefPtr<CarriedFunction>::Share(&function)),
        bindings_(std::move(bindings)) {}

  absl::Status ComputeOutputs(AbstractContext* ctx, HandleSpan arguments,
                              absl::Span<AbstractTensorHandle*> outputs) const override {
    BindingContext binding(ctx, bindings_);
    return function_->ComputeOutputs(&binding, arguments, outputs);
  }

  absl::Status ComputeGradient(AbstractContext* ctx, const SavedCall& call, HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    BindingContext binding(ctx, bindings_);
    BACKTAPE_RETURN_IF_ERROR(function_->ComputeGradient(&binding, call, grad_outputs, grad_inputs));
    // The function may return a handle from its closure as it is.
    for (AbstractTensorHandle*& gradient : grad_inputs) {
      const HandlePtr given = HandlePtr::Adopt(gradient);
      gradient = HandlePtr::Share(Bound(*bindings_, gradient)).release();
    }
    return absl::OkStatus();
  }

  bool WasReadOnHost(size_t input) const override { return function_->WasReadOnHost(input); }

 private:
  const RefPtr<CarriedFunction> function_;
  const std::shared_ptr<const Bindings> bindings_;
};

HandlePtr Rebind(CarriedFunction& function, std::shared_ptr<const Bindings> bindings) {
  return HandlePtr::Adopt(new BoundFunction(function, std::move(bindings)));
}

// One call.
class Replayer {
 public:
  Replayer(const Trace& trace, AbstractContext& ctx, absl::Span<const Tensor> arguments)
      : trace_(trace), ctx_(ctx), arguments_(arguments), computed_(trace.values.size()) {
    for (const HeldValue& held : trace.held) held_ids_[held.value] = held.handle_id;
    for (const HeldValue& held : trace.held) Bind(held.value);
  }

  absl::StatusOr<std::vector<Tensor>> Run() {
    if (Diagnosis::IsOn()) diagnosis_.emplace();
    for (const TraceNode& node : trace_.nodes) {
      BACKTAPE_RETURN_IF_ERROR(diagnosis_ ? RunDiagnosed(node) : RunNode(node));
      for (const ValueId id : node.last_uses) computed_[id] = nullptr;
    }
    std::vector<Tensor> results;
    results.reserve(trace_.results.size());
    for (const ValueId id : trace_.results) {
      results.emplace_back(HandlePtr::Share(id != kNoValue ? HandleOf(id) : nullptr));
    }
    return results;
  }

 private:
  // Null if it is yet to be computed.
  AbstractTensorHandle* HandleOf(ValueId id) const {
    if (computed_[id]) return computed_[id].get();
    if (id < arguments_.size()) return arguments_[id].handle();
    return trace_.values[id].known.get();
  }

  void Bind(ValueId id) {
    const auto held = held_ids_.find(id);
    if (held == held_ids_.end()) return;
    if (AbstractTensorHandle* handle = HandleOf(id)) {
      (*bindings_)[held->second] = HandlePtr::Share(handle);
    }
  }

  absl::Status RunNode(const TraceNode& node) {
    inputs_.clear();
    InputMask donated = 0;
    for (const ValueId id : node.inputs) {
      const InputMask bit = InputBit(inputs_.size());
      if (bit != 0 && computed_[id] && std::ranges::count(node.last_uses, id) > 0) donated |= bit;
      inputs_.push_back(HandleOf(id));
    }
    HandlePtr rebound;
    if (CarriedFunction* carried = FunctionAmong(inputs_)) {
      rebound = Rebind(*carried, bindings_);
      inputs_.back() = rebound.get();
    }
    OpInputs inputs(inputs_, donated);
    inputs.device = node.device;
    inputs.place = node.place;
    outputs_.resize(node.outputs.size());
    std::optional<DeferMissingGradients> deferring;
    if (node.defers_missing_gradient) deferring.emplace();
    BACKTAPE_RETURN_IF_ERROR(
        ctx_.Execute(*node.op, inputs, node.attributes, absl::MakeSpan(outputs_)));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      computed_[node.outputs[i]] = HandlePtr::Adopt(outputs_[i]);
    }
    for (const ValueId id : node.outputs) Bind(id);
    return absl::OkStatus();
  }

  // Tells a diagnosis what a tape would have: the node's line, and whose gradient it is part of.
  absl::Status RunDiagnosed(const TraceNode& node) {
    if (node.rule.get() != rule_) {
      rule_ = node.rule.get();
      backward_.reset();
      if (rule_ != nullptr) backward_.emplace().step() = rule_->step;
    }
    {
      const OpCallScope call;
      if (OpCallScope::origin() == nullptr) OpCallScope::set_origin(node.origin);
      BACKTAPE_RETURN_IF_ERROR(RunNode(node));
    }
    if (rule_ == nullptr || !backward_->step().judge) return absl::OkStatus();
    for (const auto& [input, id] : rule_->gradients) {
      if (std::ranges::count(node.outputs, id) == 0) continue;
      BACKTAPE_RETURN_IF_ERROR(backward_->step().judge(input, *computed_[id]));
    }
    return absl::OkStatus();
  }

  const Trace& trace_;
  AbstractContext& ctx_;
  const absl::Span<const Tensor> arguments_;
  PooledVector<HandlePtr> computed_;
  std::unordered_map<ValueId, uint64_t> held_ids_;
  // Filled as the call goes on, since forward mode runs a block's gradient at once.
  const std::shared_ptr<Bindings> bindings_ = std::make_shared<Bindings>();
  PooledVector<AbstractTensorHandle*> inputs_;
  PooledVector<AbstractTensorHandle*> outputs_;
  // Keeps the scopes on for the whole call, if they are at its start.
  std::optional<Diagnosis> diagnosis_;
  // The rule that the last node belongs to, and its scope.
  const TracedRule* rule_ = nullptr;
  std::optional<BackwardScope> backward_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> Replay(const Trace& trace, AbstractContext& ctx,
                                           absl::Span<const Tensor> arguments) {
  return Replayer(trace, ctx, arguments).Run();
}

}  // namespace backtape::internal
