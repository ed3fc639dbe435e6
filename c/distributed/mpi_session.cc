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

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/distributed/launchers.h"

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

// MPI's state is of no use in the child of a fork, and another thread may have been starting it.
absl::Status CheckNotInherited() {
  static constinit std::atomic<pid_t> owner = 0;
  pid_t first = 0;
  if (owner.compare_exchange_strong(first, getpid()) || first == getpid()) return absl::OkStatus();
  return absl::FailedPreconditionError("the child of a fork cannot join its parent's job");
}

absl::Status StartMpi(const Mpi& mpi, Seconds timeout) {
  return Mpi::Ask(mpi.initialized) != 0 ? absl::OkStatus() : (new Session(mpi, timeout))->Start();
}

}  // namespace

absl::StatusOr<const Mpi*> JoinJob(Seconds timeout) {
  if (!HasMpiLauncher() && !IsMpiLoaded()) {
    BACKTAPE_RETURN_IF_ERROR(CheckWorldIsWhole(/*size=*/1));
    return nullptr;
  }
  BACKTAPE_RETURN_IF_ERROR(CheckNotInherited());
  BACKTAPE_ASSIGN_OR_RETURN(const Mpi* mpi, LoadMpi());
  if (Mpi::Ask(mpi->finalized) != 0) return absl::FailedPreconditionError("MPI has been finalized");
  if (HasMpiLauncher()) {
    static const auto* const started = new absl::Status(StartMpi(*mpi, timeout));
    BACKTAPE_RETURN_IF_ERROR(*started);
  }
  const bool is_running = Mpi::Ask(mpi->initialized) != 0;
  int size = 1;
  if (is_running) mpi->comm_size(mpi->comm_world, &size);
  BACKTAPE_RETURN_IF_ERROR(CheckWorldIsWhole(size));
  return is_running ? mpi : nullptr;
}

void MarkJobFailed() { job_failed = true; }

bool HasJobFailed() { return job_failed; }

absl::Status TimedOut(Seconds timeout) {
  return absl::DeadlineExceededError(absl::StrCat(
      "waited ", timeout.count(), " s for the other ranks, of which one has stalled or died"));
}

}  // namespace backtape::internal
