#include "c/core/linux.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>

namespace backtape::internal {
namespace {

// The only way for an ordinary user to give an unnamed file a name leads through here.
constexpr char kOwnDescriptors[] = "/proc/self/fd/";

}  // namespace

void SleepWhileEqual(std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void WakeSleepers(std::atomic<uint32_t>& word, int most_threads) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, most_threads, nullptr, nullptr, 0);
}

void NameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

int64_t SystemThreadId() { return syscall(SYS_gettid); }

void PreferHugePages(void* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

void DiscardPages(void* start, size_t bytes) { madvise(start, bytes, MADV_DONTNEED); }

void TrimHeap() { malloc_trim(0); }

std::optional<CpuSet> CpuAffinity() {
  CpuSet cpus;
  cpu_set_t sets[CpuSet().size() / CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof(sets), sets) != 0) return std::nullopt;
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET_S(cpu, sizeof(sets), sets);
  return cpus;
}

std::string BootId() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

int64_t SecondCacheBytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
  return 0;
#endif
}

int OpenFolderForLookup(const char* path) { return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC); }

int CreateUnnamedFile(int folder, mode_t mode) {
  if (access(kOwnDescriptors, X_OK) != 0) return -1;
  return openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
}

bool LinkUnnamedFile(int file, int folder, const char* name) {
  const std::string link = kOwnDescriptors + std::to_string(file);
  return linkat(AT_FDCWD, link.c_str(), folder, name, AT_SYMLINK_FOLLOW) == 0;
}

bool CopyWholeFile(int from, int to) {
  constexpr size_t kBytesPerCall = size_t{1} << 30;
  off_t offset = 0;
  while (const ssize_t copied = sendfile(to, from, &offset, kBytesPerCall)) {
    if (copied < 0 && errno != EINTR) return false;
  }
  return true;
}

int SyncFileSystem(int file) { return syncfs(file); }

}  // namespace backtape::internal
