// A variable's value that is computed only when something first needs it.
//
// A layer defers its random weights in this way, so that a load which replaces them has spent
// neither time nor memory on them. Until then the variable's buffer has no memory, and holds a
// recipe instead. So code that reads a variable's buffer must lock the variable with `LockValue`
// or `VariableLocks`, which follow the recipe. Code that only replaces the buffer need not.

#ifndef BACKTAPE_C_EAGER_DEFERRED_VALUE_H_
#define BACKTAPE_C_EAGER_DEFERRED_VALUE_H_

#include <cstddef>
#include <functional>
#include <mutex>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/buffer.h"
#include "c/core/fork.h"
#include "c/eager/abstract_context.h"
#include "c/eager/dense_tensor.h"

namespace backtape::internal {

// A smaller value costs about as much to compute as to defer.
inline constexpr size_t kFewestDeferredBytes = size_t{16} << 10;

// Gives a dense tensor with the variable's dtype, shape and device, and the same bits every time.
// It may run on any thread, and again after it has failed. `context` is the eager context that
// needs the value, or null if the value is read without an op.
using Recipe = std::function<absl::StatusOr<HandlePtr>(AbstractContext* context)>;

// For `VariableHandle::set_buffer`, on a variable that has elements. Throws std::bad_alloc.
RefPtr<Buffer> DeferredBuffer(Recipe recipe);

// A trainable variable. `dtype` is a floating one, and `shape` is valid and has elements.
absl::StatusOr<HandlePtr> NewDeferredVariable(DType dtype, const Shape& shape, const Device& device,
                                              Recipe recipe);

// The caller holds the variable's lock.
inline bool IsDeferred(const VariableHandle& variable) {
  return variable.data() == nullptr && variable.num_elements() > 0;
}

// Follows the variable's recipe, if it has one. The caller holds no variable's lock, since a recipe
// runs ops. Of several threads that call this, one computes and the others wait.
absl::Status ComputeDeferredValue(const VariableHandle& variable, AbstractContext* context);

// The variable's lock, under which its buffer holds its value.
absl::StatusOr<std::unique_lock<ForkSafeMutex>> LockValue(const VariableHandle& variable);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_DEFERRED_VALUE_H_
