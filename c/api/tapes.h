// The C++ tape inside C's.

#ifndef BACKTAPE_C_API_TAPES_H_
#define BACKTAPE_C_API_TAPES_H_

#include "c/c_api.h"
#include "c/eager/tape.h"

namespace backtape::internal {

Tape& TapeOf(BT_Tape& tape);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_TAPES_H_
