#include "c/testing/simulator/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <iterator>

#include "c/kernels/device/gpu_runtime.h"

namespace backtape::internal::simulator {
namespace {

constexpr size_t kSlabBytes = size_t{256} << 20;
constexpr size_t kGuardBytes = GpuRuntime::kAlignment;

using GuardPattern = std::array<uint32_t, kGuardBytes / sizeof(uint32_t)>;

// NaN and negative, like poison. It differs between buffers, so that a loop which runs off the ends
// of two does not leave the second guard as it was.
GuardPattern PatternOf(const std::byte* data) {
  constexpr uint32_t kNan = 0xfff80000;
  constexpr uint32_t kPayloads = 0x7ffff;
  GuardPattern pattern{};
  pattern.fill(kNan | reinterpret_cast<uintptr_t>(data) / kGuardBytes % kPayloads);
  return pattern;
}

void WriteGuards(std::byte* data, size_t bytes) {
  const GuardPattern pattern = PatternOf(data);
  std::memcpy(data - kGuardBytes, pattern.data(), kGuardBytes);
  std::memcpy(data + bytes, pattern.data(), kGuardBytes);
}

}  // namespace

std::byte* AddressSpace::TakeBlock(size_t bytes, const void* owner) {
  const size_t block_size = std::bit_ceil(bytes + 2 * kGuardBytes);
  std::vector<std::byte*>& unused = free_blocks_[{owner, block_size}];
  // The last to be freed goes first, so that a late use meets another's data.
  std::byte* data = unused.empty() ? NewBlock(block_size, owner) : unused.back();
  if (!unused.empty()) unused.pop_back();
  if (data != nullptr) blocks_.at(data).bytes = bytes;
  return data;
}

std::byte* AddressSpace::NewBlock(size_t block_size, const void* owner) {
  auto slab = std::ranges::find_if(slabs_, [&](const Slab& candidate) {
    return candidate.block_size == block_size && candidate.extent < candidate.size;
  });
  if (slab == slabs_.end()) {
    const size_t size = std::max(block_size, kSlabBytes);
    void* start =
        mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    slab = slabs_.insert(slab, {static_cast<std::byte*>(start), size, block_size});
  }
  std::byte* data = slab->start + slab->extent + kGuardBytes;
  slab->extent += block_size;
  blocks_[data] = {static_cast<size_t>(slab - slabs_.begin()), owner};
  return data;
}

void AddressSpace::GiveBlock(std::byte* data) {
  Block& block = blocks_.at(data);
  block.bytes = 0;
  free_blocks_[{block.owner, slabs_[block.slab].block_size}].push_back(data);
}

size_t AddressSpace::SizeOfBlock(const void* data) const {
  const auto block = blocks_.find(static_cast<const std::byte*>(data));
  return block == blocks_.end() ? 0 : block->second.bytes;
}

const void* AddressSpace::OwnerOfBlock(const void* data) const {
  return SizeOfBlock(data) == 0 ? nullptr : blocks_.at(static_cast<const std::byte*>(data)).owner;
}

bool AddressSpace::BeginBuffer(std::byte* data, size_t bytes) {
  if (bytes == 0 || SizeOfBlock(data) < bytes || Holds(data, 1)) return false;
  Block& block = blocks_.at(data);
  block.buffer_bytes = bytes;
  bytes_in_buffers_ += bytes;
  ++slabs_[block.slab].buffers;
  slabs_[block.slab].is_reachable = true;
  return true;
}

bool AddressSpace::EndBuffer(std::byte* data, size_t bytes) {
  const auto block = blocks_.find(data);
  if (block == blocks_.end() || block->second.buffer_bytes != bytes) return false;
  block->second.buffer_bytes = 0;
  bytes_in_buffers_ -= bytes;
  --slabs_[block->second.slab].buffers;
  return true;
}

bool AddressSpace::Holds(const void* data, size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(data);
  const auto after = blocks_.upper_bound(first);
  if (after == blocks_.begin()) return false;
  const auto& [start, block] = *std::prev(after);
  return first + bytes <= start + block.buffer_bytes;
}

void AddressSpace::Protect(int access) const {
  for (const Slab& slab : slabs_) {
    if (slab.is_reachable) mprotect(slab.start, slab.extent, access);
  }
}

void AddressSpace::Open() {
  if (!std::exchange(is_open_, true)) Protect(PROT_READ | PROT_WRITE);
}

void AddressSpace::Close(bool is_idle) {
  is_open_ = false;
  Protect(PROT_NONE);
  if (!is_idle) return;
  for (Slab& slab : slabs_) slab.is_reachable = slab.buffers > 0;
}

void AddressSpace::Guard(std::byte* data, size_t bytes) {
  std::memset(data, kPoison, bytes);
  WriteGuards(data, bytes);
  guarded_[data] = bytes;
}

void AddressSpace::Unguard(std::byte* data) {
  const auto buffer = guarded_.extract(data);
  if (buffer.empty()) return;
  CheckGuards(data, buffer.mapped());
  std::memset(data, kPoison, buffer.mapped());
}

size_t AddressSpace::FindOverrun() {
  for (const auto& [data, bytes] : guarded_) CheckGuards(data, bytes);
  return std::exchange(overrun_, 0);
}

void AddressSpace::CheckGuards(std::byte* data, size_t bytes) {
  const GuardPattern intact = PatternOf(data);
  if (std::memcmp(data - kGuardBytes, intact.data(), kGuardBytes) == 0 &&
      std::memcmp(data + bytes, intact.data(), kGuardBytes) == 0) {
    return;
  }
  overrun_ = bytes;
  WriteGuards(data, bytes);
}

}  // namespace backtape::internal::simulator
