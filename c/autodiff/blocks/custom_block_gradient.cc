#include "c/autodiff/blocks/custom_block_gradient.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/delegated_reads.h"
#include "c/eager/host_reads.h"
#include "c/eager/owned_handles.h"
#include "c/eager/traced_handle.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

// The context of a gradient function. The function's closure holds what the block worked with, and
// this puts the tensors of the block's call in their place:
//
// - For a value, the output. Higher derivatives then use the custom gradient too.
// - For a tensor from outside, the call's input, which a context further out may have replaced.
// - For the read of a variable, the value that the block saw, whatever was assigned since.
class ClosureContext final : public WrappingContext {
 public:
  ClosureContext(AbstractContext* parent, const CustomBlockSummary& block, const SavedCall& call)
      : WrappingContext(parent), block_(block), call_(call) {
    if (block.host_data && !block.trusts_host_numbers) own_host_data_.emplace(IdWatermark());
  }

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    SetAllNull(outputs);
    return CatchOutOfMemory([&] {
      HandleList handles(inputs.handles.begin(), inputs.handles.end());
      OpInputs replaced = inputs;
      replaced.handles = handles;
      for (size_t i = 0; i < handles.size(); ++i) {
        handles[i] = StandInFor(handles[i]);
        if (handles[i] != inputs.handles[i]) replaced.donated &= ~InputBit(i);
      }
      BACKTAPE_RETURN_IF_ERROR(op.takes_variables()
                                   ? ExecuteOnVariables(op, replaced, attributes, outputs)
                                   : parent()->Execute(op, replaced, attributes, outputs));
      if (!block_.host_data) return absl::OkStatus();
      ReleaseGuard guard(outputs);
      used_host_data_ = used_host_data_ || block_.host_data->Feeds(op, handles, outputs) ||
                        (own_host_data_ && own_host_data_->Feeds(op, handles, outputs));
      if (own_host_data_) own_host_data_->NoteCall(op, handles, outputs);
      guard.Dismiss();
      return absl::OkStatus();
    });
  }

  // As `StandInFor`, for a tensor that the function returns.
  AbstractTensorHandle* TakeResult(AbstractTensorHandle* gradient) {
    AbstractTensorHandle* const result = StandInFor(gradient);
    used_host_data_ = used_host_data_ || (block_.host_data && block_.host_data->Includes(result)) ||
                      (own_host_data_ && own_host_data_->Includes(result));
    return result;
  }

  // Whether the function has used numbers that the block may have worked out on the host.
  bool used_host_data() const { return used_host_data_; }

  // A read on the host gets a variable's present value, which must be the one that the block saw.
  absl::Status CheckHostRead(const AbstractTensorHandle& tensor) const {
    return RefuseIfAssigned(tensor, "reads it on the host; use its `Read()` or `read_value()`");
  }

 private:
  AbstractTensorHandle* StandInFor(AbstractTensorHandle* tensor) const {
    if (tensor == nullptr || tensor->kind() == HandleKind::kVariable) return tensor;
    const auto value = std::ranges::find(block_.value_ids, tensor->id());
    if (value != block_.value_ids.end()) return call_.outputs[value - block_.value_ids.begin()];
    AbstractTensorHandle* const input = InputFor(*tensor);
    return input != nullptr ? input : tensor;
  }

  // Null if the block did not use `tensor`.
  AbstractTensorHandle* InputFor(const AbstractTensorHandle& tensor) const {
    const auto input =
        std::ranges::find(block_.inputs, tensor.id(), &CustomBlockSummary::Input::id);
    return input != block_.inputs.end() ? call_.inputs[input - block_.inputs.begin()] : nullptr;
  }

  // The value that the block saw. Null unless `tensor` is a variable that the block read, and that
  // the gradient function has not updated itself.
  AbstractTensorHandle* SnapshotOf(const AbstractTensorHandle* tensor) const {
    if (tensor == nullptr || tensor->kind() != HandleKind::kVariable) return nullptr;
    return std::ranges::count(updated_, tensor->id()) == 0 ? InputFor(*tensor) : nullptr;
  }

  absl::Status RefuseIfAssigned(const AbstractTensorHandle& variable, absl::string_view use) const {
    const AbstractTensorHandle* const snapshot = SnapshotOf(&variable);
    if (snapshot == nullptr || IsTraced(variable) || IsTraced(*snapshot)) return absl::OkStatus();
    const HostReads ignored;
    PooledVector<char> then(variable.num_bytes());
    PooledVector<char> now(variable.num_bytes());
    BACKTAPE_RETURN_IF_ERROR(snapshot->CopyToHost(then.data()));
    BACKTAPE_RETURN_IF_ERROR(variable.CopyToHost(now.data()));
    if (then == now) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("a variable (", variable.TypeString(),
                     ") has changed since the block read it, and the custom gradient ", use));
  }

  absl::Status ExecuteOnVariables(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                  absl::Span<AbstractTensorHandle*> outputs) {
    if (op.reads_variable() && inputs.handles.size() == 1 && outputs.size() == 1) {
      AbstractTensorHandle* const snapshot = SnapshotOf(inputs.handles[0]);
      if (snapshot == nullptr) return parent()->Execute(op, inputs, attributes, outputs);
      given_snapshots_.push_back(inputs.handles[0]->id());
      const ContextScope scope(parent());
      Tensor value = Identity(Tensor(HandlePtr::Share(snapshot)));
      BACKTAPE_RETURN_IF_ERROR(value.status());
      outputs[0] = std::move(value).TakeHandle().release();
      return absl::OkStatus();
    }
    for (const AbstractTensorHandle* input : inputs.handles) {
      if (SnapshotOf(input) == nullptr) continue;
      if (std::ranges::count(given_snapshots_, input->id()) > 0) {
        BACKTAPE_RETURN_IF_ERROR(
            RefuseIfAssigned(*input, "reads its old value and updates it, which would undo that"));
      }
      updated_.push_back(input->id());
    }
    return parent()->Execute(op, inputs, attributes, outputs);
  }

  const CustomBlockSummary& block_;
  const SavedCall& call_;
  // The ids of variables.
  PooledVector<uint64_t> given_snapshots_;
  PooledVector<uint64_t> updated_;
  // What the function itself makes from the host, unless that is beyond doubt.
  std::optional<HostData> own_host_data_;
  bool used_host_data_ = false;
};

class CustomBlockGradient final : public CarriedFunction {
 public:
  CustomBlockGradient(ListFunction function, CustomBlockSummary block)
      : CarriedFunction(/*saves_outputs=*/true),
        function_(std::move(function)),
        block_(std::move(block)) {}

  absl::Status ComputeGradient(AbstractContext* ctx, const SavedCall& call, HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    const size_t count = block_.num_own_inputs + block_.num_variables;
    for (size_t i = count; i < call.inputs.size(); ++i) {
      if (!call.wanted[i]) continue;
      return InvalidArgument("a block with a custom gradient uses a tensor from outside (",
                             call.inputs[i]->TypeString(),
                             ") that needs a gradient: make it an input, or stop its gradient");
    }
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> upstream,
                              UpstreamOrZeros(ctx, call, grad_outputs));
    ClosureContext context(ctx, block_, call);
    const ContextScope scope(&context);
    // The backward pass would tie the results to these reads, but without the stand-ins.
    HostReads reads;
    DelegatedReads delegated(IdsInReach(call, upstream), block_.finished_at);
    const std::vector<Tensor> gradients = function_(upstream);
    BACKTAPE_RETURN_IF_ERROR(delegated.Adopt());
    BACKTAPE_ASSIGN_OR_RETURN(const HandleList handles, HandlesOf(gradients));
    BACKTAPE_RETURN_IF_ERROR(CheckResults(call, handles));
    for (size_t i = 0; i < count; ++i) {
      if (!call.wanted[i]) continue;
      grad_inputs[i] = HandlePtr::Share(context.TakeResult(handles[i])).release();
    }
    for (const HandlePtr& read : reads.tensors()) {
      BACKTAPE_RETURN_IF_ERROR(context.CheckHostRead(*read));
    }
    // To use what the block computed from a read on the host is as good as making that read.
    const bool used_host_data = context.used_host_data() || block_.was_read_elsewhere;
    for (size_t i = 0; used_host_data && i < call.inputs.size(); ++i) {
      if (WasReadOnHost(i)) BACKTAPE_RETURN_IF_ERROR(NoteHostRead(*call.inputs[i]));
    }
    return reads.empty() ? absl::OkStatus() : reads.TieTo(&context, grad_inputs);
  }

  bool WasReadOnHost(size_t input) const override { return block_.inputs[input].was_read_on_host; }

 private:
  std::vector<uint64_t> IdsInReach(const SavedCall& call, absl::Span<const Tensor> upstream) const {
    std::vector<uint64_t> ids = block_.value_ids;
    std::erase(ids, 0);
    for (const CustomBlockSummary::Input& input : block_.inputs) ids.push_back(input.id);
    for (const Tensor& gradient : upstream) ids.push_back(gradient.handle()->id());
    AppendIds(call.inputs, ids);
    AppendIds(call.outputs, ids);
    return ids;
  }

  static absl::StatusOr<std::vector<Tensor>> UpstreamOrZeros(AbstractContext* ctx,
                                                             const SavedCall& call,
                                                             HandleSpan grad_outputs) {
    const ContextScope scope(ctx);
    std::vector<Tensor> upstream = ShareAll(grad_outputs);
    for (size_t i = 0; i < upstream.size(); ++i) {
      if (upstream[i].is_null()) upstream[i] = ZerosBeside(*call.outputs[i]);
      BACKTAPE_RETURN_IF_ERROR(upstream[i].status());
    }
    return upstream;
  }

  absl::Status CheckResults(const SavedCall& call, HandleSpan gradients) const {
    const size_t num_inputs = block_.num_own_inputs;
    if (gradients.size() != num_inputs + block_.num_variables) {
      return InvalidArgument("the custom gradient gave ", gradients.size(), " gradients for ",
                             num_inputs, " inputs and ", block_.num_variables, " variables");
    }
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i] == nullptr && i >= num_inputs) {
        return InvalidArgument("the custom gradient gave none for variable ", i - num_inputs, " (",
                               call.inputs[i]->TypeString(), "); give zeros if that is meant");
      }
      if (gradients[i] != nullptr && gradients[i]->kind() == HandleKind::kVariable) {
        return InvalidArgument("gradient ", i, " must be a tensor: read the variable first");
      }
    }
    return absl::OkStatus();
  }

  const ListFunction function_;
  const CustomBlockSummary block_;
};

}  // namespace

RefPtr<CarriedFunction> MakeCustomBlockGradient(ListFunction function, CustomBlockSummary summary) {
  return RefPtr<CarriedFunction>::Adopt(
      new CustomBlockGradient(std::move(function), std::move(summary)));
}

}  // namespace backtape::internal
