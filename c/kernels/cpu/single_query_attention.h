// Attention where each head has one query, as when a model writes one token. A block of scores
// would be mostly empty, so here a head has one row of them, and the time goes to reading keys and
// values.

#ifndef BACKTAPE_C_KERNELS_CPU_SINGLE_QUERY_ATTENTION_H_
#define BACKTAPE_C_KERNELS_CPU_SINGLE_QUERY_ATTENTION_H_

#include "c/eager/kernel_registry.h"
#include "c/kernels/plans/attention_plan.h"

namespace backtape::internal {

// Writes the result of a call whose plan is not empty, and has one query and no dropout.
void AttendWithSingleQueries(const KernelCall& call, const AttentionPlan& plan);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SINGLE_QUERY_ATTENTION_H_
