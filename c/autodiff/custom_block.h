// The context in which a block with a custom gradient runs.

#ifndef BACKTAPE_C_AUTODIFF_CUSTOM_BLOCK_H_
#define BACKTAPE_C_AUTODIFF_CUSTOM_BLOCK_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/tensor_lists.h"
#include "c/autodiff/variable.h"
#include "c/eager/abstract_context.h"
#include "c/eager/tape_records.h"
#include "c/ops/tensor.h"

namespace backtape::internal {

// Notes what the block takes from outside. Tapes record its ops as usual, since the gradient may
// use what they make, and a second derivative must then pass through them.
class CustomBlock final : public WrappingContext {
 public:
  CustomBlock(AbstractContext* parent, absl::Span<const Tensor> inputs);

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  // The trainable ones that the block has read, in the order of their first reads.
  const std::vector<Variable>& variables() const { return trainable_; }

  // The values, with the gradient that `CustomGradientResult` describes.
  absl::StatusOr<std::vector<Tensor>> Finish(absl::Span<const Tensor> values,
                                             absl::Span<const Variable> variables,
                                             ListFunction gradient);

 private:
  void NoteUse(AbstractTensorHandle* tensor);

  std::vector<Tensor> inputs_;
  std::vector<Variable> trainable_;
  // The other tensors and variables from outside that could have a gradient.
  std::vector<Tensor> captured_;
  // Per tensor that the block has seen, whether it made it.
  NodeIndex origins_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_CUSTOM_BLOCK_H_
