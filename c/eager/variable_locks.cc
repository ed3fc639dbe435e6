#include "c/eager/variable_locks.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/deferred_value.h"

namespace backtape::internal {
namespace {

absl::Status CopyBuffer(VariableHandle& variable) {
  const DeviceMemory& memory = MemoryOf(variable.device());
  RefPtr<Buffer> copy = memory.Allocate(variable.num_bytes());
  if (!copy) return AllocationFailure(variable.dtype(), variable.shape(), variable.device());
  BACKTAPE_RETURN_IF_ERROR(memory.Copy(*variable.buffer(), variable.num_bytes(), *copy));
  variable.set_buffer(std::move(copy));
  return absl::OkStatus();
}

}  // namespace

VariableLocks::~VariableLocks() { UnlockAll(); }

bool VariableLocks::LockAll() {
  for (Slot& slot : slots_) {
    slot.variable->mutex().lock();
    slot.locked = true;
    if (IsDeferred(*slot.variable)) return false;
  }
  return true;
}

void VariableLocks::UnlockAll() {
  for (Slot& slot : slots_) {
    if (std::exchange(slot.locked, false)) slot.variable->mutex().unlock();
  }
}

absl::Status VariableLocks::Acquire(const OpDef& op, HandleSpan inputs, AbstractContext& context) {
  slots_.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InputKind kind = op.ArgumentOf(i, inputs.size())->kind;
    if (kind == InputKind::kTensor) continue;
    slots_.push_back(
        {static_cast<VariableHandle*>(inputs[i]), kind == InputKind::kUpdatedVariable});
  }

  // One order for all threads rules out deadlock.
  std::ranges::sort(slots_, {}, [](const Slot& slot) { return slot.variable->id(); });
  if (std::ranges::adjacent_find(slots_, {}, &Slot::variable) != slots_.end()) {
    return InvalidArgument("the same variable is passed twice");
  }
  while (!LockAll()) [[unlikely]] {
    UnlockAll();
    for (const Slot& slot : slots_) {
      BACKTAPE_RETURN_IF_ERROR(ComputeDeferredValue(*slot.variable, &context));
    }
  }
  for (Slot& slot : slots_) {
    if (slot.updated && slot.variable->buffer()->IsExclusive()) continue;
    slot.old_buffer = slot.variable->buffer();
    if (slot.updated) BACKTAPE_RETURN_IF_ERROR(CopyBuffer(*slot.variable));
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
