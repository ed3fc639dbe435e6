// Locks that the child of a fork can use.
//
// A child has only the thread that forked. A plain mutex that any other thread held at that moment
// would stay locked for ever, and the data behind the mutex might be half changed. So every lock of
// the library that a child can reach is of one of the two kinds here.

#ifndef BACKTAPE_C_CORE_FORK_H_
#define BACKTAPE_C_CORE_FORK_H_

#include <atomic>
#include <cstdint>
#include <mutex>

namespace backtape::internal {

// A fork waits until no other thread has one of these alive. They nest.
class ForkDelay {
 public:
  ForkDelay() { Begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { End(); }

 private:
  friend class ForkSafeMutex;

  static void Begin();
  static void End();
};

// NOLINTBEGIN(readability-identifier-naming): the standard library's locks choose these names.

// A fork waits until no other thread holds any of these, so a child finds each one free and its
// data whole. The holder must not run a user's code, which may be waiting for the thread that
// forks: a Python function needs the interpreter's lock, which `os.fork` holds.
class ForkSafeMutex {
 public:
  void lock() {
    ForkDelay::Begin();
    mutex_.lock();
  }

  bool try_lock() {
    ForkDelay::Begin();
    if (mutex_.try_lock()) return true;
    ForkDelay::End();
    return false;
  }

  void unlock() {
    mutex_.unlock();
    ForkDelay::End();
  }

 private:
  std::mutex mutex_;
};

// A recursive mutex that may be held around a user's code. A fork does not wait for it: in the
// child it is free if its holder was another thread, whose work is then abandoned half done.
class AbandonableMutex {
 public:
  void lock();
  void unlock();

 private:
  // The holder's number among the threads, or 0.
  std::atomic<uint32_t> holder_{0};
  std::atomic<int> waiters_{0};
  int depth_ = 0;
};

// NOLINTEND(readability-identifier-naming)

// As pthread_atfork, for a lock that the holder of a `ForkSafeMutex` may need, such as an
// allocator's: `prepare` runs only once the fork has waited for those holders. Returns 0, or ENOMEM
// after the first 16 calls.
int AtFork(void (*prepare)(), void (*parent)(), void (*child)());

// How many forks lie between the first process and this one.
int ForkDepth();

// The forks of this process so far, and those of its ancestors up to the one that made it.
uint64_t ForkCount();

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_FORK_H_
