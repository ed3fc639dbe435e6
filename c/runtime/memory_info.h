// How much of a device's memory tensors hold, and giving back the rest.
//
//   ResetPeakMemory(CpuDevice());
//   const int64_t before = GetMemoryInfo(CpuDevice()).current;
//   TrainingStep();
//   const int64_t needed = GetMemoryInfo(CpuDevice()).peak - before;

#ifndef BACKTAPE_C_RUNTIME_MEMORY_INFO_H_
#define BACKTAPE_C_RUNTIME_MEMORY_INFO_H_

#include <cstdint>

#include "c/core/device.h"

namespace backtape {

// The bytes of the elements of tensors and variables, in the whole process. Memory that they share
// counts once. Memory that is borrowed from the user, or that a pool keeps for reuse, is left out.
struct MemoryInfo {
  int64_t current = 0;
  // Since the process began, or since `ResetPeakMemory`. Where several threads make tensors on the
  // CPU, it may be off by up to 32 KiB for each.
  int64_t peak = 0;
};

// Both are thread-safe, and neither waits for the device.
MemoryInfo GetMemoryInfo(const Device& device);
void ResetPeakMemory(const Device& device);

// Gives the system, at once, the memory that the device's pools keep for reuse. On the CPU, memory
// that has been idle for ten seconds goes back without this call, and each other thread keeps its
// cache of small blocks, which is at most 8 MiB. Thread-safe.
void ReleasePooledMemory(const Device& device);

}  // namespace backtape

#endif  // BACKTAPE_C_RUNTIME_MEMORY_INFO_H_
