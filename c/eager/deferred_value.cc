#include "c/eager/deferred_value.h"

#include <mutex>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"

namespace backtape::internal {
namespace {

// The only kind of buffer that a variable with elements can have whose data is null.
class RecipeBuffer final : public Buffer {
 public:
  explicit RecipeBuffer(Recipe recipe) : Buffer(nullptr), recipe_(std::move(recipe)) {}

  const Recipe& recipe() const { return recipe_; }

  // Held while the recipe runs. The child of a fork that happens meanwhile starts the recipe anew.
  AbandonableMutex& mutex() { return mutex_; }

 private:
  void Destroy() override { delete this; }

  const Recipe recipe_;
  AbandonableMutex mutex_;
};

// Null if the variable has its value.
RefPtr<RecipeBuffer> RecipeBufferOf(const VariableHandle& variable) {
  const std::scoped_lock lock(variable.mutex());
  if (!IsDeferred(variable)) return nullptr;
  return RefPtr<RecipeBuffer>::Share(static_cast<RecipeBuffer*>(variable.buffer().get()));
}

}  // namespace

RefPtr<Buffer> DeferredBuffer(Recipe recipe) {
  return RefPtr<Buffer>::Adopt(new RecipeBuffer(std::move(recipe)));
}

absl::StatusOr<HandlePtr> NewDeferredVariable(DType dtype, const Shape& shape, const Device& device,
                                              Recipe recipe) {
  const HandlePtr placeholder =
      HandlePtr::Adopt(new DenseTensor(dtype, shape, device, DeferredBuffer(std::move(recipe))));
  const HostReads ignored;  // Nothing else may keep a tensor that has no memory.
  return VariableHandle::Create(*placeholder, /*trainable=*/true);
}

absl::Status ComputeDeferredValue(const VariableHandle& variable, AbstractContext* context) {
  const RefPtr<RecipeBuffer> deferred = RecipeBufferOf(variable);
  if (!deferred) return absl::OkStatus();
  const std::scoped_lock computing(deferred->mutex());
  if (RecipeBufferOf(variable).get() != deferred.get()) return absl::OkStatus();
  return CatchOutOfMemory([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const HandlePtr value, deferred->recipe()(context));
    BACKTAPE_ASSIGN_OR_RETURN(RefPtr<Buffer> buffer,
                              VariableHandle::BufferFor(static_cast<const DenseTensor&>(*value)));
    const std::scoped_lock lock(variable.mutex());
    // A load may have replaced the recipe meanwhile. Otherwise the value stays what it was, which
    // is why a reader may do this.
    if (variable.buffer().get() == deferred.get()) {
      const_cast<VariableHandle&>(variable).set_buffer(std::move(buffer));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::unique_lock<ForkSafeMutex>> LockValue(const VariableHandle& variable) {
  while (true) {
    if (std::unique_lock lock(variable.mutex()); !IsDeferred(variable)) return lock;
    BACKTAPE_RETURN_IF_ERROR(ComputeDeferredValue(variable, /*context=*/nullptr));
  }
}

}  // namespace backtape::internal
