#include "c/core/fork.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>

#include "c/core/linux.h"

namespace backtape::internal {
namespace {

// A thread is inside the gate while it has a `ForkDelay`. A fork closes the gate to newcomers, and
// waits for those inside to leave.
class Gate {
 public:
  void Enter() {
    for (++inside_; is_closed_ != 0; ++inside_) {
      --inside_;
      SleepWhileEqual(is_closed_, 1);
    }
  }

  void Leave() { --inside_; }

  // A thread inside may be waiting for a newcomer, such as one that is initialising a static
  // variable. So the gate opens for a moment whenever the wait has doubled.
  void CloseAndDrain() {
    using Clock = std::chrono::steady_clock;
    for (std::chrono::milliseconds patience{100};; patience *= 2) {
      is_closed_ = 1;
      for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
        if (inside_ == 0) return;
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
      Open();
      std::this_thread::sleep_for(patience / 100);
    }
  }

  void Open() {
    is_closed_ = 0;
    WakeSleepers(is_closed_);
  }

  // Forgets the newcomers that were counted for an instant.
  void ResetInChild(bool is_inside) { inside_ = is_inside ? 1 : 0; }

 private:
  std::atomic<int> inside_{0};
  std::atomic<uint32_t> is_closed_{0};
};

constinit Gate gate;
constinit thread_local int delays_of_this_thread = 0;

struct Handlers {
  void (*prepare)() = nullptr;
  void (*parent)() = nullptr;
  void (*child)() = nullptr;
  std::atomic<bool> is_set = false;
  // Whether `prepare` has run for the fork that is under way.
  bool is_prepared = false;
};

constexpr int kMaxHandlers = 16;
constinit Handlers all_handlers[kMaxHandlers];
constinit std::atomic<int> num_handlers = 0;

// Threads are numbered from 1, and a child goes on counting where its parent was.
constinit std::atomic<uint32_t> last_thread_number = 0;
// Of the threads up to the first of these numbers, only the second exists in this process.
constinit uint32_t last_inherited_thread = 0;
constinit uint32_t thread_that_forked = 0;

uint32_t ThreadNumber() {
  static constinit thread_local uint32_t number = 0;
  if (number == 0) number = ++last_thread_number;
  return number;
}

bool StayedInParent(uint32_t thread) {
  return thread <= last_inherited_thread && thread != thread_that_forked;
}

constinit std::mutex one_fork_at_a_time;
constinit std::atomic<int> fork_depth = 0;
constinit std::atomic<uint64_t> fork_count = 0;

void BeforeFork() {
  one_fork_at_a_time.lock();
  // A thread that forks from inside, as a signal handler may, would wait for itself.
  if (delays_of_this_thread == 0) gate.CloseAndDrain();
  ++fork_count;
  for (int i = kMaxHandlers - 1; i >= 0; --i) {
    Handlers& handlers = all_handlers[i];
    handlers.is_prepared = handlers.is_set;
    if (handlers.is_prepared && handlers.prepare != nullptr) handlers.prepare();
  }
}

void AfterFork(void (*Handlers::*side)()) {
  for (const Handlers& handlers : all_handlers) {
    if (handlers.is_prepared && handlers.*side != nullptr) (handlers.*side)();
  }
  gate.Open();
  one_fork_at_a_time.unlock();
}

void AfterForkInChild() {
  ++fork_depth;
  thread_that_forked = ThreadNumber();
  last_inherited_thread = last_thread_number;
  gate.ResetInChild(delays_of_this_thread > 0);
  AfterFork(&Handlers::child);
}

// The priority puts this before the initialisers of variables, so that any handler that those give
// to pthread_atfork may use the library in the child.
[[gnu::constructor(101)]] void WatchForks() {
  pthread_atfork(BeforeFork, [] { AfterFork(&Handlers::parent); }, AfterForkInChild);
}

}  // namespace

void ForkDelay::Begin() {
  if (delays_of_this_thread++ == 0) gate.Enter();
}

void ForkDelay::End() {
  if (--delays_of_this_thread == 0) gate.Leave();
}

void AbandonableMutex::lock() {
  const uint32_t self = ThreadNumber();
  if (holder_ == self) {
    ++depth_;
    return;
  }
  while (true) {
    uint32_t holder = holder_;
    if (holder == 0 || StayedInParent(holder)) {
      if (holder_.compare_exchange_strong(holder, self)) break;
    } else {
      ++waiters_;
      SleepWhileEqual(holder_, holder);
      --waiters_;
    }
  }
  depth_ = 1;
}

void AbandonableMutex::unlock() {
  if (--depth_ > 0) return;
  holder_ = 0;
  if (waiters_ > 0) WakeSleepers(holder_);
}

int AtFork(void (*prepare)(), void (*parent)(), void (*child)()) {
  const int index = num_handlers++;
  if (index >= kMaxHandlers) return ENOMEM;
  Handlers& handlers = all_handlers[index];
  handlers.prepare = prepare;
  handlers.parent = parent;
  handlers.child = child;
  handlers.is_set = true;
  return 0;
}

int ForkDepth() { return fork_depth.load(std::memory_order_relaxed); }

uint64_t ForkCount() { return fork_count; }

}  // namespace backtape::internal
