// The op table's check of what schemas claim about their ops.

#ifndef BACKTAPE_C_TESTING_SUITES_LINEARITY_SUITE_H_
#define BACKTAPE_C_TESTING_SUITES_LINEARITY_SUITE_H_

#include "c/testing/rows/op_row.h"
#include "c/testing/suites/op_suites.h"

namespace backtape::internal::op_table {

// If the schema declares a `linearity`, f(αa + βb) = αf(a) + βf(b) for the inputs that it names, in
// each small case and dtype, with values of both signs and of several sizes. If it declares
// `ignores_values`, other values give the same bits. It uses the last target alone.
Failures CheckLinearity(const Row& row, const Targets& targets);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_LINEARITY_SUITE_H_
