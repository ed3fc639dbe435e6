// Notices the values that a gradient function reads on the host.
//
// What a function computes from such a read is a constant to every tape. The gradient
// `g * (3 * x.numpy() ** 2)` is right, but its own derivative by `x` would come out as zero. So the
// function's results are tied to the tensors that it read, by a call of `BlockOp()` whose gradient
// fails for those tensors. Only a derivative that needs one of them fails, and every context learns
// of the reads through that one call.

#ifndef BACKTAPE_C_EAGER_HOST_READS_H_
#define BACKTAPE_C_EAGER_HOST_READS_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/ref_counted.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/thread_state.h"

namespace backtape::internal {

// Whatever hands a tensor's value to the host calls this. It fails only if memory runs out.
absl::Status NoteHostRead(const AbstractTensorHandle& tensor);

// The handles that this thread makes from now on have greater ids than this, and those that it has
// made have smaller ones.
uint64_t IdWatermark();

// While one lasts, it collects the tensors that this thread reads on the host, and hides those
// reads from any older one. The library makes one and drops it to hide reads of its own.
class HostReads {
 public:
  HostReads() : outer_(std::exchange(thread_state.host_reads, this)) {}
  HostReads(const HostReads&) = delete;
  HostReads& operator=(const HostReads&) = delete;
  ~HostReads() { thread_state.host_reads = outer_; }

  bool empty() const { return tensors_.empty(); }
  absl::Span<const HandlePtr> tensors() const { return tensors_; }
  void Clear() { tensors_.clear(); }

  // Replaces each of `gradients` that is not null by an equal tensor, made in `ctx`, that has no
  // derivative by the tensors read so far. The caller owns them, before and after. Forgets the
  // reads.
  absl::Status TieTo(AbstractContext* ctx, absl::Span<AbstractTensorHandle*> gradients);

 private:
  friend absl::Status NoteHostRead(const AbstractTensorHandle& tensor);

  const HostReads* const outer_;
  // Reads are added through the thread's state, also to an object that its owner keeps const.
  mutable std::vector<HandlePtr> tensors_;
};

// Until it stops, learns when the thread that made it reads a block's inputs on the host, or what
// the block has made. The block's own gradient answers for those reads, so no `HostReads` that was
// there before the block hears of them. Blocks may end in any order, and on any thread.
class BlockHostReads {
 public:
  explicit BlockHostReads(std::vector<uint64_t> input_ids);
  BlockHostReads(const BlockHostReads&) = delete;
  BlockHostReads& operator=(const BlockHostReads&) = delete;
  ~BlockHostReads();

  void Stop();

  // The `IdWatermark()` at the first such read, or 0 if there has been none.
  uint64_t first_read() const;

  // Whether a read may have depended on the input at this position. A read of a tensor that the
  // block made, or of a trainable variable, counts for every position, also beyond the inputs.
  bool Covers(size_t position) const;

 private:
  RefPtr<BlockReadListener> listener_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_HOST_READS_H_
