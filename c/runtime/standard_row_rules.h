// The ops in which a row-sparse tensor stays sparse: those that make, sum, scale, clip and apply
// gradients.

#ifndef BACKTAPE_C_RUNTIME_STANDARD_ROW_RULES_H_
#define BACKTAPE_C_RUNTIME_STANDARD_ROW_RULES_H_

#include <memory>

#include "c/eager/op_registry.h"
#include "c/eager/row_sparse_rules.h"

namespace backtape::internal {

// For the standard ops, which `ops` has.
std::unique_ptr<const RowSparseRules> MakeRowSparseRules(const OpRegistry& ops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_RUNTIME_STANDARD_ROW_RULES_H_
