// Notices what other threads read on the host while a user's gradient function or block runs.
//
// Such a function may hand its tensors to a thread pool, whose reads cut derivatives as its own
// would (see host_reads.h). Nothing tells on whose behalf a thread works, so a read counts for the
// function if the tensor is one that the function can have, or was computed from one. That leaves
// out the loss that a logging thread prints, since the loss comes after the function's op.

#ifndef BACKTAPE_C_EAGER_DELEGATED_READS_H_
#define BACKTAPE_C_EAGER_DELEGATED_READS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// Listens from its construction until it stops. It may stop on any thread.
class DelegatedReads {
 public:
  // The function has the tensors with these `ids`. It may also have the followed tensors that its
  // thread makes from now on, or made before the `IdWatermark()` that is `made_before`.
  explicit DelegatedReads(std::vector<uint64_t> ids, uint64_t made_before = 0);
  DelegatedReads(const DelegatedReads&) = delete;
  DelegatedReads& operator=(const DelegatedReads&) = delete;
  ~DelegatedReads();

  // Returns the tensors that were read.
  std::vector<HandlePtr> Stop();

  // Stops, and has those reads count as this thread's.
  absl::Status Adopt();

  // For a read by this thread. It fails only if memory runs out.
  static absl::Status Note(const AbstractTensorHandle& tensor);

  // Whether some function would hear of a read of `tensor`. Throws std::bad_alloc.
  static bool IsAwaited(const AbstractTensorHandle& tensor);

 private:
  struct Listener;

  // On the heap, since the child of a fork reuses the stacks of the threads that it has lost.
  std::unique_ptr<Listener> listener_;
};

// Appends the ids of the handles that are not null.
void AppendIds(HandleSpan handles, std::vector<uint64_t>& ids);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_DELEGATED_READS_H_
