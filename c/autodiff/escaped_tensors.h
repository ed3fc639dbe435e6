// Keeps the tensors that leave a recomputed block unreturned from passing for constants.

#ifndef BACKTAPE_C_AUTODIFF_ESCAPED_TENSORS_H_
#define BACKTAPE_C_AUTODIFF_ESCAPED_TENSORS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>

#include "absl/status/status.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape::internal {

// Puts other tensors in the place of some inputs, as a block's second run does.
class SubstitutingContext : public WrappingContext {
 protected:
  using WrappingContext::WrappingContext;
};

// Whether a tape or an accumulator from `ctx` outwards may follow `tensor`.
bool MayBeFollowed(AbstractContext* ctx, const AbstractTensorHandle& tensor);

// The live tensors that a block has computed from its inputs. They may die on any thread.
class EscapedTensors final : public DeathObserver,
                             public std::enable_shared_from_this<EscapedTensors> {
 public:
  // That of the innermost block which this thread is finishing, or null. Forward mode runs the
  // block again by then, and tensors may leave that run too.
  static EscapedTensors*& Finishing();

  void Add(AbstractTensorHandle& tensor);
  bool Contains(const AbstractTensorHandle& tensor) const;
  void OnDeath(uint64_t id) noexcept override;

  // Has each tape and accumulator from `ctx` outwards that follows the block's `outputs` fail if
  // it is asked for a derivative through one of the tensors.
  absl::Status RefuseDerivatives(AbstractContext* ctx, HandleSpan outputs) const;

 private:
  mutable ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, AbstractTensorHandle*, std::hash<uint64_t>, std::equal_to<>,
                     PoolAllocator<std::pair<const uint64_t, AbstractTensorHandle*>>>
      tensors_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_ESCAPED_TENSORS_H_
