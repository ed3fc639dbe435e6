// The thread pool and the count of usable CPUs.

#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c/core/cpu_count.h"
#include "c/core/thread_pool.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using ::testing::ElementsAre;

bool RunsEachChunkOnce(ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  pool.Run(count, [&](int64_t i) { ++runs[i]; });
  return std::ranges::count(runs, 1) == count;
}

// Returns only if all the pool's threads take part.
void RunOnEveryThread(ThreadPool& pool, absl::FunctionRef<void()> task) {
  std::atomic<int> arrived = 0;
  pool.Run(pool.num_threads(), [&](int64_t) {
    ++arrived;
    while (arrived < pool.num_threads()) std::this_thread::yield();
    task();
  });
}

bool SucceedsInAChildProcess(absl::FunctionRef<bool()> body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(ThreadPoolTest, RunsEachChunkOnce) {
  for (int threads : {0, 1, 2, 7, 40}) {
    ThreadPool pool(threads);
    for (int i = 0; i < 2000; ++i) ASSERT_TRUE(RunsEachChunkOnce(pool, i % 50)) << threads;
  }
}

TEST(ThreadPoolTest, ChunksDependOnlyOnTheCount) {
  for (int threads : {1, 3}) {
    ThreadPool pool(threads);
    std::vector<int64_t> ends(3);
    pool.ForChunks(10, 4, [&](int64_t begin, int64_t end) { ends[begin / 4] = end; });
    EXPECT_THAT(ends, ElementsAre(4, 8, 10));
    pool.ForChunks(0, 4, [](int64_t, int64_t) { ADD_FAILURE(); });
  }
}

TEST(ThreadPoolTest, SleepingThreadsWakeUp) {
  const auto outlast_spinning = [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  const std::thread::id caller = std::this_thread::get_id();
  ThreadPool pool(3);
  std::atomic<int> finished = 0;
  for (int round = 1; round <= 2; ++round) {
    RunOnEveryThread(pool, [&] {
      if (std::this_thread::get_id() != caller) outlast_spinning();
      ++finished;
    });
    EXPECT_EQ(finished, 3 * round);
    outlast_spinning();
  }
}

TEST(ThreadPoolTest, CallsMayNestAndOverlap) {
  ThreadPool pool(3);
  std::vector<std::thread> callers(3);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int i = 0; i < 200; ++i) {
        pool.Run(4, [&](int64_t) { EXPECT_TRUE(RunsEachChunkOnce(pool, 5)); });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST(ThreadPoolTest, PassesOnRunningOutOfMemory) {
  ThreadPool pool(3);
  EXPECT_THROW(RunOnEveryThread(pool, [] { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_NO_THROW(RunOnEveryThread(pool, [] {}));
}

TEST(ThreadPoolTest, WorkersTakeTheCallersFloatingPointMode) {
  ThreadPool pool(3);
  for (int mode : {FE_DOWNWARD, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    RunOnEveryThread(pool, [&] {
      const volatile float tiny = 1e-20F;
      EXPECT_EQ(1 + tiny > 1, mode == FE_UPWARD);
      EXPECT_EQ(1 - tiny < 1, mode == FE_DOWNWARD);
    });
  }
}

TEST(ThreadPoolTest, SurvivesFork) {
  ThreadPool pool(3);
  auto unused_in_child = std::make_unique<ThreadPool>(2);
  RunOnEveryThread(*unused_in_child, [] {});
  // Forks while the workers are taken, as if another thread were in the middle of a kernel.
  std::atomic<int> waiting = 0;
  std::thread other([&] {
    RunOnEveryThread(pool, [&] {
      ++waiting;
      while (waiting > 0) std::this_thread::yield();
    });
  });
  while (waiting < 3) std::this_thread::yield();
  EXPECT_TRUE(SucceedsInAChildProcess([&] {
    unused_in_child.reset();
    RunOnEveryThread(pool, [] {});
    return RunsEachChunkOnce(pool, 100);
  }));
  waiting = -3;
  other.join();
  RunOnEveryThread(pool, [] {});
}

TEST(ThreadPoolTest, WorksWhenNoThreadCanStart) {
  EXPECT_TRUE(SucceedsInAChildProcess([] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 60);
    pthread_setattr_default_np(&attributes);
    ThreadPool pool(4);
    pthread_t thread;
    return pthread_create(
               &thread, nullptr, [](void* none) { return none; }, nullptr) != 0 &&
           RunsEachChunkOnce(pool, 100);
  }));
}

int CountWithFiles(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / "cpu_count";
  std::filesystem::remove_all(root);
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  return UsableCpuCount(root);
}

TEST(CpuCountTest, FollowsTheAffinityMask) {
  std::thread([] {
    cpu_set_t set;
    ASSERT_EQ(sched_getaffinity(0, sizeof(set), &set), 0);
    EXPECT_EQ(CountWithFiles({}), CPU_COUNT(&set));
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    ASSERT_EQ(sched_setaffinity(0, sizeof(set), &set), 0);
    EXPECT_EQ(UsableCpuCount(), 1);
  }).join();
}

TEST(CpuCountTest, FollowsControlGroupQuotas) {
  const int all = CountWithFiles({});
  if (all < 2) GTEST_SKIP() << "A quota cannot lower a count of one.";
  const auto version2 = [](const std::string& path, const std::string& limit) {
    return CountWithFiles(
        {{"proc/self/cgroup", "0::/a/b\n"},
         {"proc/self/mountinfo", "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"},
         {"sys/fs/cgroup/" + path, limit}});
  };
  EXPECT_EQ(version2("a/b/cpu.max", "50000 100000\n"), 1);
  EXPECT_EQ(version2("a/cpu.max", "100000 100000\n"), 1);
  EXPECT_EQ(version2("cpu.max", "100000 100000\n"), 1);
  EXPECT_EQ(version2("cpu.max", "150000 100000\n"), 2);
  EXPECT_EQ(version2("cpu.max", "max 100000\n"), all);
  EXPECT_EQ(version2("cpu.max", "100000 0\n"), all);
  EXPECT_EQ(version2("other/cpu.max", "100000 100000\n"), all);

  const auto version1 = [](const std::string& groups, const std::string& quota) {
    return CountWithFiles(
        {{"proc/self/cgroup", groups},
         {"proc/self/mountinfo",
          "junk\n31 1 0:27 / /sys/fs/cgroup/cpu rw - cgroup none rw,cpu,cpuacct\n"},
         {"sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", quota},
         {"sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(version1("junk\n4:cpu,cpuacct:/a\n", "100000\n"), 1);
  EXPECT_EQ(version1("4:cpu,cpuacct:/a\n", "-1\n"), all);
  EXPECT_EQ(version1("3:cpuset:/a\n", "100000\n"), all);
}

TEST(CpuCountTest, FindsTheQuotaWhereverItIsMounted) {
  const int all = CountWithFiles({});
  if (all < 2) GTEST_SKIP() << "A quota cannot lower a count of one.";
  const auto count = [](const std::string& group, const std::string& top, const std::string& path) {
    return CountWithFiles(
        {{"proc/self/cgroup", "0::" + group + "\n"},
         {"proc/self/mountinfo", "9 1 0:5 " + top + " /my\\040groups rw - cgroup2 none rw\n"},
         {"my groups/" + path, "100000 100000\n"}});
  };
  EXPECT_EQ(count("/pod/job", "/", "pod/job/cpu.max"), 1);
  EXPECT_EQ(count("/pod/job", "/pod", "job/cpu.max"), 1);
  EXPECT_EQ(count("/pod/job", "/pod/job", "cpu.max"), 1);
  EXPECT_EQ(count("/", "/../..", "cpu.max"), 1);
  EXPECT_EQ(count("/pod/job", "/pod", "pod/job/cpu.max"), all);
  EXPECT_EQ(count("/pod2/job", "/pod", "cpu.max"), all);
  EXPECT_EQ(count("/../other", "/", "cpu.max"), all);
}

}  // namespace
}  // namespace backtape::internal
