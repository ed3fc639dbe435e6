#include "c/tracing/trace_context.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/autodiff/blocks/trace_replay.h"
#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/op_names.h"
#include "c/eager/owned_handles.h"
#include "c/eager/placement.h"
#include "c/runtime/devices.h"

namespace backtape::internal {
namespace {

// Such as " at main.cc:12". Empty if the place is not known.
std::string At(const std::source_location& place) {
  return place.line() == 0 ? "" : absl::StrCat(" at ", place.file_name(), ":", place.line());
}

absl::Status Unreadable(absl::string_view what) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot read ", what,
                   " while tracing, since each call gives it another value; return it, or choose "
                   "between tensors with an op"));
}

// The context at the bottom of the chain.
AbstractContext& RootOf(AbstractContext* ctx) {
  while (ctx->next() != nullptr) ctx = ctx->next();
  return *ctx;
}

// As much of a device set as it takes to choose a device.
class DevicesOf final : public DeviceSet {
 public:
  explicit DevicesOf(const AbstractContext& ctx) : ctx_(ctx) {}

  absl::StatusOr<const Device*> Default() override { return ctx_.device(); }
  absl::StatusOr<const Device*> Find(absl::string_view name) override { return FindDevice(name); }
  absl::StatusOr<Backend*> BackendOf(const Device& /*device*/) override {
    return absl::InternalError("recording runs no kernel");
  }

 private:
  const AbstractContext& ctx_;
};

}  // namespace

// The part of a recording that its traced tensors point to. A traced tensor may outlive the
// recording and reach any thread, so it cannot point to the context itself.
class TraceContext::Link final : public DeathObserver {
 public:
  Link(TraceContext& context, std::source_location place) : place_(place), context_(&context) {}

  // The end of a tensor's description.
  std::string InTheFunction() const {
    return place_.line() == 0 ? "" : absl::StrCat(", in the function", At(place_));
  }

  // Null once the recording has ended, and on any thread but its own.
  TraceContext* context() const {
    const std::scoped_lock lock(mutex_);
    return std::this_thread::get_id() == thread_ ? context_ : nullptr;
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    context_ = nullptr;
    values_ = {};
  }

  void Add(uint64_t handle, ValueId value) {
    const std::scoped_lock lock(mutex_);
    values_[handle] = value;
  }

  ValueId Find(uint64_t handle) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = values_.find(handle);
    return entry != values_.end() ? entry->second : kNoValue;
  }

  void OnDeath(uint64_t handle) noexcept override {
    const std::scoped_lock lock(mutex_);
    values_.erase(handle);
  }

  std::vector<HeldValue> LiveHandles() const {
    const std::scoped_lock lock(mutex_);
    std::vector<HeldValue> live;
    live.reserve(values_.size());
    for (const auto& [handle, value] : values_) live.push_back({handle, value});
    return live;
  }

  // Has the recording fail with `error`. False if it has ended.
  bool Fail(const absl::Status& error) {
    const std::scoped_lock lock(mutex_);
    if (context_ != nullptr) status_.Update(error);
    return context_ != nullptr;
  }

  absl::Status status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  const std::source_location place_;
  const std::thread::id thread_ = std::this_thread::get_id();
  mutable ForkSafeMutex mutex_;
  TraceContext* context_;
  // By the ids of the handles that are alive.
  std::unordered_map<uint64_t, ValueId> values_;
  absl::Status status_;
};

class TraceContext::TracedTensor final : public TracedHandle {
 public:
  // `op_name` lasts for good, and is empty for an argument.
  TracedTensor(std::shared_ptr<Link> link, const TraceValue& value, ValueId value_id,
               absl::string_view op_name, std::source_location place)
      : TracedHandle(value.dtype, value.shape, *value.device),
        link_(std::move(link)),
        value_id_(value_id),
        op_name_(op_name),
        place_(place) {
    link_->Add(id(), value_id);
  }
  ~TracedTensor() override { link_->OnDeath(id()); }

  absl::Status CopyToHost(void* /*destination*/) const override {
    absl::Status error = Unreadable(Describe());
    return link_->Fail(error) ? error : OutsideItsTrace();
  }

  absl::Status OutsideItsTrace() const override {
    return absl::FailedPreconditionError(
        absl::StrCat(Describe(),
                     " has leaked out of its trace, and has no value here; return it from the "
                     "traced function instead"));
  }

  absl::StatusOr<HandlePtr> Evaluate() const override {
    TraceContext* context = link_->context();
    if (context == nullptr) return OutsideItsTrace();
    return context->Evaluate(value_id_);
  }

 private:
  std::string Describe() const {
    const std::string origin = op_name_.empty()
                                   ? absl::StrCat("argument ", value_id_)
                                   : absl::StrCat("the result of ", op_name_, At(place_));
    return absl::StrCat("a traced tensor (", TypeString(), ", ", origin, link_->InTheFunction(),
                        ")");
  }

  const std::shared_ptr<Link> link_;
  const ValueId value_id_;
  const absl::string_view op_name_;
  const std::source_location place_;
};

TraceContext::TraceContext(AbstractContext& parent, absl::Span<const Tensor> arguments,
                           std::source_location place)
    : WrappingContext(&parent),
      root_(RootOf(&parent)),
      arguments_(arguments),
      link_(std::make_shared<Link>(*this, place)) {
  for (const Tensor& argument : arguments) {
    trace_.values.push_back({argument.dtype(), argument.shape(), &argument.device()});
  }
}

TraceContext::~TraceContext() { link_->Close(); }

std::vector<Tensor> TraceContext::MakeParameters() {
  std::vector<Tensor> parameters(arguments_.begin(), arguments_.end());
  for (ValueId id = 0; id < parameters.size(); ++id) {
    if (!parameters[id].ok() || parameters[id].handle()->kind() == HandleKind::kVariable) continue;
    parameters[id] =
        Tensor(HandlePtr::Adopt(new TracedTensor(link_, trace_.values[id], id, "", {})));
  }
  return parameters;
}

absl::Status TraceContext::Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                   absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    const auto is_computed = [](const AbstractTensorHandle* input) {
      return input != nullptr && IsComputed(input->kind());
    };
    TraceNode node{
        .op = &op,
        .attributes = std::vector<Attribute>(attributes.begin(), attributes.end()),
        .device = inputs.device,
        .place = PlaceOf(inputs),
        .is_constant = !op.has_effects() && std::ranges::all_of(inputs.handles, is_computed),
        .defers_missing_gradient = DeferMissingGradients::active(),
        .origin = OpCallScope::origin() != callers_origin_ ? OpCallScope::origin() : nullptr,
        .rule = CurrentRule()};
    ReleaseGuard guard(outputs);
    BACKTAPE_RETURN_IF_ERROR(node.is_constant ? RecordConstant(std::move(node), inputs, outputs)
                                              : RecordTraced(std::move(node), inputs, outputs));
    guard.Dismiss();
    return absl::OkStatus();
  });
}

std::shared_ptr<const TracedRule> TraceContext::CurrentRule() const {
  // A backward pass shows each gradient that a rule returns to the step's `judge`, and drops the
  // judge when the rule ends. So this one both marks the rule as seen, and notes those gradients.
  struct Observer {
    absl::Status operator()(size_t input, const AbstractTensorHandle& gradient) const {
      rule->gradients.emplace_back(input, link->Find(gradient.id()));
      return absl::OkStatus();
    }

    std::shared_ptr<Link> link;
    std::shared_ptr<TracedRule> rule;
  };

  GradientStep* step = BackwardScope::CurrentStep();
  if (step == nullptr || step == callers_step_ || !step->in_rule) return nullptr;
  if (!step->judge) step->judge = Observer{link_, std::make_shared<TracedRule>(TracedRule{*step})};
  const Observer* observer = step->judge.target<Observer>();
  return observer != nullptr ? observer->rule : nullptr;
}

absl::Status TraceContext::RecordConstant(TraceNode node, const OpInputs& inputs,
                                          absl::Span<AbstractTensorHandle*> outputs) {
  OpInputs kept = inputs;
  kept.donated = 0;
  if (kept.device == nullptr) kept.device = device().value_or(nullptr);
  BACKTAPE_RETURN_IF_ERROR(root_.Execute(*node.op, kept, node.attributes, outputs));
  for (AbstractTensorHandle* input : inputs.handles) {
    node.inputs.push_back(ValueOf(*input, /*keep=*/false));
  }
  for (AbstractTensorHandle* output : outputs) {
    ObserveDeath(*output, link_);
    node.outputs.push_back(AddValue(*output));
  }
  trace_.nodes.push_back(std::move(node));
  return absl::OkStatus();
}

absl::Status TraceContext::RecordTraced(TraceNode node, const OpInputs& inputs,
                                        absl::Span<AbstractTensorHandle*> outputs) {
  const OpDef& op = *node.op;
  std::vector<TensorSpec> specs(outputs.size());
  if (const absl::Status status = op.Infer(inputs.handles, node.attributes, absl::MakeSpan(specs));
      !status.ok()) {
    if (!op.schema().shape_depends_on_values || !absl::IsFailedPrecondition(status)) {
      return WithPrefix(op.name(), status);
    }
    return WithPrefix(absl::StrCat(op.name(), ": the shape of the result", At(node.place),
                                   " depends on values, but a trace has fixed shapes"),
                      status);
  }
  // An output that is a view of a value is on that value's device.
  const HandleSpan values = HandleParts(op, inputs.handles, outputs.size()).values;
  if (op.schema().function_role != FunctionRole::kGradient) {
    DevicesOf devices(*this);
    const absl::StatusOr<const Device*> device = ChooseDevice(op, inputs, node.attributes, devices);
    if (!device.ok()) return WithPrefix(op.name(), device.status());
    node.device = *device;
  }
  for (AbstractTensorHandle* input : inputs.handles) {
    node.inputs.push_back(ValueOf(*input, /*keep=*/true));
  }
  const absl::string_view name = LastingOpName(op.name());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Device* device = values.empty() ? node.device : &values[i]->device();
    const ValueId id = node.outputs.emplace_back(trace_.values.size());
    trace_.values.push_back({specs[i].dtype, specs[i].shape, device});
    outputs[i] = new TracedTensor(link_, trace_.values[id], id, name, node.place);
  }
  trace_.nodes.push_back(std::move(node));
  return absl::OkStatus();
}

absl::Status TraceContext::RefuseDerivative(const EscapedTensor& escaped) {
  const AbstractTensorHandle& tensor = escaped.tensor;
  const ValueId value = link_->Find(tensor.id());
  if (value == kNoValue) return absl::OkStatus();
  TraceNode node{
      .op = &BlockOp(), .attributes = {int64_t{1}}, .is_constant = IsComputed(tensor.kind())};
  for (AbstractTensorHandle* cause : escaped.causes) {
    node.inputs.push_back(ValueOf(*cause, /*keep=*/!node.is_constant));
  }
  node.inputs.push_back(value);
  node.inputs.push_back(ValueOf(*RefusingGradient(escaped.error), /*keep=*/true));
  node.outputs.push_back(trace_.values.size());
  trace_.values.push_back({tensor.dtype(), tensor.shape(), &tensor.device()});
  trace_.nodes.push_back(std::move(node));
  link_->Add(tensor.id(), trace_.values.size() - 1);
  return absl::OkStatus();
}

void TraceContext::Fail(const absl::Status& error) { misuse_.Update(error); }

absl::Status TraceContext::RefuseRead(const AbstractTensorHandle& variable) {
  absl::Status error =
      Unreadable(absl::StrCat("a variable (", variable.TypeString(), link_->InTheFunction(), ")"));
  link_->Fail(error);
  return error;
}

ValueId TraceContext::AddValue(const AbstractTensorHandle& handle) {
  trace_.values.push_back({handle.dtype(), handle.shape(), &handle.device()});
  link_->Add(handle.id(), trace_.values.size() - 1);
  return trace_.values.size() - 1;
}

ValueId TraceContext::ValueOf(AbstractTensorHandle& handle, bool keep) {
  ValueId id = link_->Find(handle.id());
  const bool is_new = id == kNoValue;
  if (is_new) id = AddValue(handle);
  if (is_new && IsComputed(handle.kind()) && !follower_.VariableReadsOf(handle).empty()) {
    link_->Fail(absl::FailedPreconditionError(
        "a traced function uses what another thread has computed from a variable, which a replay "
        "would not compute again; do that on this thread, or apply StopGradient there if a "
        "constant is meant"));
  }
  HandlePtr& known = trace_.values[id].known;
  if (is_new || (keep && !known && IsComputed(handle.kind()))) {
    known = HandlePtr::Share(&handle);
  }
  return id;
}

absl::StatusOr<HandlePtr> TraceContext::Evaluate(ValueId id) {
  BACKTAPE_RETURN_IF_ERROR(link_->status());
  Trace so_far = trace_;
  so_far.held = link_->LiveHandles();
  for (const HeldValue& held : so_far.held) so_far.results.push_back(held.value);
  Prune(so_far);
  const absl::StatusOr<std::vector<Tensor>> values = Replay(so_far, *parent(), arguments_);
  if (!values.ok()) {
    link_->Fail(values.status());
    return values.status();
  }
  trace_.nodes.clear();
  for (size_t i = 0; i < values->size(); ++i) {
    trace_.values[so_far.results[i]].known = HandlePtr::Share((*values)[i].handle());
  }
  return trace_.values[id].known;
}

absl::StatusOr<Trace> TraceContext::Finish(std::vector<Tensor> results) {
  BACKTAPE_RETURN_IF_ERROR(misuse_);
  for (const Tensor& result : results) {
    if (!result.is_null()) BACKTAPE_RETURN_IF_ERROR(result.status());
    trace_.results.push_back(result.ok() ? ValueOf(*result.handle(), /*keep=*/true) : kNoValue);
  }
  BACKTAPE_RETURN_IF_ERROR(link_->status());
  // A failed tensor has a size of 0. If the function has looped over that, the trace would lack the
  // loop's ops in every call.
  BACKTAPE_RETURN_IF_ERROR(errors_.Take());
  results.clear();
  if (CarriesFunctions(trace_)) {
    // The handles that outlive the function are those in the closures of blocks' gradients.
    trace_.held = link_->LiveHandles();
  }
  Prune(trace_);
  return std::move(trace_);
}

}  // namespace backtape::internal
