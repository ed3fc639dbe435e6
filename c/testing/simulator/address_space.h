// A simulated GPU's memory, which the host cannot touch while it is closed.
//
// A block is what CUDA hands out. A buffer is the start of a block, for as long as the backend's
// pool has lent it to a tensor or a kernel. Work may touch buffers only, so the checks are as
// strict with the pool's reuse and rounding as they would be without.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_ADDRESS_SPACE_H_
#define BACKTAPE_C_TESTING_SIMULATOR_ADDRESS_SPACE_H_

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

namespace backtape::internal::simulator {

// Not thread-safe, and never destroyed.
class AddressSpace {
 public:
  // What new and freed buffers hold: NaN as a float, and -1 as an index.
  static constexpr unsigned char kPoison = 0xff;

  // The books, which are kept as work is queued. A block is reused at once, and only by its
  // `owner`, as a stream-ordered pool's may be. `TakeBlock` gives null when there is no room.
  std::byte* TakeBlock(size_t bytes, const void* owner);
  void GiveBlock(std::byte* data);
  // Zero and null if `data` is not the start of a block.
  size_t SizeOfBlock(const void* data) const;
  const void* OwnerOfBlock(const void* data) const;

  // False if the block has a buffer already or is too small, and if there is no such buffer.
  bool BeginBuffer(std::byte* data, size_t bytes);
  bool EndBuffer(std::byte* data, size_t bytes);
  // Whether the range lies inside one buffer.
  bool Holds(const void* data, size_t bytes) const;
  size_t bytes_in_buffers() const { return bytes_in_buffers_; }

  // The contents, which are handled as queued work runs, between `Open` and `Close`.
  void Open();
  // `is_idle` says that no queued work is left, which might touch a buffer that has ended.
  void Close(bool is_idle);
  bool is_open() const { return is_open_; }

  // Both poison the buffer. In between, it has a guard at each end.
  void Guard(std::byte* data, size_t bytes);
  void Unguard(std::byte* data);
  // The size of a buffer whose guards were overwritten since the last call, or 0.
  size_t FindOverrun();

 private:
  // Blocks of one size. Opening memory takes time for each page, so only the slabs that queued work
  // can reach are opened.
  struct Slab {
    std::byte* start;
    size_t size, block_size;
    // How much has ever been handed out.
    size_t extent = 0;
    size_t buffers = 0;
    bool is_reachable = false;
  };

  struct Block {
    size_t slab;
    const void* owner;
    // Both are 0 while it is free.
    size_t bytes = 0;
    size_t buffer_bytes = 0;
  };

  std::byte* NewBlock(size_t block_size, const void* owner);
  void Protect(int access) const;
  void CheckGuards(std::byte* data, size_t bytes);

  std::vector<Slab> slabs_;
  std::map<const std::byte*, Block> blocks_;
  // By owner and block size.
  std::map<std::pair<const void*, size_t>, std::vector<std::byte*>> free_blocks_;
  size_t bytes_in_buffers_ = 0;

  bool is_open_ = false;
  // The buffers that exist at the point that the queues have reached.
  std::map<std::byte*, size_t> guarded_;
  size_t overrun_ = 0;
};

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_ADDRESS_SPACE_H_
