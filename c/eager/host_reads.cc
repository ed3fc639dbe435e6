#include "c/eager/host_reads.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/delegated_reads.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/owned_handles.h"
#include "c/eager/read_variable_op.h"

namespace backtape::internal {
namespace {

// The call's inputs are the tensors that were read, and then the values themselves.
class HostReadGradient final : public CarriedFunction {
 public:
  explicit HostReadGradient(size_t num_reads)
      : CarriedFunction(/*saves_outputs=*/false), num_reads_(num_reads) {}

  absl::Status ComputeGradient(AbstractContext* /*ctx*/, const SavedCall& call,
                               HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    for (size_t i = 0; i < num_reads_; ++i) {
      if (!call.wanted[i]) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "a gradient function depends on a tensor (", call.inputs[i]->TypeString(),
          ") that was read on the host, so it serves only first derivatives in reverse mode; "
          "compute the gradient from tensors with differentiable ops"));
    }
    for (size_t i = 0; i < grad_outputs.size(); ++i) {
      grad_inputs[num_reads_ + i] = HandlePtr::Share(grad_outputs[i]).release();
    }
    return absl::OkStatus();
  }

  bool WasReadOnHost(size_t input) const override { return input < num_reads_; }

 private:
  const size_t num_reads_;
};

// The last bit also stands for all later positions.
InputMask PositionBit(size_t position) { return InputBit(std::min<size_t>(position, 63)); }

}  // namespace

// A link of its thread's list, which only that thread changes. Another thread can but mark the link
// as stopped, so the list holds a reference of its own.
struct BlockReadListener {
  void Ref() { references.Increment(); }
  void Unref() {
    if (references.Decrement()) delete this;
  }

  static void UnlinkStopped() {
    for (BlockReadListener** link = &thread_state.block_listeners; *link != nullptr;) {
      if ((*link)->stopped) {
        std::exchange(*link, (*link)->older)->Unref();
      } else {
        link = &(*link)->older;
      }
    }
  }

  // Returns whether the block answers for the read.
  bool Hear(const AbstractTensorHandle& tensor) {
    InputMask read = tensor.id() > start || IsTrainableVariable(tensor) ? kAllInputs : 0;
    for (size_t i = 0; i < input_ids.size(); ++i) {
      if (input_ids[i] == tensor.id()) read |= PositionBit(i);
    }
    if (read == 0) return false;
    if (IsDifferentiable(tensor.dtype()) && covered.fetch_or(read) == 0) first_read = IdWatermark();
    return tensor.kind() != HandleKind::kVariable;
  }

  const std::vector<uint64_t> input_ids;
  const uint64_t start = IdWatermark();
  // Only compared. Under a newer one, the reads are those of a gradient function within the block.
  const HostReads* const enclosing = thread_state.host_reads;
  BlockReadListener* older = nullptr;
  RefCount references;
  std::atomic<bool> stopped = false;
  std::atomic<InputMask> covered = 0;
  std::atomic<uint64_t> first_read = 0;
};

absl::Status NoteHostRead(const AbstractTensorHandle& tensor) {
  const HostReads* const reads = thread_state.host_reads;
  for (auto* block = thread_state.block_listeners; block != nullptr; block = block->older) {
    if (!block->stopped && block->enclosing == reads && block->Hear(tensor)) {
      return absl::OkStatus();
    }
  }
  if (reads == nullptr) return DelegatedReads::Note(tensor);
  if (!reads->empty() && reads->tensors_.back().get() == &tensor) return absl::OkStatus();
  return CatchOutOfMemory([&] {
    reads->tensors_.push_back(HandlePtr::Share(const_cast<AbstractTensorHandle*>(&tensor)));
    return absl::OkStatus();
  });
}

uint64_t IdWatermark() {
  const uint64_t unused_id = HandleLedger::Enter();
  HandleLedger::Leave();
  return unused_id;
}

absl::Status HostReads::TieTo(AbstractContext* ctx, absl::Span<AbstractTensorHandle*> gradients) {
  std::vector<HandlePtr> reads = std::exchange(tensors_, {});
  PooledVector<AbstractTensorHandle*> inputs;
  for (HandlePtr& read : reads) {
    if (read->kind() == HandleKind::kVariable) {
      AbstractTensorHandle* value = nullptr;
      BACKTAPE_RETURN_IF_ERROR(ctx->Execute(ReadVariableOp(), {read.get()}, {}, {&value, 1}));
      read = HandlePtr::Adopt(value);
    }
    inputs.push_back(read.get());
  }
  for (AbstractTensorHandle* gradient : gradients) {
    if (gradient != nullptr) inputs.push_back(gradient);
  }
  const HandleSpan values = HandleSpan(inputs).subspan(reads.size());
  PooledVector<AbstractTensorHandle*> tied(values.size());
  const ReleaseGuard release_untied(absl::MakeSpan(tied));
  const auto refusal = RefPtr<CarriedFunction>::Adopt(new HostReadGradient(reads.size()));
  BACKTAPE_RETURN_IF_ERROR(ExecuteBlock(ctx, inputs, values, *refusal, absl::MakeSpan(tied)));
  auto next = tied.begin();
  for (AbstractTensorHandle*& gradient : gradients) {
    if (gradient != nullptr) std::swap(gradient, *next++);
  }
  return absl::OkStatus();
}

BlockHostReads::BlockHostReads(std::vector<uint64_t> input_ids)
    : listener_(RefPtr<BlockReadListener>::Adopt(new BlockReadListener{std::move(input_ids)})) {
  listener_->Ref();
  listener_->older = std::exchange(thread_state.block_listeners, listener_.get());
}

BlockHostReads::~BlockHostReads() { Stop(); }

void BlockHostReads::Stop() {
  listener_->stopped = true;
  BlockReadListener::UnlinkStopped();
}

uint64_t BlockHostReads::first_read() const { return listener_->first_read; }

bool BlockHostReads::Covers(size_t position) const {
  return (listener_->covered & PositionBit(position)) != 0;
}

}  // namespace backtape::internal
