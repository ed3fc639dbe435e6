#include "c/distributed/mpi_session.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

std::atomic<bool> job_failed{false};

// MPI_Init_thread and MPI_Finalize wait for all ranks without a limit, and belong on one thread. So
// they get a thread of their own, which a caller can stop waiting for. Never destroyed.
class Session {
 public:
  Session(const Mpi& mpi, Seconds timeout) : mpi_(mpi), timeout_(timeout) {}

  absl::Status Start() {
    try {
      std::thread([this] { Run(); }).detach();
    } catch (const std::system_error& error) {
      return absl::ResourceExhaustedError(absl::StrCat("no thread for MPI: ", error.what()));
    }
    if (!Await(Stage::kRunning)) return TimedOut(timeout_);
    if (code_ != kMpiSuccess) return absl::UnavailableError("MPI could not be started");
    on_exit([](int status, void* self) { static_cast<Session*>(self)->End(status); }, this);
    return absl::OkStatus();
  }

 private:
  enum class Stage : uint8_t { kStarting, kRunning, kEnding, kEnded };

  void Run() {
    int provided = 0;
    code_ = mpi_.init_thread(nullptr, nullptr, kMpiThreadMultiple, &provided);
    Reach(Stage::kRunning);
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stage_ == Stage::kEnding; });
    }
    mpi_.finalize();
    Reach(Stage::kEnded);
  }

  void End(int exit_status) {
    if (exit_status != 0 || job_failed || getpid() != process_ || Mpi::Ask(mpi_.finalized) != 0) {
      return;
    }
    Reach(Stage::kEnding);
    Await(Stage::kEnded);
  }

  void Reach(Stage stage) {
    const std::scoped_lock lock(mutex_);
    stage_ = stage;
    changed_.notify_all();
  }

  bool Await(Stage stage) {
    // The clock cannot count to infinity.
    constexpr Seconds kLongest{1e9};
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::min(timeout_, kLongest), [&] { return stage_ == stage; });
  }

  const Mpi& mpi_;
  const Seconds timeout_;
  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  Stage stage_ = Stage::kStarting;
  int code_ = kMpiSuccess;
};

// 0 unless the variable holds a number.
int NumberIn(const char* variable) {
  const char* const text = std::getenv(variable);
  int number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? number : 0;
}

bool HasLauncher() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr;
}

// Each of such a launcher's processes would train alone, and all would write one checkpoint.
absl::Status CheckNoOtherLauncher() {
  for (const char* variable : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE"}) {
    if (NumberIn(variable) <= 1) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        variable, " is ", NumberIn(variable),
        ", but this launcher cannot connect the ranks; use Open MPI's mpirun or srun --mpi=pmix"));
  }
  return absl::OkStatus();
}

absl::Status StartMpi(const Mpi& mpi, Seconds timeout) {
  return Mpi::Ask(mpi.initialized) != 0 ? absl::OkStatus() : (new Session(mpi, timeout))->Start();
}

// MPI that cannot reach its launcher starts all the same, as a world of one.
absl::Status CheckWorldIsWhole(const Mpi& mpi) {
  int size = 0;
  mpi.comm_size(mpi.comm_world, &size);
  const int launched = NumberIn("OMPI_COMM_WORLD_SIZE");
  if (launched == 0) return size == 1 ? CheckNoOtherLauncher() : absl::OkStatus();
  if (launched == size) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("mpirun started ", launched,
                                                    " ranks, but MPI sees ", size,
                                                    "; they are of different builds"));
}

}  // namespace

absl::StatusOr<const Mpi*> JoinJob(Seconds timeout) {
  if (!HasLauncher() && !IsMpiLoaded()) {
    BACKTAPE_RETURN_IF_ERROR(CheckNoOtherLauncher());
    return nullptr;
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Mpi* mpi, LoadMpi());
  if (Mpi::Ask(mpi->finalized) != 0) return absl::FailedPreconditionError("MPI has been finalized");
  if (HasLauncher()) {
    static const auto* const started = new absl::Status(StartMpi(*mpi, timeout));
    BACKTAPE_RETURN_IF_ERROR(*started);
  }
  const bool is_running = Mpi::Ask(mpi->initialized) != 0;
  BACKTAPE_RETURN_IF_ERROR(is_running ? CheckWorldIsWhole(*mpi) : CheckNoOtherLauncher());
  return is_running ? mpi : nullptr;
}

void MarkJobFailed() { job_failed = true; }

bool HasJobFailed() { return job_failed; }

absl::Status TimedOut(Seconds timeout) {
  return absl::DeadlineExceededError(absl::StrCat(
      "waited ", timeout.count(), " s for the other ranks, of which one has stalled or died"));
}

}  // namespace backtape::internal
