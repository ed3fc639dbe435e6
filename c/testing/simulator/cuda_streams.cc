// The stand-ins for CUDA's streams, events and launches.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/kernels/device/launch.h"
#include "c/testing/simulator/machine.h"
#include "c/testing/simulator/skipped_call.h"
#include "c/testing/simulator/thread_block.h"

namespace backtape::internal::simulator {
namespace {

// A wait by the host, after which pools give the driver what they have beyond their thresholds.
cudaError_t Await(Gpu& gpu, const std::vector<Mark>& marks) {
  ++gpu.counts.waits;
  RunUpTo(marks);
  for (Pool& pool : gpu.pools) pool.TrimTo(pool.release_threshold);
  return cudaSuccess;
}

cudaError_t Record(const Gpu& gpu, Event& event, std::vector<Mark> marks) {
  if (event.gpu != &gpu) {
    return Refuse(cudaErrorInvalidResourceHandle, "the event belongs to another device");
  }
  event.marks = std::move(marks);
  return cudaSuccess;
}

cudaError_t Launch(Stream& stream, const void* kernel, dim3 grid, dim3 block,
                   const void* argument) {
  const auto registered = Machine::Get().kernels.find(kernel);
  if (registered == Machine::Get().kernels.end()) {
    return Refuse(cudaErrorInvalidDeviceFunction, "the kernel is not registered");
  }
  const size_t bytes = registered->second;
  if (grid.x < 1 || grid.x > INT_MAX || block.x < 1 || block.x > kMaxThreadsPerBlock ||
      bytes > kMaxArgumentBytes) {
    return Refuse(cudaErrorInvalidConfiguration,
                  absl::StrCat("a launch of ", grid.x, " blocks of ", block.x,
                               " threads, with an argument of ", bytes, " bytes"));
  }
  ++stream.gpu->counts.launches;
  std::vector<std::max_align_t> copy(bytes / sizeof(std::max_align_t) + 1);
  std::memcpy(copy.data(), argument, bytes);
  const auto function = reinterpret_cast<KernelFunction>(const_cast<void*>(kernel));
  EnqueueComputation(stream, [=, gpu = stream.gpu, copy = std::move(copy)] {
    const std::string failure = RunGrid(function, copy.data(), grid.x, block.x);
    if (!failure.empty()) gpu->Fault(cudaErrorLaunchFailure, failure);
  });
  return cudaSuccess;
}

}  // namespace
}  // namespace backtape::internal::simulator

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {

using namespace backtape::internal::simulator;  // NOLINT(google-build-using-namespace)

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return ServeOnGpu(__func__, [&](Gpu& gpu) {
    if (flags != cudaStreamNonBlocking) return Refuse(cudaErrorNotSupported, "a blocking stream");
    *stream = &gpu.streams.emplace_back(Stream{&gpu});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream, CallSite site) {
  if (IsSkipped(site)) return cudaSuccess;
  return ServeOnStream(__func__, stream,
                       [](Gpu& gpu, Stream& awaited) { return Await(gpu, {awaited.End()}); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/,
                                CallSite site) {
  if (IsSkipped(site)) return cudaSuccess;
  return ServeOnStream(__func__, stream, [&](Gpu&, Stream& waiter) {
    Enqueue(waiter, {.marks = event->marks});
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return ServeOnGpu(__func__, [&](Gpu& gpu) {
    *event = new Event{&gpu};
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream, CallSite site) {
  if (IsSkipped(site)) return cudaSuccess;
  return ServeOnStream(__func__, stream, [&](Gpu& gpu, Stream& recorded) {
    return Record(gpu, *event, {recorded.End()});
  });
}

CUresult cuCtxRecordEvent(CUcontext context, cudaEvent_t event) {
  return CUresult{ServeOnGpu(__func__, [&](Gpu&) {
    std::vector<Mark> ends;
    ends.reserve(context->streams.size());
    for (Stream& stream : context->streams) ends.push_back(stream.End());
    return Record(*context, *event, std::move(ends));
  })};
}

cudaError_t cudaEventSynchronize(cudaEvent_t event, CallSite site) {
  if (IsSkipped(site)) return cudaSuccess;
  return ServeOnGpu(__func__, [&](Gpu&) {
    return event->marks.empty() ? cudaSuccess : Await(*event->gpu, event->marks);
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t sharedMem, cudaStream_t stream) {
  return ServeOnStream(__func__, stream, [&](Gpu&, Stream& queue) {
    if (sharedMem != 0) return Refuse(cudaErrorNotSupported, "dynamic shared memory");
    return Launch(queue, kernel, grid, block, arguments[0]);
  });
}

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)
