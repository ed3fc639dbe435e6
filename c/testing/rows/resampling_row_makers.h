// The image family's rows for the ops that take one to three spatial axes.

#ifndef BACKTAPE_C_TESTING_ROWS_RESAMPLING_ROW_MAKERS_H_
#define BACKTAPE_C_TESTING_ROWS_RESAMPLING_ROW_MAKERS_H_

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

// ResizeImages, GridSample and their helpers.
Rows ResamplingRows();

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_RESAMPLING_ROW_MAKERS_H_
