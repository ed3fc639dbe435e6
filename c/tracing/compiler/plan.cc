#include "c/tracing/compiler/plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "c/core/buffer.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/row_sparse_tensor.h"
#include "c/tracing/compiler/fusion.h"
#include "c/tracing/compiler/simplify.h"

namespace backtape::internal {
namespace {

// More calls than this may run at once, but make their frames anew.
constexpr size_t kMaxIdleFrames = 8;

template <typename T>
using ShortList = absl::InlinedVector<T, 4, PoolAllocator<T>>;

// A handle whose buffer changes. Only the library's own kernels ever see one.
class SlotTensor final : public DenseTensor {
 public:
  SlotTensor(const TraceValue& value, RefPtr<Buffer> buffer)
      : DenseTensor(value.dtype, value.shape, *value.device, std::move(buffer)) {}

  void Bind(RefPtr<Buffer> buffer) { buffer_ = std::move(buffer); }

  // Takes the place of the buffer while the value is row-sparse.
  HandlePtr& sparse() { return sparse_; }

  void Clear() {
    buffer_ = nullptr;
    sparse_ = nullptr;
  }

 private:
  HandlePtr sparse_;
};

const RefPtr<Buffer>& BufferOf(const AbstractTensorHandle* handle) {
  return static_cast<const DenseTensor*>(handle)->buffer();
}

// An ordinary tensor with the same memory.
HandlePtr ViewOf(const AbstractTensorHandle* handle) {
  if (const RowSparseTensor* sparse = RowSparseTensor::Of(handle)) return sparse->View();
  return HandlePtr::Adopt(
      new DenseTensor(handle->dtype(), handle->shape(), handle->device(), BufferOf(handle)));
}

absl::StatusOr<RefPtr<Buffer>> AllocateFor(const TraceValue& value) {
  RefPtr<Buffer> buffer = MemoryOf(*value.device).Allocate(value.num_bytes());
  if (!buffer) return AllocationFailure(value.dtype, value.shape, *value.device);
  return buffer;
}

// Whether a value is row-sparse shows only in a run: a product with 2 stays so, and one with NaN
// does not. This marks those that may be.
void MarkSparseRows(Trace& trace, const EagerContext& eager) {
  for (TraceValue& value : trace.values) {
    value.may_be_row_sparse = RowSparseTensor::Of(value.known.get()) != nullptr;
  }
  for (const TraceNode& node : trace.nodes) {
    if (!MayTakeSparseRows(trace, node) || !eager.MayKeepRowsSparse(*node.op)) continue;
    for (const ValueId id : node.outputs) {
      TraceValue& output = trace.values[id];
      output.may_be_row_sparse = RowSparseTensor::CanHold(output.dtype, output.shape);
    }
  }
}

}  // namespace

// The handles and blocks of one call at a time.
class TracePlan::Frame {
 public:
  explicit Frame(const TracePlan& plan)
      : trace_(plan.trace_), layout_(plan.layout_), eager_(plan.eager_) {}

  absl::Status Prepare() {
    std::vector<RefPtr<Buffer>> blocks;
    for (const TraceLayout::Block& block : layout_.blocks) {
      BACKTAPE_ASSIGN_OR_RETURN(blocks.emplace_back(),
                                AllocateFor(trace_.values[block.first_user]));
    }
    slots_.reserve(layout_.slots.size());
    for (const auto& [user, block] : layout_.slots) {
      const bool planned = block != TraceLayout::kNoBlock;
      slots_.push_back(RefPtr<SlotTensor>::Adopt(
          new SlotTensor(trace_.values[user], planned ? blocks[block] : nullptr)));
      if (!planned) unplanned_.push_back(slots_.back().get());
    }
    const auto is_unplanned = [&](ValueId id) { return IsUnplanned(id); };
    for (size_t n = 0; n < trace_.nodes.size(); ++n) {
      const TraceNode& node = trace_.nodes[n];
      const TraceLayout::Step& step = layout_.steps[n];
      for (const ValueId id : node.inputs) operands_.push_back(HandleOf(id));
      for (const ValueId id : node.outputs) operands_.push_back(HandleOf(id));
      const bool is_bare = step.entry != nullptr &&
                           std::ranges::none_of(node.outputs, is_unplanned) &&
                           std::ranges::none_of(node.last_uses, is_unplanned);
      calls_.push_back({is_bare ? &step.entry->kernel : nullptr, step.backend, node.attributes,
                        node.inputs.size(), node.outputs.size()});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> arguments) {
    const absl::Cleanup release = [this] {
      for (SlotTensor* slot : unplanned_) slot->Clear();
    };
    std::vector<Tensor> results(trace_.results.size());
    for (ValueId id = 0; id < arguments.size(); ++id) {
      const AbstractTensorHandle* argument = arguments[id].handle();
      if (argument != nullptr && argument->kind() == HandleKind::kDense) {
        SlotOf(id).Bind(BufferOf(argument));
      }
    }
    AbstractTensorHandle* const* operands = operands_.data();
    for (const Call& call : calls_) {
      const HandleSpan inputs(operands, call.num_inputs);
      const HandleSpan outputs(operands + call.num_inputs, call.num_outputs);
      operands += call.num_inputs + call.num_outputs;
      const size_t n = &call - calls_.data();
      if (call.bare_kernel == nullptr) {
        BACKTAPE_RETURN_IF_ERROR(RunNode(n, inputs, outputs));
        continue;
      }
      const absl::Status status =
          (*call.bare_kernel)(KernelCall(*call.backend, inputs, call.attributes, outputs));
      if (!status.ok()) [[unlikely]] {
        return WithPrefix(trace_.nodes[n].op->name(), status);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (trace_.results[i] != kNoValue) results[i] = Tensor(Export(trace_.results[i]));
    }
    return results;
  }

 private:
  // What the loop reads of a node, packed together.
  struct Call {
    // Set if calling it is all there is to do: no buffer comes or goes.
    const Kernel* bare_kernel;
    Backend* backend;
    Attributes attributes;
    size_t num_inputs;
    size_t num_outputs;
  };

  SlotTensor& SlotOf(ValueId id) const { return *slots_[layout_.slot_of[id]]; }

  AbstractTensorHandle* HandleOf(ValueId id) const {
    const HandlePtr& known = trace_.values[id].known;
    return known ? known.get() : &SlotOf(id);
  }

  // As `HandleOf`, but for the present run, in which the value may be row-sparse.
  AbstractTensorHandle* PresentHandleOf(ValueId id) const {
    const bool is_sparse = !trace_.values[id].known && SlotOf(id).sparse();
    return is_sparse ? SlotOf(id).sparse().get() : HandleOf(id);
  }

  bool IsUnplanned(ValueId id) const {
    return !trace_.values[id].known &&
           layout_.slots[layout_.slot_of[id]].block == TraceLayout::kNoBlock;
  }

  // A handle that others may keep. A tensor gets a fresh id, as the output of an op does.
  HandlePtr Export(ValueId id) const {
    AbstractTensorHandle* handle = PresentHandleOf(id);
    return handle->kind() == HandleKind::kVariable ? HandlePtr::Share(handle) : ViewOf(handle);
  }

  void ReleaseLastUses(const TraceNode& node) const {
    for (const ValueId id : node.last_uses) {
      if (IsUnplanned(id)) SlotOf(id).Clear();
    }
  }

  absl::Status RunNode(size_t n, HandleSpan inputs, HandleSpan outputs) const {
    const TraceNode& node = trace_.nodes[n];
    const TraceLayout::Step& step = layout_.steps[n];
    if (step.entry == nullptr) {
      BACKTAPE_RETURN_IF_ERROR(Execute(node));
    } else {
      absl::Status status = BindOutputs(node, step, inputs);
      if (status.ok()) {
        status = step.entry->kernel(KernelCall(*step.backend, inputs, node.attributes, outputs));
      }
      if (!status.ok()) return WithPrefix(node.op->name(), status);
    }
    ReleaseLastUses(node);
    return absl::OkStatus();
  }

  absl::Status BindOutputs(const TraceNode& node, const TraceLayout::Step& step,
                           HandleSpan inputs) const {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      if (!IsUnplanned(id)) continue;
      RefPtr<Buffer> buffer;
      if (step.entry->options.outputs_are_views) buffer = BufferOf(inputs[i]);
      for (size_t j = 0; !buffer && j < inputs.size(); ++j) {
        if ((step.overwritable[i] & InputBit(j)) != 0 && BufferOf(inputs[j])->IsExclusive()) {
          buffer = BufferOf(inputs[j]);
        }
      }
      if (!buffer) {
        BACKTAPE_ASSIGN_OR_RETURN(buffer, AllocateFor(trace_.values[id]));
      }
      SlotOf(id).Bind(std::move(buffer));
    }
    return absl::OkStatus();
  }

  // Through the eager context, which locks variables and moves data between devices.
  absl::Status Execute(const TraceNode& node) const {
    // An assignment of a constant allocates nothing, as when it is not traced.
    ShortList<HandlePtr> owned;
    ShortList<AbstractTensorHandle*> handles(node.inputs.size() + node.outputs.size());
    owned.reserve(node.inputs.size());
    InputMask donated = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      handles[i] = PresentHandleOf(node.inputs[i]);
      if (trace_.values[node.inputs[i]].known) continue;
      // All uses of a row-sparse value share its handle, and so any dense form that it gets.
      const bool is_sparse = handles[i]->kind() == HandleKind::kRowSparse;
      handles[i] =
          owned.emplace_back(is_sparse ? HandlePtr::Share(handles[i]) : ViewOf(handles[i])).get();
      donated |= InputBit(i);
    }
    // A slot that keeps its buffer also keeps the kernel from overwriting that.
    ReleaseLastUses(node);
    OpInputs inputs({handles.data(), node.inputs.size()}, donated);
    inputs.device = node.device;
    inputs.place = node.place;
    const auto outputs = absl::MakeSpan(handles).subspan(node.inputs.size());
    BACKTAPE_RETURN_IF_ERROR(eager_.Execute(*node.op, inputs, node.attributes, outputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      HandlePtr output = HandlePtr::Adopt(outputs[i]);
      if (output->kind() == HandleKind::kRowSparse) {
        SlotOf(node.outputs[i]).sparse() = std::move(output);
      } else {
        SlotOf(node.outputs[i]).Bind(BufferOf(output.get()));
      }
    }
    return absl::OkStatus();
  }

  const Trace& trace_;
  const TraceLayout& layout_;
  EagerContext& eager_;
  std::vector<RefPtr<SlotTensor>> slots_;
  std::vector<SlotTensor*> unplanned_;
  // Each node's inputs and then its outputs.
  std::vector<AbstractTensorHandle*> operands_;
  std::vector<Call> calls_;
};

absl::StatusOr<std::shared_ptr<TracePlan>> TracePlan::Create(const Trace& trace,
                                                             size_t num_arguments,
                                                             EagerContext& eager) {
  const uint64_t kernels_version = eager.cpu().kernels().version();
  Trace simplified = Simplify(trace);
  for (const TraceValue& value : simplified.values) {
    if (value.known && value.known->kind() > HandleKind::kRowSparse) return nullptr;
  }
  MarkSparseRows(simplified, eager);
  FuseElementwise(simplified, eager.cpu());
  BACKTAPE_ASSIGN_OR_RETURN(TraceLayout layout, LayOut(simplified, num_arguments, eager));
  return std::make_shared<TracePlan>(std::move(simplified), std::move(layout), eager,
                                     kernels_version);
}

TracePlan::TracePlan(Trace simplified, TraceLayout layout, EagerContext& eager,
                     uint64_t kernels_version)
    : trace_(std::move(simplified)),
      layout_(std::move(layout)),
      eager_(eager),
      eager_id_(eager.id()),
      kernels_version_(kernels_version) {
  idle_frames_.reserve(kMaxIdleFrames);
}

TracePlan::~TracePlan() = default;

absl::StatusOr<std::unique_ptr<TracePlan::Frame>> TracePlan::TakeFrame() {
  if (const std::scoped_lock lock(mutex_); !idle_frames_.empty()) {
    std::unique_ptr<Frame> frame = std::move(idle_frames_.back());
    idle_frames_.pop_back();
    return frame;
  }
  auto frame = std::make_unique<Frame>(*this);
  BACKTAPE_RETURN_IF_ERROR(frame->Prepare());
  return frame;
}

absl::StatusOr<std::vector<Tensor>> TracePlan::Run(absl::Span<const Tensor> arguments) {
  BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<Frame> frame, TakeFrame());
  absl::StatusOr<std::vector<Tensor>> results = frame->Run(arguments);
  const std::scoped_lock lock(mutex_);
  if (idle_frames_.size() < kMaxIdleFrames) idle_frames_.push_back(std::move(frame));
  return results;
}

}  // namespace backtape::internal
