// What the environment says about the launcher that started this process.

#ifndef BACKTAPE_C_DISTRIBUTED_LAUNCHERS_H_
#define BACKTAPE_C_DISTRIBUTED_LAUNCHERS_H_

#include "absl/status/status.h"

namespace backtape::internal {

// Whether there is a launcher that Open MPI can reach: its own, or any that offers PMIx.
bool HasMpiLauncher();

// An error if the process has found a world of `size` ranks, but a launcher started more, or may
// have. Each of the processes would train alone, and all would write one checkpoint. MPI does not
// report this: if it cannot reach the launcher, it starts all the same, as a world of one.
absl::Status CheckWorldIsWhole(int size);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_LAUNCHERS_H_
