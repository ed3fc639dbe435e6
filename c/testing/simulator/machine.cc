#include "c/testing/simulator/machine.h"

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "c/core/fork.h"

namespace backtape::internal::simulator {
namespace {

// A real queue is bounded too.
constexpr size_t kMaxQueueLength = 1 << 16;

// Under the machine's lock. A call that is under way keeps the function alive.
std::shared_ptr<const Interceptor::Function>& CurrentInterceptor() {
  static auto* const function = new std::shared_ptr<const Interceptor::Function>;
  return *function;
}

auto ServingScope() {
  const bool before = std::exchange(Caller::Get().is_being_served, true);
  return absl::Cleanup([before] { Caller::Get().is_being_served = before; });
}

void Reach(const Mark& mark) {
  Stream& stream = *mark.stream;
  while (stream.done < mark.position) {
    const Stream::Entry& entry = stream.queue.front();
    for (const Mark& awaited : entry.marks) Reach(awaited);
    if (entry.work) {
      stream.gpu->memory.Open();
      entry.work();
      --stream.gpu->queued_work;
    }
    stream.queue.pop_front();
    ++stream.done;
  }
}

}  // namespace

size_t Gpu::BytesReserved() const {
  size_t bytes = 0;
  for (const Pool& pool : pools) bytes += pool.reserved;
  return bytes;
}

void Gpu::Fault(cudaError_t error, std::string reason) {
  if (fault != cudaSuccess) return;
  fault = error;
  fault_reason = std::move(reason);
}

Machine& Machine::Get() {
  static auto* const machine = new Machine;
  return *machine;
}

Caller& Caller::Get() {
  static constinit thread_local Caller caller{};
  return caller;
}

void WithMachine(absl::FunctionRef<void(Machine&)> body) {
  const auto serving = ServingScope();
  const std::scoped_lock lock(Machine::Get().mutex);
  body(Machine::Get());
}

cudaError_t Serve(const char* name, absl::FunctionRef<cudaError_t(Machine&)> body) {
  static const int initialised_at_depth = ForkDepth();
  if (ForkDepth() != initialised_at_depth) {
    std::fprintf(stderr, "%s was called in a child of the process that initialised CUDA\n", name);
    std::abort();
  }
  const auto serving = ServingScope();
  std::unique_lock lock(Machine::Get().mutex);
  cudaError_t error = cudaSuccess;
  if (const auto interceptor = CurrentInterceptor()) {
    lock.unlock();
    error = (*interceptor)(name);
    if (error != cudaSuccess) Refuse(error, absl::StrCat("a fault was injected into ", name));
    lock.lock();
  }
  if (error == cudaSuccess) error = body(Machine::Get());
  if (error != cudaSuccess) Caller::Get().last_error = error;
  return error;
}

cudaError_t ServeOnGpu(const char* name, absl::FunctionRef<cudaError_t(Gpu&)> body) {
  return Serve(name, [&](Machine& machine) {
    // The runtime starts the first GPU for a thread that has chosen none.
    if (Caller::Get().context == nullptr) Caller::Get().context = machine.gpus.data();
    Gpu& gpu = *Caller::Get().context;
    gpu.has_context = true;
    const cudaError_t error = gpu.fault == cudaSuccess ? body(gpu) : cudaSuccess;
    return gpu.fault == cudaSuccess ? error : Refuse(gpu.fault, gpu.fault_reason);
  });
}

cudaError_t ServeOnStream(const char* name, cudaStream_t handle,
                          absl::FunctionRef<cudaError_t(Gpu&, Stream&)> body) {
  return ServeOnGpu(name, [&](Gpu& gpu) {
    // Null and 1 are the legacy default stream, and 2 is the per-thread one.
    const auto number = reinterpret_cast<uintptr_t>(handle);
    if (number <= 2) return body(gpu, gpu.streams[number / 2]);
    for (Stream& stream : gpu.streams) {
      if (&stream == handle) return body(gpu, stream);
    }
    return Refuse(cudaErrorInvalidResourceHandle, "the stream is not one of the current device");
  });
}

cudaError_t Refuse(cudaError_t error, absl::string_view reason) {
  auto& kept = Caller::Get().reason;
  kept[reason.copy(kept.data(), kept.size() - 1)] = '\0';
  return error;
}

Interceptor::Interceptor(Function function) {
  WithMachine([&](Machine&) { CurrentInterceptor() = std::make_shared<Function>(function); });
}

Interceptor::~Interceptor() {
  WithMachine([](Machine&) { CurrentInterceptor() = nullptr; });
}

void Enqueue(Stream& stream, Stream::Entry entry) {
  if (entry.work) ++stream.gpu->queued_work;
  stream.queue.push_back(std::move(entry));
  if (stream.queue.size() >= kMaxQueueLength) RunUpTo({stream.End()});
}

void EnqueueComputation(Stream& stream, std::function<void()> work) {
  if (!stream.gpu->computes) return;
  Enqueue(stream, {[gpu = stream.gpu, work = std::move(work)] {
            if (gpu->fault == cudaSuccess) work();
          }});
}

void RunUpTo(const std::vector<Mark>& marks) {
  for (const Mark& mark : marks) Reach(mark);
  for (Gpu& gpu : Machine::Get().gpus) {
    if (!gpu.memory.is_open()) continue;
    if (const size_t bytes = gpu.memory.FindOverrun()) {
      gpu.Fault(cudaErrorIllegalAddress,
                absl::StrCat("a write outside a buffer of ", bytes, " bytes"));
    }
    gpu.memory.Close(/*is_idle=*/gpu.queued_work == 0);
  }
}

void BeginBuffer(Stream& stream, void* data, size_t bytes) {
  Gpu& gpu = *stream.gpu;
  auto* start = static_cast<std::byte*>(data);
  if (!gpu.memory.BeginBuffer(start, bytes)) {
    return gpu.Fault(cudaErrorIllegalAddress, "a buffer is empty, or its block is in use or small");
  }
  gpu.counts.bytes_allocated += static_cast<int64_t>(bytes);
  EnqueueComputation(stream, [&gpu, start, bytes] { gpu.memory.Guard(start, bytes); });
}

void EndBuffer(Stream& stream, void* data, size_t bytes) {
  Gpu& gpu = *stream.gpu;
  auto* start = static_cast<std::byte*>(data);
  if (!gpu.memory.EndBuffer(start, bytes)) {
    return gpu.Fault(cudaErrorIllegalAddress, "what was freed is not a buffer of that size");
  }
  Enqueue(stream, {[&gpu, start] { gpu.memory.Unguard(start); }});
}

}  // namespace backtape::internal::simulator
