// The context in which a recomputed block runs for the first time.

#ifndef BACKTAPE_C_AUTODIFF_RECOMPUTED_BLOCK_H_
#define BACKTAPE_C_AUTODIFF_RECOMPUTED_BLOCK_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/block_script.h"
#include "c/autodiff/escaped_tensors.h"
#include "c/autodiff/followed_tensors.h"
#include "c/autodiff/tensor_lists.h"
#include "c/eager/abstract_context.h"
#include "c/eager/tape_records.h"
#include "c/ops/tensor.h"

namespace backtape::internal {

// Writes the block's script. Tensors from outside reach its ops through StopGradient, so tapes
// further out see only constants, and save nothing.
class RecomputedBlock final : public ConcealingContext {
 public:
  RecomputedBlock(AbstractContext* parent, absl::Span<const Tensor> inputs);

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  // The values, with a gradient that calls `block` on the inputs. Call it once.
  absl::StatusOr<std::vector<Tensor>> Finish(absl::Span<const Tensor> values, ListFunction block);

 private:
  // The position of `tensor` among the kept ones, to which it is added if it comes from outside.
  uint32_t PositionOf(AbstractTensorHandle* tensor);
  absl::StatusOr<AbstractTensorHandle*> ConstantAt(uint32_t position);
  absl::Status Run(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                   absl::Span<AbstractTensorHandle*> outputs);

  std::vector<Tensor> kept_;
  // The same values behind StopGradient, made on first use.
  std::vector<Tensor> constants_;
  NodeIndex positions_;
  BlockScript script_;
  const std::shared_ptr<EscapedTensors> dependents_ = std::make_shared<EscapedTensors>();
  bool ran_out_of_memory_ = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_RECOMPUTED_BLOCK_H_
