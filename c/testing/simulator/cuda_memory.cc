// The stand-ins for CUDA's pools, pinned memory and copies.

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>
#include <iterator>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/testing/simulator/machine.h"

namespace backtape::internal::simulator {
namespace {

bool IsPinned(const void* data, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(data);
  const auto& pinned = Machine::Get().pinned_sizes;
  const auto after = pinned.upper_bound(first);
  return after != pinned.begin() &&
         first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// Of the behaviours that CUDA allows, this takes those that a program is least likely to survive.
cudaError_t Copy(Stream& stream, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  Gpu& gpu = *stream.gpu;
  if (bytes == 0 || (kind != cudaMemcpyHostToDevice && !gpu.memory.Holds(from, bytes)) ||
      (kind != cudaMemcpyDeviceToHost && !gpu.memory.Holds(to, bytes))) {
    return Refuse(cudaErrorInvalidValue,
                  absl::StrCat("a copy of ", bytes, " bytes does not lie inside a buffer"));
  }
  const auto size = static_cast<int64_t>(bytes);
  const auto copy = [=] { std::memcpy(to, from, bytes); };
  if (kind == cudaMemcpyDeviceToDevice) {
    gpu.counts.bytes_copied += size;
    EnqueueComputation(stream, copy);
  } else if (kind == cudaMemcpyDeviceToHost) {
    gpu.counts.bytes_downloaded += size;
    std::memset(to, AddressSpace::kPoison, bytes);
    // A GPU that only counts must still give the error flag, and one with a fault must not write to
    // memory that its caller has given up.
    Enqueue(stream, {[&gpu, copy] {
              if (gpu.fault == cudaSuccess) copy();
            }});
  } else if (IsPinned(from, bytes)) {
    gpu.counts.bytes_uploaded += size;
    EnqueueComputation(stream, copy);
  } else {
    // Pageable memory has been read when the call returns, which may take a wait for the stream.
    gpu.counts.bytes_uploaded += size;
    ++gpu.counts.waits;
    const auto* first = static_cast<const std::byte*>(from);
    EnqueueComputation(stream, [to, staged = std::vector(first, first + bytes)] {
      std::memcpy(to, staged.data(), staged.size());
    });
  }
  return cudaSuccess;
}

cudaError_t AllocateBlock(Pool& pool, Stream& stream, size_t bytes, void*& data) {
  Gpu& gpu = *stream.gpu;
  if (pool.stream == nullptr) pool.stream = &stream;
  if (pool.stream != &stream || pool.gpu != &gpu) {
    return Refuse(cudaErrorNotSupported, "a pool that serves a second stream or device");
  }
  ++gpu.counts.allocations;
  const size_t reserved = std::max(pool.reserved, pool.used + bytes);
  const bool fits =
      reserved == pool.reserved || gpu.BytesReserved() - pool.reserved + reserved <= gpu.capacity;
  data = fits ? gpu.memory.TakeBlock(bytes, &pool) : nullptr;
  if (data == nullptr) return Refuse(cudaErrorMemoryAllocation, "out of memory");
  pool.reserved = reserved;
  pool.used += bytes;
  return cudaSuccess;
}

cudaError_t FreeBlock(Stream& stream, void* data) {
  AddressSpace& memory = stream.gpu->memory;
  auto* pool = static_cast<Pool*>(const_cast<void*>(memory.OwnerOfBlock(data)));
  if (pool == nullptr || pool->stream != &stream || memory.Holds(data, 1)) {
    // The backend has nobody to return an error to.
    stream.gpu->Fault(cudaErrorIllegalAddress, "what was freed is not an unused block");
    return cudaErrorInvalidValue;
  }
  const size_t bytes = memory.SizeOfBlock(data);
  memory.GiveBlock(static_cast<std::byte*>(data));
  pool->used -= bytes;
  pool->freeing += bytes;
  Enqueue(stream, {[pool, bytes] { pool->freeing -= bytes; }});
  return cudaSuccess;
}

}  // namespace
}  // namespace backtape::internal::simulator

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {

using namespace backtape::internal::simulator;  // NOLINT(google-build-using-namespace)

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return Serve(__func__, [&](Machine& machine) {
    Gpu& gpu = machine.gpus.at(properties->location.id);
    *pool = &gpu.pools.emplace_back(Pool{&gpu});
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return ServeOnGpu(__func__, [&](Gpu&) {
    *static_cast<uint64_t*>(value) =
        attribute == cudaMemPoolAttrReleaseThreshold ? pool->release_threshold : pool->reserved;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return ServeOnGpu(__func__, [&](Gpu&) {
    if (attribute != cudaMemPoolAttrReleaseThreshold) {
      return Refuse(cudaErrorInvalidValue, "the attribute cannot be set");
    }
    pool->release_threshold = *static_cast<const uint64_t*>(value);
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes_to_keep) {
  return ServeOnGpu(__func__, [&](Gpu&) {
    pool->TrimTo(bytes_to_keep);
    return cudaSuccess;
  });
}

cudaError_t cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return ServeOnStream(__func__, stream, [&](Gpu&, Stream& queue) {
    return AllocateBlock(*pool, queue, bytes, *data);
  });
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  return ServeOnStream(__func__, stream,
                       [&](Gpu&, Stream& queue) { return FreeBlock(queue, data); });
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  return ServeOnGpu(__func__, [&](Gpu&) {
    *data = std::malloc(bytes);
    if (*data == nullptr) return Refuse(cudaErrorMemoryAllocation, "out of host memory");
    Machine::Get().pinned_sizes[static_cast<const std::byte*>(*data)] = bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return ServeOnStream(__func__, stream,
                       [&](Gpu&, Stream& queue) { return Copy(queue, to, from, bytes, kind); });
}

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)
