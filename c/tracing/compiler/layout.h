// Decides, once per trace, which kernel runs each node and which memory holds each value.

#ifndef BACKTAPE_C_TRACING_COMPILER_LAYOUT_H_
#define BACKTAPE_C_TRACING_COMPILER_LAYOUT_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "c/autodiff/blocks/trace.h"
#include "c/eager/eager_context.h"
#include "c/eager/kernel_registry.h"

namespace backtape::internal {

struct TraceLayout {
  static constexpr size_t kNoBlock = ~size_t{0};

  // Memory that lasts from call to call, and that values take turns in.
  struct Block {
    // One of those values. All have its size and device.
    ValueId first_user;
  };

  // A handle that lasts from call to call. Values with the same type and block share one. Without a
  // block it serves one value, and has a buffer only while that is alive.
  struct Slot {
    ValueId first_user;
    size_t block = kNoBlock;
  };

  struct Step {
    // Null if the node goes through the eager context.
    const KernelRegistry::Entry* entry = nullptr;
    Backend* backend = nullptr;
    // Per output that is no view, the inputs without a block whose buffers it may take if nothing
    // shares them.
    std::vector<InputMask> overwritable;
  };

  std::vector<Block> blocks;
  std::vector<Slot> slots;
  // By value, for those that are used and not known.
  std::vector<size_t> slot_of;
  // By node.
  std::vector<Step> steps;
};

// For a simplified trace. No block is ever seen by a result, a variable or a user's kernel.
absl::StatusOr<TraceLayout> LayOut(const Trace& trace, size_t num_arguments,
                                   const EagerContext& eager);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_COMPILER_LAYOUT_H_
