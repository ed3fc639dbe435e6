// Takes out of a trace the ops that only a tape or a block would need.

#ifndef BACKTAPE_C_TRACING_COMPILER_SIMPLIFY_H_
#define BACKTAPE_C_TRACING_COMPILER_SIMPLIFY_H_

#include "c/autodiff/blocks/trace.h"

namespace backtape::internal {

// A pruned trace without constant nodes, identities, blocks and repeated work. It gives the same
// values, but not the same gradients, so it suits only the eager context.
Trace Simplify(const Trace& trace);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_COMPILER_SIMPLIFY_H_
