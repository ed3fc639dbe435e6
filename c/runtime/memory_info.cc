#include "c/runtime/memory_info.h"

#include "c/core/buffer.h"
#include "c/core/byte_count.h"
#include "c/kernels/gpu/gpu_device.h"

namespace backtape {

MemoryInfo GetMemoryInfo(const Device& device) {
  const internal::GpuDevice* gpu = internal::GpuDevice::Of(device);
  const internal::ByteCounts counts =
      gpu != nullptr ? gpu->byte_count().Read() : internal::HostByteCount::Read();
  return {counts.current, counts.peak};
}

void ResetPeakMemory(const Device& device) {
  if (const internal::GpuDevice* gpu = internal::GpuDevice::Of(device)) {
    gpu->byte_count().ResetPeak();
  } else {
    internal::HostByteCount::ResetPeak();
  }
}

void ReleasePooledMemory(const Device& device) { internal::MemoryOf(device).ReleasePooledMemory(); }

}  // namespace backtape
