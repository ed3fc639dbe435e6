// The context in which a recomputed block runs.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_RECOMPUTED_BLOCK_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_RECOMPUTED_BLOCK_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/blocks/escaped_tensors.h"
#include "c/autodiff/blocks/trace.h"
#include "c/autodiff/followed_tensors.h"
#include "c/autodiff/tensor_lists.h"
#include "c/eager/abstract_context.h"
#include "c/eager/following.h"
#include "c/eager/tape_records.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// Runs the block's ops, and writes them into a script, which the block's gradient replays.
//
// The block *keeps* each tensor that it uses but did not make, and the outputs of its stateful ops.
// Those are the inputs of its call, and the arguments of the script. They reach the block's ops
// through StopGradient, so tapes further out see only constants, and save nothing.
class RecomputedBlock final : public ConcealingContext {
 public:
  RecomputedBlock(AbstractContext* parent, absl::Span<const Tensor> inputs);

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  // Records the refusal, so that it is repeated in each replay.
  absl::Status RefuseDerivative(const EscapedTensor& escaped) override;

  // The values, with the gradient that replays the script. Call it once.
  absl::StatusOr<std::vector<Tensor>> Finish(absl::Span<const Tensor> values);

 private:
  static constexpr size_t kNoNodeIndex = ~size_t{0};

  // A value of the script.
  struct Value {
    // Set if the block keeps it.
    HandlePtr kept;
    // What the block's ops get in the place of a tensor that the block keeps. Made on first use.
    HandlePtr constant;
    // The position in the script of the node that makes it.
    size_t maker = kNoNodeIndex;
    // It is kept, or a derivative can pass from it to a value that is.
    bool is_dependent = false;
    // The last call of `CausesOf` that reached it.
    size_t visit = 0;
  };

  absl::Status Run(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                   absl::Span<AbstractTensorHandle*> outputs);
  // Lets the contexts further out know on what the assigned value depends.
  absl::Status Assign(const OpDef& op, const OpInputs& inputs, Attributes attributes);
  void RecordStateful(const OpDef& op, HandleSpan inputs, const std::vector<ValueId>& input_ids,
                      Attributes attributes, HandleSpan outputs);

  ValueId AddValue(Value value);
  // Keeps `tensor` if the block has not seen it before.
  ValueId ValueOf(AbstractTensorHandle& tensor);
  void Keep(AbstractTensorHandle& tensor);
  absl::StatusOr<AbstractTensorHandle*> ConstantFor(ValueId id);
  // Adds `node`, whose outputs stand for `outputs` from here on.
  void AddNode(TraceNode node, HandleSpan outputs);
  // Adds a call of `BlockOp()`, whose outputs stand for `tensors` from here on.
  void AddBlock(std::vector<ValueId> inputs, HandleSpan tensors, RefPtr<CarriedFunction> gradient);
  // For a `tensor` whose value is that of `returned`, which may have come from the block's own
  // tensors by way of another thread or a variable.
  void TieToDepartures(AbstractTensorHandle& tensor, const AbstractTensorHandle& returned);

  // The kept tensors by which the value has a derivative.
  HandleList CausesOf(ValueId id);
  // The script, renumbered so that the kept values come first. Adds their tensors to `arguments`.
  Trace WithArgumentsFirst(HandleList& arguments) const;

  // The first misuse, or a lack of memory that has left the script incomplete.
  absl::Status status_;
  // A context further out may change results, which a replay would not repeat. The block then
  // passes its ops on as they are, for tapes to record.
  const bool is_plain_;
  Trace script_;
  std::vector<Value> values_;
  // From the id of a tensor to the value that stands for it now, and to the value that keeps it.
  // The two differ once a kept tensor has become the output of a node.
  NodeIndex ids_;
  NodeIndex kept_ids_;
  size_t num_visits_ = 0;
  Follower follower_;
  const std::shared_ptr<EscapedTensors> dependents_ = std::make_shared<EscapedTensors>();
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_RECOMPUTED_BLOCK_H_
