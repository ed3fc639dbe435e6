// Rows of the op table at sizes that span many blocks of a GPU's threads.

#ifndef BACKTAPE_TOOLS_GPU_CHECKS_ENLARGED_ROWS_H_
#define BACKTAPE_TOOLS_GPU_CHECKS_ENLARGED_ROWS_H_

#include "c/runtime/runtime.h"
#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

// `row` with a few of its cases, in each of which one size has grown, wherever it occurs, for as
// long as `cpu` accepts the call. An op whose attributes fix its sizes is left with no case.
Row Enlarged(const Row& row, Runtime& cpu);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_TOOLS_GPU_CHECKS_ENLARGED_ROWS_H_
