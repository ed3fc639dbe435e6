// The library's ops, by family.

#ifndef BACKTAPE_C_OPS_STANDARD_OPS_H_
#define BACKTAPE_C_OPS_STANDARD_OPS_H_

#include <vector>

#include "absl/status/status.h"
#include "c/eager/op_def.h"
#include "c/eager/op_registry.h"

namespace backtape::internal {

using OpList = std::vector<const OpDef*>;

#define BACKTAPE_FAMILY(name, kernels) OpList name##Ops();
#include "c/ops/families.def"

absl::Status RegisterStandardOps(OpRegistry& registry);

// A definition that is never destroyed, so that ops still run while the program exits.
const OpDef& DefineOp(OpSchema schema);

// From version 13 on, GCC guesses that such a result refers to the call's temporary argument.
#if !defined(__clang__) && __GNUC__ >= 13
#pragma GCC diagnostic ignored "-Wdangling-reference"
#endif

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_STANDARD_OPS_H_
