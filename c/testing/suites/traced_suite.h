// The op table's check of tracing.

#ifndef BACKTAPE_C_TESTING_SUITES_TRACED_SUITE_H_
#define BACKTAPE_C_TESTING_SUITES_TRACED_SUITE_H_

#include "c/testing/rows/op_row.h"
#include "c/testing/suites/op_suites.h"

namespace backtape::internal::op_table {

// The gradient checker passes through a traced function, with all floating inputs watched. A trace
// of the op and its gradient gives the bits that eager code does. It uses the last target alone,
// since tracing does not depend on the instruction set.
Failures CheckTraced(const Row& row, const Targets& targets);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_TRACED_SUITE_H_
