// The op table's check of the traits in a schema, other than linearity.

#ifndef BACKTAPE_C_TESTING_SUITES_TRAITS_SUITE_H_
#define BACKTAPE_C_TESTING_SUITES_TRAITS_SUITE_H_

#include "c/testing/rows/op_row.h"
#include "c/testing/suites/op_suites.h"

namespace backtape::internal::op_table {

// In each small case and dtype, on the last target: an elementwise op gives each element the bits
// that it gives for scalars; a view or an identity keeps its input's bytes; and an axis means the
// same when it is counted from the other end. An op that stops gradients is registered without one.
Failures CheckTraits(const Row& row, const Targets& targets);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_TRAITS_SUITE_H_
