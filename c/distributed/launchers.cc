#include "c/distributed/launchers.h"

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace backtape::internal {
namespace {

// Each counts the processes of the job, or those on this machine. SLURM_NTASKS is not among them,
// since a batch script has it without being one of several.
constexpr const char* kCounts[] = {
    "SLURM_STEP_NUM_TASKS",  // srun
    "PMI_SIZE",              // MPICH, Intel MPI, Cray and Flux
    "MPI_LOCALNRANKS",       // MPICH
    "WORLD_SIZE",            // torchrun, DeepSpeed and Accelerate
    "LOCAL_WORLD_SIZE",      // torchrun
    "PALS_LOCAL_SIZE",       // Cray's PALS
    "MV2_COMM_WORLD_SIZE",   // MVAPICH
    "JSM_NAMESPACE_SIZE",    // jsrun
    "FLUX_JOB_SIZE",         // Flux
    "HOROVOD_SIZE",          // horovodrun
};

// Each numbers the process, from 0.
constexpr const char* kRanks[] = {"PMIX_RANK",   "PMI_RANK",    "PMI_ID",    "SLURM_PROCID",
                                  "PALS_RANKID", "ALPS_APP_PE", "LOCAL_RANK"};

// The marks of launchers that may give no count of the job, so that their first process cannot tell
// whether there are others: MPICH with -pmi-port, and Cray's PALS and ALPS.
constexpr const char* kMarks[] = {"PMI_PORT", "PMI_FD", "PALS_RANKID", "PALS_APID", "ALPS_APP_PE"};

bool IsSet(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr && *text != '\0';
}

// 0 unless the variable holds a number.
int NumberIn(const char* variable) {
  int number = 0;
  return IsSet(variable) && absl::SimpleAtoi(std::getenv(variable), &number) ? number : 0;
}

absl::Status CannotConnect(const char* variable, const char* certainty) {
  return absl::FailedPreconditionError(absl::StrCat(
      variable, " is ", std::getenv(variable), ", so this process ", certainty,
      " one of several, but its launcher cannot connect the ranks; use Open MPI's mpirun or srun "
      "--mpi=pmix, or unset the launcher's variables to train alone"));
}

}  // namespace

bool HasMpiLauncher() { return IsSet("OMPI_COMM_WORLD_SIZE") || IsSet("PMIX_RANK"); }

absl::Status CheckWorldIsWhole(int size) {
  // Under mpirun, any other launcher's variables describe how mpirun itself was started.
  if (const int launched = NumberIn("OMPI_COMM_WORLD_SIZE"); launched != 0) {
    if (launched == size) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat("mpirun started ", launched,
                                                      " ranks, but MPI sees ", size,
                                                      "; they are of different builds"));
  }
  if (size > 1) return absl::OkStatus();
  for (const char* variable : kCounts) {
    if (NumberIn(variable) > 1) return CannotConnect(variable, "is");
  }
  for (const char* variable : kRanks) {
    if (NumberIn(variable) > 0) return CannotConnect(variable, "is");
  }
  if (NumberIn("PMI_SIZE") == 1 || NumberIn("SLURM_STEP_NUM_TASKS") == 1) return absl::OkStatus();
  for (const char* variable : kMarks) {
    if (IsSet(variable)) return CannotConnect(variable, "may be");
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
