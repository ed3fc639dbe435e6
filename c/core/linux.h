// What the library needs of Linux and its C library beyond POSIX. A port to another system starts
// here. A function that reports a failure leaves the reason in `errno`.

#ifndef BACKTAPE_C_CORE_LINUX_H_
#define BACKTAPE_C_CORE_LINUX_H_

#include <sys/types.h>

#include <atomic>
#include <bitset>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

namespace backtape::internal {

// Threads.

// Sleeps until `WakeSleepers`, unless `word` already differs from `value`. It may also return for
// no reason. Neither function takes a lock, so both are safe across a fork.
void SleepWhileEqual(std::atomic<uint32_t>& word, uint32_t value);
void WakeSleepers(std::atomic<uint32_t>& word, int most_threads = INT_MAX);

// Debuggers and `top` show the name, which has at most 15 characters.
void NameThisThread(const char* name);

// The number by which the system's tools know this thread.
int64_t SystemThreadId();

// A monotonic clock that is off by milliseconds, and costs a few nanoseconds.
inline std::chrono::nanoseconds CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// Memory. Each range is of whole pages.

// Only a hint: huge pages save page faults and TLB misses where the system grants them.
void PreferHugePages(void* start, size_t bytes);

// Gives the pages back to the system. The addresses stay valid, and their contents are lost.
void DiscardPages(void* start, size_t bytes);

// Gives the system most of the free memory that `malloc` holds, but not the top of another
// thread's heap.
void TrimHeap();

// The machine.

// It has room for the most CPUs that Linux can be built for.
using CpuSet = std::bitset<8192>;

// The CPUs that this thread may run on, if the system says.
std::optional<CpuSet> CpuAffinity();

// The files that list the process's mounts and its control groups.
inline constexpr char kOwnMountsFile[] = "/proc/self/mountinfo";
inline constexpr char kOwnControlGroupsFile[] = "/proc/self/cgroup";

// A random text that is drawn when the machine starts. Empty if it cannot be read.
std::string BootId();

// The size of a core's second-level cache. Not positive if it is unknown.
int64_t SecondCacheBytes();

// Files. Each `int folder` and `int file` is a descriptor.

// A descriptor for `openat` and its kin, or -1. It needs no permission to read the folder.
int OpenFolderForLookup(const char* path);

// Makes a file without a name in `folder`, and opens it to read and write. Returns -1 if the file
// system has no such files, or if `LinkUnnamedFile` would have no way to reach it.
int CreateUnnamedFile(int folder, mode_t mode);

// Gives such a file a name in `folder`. False on failure.
bool LinkUnnamedFile(int file, int folder, const char* name);

// Writes all of the file `from` to the file `to`. False on failure.
bool CopyWholeFile(int from, int to);

// Like `fsync`, for the whole file system that holds `file`.
int SyncFileSystem(int file);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_LINUX_H_
