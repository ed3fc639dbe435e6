// Which kernel a node of a trace gets.

#ifndef BACKTAPE_C_TRACING_COMPILER_KERNEL_CHOICE_H_
#define BACKTAPE_C_TRACING_COMPILER_KERNEL_CHOICE_H_

#include <vector>

#include "c/autodiff/blocks/trace.h"
#include "c/eager/kernel_registry.h"

namespace backtape::internal {

// The one that the eager context would choose for that call. Null if the op has none.
inline const KernelRegistry::Entry* KernelFor(const Trace& trace, const TraceNode& node,
                                              Backend& backend) {
  std::vector<TensorSpec> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs)
    inputs.push_back({trace.values[id].dtype, trace.values[id].shape});
  return backend.kernels().Choose(*node.op, inputs, node.attributes);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_COMPILER_KERNEL_CHOICE_H_
