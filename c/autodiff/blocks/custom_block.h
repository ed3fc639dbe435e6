// The context in which a block with a custom gradient runs.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_CUSTOM_BLOCK_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_CUSTOM_BLOCK_H_

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/blocks/host_data.h"
#include "c/autodiff/tensor_lists.h"
#include "c/eager/abstract_context.h"
#include "c/eager/delegated_reads.h"
#include "c/eager/host_reads.h"
#include "c/eager/tape_records.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// Notes what the block takes from outside. Tapes record its ops as usual, since the gradient may
// use what they make, and a second derivative must then pass through them.
class CustomBlock final : public WrappingContext {
 public:
  CustomBlock(AbstractContext* parent, absl::Span<const Tensor> inputs);

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  // The trainable ones that the block has read, in the order of their first reads.
  const std::vector<Variable>& variables() const { return trainable_; }

  // Whether the block has read on the host what may depend on its inputs. Any number that its
  // gradient function brings from the host may then depend on them too, and rules out higher
  // derivatives, unless the caller knows better and says so with `TrustHostNumbers`.
  bool has_read_on_host() const { return host_reads_.first_read() != 0; }
  void TrustHostNumbers() { trusts_host_numbers_ = true; }

  // The block's gradient covers its inputs, and all that its ops have used or made.
  Tracking TrackingOf(const AbstractTensorHandle& tensor) const override {
    return origins_.Find(tensor.id()) != kNoNode ? Tracking::kCovered : Tracking::kNone;
  }

  // The values, with the gradient that `CustomGradientResult` describes.
  absl::StatusOr<std::vector<Tensor>> Finish(absl::Span<const Tensor> values,
                                             absl::Span<const Variable> variables,
                                             ListFunction gradient);

 private:
  struct VariableRead {
    Tensor variable;
    // That of the block's last read.
    Tensor value;
    bool is_updated_since = false;
  };

  void NoteUse(AbstractTensorHandle* tensor);
  void NoteVariables(const OpDef& op, HandleSpan inputs, HandleSpan outputs);
  // Starts `host_data_` once the block has read on the host. Returns whether it has.
  bool FollowsHostData();
  VariableRead* FindRead(const AbstractTensorHandle* variable);
  Tensor ValueSeenOf(const Tensor& variable);

  std::vector<Tensor> inputs_;
  std::vector<Variable> trainable_;
  // The other variables that it has used, and the tensors from outside that could have a gradient.
  std::vector<Tensor> captured_;
  // Per tensor that the block has seen, whether it made it.
  NodeIndex origins_;
  std::vector<VariableRead> variable_reads_;
  BlockHostReads host_reads_;
  DelegatedReads delegated_reads_;
  std::optional<HostData> host_data_;
  bool trusts_host_numbers_ = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_CUSTOM_BLOCK_H_
