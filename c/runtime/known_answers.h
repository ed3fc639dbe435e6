// The check that a GPU must pass before a program gets to use it.

#ifndef BACKTAPE_C_RUNTIME_KNOWN_ANSWERS_H_
#define BACKTAPE_C_RUNTIME_KNOWN_ANSWERS_H_

#include "absl/status/status.h"
#include "c/kernels/gpu/gpu_device.h"

namespace backtape::internal {

// Runs a few ops on a started device, and says which answer is wrong if one is. Between them they
// take copies, cuBLAS and each driver of c/kernels/portable/drivers.h, at sizes at which threads
// cooperate within a warp and across warps.
absl::Status CheckKnownAnswers(const GpuDevice& device);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_RUNTIME_KNOWN_ANSWERS_H_
