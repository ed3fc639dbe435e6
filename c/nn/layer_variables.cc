#include "c/nn/layer_variables.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_value.h"
#include "c/eager/eager_context.h"
#include "c/eager/trace_recording.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/nn/distribution.h"
#include "c/ops/random_ops.h"
#include "c/runtime/runtime.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

// A larger weight is allocated at once, so that a size that no machine could hold is refused where
// the layer is made.
constexpr size_t kMostDeferredBytes = size_t{1} << 36;

// Empty for a context that has no kernels.
std::optional<InstructionSet> InstructionSetOf(AbstractContext& context) {
  const EagerContext* const eager = context.UnobservedEager();
  if (eager == nullptr) return std::nullopt;
  return static_cast<const CpuBackend&>(eager->cpu()).instruction_set();
}

// All that fixes the bits of a weight's first value. It is a `Recipe`.
struct DeferredDraw {
  absl::StatusOr<HandlePtr> operator()(AbstractContext* context) const {
    // The last bits of normal numbers depend on the instruction set. And without a context, the
    // default one would start threads that the user of another runtime has not allowed.
    std::unique_ptr<Runtime> stand_in;
    if (device == &CpuDevice() &&
        (context == nullptr || InstructionSetOf(*context) != instruction_set)) {
      BACKTAPE_ASSIGN_OR_RETURN(
          stand_in, Runtime::Create({.num_threads = 1, .instruction_set = instruction_set}));
      context = stand_in->context();
    }
    const ContextScope scope(context);
    const DeviceScope beside(*device);
    const Tensor value = distribution.NumbersOf(key, shape, dtype);
    BACKTAPE_RETURN_IF_ERROR(value.status());
    return HandlePtr::Share(value.handle());
  }

  Distribution distribution;
  Tensor key;
  Shape shape;
  DType dtype;
  const Device* device;
  InstructionSet instruction_set;
};

// Empty unless the draw is valid and worth deferring, and no tape, trace or other context would
// have seen its ops. Otherwise this takes the generator's next key, as the initializer would.
std::optional<DeferredDraw> DeferDraw(const Shape& shape, const nn::Initializer& initializer,
                                      DType dtype, const Generator& generator) {
  if (!kFloatTypes.Contains(dtype) || !IsValidShape(shape)) return std::nullopt;
  const size_t bytes = NumElements(shape) * DTypeSize(dtype);
  if (bytes < kFewestDeferredBytes || bytes > kMostDeferredBytes) return std::nullopt;
  const std::optional<Distribution> distribution = DistributionOf(initializer, shape);
  const std::optional<InstructionSet> instruction_set = InstructionSetOf(*CurrentContext());
  const absl::StatusOr<const Device*> device = CurrentContext()->device();
  if (!distribution || !instruction_set || !device.ok() || TraceRecording::Current() != nullptr) {
    return std::nullopt;
  }
  return DeferredDraw{*distribution, NextRandomKey(generator.state().resource()),
                      shape,         dtype,
                      *device,       *instruction_set};
}

// The resource of a variable whose value is deferred. Null if it is not to be.
Tensor DeferredWeight(const Shape& shape, const nn::Initializer& initializer, DType dtype,
                      const Generator& generator) {
  return CatchOutOfMemory([&] {
    const std::optional<DeferredDraw> draw = DeferDraw(shape, initializer, dtype, generator);
    if (!draw) return Tensor();
    if (!draw->key.ok()) return draw->key;
    absl::StatusOr<HandlePtr> handle = NewDeferredVariable(dtype, shape, *draw->device, *draw);
    return handle.ok() ? Tensor(*std::move(handle)) : Tensor(handle.status());
  });
}

}  // namespace

Variable NewVariable(const char* layer, const Tensor& value, bool trainable) {
  if (value.ok()) return Variable(value, trainable);
  return Variable(Tensor(WithPrefix(layer, value.status())));
}

Variable NewWeight(const char* layer, const Shape& shape, const nn::Initializer& initializer,
                   DType dtype, const Generator& generator) {
  if (!initializer) return NewVariable(layer, Tensor(InvalidArgument("`initializer` is null")));
  if (Tensor resource = DeferredWeight(shape, initializer, dtype, generator); !resource.is_null()) {
    return resource.ok() ? VariableOf(std::move(resource)) : NewVariable(layer, resource);
  }
  Tensor value = initializer(shape, dtype, generator);
  if (value.ok() && (value.dtype() != dtype || value.shape() != shape)) {
    value = Tensor(InvalidArgument("`initializer` gave ", value.handle()->TypeString(), ", not ",
                                   DTypeName(dtype), shape.ToString()));
  }
  return NewVariable(layer, value);
}

Tensor ReadUnlessLeftOut(const Variable& variable) {
  return IsLeftOut(variable) ? Tensor() : variable.Read();
}

absl::Status CheckFeatures(const char* layer, const char* name, const Tensor& input,
                           const Tensor& weight, int64_t size) {
  BACKTAPE_RETURN_IF_ERROR(weight.status());
  BACKTAPE_RETURN_IF_ERROR(input.status());
  if (input.dtype() == weight.dtype() && input.rank() > 0 && input.size(-1) == size) {
    return absl::OkStatus();
  }
  return InvalidArgument(layer, ": `", name, "` is ", input.handle()->TypeString(),
                         ", but must be ", DTypeName(weight.dtype()), "[..., ", size, "]");
}

}  // namespace backtape::internal
