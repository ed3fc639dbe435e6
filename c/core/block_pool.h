// The host allocator's pool of large blocks, which all threads share.

#ifndef BACKTAPE_C_CORE_BLOCK_POOL_H_
#define BACKTAPE_C_CORE_BLOCK_POOL_H_

#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace backtape::internal {

// Keeps blocks from `malloc` for reuse, in eight sizes per power of two. To make room it frees
// blocks of the size that was used longest ago, so it follows a program whose shapes change.
//
// The caller does the locking, and tells the time on a clock that never runs backward.
class BlockPool {
 public:
  using Time = std::chrono::nanoseconds;

  // The most bytes that it holds.
  static constexpr size_t kCapacity = size_t{1} << 30;

  // What a block holds while it is free.
  struct FreeBlock {
    FreeBlock* next;
    size_t bytes;
    Time idle_since;
  };

  // The size of the blocks that serve a request for more than `sizeof(FreeBlock)` bytes.
  static size_t RoundUp(size_t bytes) { return ClassOf(bytes).bytes; }

  // The block of this size that was kept last, or null.
  void* Take(size_t bytes);

  // `block` has `RoundUp(bytes)` bytes, and no more than the capacity.
  void Keep(void* block, size_t bytes, Time now);

  // Removes the blocks that were kept at `cutoff` or before, and returns them as a list.
  FreeBlock* TakeIdle(Time cutoff);

  // When the oldest block that the last `TakeIdle` left was kept. `Time::max()` if it left none.
  Time oldest_left() const { return oldest_left_; }

  size_t held_bytes() const { return held_bytes_; }

 private:
  static constexpr int kStepBits = 3;

  struct SizeClass {
    size_t index;
    size_t bytes;
  };
  struct Bin {
    // The newest first.
    FreeBlock* blocks = nullptr;
    uint64_t last_use = 0;
  };

  static SizeClass ClassOf(size_t bytes) {
    const size_t shift = std::bit_width(bytes - 1) - 1 - kStepBits;
    const size_t steps = ((bytes - 1) >> shift) + 1;
    return {(shift << kStepBits) + steps, steps << shift};
  }

  FreeBlock* Pop(Bin& bin);

  Bin bins_[64 << kStepBits];
  size_t held_bytes_ = 0;
  uint64_t uses_ = 0;
  Time oldest_left_{};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_BLOCK_POOL_H_
