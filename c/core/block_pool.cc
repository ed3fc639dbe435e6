#include "c/core/block_pool.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

namespace backtape::internal {

void* BlockPool::Take(size_t bytes) {
  Bin& bin = bins_[ClassOf(bytes).index];
  bin.last_use = ++uses_;
  return bin.blocks != nullptr ? Pop(bin) : nullptr;
}

void BlockPool::Keep(void* block, size_t bytes, Time now) {
  const SizeClass size = ClassOf(bytes);
  while (held_bytes_ + size.bytes > kCapacity) {
    std::free(Pop(*std::ranges::min_element(bins_, {}, [](const Bin& bin) {
      return bin.blocks != nullptr ? bin.last_use : UINT64_MAX;
    })));
  }
  FreeBlock*& newest = bins_[size.index].blocks;
  newest = new (block) FreeBlock{newest, size.bytes, now};
  held_bytes_ += size.bytes;
}

BlockPool::FreeBlock* BlockPool::TakeIdle(Time cutoff) {
  FreeBlock* idle = nullptr;
  oldest_left_ = Time::max();
  for (Bin& bin : bins_) {
    FreeBlock** link = &bin.blocks;
    for (; *link != nullptr && (*link)->idle_since > cutoff; link = &(*link)->next) {
      oldest_left_ = std::min(oldest_left_, (*link)->idle_since);
    }
    while (FreeBlock* block = *link) {
      *link = block->next;
      held_bytes_ -= block->bytes;
      block->next = std::exchange(idle, block);
    }
  }
  return idle;
}

BlockPool::FreeBlock* BlockPool::Pop(Bin& bin) {
  held_bytes_ -= bin.blocks->bytes;
  return std::exchange(bin.blocks, bin.blocks->next);
}

}  // namespace backtape::internal
