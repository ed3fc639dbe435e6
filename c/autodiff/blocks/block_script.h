// The gradient of a recomputed block.
//
// While the block runs, its ops are written into a trace, which is called its *script*. When a
// backward pass reaches the block, the script is run again under a new tape, and that tape gives
// the gradients of the block's inputs. The user's own function is never called a second time.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_BLOCK_SCRIPT_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_BLOCK_SCRIPT_H_

#include "c/autodiff/blocks/trace.h"
#include "c/core/attribute.h"
#include "c/core/device.h"
#include "c/core/ref_counted.h"
#include "c/eager/block_call.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// The gradient of a whole block. `script` has been pruned and has no stateful ops, and its
// arguments are the inputs of the block's call. Ops that make a tensor from nothing put it on
// `device`.
RefPtr<CarriedFunction> ReplayingGradient(Trace script, const Device& device);

// The gradient of one stateful op inside a block, such as a sum over ranks. To run that op again
// would repeat its effect, so the script keeps the outputs that it gave. In the op's place stands a
// call of `BlockOp()` with this gradient, which ties those outputs to the op's inputs by the rule
// that is registered for `op`.
RefPtr<CarriedFunction> SkippedOpGradient(const OpDef& op, Attributes attributes);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_BLOCK_SCRIPT_H_
