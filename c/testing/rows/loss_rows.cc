#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {

Rows LossRows() { return {}; }

}  // namespace backtape::internal::op_table
