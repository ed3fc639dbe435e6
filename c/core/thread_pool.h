// Runs the chunks of one kernel on several threads.

#ifndef BACKTAPE_C_CORE_THREAD_POOL_H_
#define BACKTAPE_C_CORE_THREAD_POOL_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace backtape::internal {

// Thread-safe: while one caller has the workers, other callers (and nested calls) run their chunks
// themselves. Workers start on first use, and again in the child of a fork.
class ThreadPool {
 public:
  // `num_threads` counts the calling thread.
  explicit ThreadPool(int num_threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int num_threads() const { return num_threads_; }

  // Ends the workers until the next use, unless they are at work.
  void Rest();

  // Calls `task(i)` for each i in [0, count), in any order and in the caller's floating-point
  // mode, and returns when all are done. A std::bad_alloc from a task is thrown again here.
  void Run(int64_t count, absl::FunctionRef<void(int64_t)> task);

  // Calls `body(begin, end)` on consecutive chunks of [0, count), all but the last of size
  // `chunk`. The chunks are the same for any number of threads, so the results are too.
  template <typename Body>
  void ForChunks(int64_t count, int64_t chunk, Body&& body) {
    if (count <= chunk) {
      if (count > 0) body(int64_t{0}, count);
      return;
    }
    Run((count + chunk - 1) / chunk,
        [&](int64_t i) { body(i * chunk, std::min(count, (i + 1) * chunk)); });
  }

 private:
  class Workers;

  const int num_threads_;
  std::atomic<Workers*> workers_{nullptr};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_THREAD_POOL_H_
