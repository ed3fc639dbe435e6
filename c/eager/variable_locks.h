// Gives a kernel sole access to the variables among its inputs.

#ifndef BACKTAPE_C_EAGER_VARIABLE_LOCKS_H_
#define BACKTAPE_C_EAGER_VARIABLE_LOCKS_H_

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "c/core/buffer.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_context.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

class VariableLocks {
 public:
  VariableLocks() = default;
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  ~VariableLocks();

  // Locks the variables of a checked call, and gives each one that `op` updates a buffer that no
  // snapshot shares. Everything that can fail happens here, before the kernel changes any value.
  // That includes computing deferred values, in the eager context `context`.
  absl::Status Acquire(const OpDef& op, HandleSpan inputs, AbstractContext& context);

 private:
  struct Slot {
    VariableHandle* variable;
    bool updated;
    bool locked = false;
    // Kept until the locks are gone, because its last release may run a user's deleter.
    RefPtr<Buffer> old_buffer;
  };

  // Returns whether every variable has its value.
  bool LockAll();
  void UnlockAll();

  // An assignment allocates nothing here, so one that ends a step cannot fail for want of memory.
  absl::InlinedVector<Slot, 2, PoolAllocator<Slot>> slots_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_VARIABLE_LOCKS_H_
