// Rows for the elementwise ops that `Unary` and `Binary` of op_row.h do not suit as they are.

#ifndef BACKTAPE_C_TESTING_ROWS_ELEMENTWISE_ROW_MAKERS_H_
#define BACKTAPE_C_TESTING_ROWS_ELEMENTWISE_ROW_MAKERS_H_

#include <cstdint>

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

Row Predicate(const char* op, bool (*reference)(double));
Row Ternary(const char* op, double (*reference)(double, double, double), double epsilons = 0,
            const Domain& x = {}, const Domain& y = {}, const Domain& z = {});

// Gives a row of `Binary` a reference for integers, whose results wrap and so need all 64 bits.
Row WithIntegers(Row row, int64_t (*reference)(int64_t, int64_t));

// For a result whose terms cancel: errors count against its magnitude plus `term_size`.
Row WithCancellation(Row row, double term_size);

// x * y, wrapped.
constexpr int64_t WrappedProduct(int64_t x, int64_t y) {
  return static_cast<int64_t>(static_cast<uint64_t>(x) * static_cast<uint64_t>(y));
}

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_ELEMENTWISE_ROW_MAKERS_H_
