#include "c/testing/simulator/peer.h"

#include <cuda_runtime_api.h>

#include "c/testing/simulator/machine.h"
#include "c/testing/simulator/thread_block.h"

namespace backtape::internal::simulator {
namespace {

// Also makes the first GPU current.
cudaStream_t StreamOf(intptr_t stream) {
  cudaSetDevice(0);
  return reinterpret_cast<cudaStream_t>(stream);  // NOLINT(performance-no-int-to-ptr)
}

void FailingKernel(const void* /*argument*/) { Trap("another library's assertion failed"); }

}  // namespace

extern "C" {

intptr_t SimulatedPeerNewStream() {
  cudaStream_t stream = StreamOf(0);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return reinterpret_cast<intptr_t>(stream);
}

void* SimulatedPeerAllocate(size_t bytes) {
  // A stream of its own, so that the wait below runs no other work.
  static const intptr_t stream = SimulatedPeerNewStream();
  static cudaMemPool_t pool = [] {
    const cudaMemPoolProps properties = {cudaMemAllocationTypePinned, {cudaMemLocationTypeDevice}};
    cudaMemPool_t made = nullptr;
    cudaMemPoolCreate(&made, &properties);
    return made;
  }();
  void* data = nullptr;
  cudaStream_t queue = StreamOf(stream);
  if (cudaMallocFromPoolAsync(&data, bytes, pool, queue) != cudaSuccess) return nullptr;
  WithMachine([&](Machine&) { BeginBuffer(*queue, data, bytes); });
  return cudaStreamSynchronize(queue) == cudaSuccess ? data : nullptr;
}

int SimulatedPeerUpload(void* to, const void* from, size_t bytes, intptr_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, StreamOf(stream));
}

int SimulatedPeerCopy(void* to, const void* from, size_t bytes, intptr_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, StreamOf(stream));
}

int SimulatedPeerDownload(void* to, const void* from, size_t bytes, intptr_t stream) {
  const int error = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, StreamOf(stream));
  return error != cudaSuccess ? error : SimulatedPeerSynchronize(stream);
}

int SimulatedPeerOrder(intptr_t earlier, intptr_t later) {
  cudaStream_t waiter = StreamOf(later);
  cudaEvent_t event = nullptr;
  cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (error == cudaSuccess) error = cudaEventRecord(event, StreamOf(earlier));
  if (error == cudaSuccess) error = cudaStreamWaitEvent(waiter, event, cudaEventWaitDefault);
  cudaEventDestroy(event);
  return error;
}

int SimulatedPeerFail(intptr_t stream) {
  const void* kernel = reinterpret_cast<const void*>(FailingKernel);
  WithMachine([&](Machine& machine) { machine.kernels[kernel] = 0; });
  void* argument = &stream;
  return cudaLaunchKernel(kernel, 1, 1, &argument, 0, StreamOf(stream));
}

int SimulatedPeerSynchronize(intptr_t stream) { return cudaStreamSynchronize(StreamOf(stream)); }

}  // extern "C"
}  // namespace backtape::internal::simulator
