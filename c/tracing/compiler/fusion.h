// Joins elementwise ops that follow each other on the CPU.

#ifndef BACKTAPE_C_TRACING_COMPILER_FUSION_H_
#define BACKTAPE_C_TRACING_COMPILER_FUSION_H_

#include <vector>

#include "c/autodiff/blocks/trace.h"
#include "c/eager/kernel_registry.h"

namespace backtape::internal {

// How to run a node that stands for several.
struct Fusion {
  KernelRegistry::Entry entry;
  // Per output, the inputs whose memory it may have.
  std::vector<InputMask> may_overwrite;
};

// For a simplified trace, which stays pruned but can no longer go through `Execute`.
void FuseElementwise(Trace& trace, Backend& cpu);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TRACING_COMPILER_FUSION_H_
