#include "c/core/fork.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/functional/function_ref.h"
#include "c/core/buffer.h"
#include "c/core/byte_count.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

bool SucceedsInAChild(absl::FunctionRef<bool()> body) {
  const pid_t child = fork();
  if (child == 0) {
    // A child that hangs must end all the same.
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

void AwaitFlag(const std::atomic<bool>& flag) {
  while (!flag) std::this_thread::yield();
}

// Gives a fork on another thread the time to begin.
void Linger() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

// Runs `body` on a thread that then lasts until it is joined. In a child, ThreadSanitizer would
// take a thread that had ended before the fork for a leak.
std::jthread StartLasting(std::function<void()> body) {
  return std::jthread([body = std::move(body)](const std::stop_token& stop) {
    body();
    while (!stop.stop_requested()) Linger();
  });
}

TEST(ForkTest, WaitsForAHolderThatAllocates) {
  const auto allocate = [] {
    EXPECT_TRUE(MemoryOf(CpuDevice()).Allocate(1 << 20));
    HostByteCount::Read();
  };
  ForkSafeMutex mutex, inner;
  int halves = 0;
  std::atomic<bool> is_held = false;
  allocate();
  const std::jthread holder = StartLasting([&] {
    const std::scoped_lock lock(mutex);
    ++halves;
    is_held = true;
    Linger();
    // The allocators' own locks must be taken only after this one is free.
    allocate();
    const std::scoped_lock nested(inner);
    ++halves;
  });
  AwaitFlag(is_held);
  EXPECT_TRUE(SucceedsInAChild([&] {
    const std::scoped_lock lock(mutex, inner);
    return halves == 2 && ForkDepth() == 1;
  }));
}

TEST(ForkTest, LetsInANewcomerThatAHolderWaitsFor) {
  ForkSafeMutex first, second;
  std::atomic<bool> is_held = false, is_done = false;
  const std::jthread holder = StartLasting([&] {
    const std::scoped_lock lock(first);
    is_held = true;
    AwaitFlag(is_done);
  });
  AwaitFlag(is_held);
  const std::jthread newcomer = StartLasting([&] {
    Linger();
    const std::scoped_lock lock(second);
    is_done = true;
  });
  EXPECT_TRUE(SucceedsInAChild([&] { return is_done && first.try_lock() && second.try_lock(); }));
}

TEST(ForkTest, AHolderMayForkAndSoMayItsChild) {
  ForkSafeMutex mutex;
  std::unique_lock lock(mutex);
  EXPECT_TRUE(SucceedsInAChild([&] {
    lock.unlock();
    return SucceedsInAChild([&] { return mutex.try_lock() && ForkDepth() == 2; });
  }));
}

TEST(ForkTest, AChildTakesAnAbandonedMutex) {
  AbandonableMutex mutex;
  std::atomic<bool> is_held = false, has_forked = false;
  const std::jthread holder = StartLasting([&] {
    const std::scoped_lock lock(mutex);
    is_held = true;
    AwaitFlag(has_forked);
  });
  AwaitFlag(is_held);
  EXPECT_TRUE(SucceedsInAChild([&] {
    const std::scoped_lock lock(mutex);
    return true;
  }));
  has_forked = true;
}

TEST(ForkTest, AnAbandonableMutexIsRecursiveAndExcludesOtherThreads) {
  AbandonableMutex mutex;
  int count = 0;
  const auto add = [&] {
    for (int i = 0; i < 2000; ++i) {
      const std::scoped_lock outer(mutex);
      const int before = count;
      mutex.lock();
      mutex.unlock();
      if (i % 100 == 0) std::this_thread::yield();
      count = before + 1;
    }
  };
  {
    const std::jthread a(add), b(add), c(add);
  }
  EXPECT_EQ(count, 6000);
}

}  // namespace
}  // namespace backtape::internal
