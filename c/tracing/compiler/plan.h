// Runs a trace straight on an eager context's kernels. What `Execute` does for each op (checking
// the call, the shape rule, finding the kernel, making a handle and a buffer) is done here once.

#ifndef BACKTAPE_C_TRACING_COMPILER_PLAN_H_
#define BACKTAPE_C_TRACING_COMPILER_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/blocks/trace.h"
#include "c/core/fork.h"
#include "c/eager/eager_context.h"
#include "c/tensor/tensor.h"
#include "c/tracing/compiler/layout.h"

namespace backtape::internal {

// Thread-safe: each call that is running has handles and blocks of its own.
class TracePlan {
 public:
  // Null if the trace has captured a foreign handle, which no kernel can read.
  static absl::StatusOr<std::shared_ptr<TracePlan>> Create(const Trace& trace, size_t num_arguments,
                                                           EagerContext& eager);

  TracePlan(Trace simplified, TraceLayout layout, EagerContext& eager, uint64_t kernels_version);
  ~TracePlan();

  // The plan may outlive its context, but runs only while that exists and has no newer kernel.
  bool IsFor(const EagerContext& eager) const {
    return eager.id() == eager_id_ && eager.cpu().kernels().version() == kernels_version_;
  }

  // Each argument is computed, a variable or null, as when the trace was made.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> arguments);

 private:
  class Frame;

  absl::StatusOr<std::unique_ptr<Frame>> TakeFrame();

  const Trace trace_;
  const TraceLayout layout_;
  EagerContext& eager_;
  const uint64_t eager_id_;
  const uint64_t kernels_version_;

  ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<Frame>> idle_frames_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_COMPILER_PLAN_H_
