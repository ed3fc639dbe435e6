// What the first run of a recomputed block notes, so that a later run computes the same.

#ifndef BACKTAPE_C_AUTODIFF_BLOCK_SCRIPT_H_
#define BACKTAPE_C_AUTODIFF_BLOCK_SCRIPT_H_

#include <cstddef>
#include <cstdint>

#include "c/autodiff/tensor_lists.h"
#include "c/core/attribute.h"
#include "c/core/device.h"
#include "c/core/host_allocator.h"
#include "c/core/ref_counted.h"
#include "c/eager/block_call.h"

namespace backtape::internal {

// The block *keeps* its inputs, every other tensor that it did not make, and the outputs of its
// stateful ops. Those are the inputs of its call.
struct BlockScript {
  // In `uses`, a tensor that is not kept.
  static constexpr uint32_t kNotKept = ~uint32_t{0} - 1;

  struct Call {
    size_t op_index;
    size_t num_inputs;
    size_t num_outputs;

    friend bool operator==(const Call&, const Call&) = default;
  };

  PooledVector<Call> calls;
  // Those of all calls, end to end.
  PooledVector<Attribute> attributes;
  // Positions among the kept tensors: of each call's inputs and, if it is stateful, its outputs;
  // and last of the block's values.
  PooledVector<uint32_t> uses;
  size_t num_inputs = 0;
  size_t num_values = 0;
  // Where new tensors went; null if nowhere.
  const Device* device = nullptr;
};

// If a stateful op does, its outputs depend on the block's other tensors. If not, as for the read
// of a variable, they are like the block's inputs.
bool TakesDifferentiableTensor(HandleSpan inputs);

// The gradient that runs `block` again under a tape of its own.
RefPtr<BlockGradient> ReplayingGradient(ListFunction block, BlockScript script);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCK_SCRIPT_H_
