// How a block of code with a gradient of its own reaches the contexts around it.
//
// The block's ops run first, as any others do. Only then is it known what the block has read, so
// the call that ties its results to its inputs comes last:
//
//   Block(inputs..., values..., gradient) -> one new handle per value, with the same contents
//
// `gradient` is a `CarriedFunction`. No derivative flows to `values`, so a backward pass does not
// reach what the block's own ops have recorded.

#ifndef BACKTAPE_C_EAGER_BLOCK_CALL_H_
#define BACKTAPE_C_EAGER_BLOCK_CALL_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/carried_function.h"
#include "c/eager/op_def.h"
#include "c/eager/thread_state.h"

namespace backtape::internal {

// Its one attribute is the number of values. It is in no registry.
const OpDef& BlockOp();

// Makes the call in `ctx`. `outputs` has a slot per value, and no handle is a variable.
absl::Status ExecuteBlock(AbstractContext* ctx, HandleSpan inputs, HandleSpan values,
                          CarriedFunction& gradient, absl::Span<AbstractTensorHandle*> outputs);

// While one lasts, this thread's tapes let an op without a registered gradient run, and fail only
// if a backward pass reaches it. A block with a custom gradient runs its ops so.
class DeferMissingGradients {
 public:
  DeferMissingGradients() { ++thread_state.missing_gradient_deferrals; }
  DeferMissingGradients(const DeferMissingGradients&) = delete;
  DeferMissingGradients& operator=(const DeferMissingGradients&) = delete;
  ~DeferMissingGradients() { --thread_state.missing_gradient_deferrals; }

  static bool active() { return thread_state.missing_gradient_deferrals > 0; }
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_BLOCK_CALL_H_
