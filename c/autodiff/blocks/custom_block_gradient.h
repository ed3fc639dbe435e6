// Runs the gradient function of a block with a custom gradient.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_CUSTOM_BLOCK_GRADIENT_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_CUSTOM_BLOCK_GRADIENT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "c/autodiff/blocks/host_data.h"
#include "c/autodiff/tensor_lists.h"
#include "c/eager/block_call.h"

namespace backtape::internal {

// What a finished block leaves for its gradient. The inputs of the block's call are its own, then
// the values of its listed variables, and then whatever else it took from outside.
struct CustomBlockSummary {
  struct Input {
    // That of the tensor, or of the variable whose value this is.
    uint64_t id;
    bool was_read_on_host;
  };

  size_t num_own_inputs = 0;
  size_t num_variables = 0;
  std::vector<Input> inputs;
  // 0, which no tensor has, for a value that is one of the block's own inputs.
  std::vector<uint64_t> value_ids;
  // What the block made from the host after it first read an input there. Empty if it read none.
  std::optional<HostData> host_data;
  // Numbers that the gradient function brings from the host do not come from those reads.
  bool trusts_host_numbers = false;
  // Another thread read on the host for the block. The ids of what that thread made say nothing of
  // when it was made, so any number may come from the read.
  bool was_read_elsewhere = false;
  // An `IdWatermark()`.
  uint64_t finished_at = 0;
};

// `function` is as `CustomGradientResult::gradient` describes.
RefPtr<CarriedFunction> MakeCustomBlockGradient(ListFunction function, CustomBlockSummary summary);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_CUSTOM_BLOCK_GRADIENT_H_
