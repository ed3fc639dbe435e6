// Custom gradients and recomputation.

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/user_data.h"
#include "c/api/user_function.h"
#include "c/autodiff/blocks/custom_block.h"
#include "c/autodiff/blocks/recomputed_block.h"
#include "c/autodiff/tensor_lists.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"

// A block and its context are one object.
struct BT_Block final : BT_Context {
 public:
  using Tensors = std::vector<backtape::Tensor>;

  BT_Block(BT_Context& parent, int32_t kind, const Tensors& inputs)
      : BT_Context(parent), num_inputs_(std::ssize(inputs)) {
    if (kind == BT_BLOCK_CUSTOM_GRADIENT) {
      custom_ = std::make_unique<backtape::internal::CustomBlock>(&parent, inputs);
    } else {
      recomputed_ = std::make_unique<backtape::internal::RecomputedBlock>(&parent, inputs);
    }
    Route();
  }

  absl::Span<const backtape::Variable> variables() const {
    return custom_ != nullptr ? absl::MakeConstSpan(custom_->variables()) : variables_;
  }

  // Null for a recomputed block, and once the block is finished.
  backtape::internal::CustomBlock* custom() const { return custom_.get(); }

  absl::StatusOr<Tensors> Finish(const Tensors& values, BT_Function function,
                                 backtape::internal::UserData user_data) {
    if (custom_ == nullptr && recomputed_ == nullptr) {
      return absl::FailedPreconditionError("BT_BlockFinish: the block is finished already");
    }
    if (custom_ != nullptr && function == nullptr) {
      return backtape::internal::InvalidArgument("BT_BlockFinish: `function` is null");
    }
    if (custom_ != nullptr) variables_ = custom_->variables();
    const auto custom = std::move(custom_);
    const auto recomputed = std::move(recomputed_);
    Route();
    if (recomputed != nullptr) return recomputed->Finish(values);
    const backtape::internal::UserFunction callback{runtime(), function, user_data.data(),
                                                    num_inputs_ + std::ssize(variables_)};
    const auto owning =
        [callback, owner = std::make_shared<backtape::internal::UserData>(std::move(user_data))](
            absl::Span<const backtape::Tensor> inputs) { return callback(inputs); };
    return custom->Finish(values, variables_, owning);
  }

 private:
  void Route() override {
    backtape::WrappingContext* running = custom_.get();
    if (running == nullptr) running = recomputed_.get();
    if (running == nullptr) return set_target(parent());
    running->set_parent(parent());
    set_target(running);
  }

  const int64_t num_inputs_;
  // One of these, until the block is finished.
  std::unique_ptr<backtape::internal::CustomBlock> custom_;
  std::unique_ptr<backtape::internal::RecomputedBlock> recomputed_;
  // From then on.
  std::vector<backtape::Variable> variables_;
};

namespace backtape::internal {

extern "C" {

BT_Status* BT_NewBlock(BT_Context* parent, int32_t kind, BT_Tensor* const* inputs,
                       int64_t num_inputs, BT_Block** block) {
  Clear(block);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE(block);
  return Guard([&] {
    if (kind != BT_BLOCK_CUSTOM_GRADIENT && kind != BT_BLOCK_RECOMPUTED) {
      return InvalidArgument("BT_NewBlock: `kind` is ", kind, ", which is not a kind of block");
    }
    const std::vector<Tensor> tensors = ShareTensors(inputs, num_inputs);
    BACKTAPE_RETURN_IF_ERROR(ValuesOf("BT_NewBlock: input", tensors).status());
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    *block = new BT_Block(*parent, kind, tensors);
    return absl::OkStatus();
  });
}

void BT_ReleaseBlock(BT_Block* block) { BT_ReleaseContext(block); }

BT_Context* BT_BlockContext(BT_Block* block) { return block; }

int64_t BT_BlockNumVariables(const BT_Block* block) {
  return block != nullptr ? std::ssize(block->variables()) : 0;
}

BT_Tensor* BT_BlockVariable(const BT_Block* block, int64_t index) {
  const Variable* variable = block != nullptr ? ElementAt(block->variables(), index) : nullptr;
  return variable != nullptr ? ToC(variable->resource().handle()) : nullptr;
}

int32_t BT_BlockHasReadOnHost(const BT_Block* block) {
  return block != nullptr && block->custom() != nullptr && block->custom()->has_read_on_host();
}

void BT_BlockTrustHostNumbers(BT_Block* block) {
  if (block != nullptr && block->custom() != nullptr) block->custom()->TrustHostNumbers();
}

BT_Status* BT_BlockFinish(BT_Block* block, BT_Tensor* const* values, int64_t num_values,
                          BT_Function function, void* user_data, BT_Destructor destructor,
                          BT_Tensor** outputs) {
  UserData owned(user_data, destructor);
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(outputs, num_values);
  BACKTAPE_REQUIRE(block);
  BACKTAPE_REQUIRE_ARRAY(values, num_values);
  BACKTAPE_REQUIRE_ARRAY(outputs, num_values);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        std::vector<Tensor> tensors,
        block->Finish(ShareTensors(values, num_values), function, std::move(owned)));
    StoreAll(std::move(tensors), results);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal
