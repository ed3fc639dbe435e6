// The op table's check of forward mode.

#ifndef BACKTAPE_C_TESTING_SUITES_FORWARD_SUITE_H_
#define BACKTAPE_C_TESTING_SUITES_FORWARD_SUITE_H_

#include "c/testing/rows/op_row.h"
#include "c/testing/suites/op_suites.h"

namespace backtape::internal::op_table {

// Forward mode is the adjoint of reverse mode, <Jv, u> = <v, Jᵀu>, in each small case and dtype,
// with each floating input as the only primal and with all of them, and the op's gradient passes
// the check for linearity. It uses the last target alone, since rules do not depend on the
// instruction set.
Failures CheckForwardMode(const Row& row, const Targets& targets);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_FORWARD_SUITE_H_
