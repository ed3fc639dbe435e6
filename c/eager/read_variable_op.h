// The op that reads a variable. It is defined here, below the other ops, because a backward pass
// runs it.

#ifndef BACKTAPE_C_EAGER_READ_VARIABLE_OP_H_
#define BACKTAPE_C_EAGER_READ_VARIABLE_OP_H_

#include "c/eager/op_def.h"

namespace backtape::internal {

const OpDef& ReadVariableOp();

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_READ_VARIABLE_OP_H_
