#include "c/io/replacement.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <mutex>

#include "absl/types/span.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_value.h"
#include "c/eager/eager_context.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

// For less than this, emptying a pool costs more than it gains.
constexpr size_t kFewestReleasedBytes = size_t{1} << 20;

// Gives a host tensor in which each element has the bytes `element`.
Recipe RepeatRecipe(const VariableHandle& like, absl::string_view element) {
  return [dtype = like.dtype(), shape = like.shape(), element = std::string(element)](
             AbstractContext* /*context*/) -> absl::StatusOr<HandlePtr> {
    BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> tensor, DenseTensor::Allocate(dtype, shape));
    char* const data = static_cast<char*>(tensor->data());
    std::ranges::copy(element, data);
    for (size_t done = element.size(); done < tensor->num_bytes(); done *= 2) {
      std::memcpy(data + done, data, std::min(done, tensor->num_bytes() - done));
    }
    return HandlePtr(std::move(tensor));
  };
}

Recipe WideningRecipe(RefPtr<DenseTensor> narrow, DType dtype) {
  return [narrow = Tensor(HandlePtr(std::move(narrow))),
          dtype](AbstractContext* context) -> absl::StatusOr<HandlePtr> {
    const ContextScope scope(context);
    const Tensor wide = Cast(narrow, dtype);
    BACKTAPE_RETURN_IF_ERROR(wide.status());
    return HandlePtr::Share(wide.handle());
  };
}

// Frees the memory of a variable whose value can do without. Returns whether it now has none.
bool DeferIfUniform(VariableHandle& variable) {
  const std::scoped_lock lock(variable.mutex());
  if (IsDeferred(variable)) return true;
  if (&variable.device() != &CpuDevice() || !variable.buffer()->IsExclusive()) return false;
  const absl::string_view bytes = BytesOf(variable);
  const size_t width = DTypeSize(variable.dtype());
  if (bytes.substr(width) != bytes.substr(0, bytes.size() - width)) return false;
  variable.set_buffer(DeferredBuffer(RepeatRecipe(variable, bytes.substr(0, width))));
  return true;
}

absl::StatusOr<bool> AreEqual(const RefPtr<DenseTensor>& a, const RefPtr<DenseTensor>& b) {
  BACKTAPE_ASSIGN_OR_RETURN(const auto x, ValueOn(CpuDevice(), Tensor(HandlePtr::Share(a.get()))));
  BACKTAPE_ASSIGN_OR_RETURN(const auto y, ValueOn(CpuDevice(), Tensor(HandlePtr::Share(b.get()))));
  return BytesOf(*x) == BytesOf(*y);
}

}  // namespace

Replacement::~Replacement() {
  if (origin_ != ValuesFrom::kFile) return;
  size_t bytes = 0;
  for (auto& [order, update] : updates_) {
    bytes += update.variable->num_bytes();
    update.buffer = nullptr;
  }
  if (bytes < kFewestReleasedBytes) return;
  // Values pass through the host on their way to any device.
  const Device* released = &CpuDevice();
  MemoryOf(*released).ReleasePooledMemory();
  for (const auto& [order, update] : updates_) {
    const Device& device = update.variable->device();
    if (&device == released || &device == &CpuDevice()) continue;
    released = &device;
    MemoryOf(device).ReleasePooledMemory();
  }
}

void Replacement::Add(VariableHandle& variable, const std::string& name, DType stored) {
  Update& update = updates_[{-static_cast<int64_t>(variable.num_bytes()), variable.id()}];
  update.variable = &variable;
  update.stored = stored;
  update.names.push_back(&name);
}

absl::StatusOr<RefPtr<DenseTensor>> Replacement::Fetch(const std::string& name,
                                                       const Device& device, DType dtype) const {
  const DeviceScope beside(device);
  absl::StatusOr<Tensor> value = fetch_(name, dtype);
  if (value.ok() && value->dtype() != dtype) value = Cast(StopGradient(*value), dtype);
  absl::StatusOr<RefPtr<DenseTensor>> dense = value.ok() ? ValueOn(device, *value) : value.status();
  return dense.ok() ? dense : WithPrefix(Quoted(name), dense.status());
}

absl::Status Replacement::Stage(Update& update) const {
  VariableHandle& variable = *update.variable;
  const std::string& name = *update.names[0];
  const bool keeps_much_memory = origin_ == ValuesFrom::kFile &&
                                 variable.num_bytes() >= kFewestDeferredBytes &&
                                 !DeferIfUniform(variable);
  update.widens_late =
      keeps_much_memory && update.stored != variable.dtype() && update.names.size() == 1;
  BACKTAPE_ASSIGN_OR_RETURN(
      RefPtr<DenseTensor> value,
      Fetch(name, variable.device(), update.widens_late ? update.stored : variable.dtype()));
  if (update.widens_late) {
    update.buffer = DeferredBuffer(WideningRecipe(std::move(value), variable.dtype()));
    return absl::OkStatus();
  }
  for (const std::string* other : absl::MakeConstSpan(update.names).subspan(1)) {
    BACKTAPE_ASSIGN_OR_RETURN(const auto twin, Fetch(*other, variable.device(), variable.dtype()));
    BACKTAPE_ASSIGN_OR_RETURN(const bool equal, AreEqual(value, twin));
    if (equal) continue;
    return InvalidArgument(Quoted(name), " and ", Quoted(*other),
                           " are one variable, but their values differ");
  }
  BACKTAPE_ASSIGN_OR_RETURN(update.buffer, VariableHandle::BufferFor(*value));
  return absl::OkStatus();
}

absl::Status Replacement::Run() {
  for (auto& [order, update] : updates_) {
    BACKTAPE_RETURN_IF_ERROR(Stage(update));
    // The pool may now hold a tied weight's second value, or an array as it was before transposing.
    if (origin_ == ValuesFrom::kFile && &update.variable->device() == &CpuDevice() &&
        update.variable->num_bytes() >= kFewestReleasedBytes) {
      MemoryOf(CpuDevice()).ReleasePooledMemory();
    }
  }
  // Unlike AssignVariableOp, which allocates on a GPU, this cannot fail halfway through the model.
  for (auto& [order, update] : updates_) {
    // Its last release may run a user's deleter, so it outlasts the lock.
    RefPtr<Buffer> old_buffer;
    const std::scoped_lock lock(update.variable->mutex());
    old_buffer = update.variable->buffer();
    update.variable->set_buffer(std::move(update.buffer));
  }
  for (const auto& [order, update] : updates_) {
    if (!update.widens_late) continue;
    // Should this fail, the variable has its new value all the same, and widens it when it is used.
    ComputeDeferredValue(*update.variable, CurrentContext()->UnobservedEager()).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
