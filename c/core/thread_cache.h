// The host allocator's cache of small blocks. It is inline because every op takes and returns a
// few.

#ifndef BACKTAPE_C_CORE_THREAD_CACHE_H_
#define BACKTAPE_C_CORE_THREAD_CACHE_H_

#include <cstddef>
#include <new>
#include <utility>

namespace backtape::internal {

// One cache line, and the widest vector.
inline constexpr size_t kHostAlignment = 64;

// Free blocks of one size, linked through their first bytes. The last one freed is the warmest.
class FreeList {
 public:
  void Push(void* block) { head_ = new (block) Link{head_}; }
  void* Pop() {
    if (head_ == nullptr) return nullptr;
    // A long tape's blocks have left the cache by the time that they are used again.
    const char* next = reinterpret_cast<const char*>(head_->next);
    if (next != nullptr) {
      __builtin_prefetch(next, /*rw=*/1);
      __builtin_prefetch(next + kHostAlignment, /*rw=*/1);
    }
    return std::exchange(head_, head_->next);
  }

 private:
  struct Link {
    Link* next;
  };
  Link* head_ = nullptr;
};

// Blocks in multiples of the alignment. It has no destructor, so that using it needs no guard and
// stays safe while its thread exits. It keeps nothing until it is opened.
class ThreadCache {
 public:
  static constexpr size_t kLargestBlock = 1024;

  // The size of the blocks that serve a request.
  static size_t RoundUp(size_t bytes) { return (ClassOf(bytes) + 1) * kHostAlignment; }

  // Null if it has none.
  void* Take(size_t bytes) {
    if (bytes > kLargestBlock) return nullptr;
    void* block = lists_[ClassOf(bytes)].Pop();
    if (block != nullptr) room_ += RoundUp(bytes);
    return block;
  }

  // False if it has no room.
  bool Keep(void* block, size_t bytes) {
    if (bytes > kLargestBlock || room_ < RoundUp(bytes)) return false;
    room_ -= RoundUp(bytes);
    lists_[ClassOf(bytes)].Push(block);
    return true;
  }

  // Gives the cache its room, until its thread exits. False if it was opened before.
  bool Open();

  // Frees all its blocks.
  void Drain();

  // Valid until its thread exits.
  size_t held_bytes() const;

 private:
  static size_t ClassOf(size_t bytes) { return bytes == 0 ? 0 : (bytes - 1) / kHostAlignment; }

  FreeList lists_[kLargestBlock / kHostAlignment];
  size_t room_ = 0;
  bool opened_ = false;
};

extern constinit thread_local ThreadCache thread_cache;

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_THREAD_CACHE_H_
