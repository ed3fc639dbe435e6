// Tensors that leave a recomputed block by another way than being returned:
//
//   Tensor hidden;
//   Tensor y = RecomputeGrad([&](const Tensor& x) { return Tanh(hidden = x * w); }, input);
//   Tensor loss = Sum(y) + Sum(hidden);
//
// No tape has seen the op that made `hidden`, so its share of the gradient would silently be zero.
// The block therefore keeps a list of the tensors that it makes. For each one that is still alive
// at its end, it calls `RefuseDerivative` on the contexts around it, and the gradient of `loss`
// fails.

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

// The gradient for a call of `BlockOp()` that must have no derivative. It fails with `error`.
RefPtr<CarriedFunction> RefusingGradient(absl::Status error);

// The tensors that a block has computed from its inputs, less those that have died since. The list
// holds no reference, since that would keep alive what the block is there to free. Thread-safe.
class EscapedTensors final : public DeathObserver,
                             public std::enable_shared_from_this<EscapedTensors> {
 public:
  void Add(AbstractTensorHandle& tensor);
  void OnDeath(uint64_t id) noexcept override;

  // Calls `visit` for each tensor, up to the first error. Another thread may have dropped the last
  // reference to a tensor, whose destructor then waits for this call to end. So `visit` may look at
  // a tensor, but must not take a reference to it.
  absl::Status ForEach(absl::FunctionRef<absl::Status(AbstractTensorHandle&)> visit) const;

 private:
  mutable ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, AbstractTensorHandle*, std::hash<uint64_t>, std::equal_to<>,
                     PoolAllocator<std::pair<const uint64_t, AbstractTensorHandle*>>>
      tensors_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_ESCAPED_TENSORS_H_
