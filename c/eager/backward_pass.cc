#include "c/eager/backward_pass.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_gradient.h"
#include "c/eager/owned_handles.h"
#include "c/eager/thread_state.h"
#include "c/eager/traced_handle.h"

namespace backtape::internal {
namespace {

// How many records ahead the pass fetches gradient functions into the cache.
constexpr size_t kLookAhead = 4;

// A pass asks whether to stop after this many elements of gradients, where each record counts for
// `kWorkPerRecord` more.
constexpr int64_t kWorkPerCheck = 16384;
constexpr int64_t kWorkPerRecord = 128;

const DeferredGradient* AsDeferred(const HandlePtr& gradient) {
  if (!gradient || gradient->kind() != HandleKind::kDeferred) return nullptr;
  return static_cast<const DeferredGradient*>(gradient.get());
}

bool HasShape(const AbstractTensorHandle& tensor, absl::Span<const int64_t> shape) {
  // The predicate keeps this short comparison from becoming a call to memcmp.
  return std::ranges::equal(tensor.shape(), shape, [](int64_t a, int64_t b) { return a == b; });
}

}  // namespace

BackwardPass::BackwardPass(TapeRecords& records, const TapeOps& ops, AbstractContext* ctx,
                           bool frees_records, bool allows_interrupts)
    : records_(records),
      ops_(ops),
      ctx_(ctx),
      ctx_device_(ctx->device().value_or(nullptr)),
      placing_(ctx, CpuDevice()),
      frees_records_(frees_records),
      num_records_(records.num_records()),
      was_interruptible_(thread_state.is_interruptible),
      on_path_(records.num_nodes()),
      gradients_(records.num_nodes()) {
  if (!allows_interrupts) thread_state.is_interruptible = false;
}

BackwardPass::~BackwardPass() { thread_state.is_interruptible = was_interruptible_; }

absl::Status BackwardPass::Run(HandleSpan targets, absl::Span<const NodeId> target_nodes,
                               HandleSpan sources, HandleSpan output_gradients,
                               absl::Span<AbstractTensorHandle*> result,
                               const SourceCallback& on_source) {
  if (Diagnosis::IsOn()) scope_.emplace();
  PooledVector<PendingSource> pending = MarkPathsFrom(sources);
  BACKTAPE_RETURN_IF_ERROR(Seed(targets, target_nodes, output_gradients));
  for (size_t records_left = num_records_; !pending.empty(); pending.pop_back()) {
    const PendingSource& source = pending.back();
    while (records_left > source.records_left) {
      --records_left;
      if (work_left_ <= 0) [[unlikely]] {
        BACKTAPE_RETURN_IF_ERROR(CheckInterrupt());
      }
      if (records_left >= kLookAhead) {
        __builtin_prefetch(records_.record(records_left - kLookAhead).function.get());
      }
      BACKTAPE_RETURN_IF_ERROR(scope_ ? DiagnosedStep(records_left) : Step(records_left));
      if (frees_records_) records_.record(records_left).function.reset();
    }
    if (source.node != kNoNode) {
      HandlePtr& gradient = gradients_[source.node];
      if (const DeferredGradient* deferred = AsDeferred(gradient)) {
        BACKTAPE_ASSIGN_OR_RETURN(gradient, AddDeferred(source.node, *deferred, nullptr));
      }
      // Shared, not moved: the source may be listed again, or may itself depend on another.
      result[source.position] = HandlePtr(gradient).release();
    }
    if (on_source) BACKTAPE_RETURN_IF_ERROR(on_source(source.position, result[source.position]));
    host_reads_.Clear();
  }
  return absl::OkStatus();
}

PooledVector<BackwardPass::PendingSource> BackwardPass::MarkPathsFrom(HandleSpan sources) {
  PooledVector<PendingSource> pending;
  pending.reserve(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    const NodeId node = records_.Find(sources[i]);
    if (node != kNoNode) {
      on_path_[node] = sources[i]->kind() == HandleKind::kVariable ? kVariable : kOnPath;
    }
    if (const NodeId stand_in = records_.StandInFor(*sources[i]); stand_in != kNoNode) {
      on_path_[stand_in] = kOnPath;
    }
    pending.push_back({num_records_, i, node});
  }
  if (records_.any_source() != kNoNode) on_path_[records_.any_source()] = kOnPath;

  PooledVector<uint32_t> first_use(on_path_.size(), num_records_);
  size_t widest = 0;
  for (uint32_t r = 0; r < num_records_; ++r) {
    const TapeRecords::Record& record = records_.record(r);
    Path reached = kOffPath;
    for (NodeId input : records_.inputs(record)) {
      if (!IsOnPath(input)) continue;
      reached = on_path_[input];
      first_use[input] = std::min(first_use[input], r);
    }
    if (reached == kOffPath) continue;
    if (reached == kVariable && !record.function->PassesGradientOn()) reached = kOnPath;
    for (uint32_t i = 0; i < record.num_outputs; ++i) on_path_[record.first_output + i] = reached;
    widest = std::max<size_t>({widest, record.num_inputs, record.num_outputs});
  }
  wanted_.resize(widest);
  grad_inputs_.resize(widest);
  grad_outputs_.resize(widest);

  for (PendingSource& source : pending) {
    for (const NodeId node : {source.node, records_.StandInFor(*sources[source.position]),
                              source.node != kNoNode ? records_.any_source() : kNoNode}) {
      if (node == kNoNode) continue;
      source.records_left = std::min<size_t>(source.records_left, first_use[node]);
    }
  }
  std::ranges::sort(pending, [](const PendingSource& a, const PendingSource& b) {
    return std::pair(a.records_left, b.position) < std::pair(b.records_left, a.position);
  });
  return pending;
}

absl::Status BackwardPass::Seed(HandleSpan targets, absl::Span<const NodeId> target_nodes,
                                HandleSpan output_gradients) {
  for (size_t i = 0; i < targets.size(); ++i) {
    const NodeId node = target_nodes[i];
    if (!IsOnPath(node)) continue;
    HandlePtr seed;
    if (output_gradients.empty()) {
      BACKTAPE_ASSIGN_OR_RETURN(seed, ops_.ones_like(ctx_, HandlePtr::Share(targets[i])));
    } else {
      seed = HandlePtr::Share(output_gradients[i]);
    }
    if (seed) BACKTAPE_RETURN_IF_ERROR(Accumulate(node, std::move(seed)));
  }
  return absl::OkStatus();
}

absl::Status BackwardPass::CheckInterrupt() {
  work_left_ = kWorkPerCheck;
  return thread_state.is_interruptible ? ctx_->CheckInterrupt() : absl::OkStatus();
}

absl::Status BackwardPass::Step(size_t record_index) {
  const TapeRecords::Record& record = records_.record(record_index);
  const absl::Span<HandlePtr> upstream(gradients_.data() + record.first_output, record.num_outputs);
  const absl::Span<const NodeId> inputs = records_.inputs(record);
  if (std::ranges::none_of(upstream, [](const HandlePtr& g) { return static_cast<bool>(g); }) ||
      std::ranges::none_of(inputs, [&](NodeId input) { return IsOnPath(input); })) {
    return absl::OkStatus();
  }
  // Every use of a variable reads it anew, so its slices have no node in common but the variable's.
  if (AsDeferred(upstream[0]) != nullptr && record.function->PassesGradientOn()) [[unlikely]] {
    return Accumulate(inputs[0], std::move(upstream[0]));
  }
  for (size_t i = 0; i < inputs.size(); ++i) wanted_[i] = IsOnPath(inputs[i]) ? 1 : 0;

  // What a rule makes from nothing must be where the op ran.
  AbstractContext* const ctx = ContextOn(records_.device(record.first_output));
  // From here on ops run, and `record` and `inputs` may dangle.
  GradientFunction& function = *record.function;
  const absl::Span<AbstractTensorHandle*> grad_inputs(grad_inputs_.data(), inputs.size());
  const ReleaseGuard release_grad_inputs(grad_inputs);
  {
    const absl::Span<AbstractTensorHandle*> grad_outputs(grad_outputs_.data(), upstream.size());
    const ReleaseGuard release_grad_outputs(grad_outputs);
    for (size_t i = 0; i < upstream.size(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(MakeDense(upstream[i]));
      grad_outputs[i] = upstream[i].release();
    }
    if (scope_) scope_->step().in_rule = true;
    const BackwardStep step{wanted_.data(), grad_outputs.data()};
    if (const absl::Status status = RunRule(function, &step, ctx, grad_outputs, grad_inputs);
        !status.ok()) [[unlikely]] {
      return WithPrefix(absl::StrCat("gradient of ", records_.record(record_index).op_name),
                        status);
    }
  }
  if (!host_reads_.empty()) [[unlikely]] {
    BACKTAPE_RETURN_IF_ERROR(TieToHostReads(grad_inputs));
  }
  if (scope_) [[unlikely]] {
    BACKTAPE_RETURN_IF_ERROR(Judge(grad_inputs));
  }
  for (size_t i = 0; i < grad_inputs.size(); ++i) {
    if (wanted_[i] == 0 || grad_inputs[i] == nullptr) continue;
    HandlePtr gradient = HandlePtr::Adopt(std::exchange(grad_inputs[i], nullptr));
    work_left_ -= kWorkPerRecord + gradient->num_elements();
    const NodeId node = records_.inputs(records_.record(record_index))[i];
    if (gradient->dtype() != records_.dtype(node) || !HasShape(*gradient, records_.shape(node))) {
      BACKTAPE_RETURN_IF_ERROR(Conform(record_index, i, gradient));
    }
    BACKTAPE_RETURN_IF_ERROR(Accumulate(node, std::move(gradient)));
  }
  return absl::OkStatus();
}

absl::Status BackwardPass::DiagnosedStep(size_t record_index) {
  const TapeRecords::Record& record = records_.record(record_index);
  scope_->step() = {record.op_name, records_.origin(record_index), record.place};
  absl::Status status = Step(record_index);
  scope_->step() = {};
  return status;
}

absl::Status BackwardPass::Judge(absl::Span<AbstractTensorHandle*> grad_inputs) {
  GradientStep& step = scope_->step();
  for (size_t i = 0; step.judge && i < grad_inputs.size(); ++i) {
    if (wanted_[i] == 0 || grad_inputs[i] == nullptr) continue;
    HandlePtr gradient = HandlePtr::Share(grad_inputs[i]);
    // A recording has no values to judge, and must see the ops that an unjudged pass runs.
    if (TraceRecording::Current() == nullptr) BACKTAPE_RETURN_IF_ERROR(MakeDense(gradient));
    BACKTAPE_RETURN_IF_ERROR(step.judge(i, *gradient));
  }
  step.in_rule = false;
  return absl::OkStatus();
}

absl::Status BackwardPass::TieToHostReads(absl::Span<AbstractTensorHandle*> grad_inputs) {
  for (AbstractTensorHandle*& slot : grad_inputs) {
    HandlePtr gradient = HandlePtr::Adopt(std::exchange(slot, nullptr));
    BACKTAPE_RETURN_IF_ERROR(MakeDense(gradient));
    slot = gradient.release();
  }
  return host_reads_.TieTo(ctx_, grad_inputs);
}

absl::Status BackwardPass::Conform(size_t record_index, size_t input, HandlePtr& gradient) {
  const TapeRecords::Record& record = records_.record(record_index);
  const NodeId node = records_.inputs(record)[input];
  const Shape shape = records_.shape(node);
  if (!record.broadcasts || gradient->dtype() != records_.dtype(node) ||
      !BroadcastsTo(shape, gradient->shape())) {
    return InvalidArgument("gradient of ", record.op_name, ": input ", input, " is ",
                           DTypeName(records_.dtype(node)), shape.ToString(),
                           ", but the rule gave it a gradient of ", gradient->TypeString());
  }
  BACKTAPE_RETURN_IF_ERROR(MakeDense(gradient));
  BACKTAPE_ASSIGN_OR_RETURN(gradient, ops_.sum_to_shape(ctx_, std::move(gradient), shape));
  return absl::OkStatus();
}

absl::Status BackwardPass::Accumulate(NodeId node, HandlePtr gradient) {
  if (const Device& device = records_.device(node); &gradient->device() != &device) [[unlikely]] {
    BACKTAPE_RETURN_IF_ERROR(MakeDense(gradient));
    BACKTAPE_ASSIGN_OR_RETURN(gradient, ops_.copy_to_device(ctx_, std::move(gradient), device));
  }
  HandlePtr& sum = gradients_[node];
  if (!sum) {
    sum = std::move(gradient);
    return absl::OkStatus();
  }
  if (AsDeferred(sum) != nullptr) std::swap(sum, gradient);
  if (const DeferredGradient* deferred = AsDeferred(gradient)) {
    BACKTAPE_ASSIGN_OR_RETURN(sum, AddDeferred(node, *deferred, std::move(sum)));
    return absl::OkStatus();
  }
  BACKTAPE_ASSIGN_OR_RETURN(sum, ops_.add(ctx_, std::move(sum), std::move(gradient)));
  return absl::OkStatus();
}

absl::StatusOr<HandlePtr> BackwardPass::AddDeferred(NodeId node, const DeferredGradient& gradient,
                                                    HandlePtr sum) {
  return on_path_[node] == kVariable ? gradient.AddKeepingRows(ctx_, std::move(sum))
                                     : gradient.AddTo(ctx_, std::move(sum));
}

AbstractContext* BackwardPass::ContextOn(const Device& device) {
  if (&device == ctx_device_) return ctx_;
  placing_.set_device(device);
  return &placing_;
}

absl::Status BackwardPass::MakeDense(HandlePtr& gradient) {
  if (const DeferredGradient* deferred = AsDeferred(gradient)) [[unlikely]] {
    BACKTAPE_ASSIGN_OR_RETURN(gradient, deferred->AddTo(ctx_, nullptr));
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
