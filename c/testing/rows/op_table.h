// The op table: a row for each of the library's ops, by family.

#ifndef BACKTAPE_C_TESTING_ROWS_OP_TABLE_H_
#define BACKTAPE_C_TESTING_ROWS_OP_TABLE_H_

#include "absl/strings/string_view.h"
#include "c/eager/op_def.h"
#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

const Rows& AllRows();

// Whether `op` is of a family that has no kernels for a GPU, and so runs through the host there.
bool RunsThroughHost(const OpDef& op);

// Those of the family with this name, in lower case. None if there is no such family.
Rows RowsOfFamily(absl::string_view family);

#define BACKTAPE_FAMILY(name, kernels) Rows name##Rows();
#include "c/ops/families.def"

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_OP_TABLE_H_
