// The state behind the stand-ins for NVIDIA's libraries: the GPUs, their streams, and one lock.
//
// Queued work runs as late as it may. A wait for a stream runs that stream's work, and what the
// work was made to wait for, and nothing else. So a missing wait shows as stale or poisoned data.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_MACHINE_H_
#define BACKTAPE_C_TESTING_SIMULATOR_MACHINE_H_

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "c/testing/simulator/address_space.h"
#include "c/testing/simulator/simulated_gpu.h"

namespace backtape::internal::simulator {

struct Gpu;

// The point in a stream after its first `position` entries.
struct Mark {
  Stream* stream;
  uint64_t position;
};

struct Stream {
  // Either something to run, or marks to wait for.
  struct Entry {
    std::function<void()> work;
    std::vector<Mark> marks;
  };

  Mark End() { return {this, done + queue.size()}; }

  Gpu* gpu;
  std::deque<Entry> queue;
  uint64_t done = 0;
};

struct Event {
  Gpu* gpu;
  // Empty until it is recorded.
  std::vector<Mark> marks;
};

// It serves one stream, which is all that the backend needs.
struct Pool {
  // Gives the driver what it can, down to `bytes`.
  void TrimTo(uint64_t bytes) { reserved = std::min(reserved, std::max(bytes, used + freeing)); }

  Gpu* gpu;
  Stream* stream = nullptr;
  size_t used = 0;
  // Freed, at a point that the stream has not reached.
  size_t freeing = 0;
  size_t reserved = 0;
  uint64_t release_threshold = 0;
};

struct Gpu {
  size_t BytesReserved() const;

  // Keeps the first, which every later call on this GPU then returns.
  void Fault(cudaError_t error, std::string reason);

  cudaDeviceProp properties = {.name = "simulated on the host",
                               .totalGlobalMem = size_t{80} << 30,
                               .major = 9,
                               .minor = 0,
                               // So few that kernels stride over their grids at modest sizes.
                               .multiProcessorCount = 1,
                               .memoryPoolsSupported = 1};
  bool has_context = false;
  // The first two are the legacy and the per-thread default stream, which all threads share here.
  std::deque<Stream> streams = {{this}, {this}};
  // The entries of those that have something to run.
  size_t queued_work = 0;
  std::deque<Pool> pools;
  AddressSpace memory;
  cudaError_t fault = cudaSuccess;
  std::string fault_reason;

  SimulatedGpu::Counts counts{};
  size_t capacity = SimulatedGpu::kDefaultCapacity;
  std::function<bool()> refuses;
  bool computes = true;
};

struct Machine {
  // Never destroyed.
  static Machine& Get();

  std::mutex mutex;
  std::array<Gpu, SimulatedGpu::kCount> gpus;
  // As cudaDriverGetVersion gives it, which is 0 where there is no driver.
  int driver_version = CUDART_VERSION;
  // By where they start.
  std::map<const std::byte*, size_t> pinned_sizes;
  // The size of each kernel's parameter, which nvcc would register as the program starts.
  std::map<const void*, size_t> kernels;
};

// What CUDA keeps for each thread.
struct Caller {
  static Caller& Get();

  Gpu* context;
  cudaError_t last_error;
  cudaStreamCaptureMode capture_mode;
  // Why the thread's last failed call failed.
  std::array<char, 256> reason;
  bool is_being_served;
};

// Runs `body` under the lock.
void WithMachine(absl::FunctionRef<void(Machine&)> body);

// Does the work of the stand-in `name`, under the lock, unless an `Interceptor` fails the call. It
// aborts in a forked child, where CUDA may hang.
cudaError_t Serve(const char* name, absl::FunctionRef<cudaError_t(Machine&)> body);
// The same for a call that goes to the thread's current GPU, and so returns that one's fault.
cudaError_t ServeOnGpu(const char* name, absl::FunctionRef<cudaError_t(Gpu&)> body);
// The same for a call that takes a stream, which must be the current GPU's.
cudaError_t ServeOnStream(const char* name, cudaStream_t handle,
                          absl::FunctionRef<cudaError_t(Gpu&, Stream&)> body);

// Returns `error`, after keeping the reason for cudaGetErrorString.
cudaError_t Refuse(cudaError_t error, absl::string_view reason);

// While it lasts, each call of a stand-in first goes to `function` by name, without the lock. An
// error that this returns is the call's. There is one at a time.
class Interceptor {
 public:
  using Function = std::function<cudaError_t(absl::string_view call)>;

  explicit Interceptor(Function function);
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  ~Interceptor();
};

// These need the lock.

void Enqueue(Stream& stream, Stream::Entry entry);
// For work that a GPU with a fault would not do, nor one that only counts.
void EnqueueComputation(Stream& stream, std::function<void()> work);
// Runs all that has to come before the marks.
void RunUpTo(const std::vector<Mark>& marks);
// Makes the start of a block a buffer, and ends that, in the order of the stream.
void BeginBuffer(Stream& stream, void* data, size_t bytes);
void EndBuffer(Stream& stream, void* data, size_t bytes);

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_MACHINE_H_
