// The ops AllReduce, Broadcast and AllGather, with their kernels and gradients. A runtime gets them
// with its first communicator. communicator.h describes the functions.

#ifndef BACKTAPE_C_DISTRIBUTED_COLLECTIVE_OPS_H_
#define BACKTAPE_C_DISTRIBUTED_COLLECTIVE_OPS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "c/distributed/group.h"
#include "c/runtime/runtime.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// Does nothing the second time.
absl::Status RegisterCollectiveOps(Runtime& runtime);

Tensor AllReduce(Group& group, Operand input, bool mean);
Tensor BroadcastFrom(Group& group, Operand input, int64_t root);
Tensor AllGather(Group& group, Operand input);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_COLLECTIVE_OPS_H_
