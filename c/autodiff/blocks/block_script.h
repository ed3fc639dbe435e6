// The gradient of a recomputed block, which replays the ops that the block has recorded.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_BLOCK_SCRIPT_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_BLOCK_SCRIPT_H_

#include "c/autodiff/blocks/trace.h"
#include "c/core/attribute.h"
#include "c/core/device.h"
#include "c/core/ref_counted.h"
#include "c/eager/block_call.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// Replays `script` under a tape of its own. The script is a pruned trace without stateful ops,
// whose arguments are the inputs of the block's call. New tensors go to `device`.
RefPtr<CarriedFunction> ReplayingGradient(Trace script, const Device& device);

// A script does not run a stateful op again. It ties the op's tensor inputs to the outputs that the
// op gave, with this gradient, which is the op's registered one.
RefPtr<CarriedFunction> SkippedOpGradient(const OpDef& op, Attributes attributes);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_BLOCK_SCRIPT_H_
