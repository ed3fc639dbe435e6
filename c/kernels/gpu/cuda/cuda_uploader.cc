#include "c/kernels/gpu/cuda/cuda_uploader.h"

#include <algorithm>
#include <cstring>

namespace backtape::internal::BACKTAPE_BUILD {

absl::Status CudaUploader::Start() {
  return stream_.Run("pinning host memory", [&] {
    cudaError_t error = cudaHostAlloc(&ring_, kNumSlots * kSlotBytes, cudaHostAllocDefault);
    for (cudaEvent_t& event : drained_) {
      if (error == cudaSuccess) error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    }
    return error;
  });
}

absl::Status CudaUploader::Copy(const void* from, size_t bytes, void* to) {
  return stream_.Run("copying to the GPU", [&] {
    cudaError_t error = cudaSuccess;
    for (size_t done = 0; done < bytes && error == cudaSuccess; done += kSlotBytes) {
      error = CopyPart(static_cast<const char*>(from) + done, std::min(kSlotBytes, bytes - done),
                       static_cast<char*>(to) + done);
    }
    return error;
  });
}

cudaError_t CudaUploader::CopyPart(const char* from, size_t bytes, char* to) {
  constexpr size_t kAlignment = 256;
  const std::scoped_lock lock(mutex_);
  if (used_ + bytes > kSlotBytes) {
    const size_t next = (slot_ + 1) % kNumSlots;
    cudaError_t error = cudaEventRecord(drained_[slot_], stream_.get());
    // An event that was never recorded counts as passed.
    if (error == cudaSuccess) error = cudaEventSynchronize(drained_[next]);
    if (error != cudaSuccess) return error;
    slot_ = next;
    used_ = 0;
  }
  char* staged = static_cast<char*>(ring_) + slot_ * kSlotBytes + used_;
  used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  std::memcpy(staged, from, bytes);
  return cudaMemcpyAsync(to, staged, bytes, cudaMemcpyHostToDevice, stream_.get());
}

}  // namespace backtape::internal::BACKTAPE_BUILD
