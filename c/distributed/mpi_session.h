// Starts MPI once for the process, and finalizes it when the process ends well.
//
// A process that exits with an error, or has given up on a transfer, leaves MPI as it is. The
// launcher then ends the other ranks, where MPI_Finalize would wait for them.

#ifndef BACKTAPE_C_DISTRIBUTED_MPI_SESSION_H_
#define BACKTAPE_C_DISTRIBUTED_MPI_SESSION_H_

#include <chrono>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/distributed/mpi_library.h"

namespace backtape::internal {

using Seconds = std::chrono::duration<double>;

// MPI, ready for use: the application's if that has started it, and else started here. Null if
// there is neither that nor a launcher. Thread-safe.
absl::StatusOr<const Mpi*> JoinJob(Seconds timeout);

// Notes that the ranks are out of step for good.
void MarkJobFailed();
bool HasJobFailed();

absl::Status TimedOut(Seconds timeout);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_MPI_SESSION_H_
