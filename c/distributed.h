// Training on several processes or machines: #include <backtape/distributed.h>
//
//   Communicator, CommunicatorOptions    the ranks of a job; AllReduce, Broadcast and AllGather
//   Reduction, Shard
//   DataParallel, DataParallelOptions    averaged gradients, and checkpoints
//
// Open MPI is loaded at run time, and only under a launcher. See docs/distributed.md.

#ifndef BACKTAPE_C_DISTRIBUTED_H_
#define BACKTAPE_C_DISTRIBUTED_H_

// IWYU pragma: begin_exports
#include "c/distributed/communicator.h"
#include "c/distributed/data_parallel.h"
// IWYU pragma: end_exports

#endif  // BACKTAPE_C_DISTRIBUTED_H_
