#include "c/distributed/progress_thread.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <tuple>

namespace backtape::internal {
namespace {

// The thread may share a core with the backward pass, so it never spins.
constexpr std::chrono::microseconds kInterval{200};

// Running out of memory for an error's text only ends the polling: the caller's wait meets it too.
bool IsDone(Transfers& transfers) {
  try {
    return transfers.Poll();
  } catch (const std::bad_alloc&) {
    return true;
  }
}

}  // namespace

struct ProgressThread::State {
  void Run() {
    std::unique_lock lock(mutex);
    while (!stopping) {
      if (watched == nullptr) {
        changed.wait(lock);
      } else if (IsDone(*watched)) {
        watched = nullptr;
      } else {
        changed.wait_for(lock, kInterval);
      }
    }
  }

  const pid_t process = getpid();
  std::mutex mutex;
  std::condition_variable changed;
  Transfers* watched = nullptr;
  bool stopping = false;
  std::thread thread;
};

ProgressThread::ProgressThread(const Channel& channel) {
  if (channel.size() == 1 || Mpi::Ask(channel.mpi()->query_thread) < kMpiThreadMultiple) return;
  state_ = std::make_unique<State>();
  try {
    state_->thread = std::thread(&State::Run, state_.get());
  } catch (const std::system_error&) {
    state_.reset();
  }
}

ProgressThread::~ProgressThread() {
  if (state_ == nullptr) return;
  if (state_->process != getpid()) {
    // The child of a fork has no such thread to wait for.
    std::ignore = state_.release();
    return;
  }
  {
    const std::scoped_lock lock(state_->mutex);
    state_->stopping = true;
  }
  state_->changed.notify_one();
  state_->thread.join();
}

void ProgressThread::Watch(Transfers* transfers) {
  if (state_ == nullptr) return;
  {
    const std::scoped_lock lock(state_->mutex);
    state_->watched = transfers;
  }
  if (transfers != nullptr) state_->changed.notify_one();
}

}  // namespace backtape::internal
