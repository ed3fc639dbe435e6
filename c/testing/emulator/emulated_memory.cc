#include "c/testing/emulator/emulated_memory.h"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>

#include "c/kernels/device/gpu_runtime.h"

namespace backtape::internal {
namespace {

constexpr size_t kRegionBytes = size_t{1} << 32;
constexpr size_t kGuardBytes = GpuRuntime::kAlignment;

size_t RegionOf(size_t bytes) { return std::bit_width(bytes + 2 * kGuardBytes - 1); }

using Guard = std::array<uint32_t, kGuardBytes / sizeof(uint32_t)>;

// NaN and negative, like poison. It differs between buffers, so that a loop which runs off the ends
// of two does not leave the second guard as it was.
Guard GuardOf(const std::byte* data) {
  constexpr uint32_t kNan = 0xfff80000;
  constexpr uint32_t kPayloads = 0x7ffff;
  Guard guard{};
  guard.fill(kNan | reinterpret_cast<uintptr_t>(data) / kGuardBytes % kPayloads);
  return guard;
}

}  // namespace

EmulatedMemory::~EmulatedMemory() {
  if (base_ != nullptr) munmap(base_, regions_.size() * kRegionBytes);
}

bool EmulatedMemory::Reserve() {
  void* base = mmap(nullptr, regions_.size() * kRegionBytes, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base != MAP_FAILED) base_ = static_cast<std::byte*>(base);
  return base_ != nullptr;
}

std::byte* EmulatedMemory::Take(size_t bytes) {
  if (bytes > kRegionBytes - 2 * kGuardBytes) return nullptr;
  const size_t index = RegionOf(bytes);
  Region& region = regions_[index];
  std::vector<std::byte*>& unused = region.free_buffers;
  if (unused.empty()) {
    if (region.extent == kRegionBytes) return nullptr;
    unused.push_back(base_ + index * kRegionBytes + region.extent + kGuardBytes);
    region.extent += size_t{1} << index;
  }
  ++region.num_buffers;
  region.is_reachable = true;
  // The last to be freed goes first, as in a real pool, so that a late use meets another's data.
  std::byte* data = unused.back();
  unused.pop_back();
  buffers_[data] = bytes;
  bytes_in_use_ += bytes;
  return data;
}

bool EmulatedMemory::Give(std::byte* data, size_t bytes) {
  const auto buffer = buffers_.find(data);
  if (buffer == buffers_.end() || buffer->second != bytes) return false;
  buffers_.erase(buffer);
  bytes_in_use_ -= bytes;
  Region& region = regions_[RegionOf(bytes)];
  --region.num_buffers;
  region.free_buffers.push_back(data);
  return true;
}

bool EmulatedMemory::Holds(const void* data, size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(data);
  const auto after = buffers_.upper_bound(first);
  if (after == buffers_.begin()) return false;
  const auto& [start, size] = *std::prev(after);
  return first + bytes <= start + size;
}

void EmulatedMemory::Protect(int access) const {
  for (size_t i = 0; i < regions_.size(); ++i) {
    if (regions_[i].is_reachable) mprotect(base_ + i * kRegionBytes, regions_[i].extent, access);
  }
}

void EmulatedMemory::Open() const { Protect(PROT_READ | PROT_WRITE); }

void EmulatedMemory::Close() {
  Protect(PROT_NONE);
  for (Region& region : regions_) region.is_reachable = region.num_buffers > 0;
}

void EmulatedMemory::Poison(std::byte* data, size_t bytes) {
  const Guard guard = GuardOf(data);
  std::memcpy(data - kGuardBytes, guard.data(), kGuardBytes);
  std::memset(data, kPoison, bytes);
  std::memcpy(data + bytes, guard.data(), kGuardBytes);
}

bool EmulatedMemory::GuardsAreIntact(const std::byte* data, size_t bytes) {
  const Guard intact = GuardOf(data);
  return std::memcmp(data - kGuardBytes, intact.data(), kGuardBytes) == 0 &&
         std::memcmp(data + bytes, intact.data(), kGuardBytes) == 0;
}

}  // namespace backtape::internal
