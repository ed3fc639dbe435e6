// Keeps the tensors that leave a recomputed block unreturned from passing for constants.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_ESCAPED_TENSORS_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_ESCAPED_TENSORS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/core/ref_counted.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/block_call.h"
#include "c/eager/following.h"

namespace backtape::internal {

// A context that records ops in order to replay them, as a trace and a recomputed block do.
class OpRecorder {
 public:
  virtual ~OpRecorder() = default;

  // From here on, in each replay, a derivative of `tensor` by one of `causes` fails. The recorder
  // has made `tensor`, which may be dying, so it must take no reference to it.
  virtual void NoteEscape(AbstractTensorHandle& tensor, HandleSpan causes) = 0;
};

// A block's gradient that fails with `CutDerivative(route)`.
RefPtr<BlockGradient> RefusingGradient(Route route);

// Has each tape, accumulator and recorder from `ctx` outwards fail if it is asked for a derivative
// of `tensor` by one of `causes`.
absl::Status RefuseDerivatives(AbstractContext* ctx, AbstractTensorHandle& tensor,
                               HandleSpan causes);

// The live tensors that a block has computed from its inputs. They may die on any thread.
class EscapedTensors final : public DeathObserver,
                             public std::enable_shared_from_this<EscapedTensors> {
 public:
  void Add(AbstractTensorHandle& tensor);
  void OnDeath(uint64_t id) noexcept override;

  // Stops at the first error. A tensor that is dying waits for this, so `visit` may look at each
  // tensor, but must take no reference to it.
  absl::Status ForEach(absl::FunctionRef<absl::Status(AbstractTensorHandle&)> visit) const;

 private:
  mutable ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, AbstractTensorHandle*, std::hash<uint64_t>, std::equal_to<>,
                     PoolAllocator<std::pair<const uint64_t, AbstractTensorHandle*>>>
      tensors_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_ESCAPED_TENSORS_H_
