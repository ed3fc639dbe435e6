// Runs a trace through `Execute`, as every context but the eager one needs.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_TRACE_REPLAY_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_TRACE_REPLAY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/blocks/trace.h"
#include "c/eager/abstract_context.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// `trace` is pruned. Tapes see the ops that the function itself would have shown them, less the
// dead ones, and so give the same gradients bit for bit.
absl::StatusOr<std::vector<Tensor>> Replay(const Trace& trace, AbstractContext& ctx,
                                           absl::Span<const Tensor> arguments);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_TRACE_REPLAY_H_
