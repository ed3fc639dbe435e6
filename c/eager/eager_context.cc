#include "c/eager/eager_context.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "c/core/buffer.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/carried_function.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/following.h"
#include "c/eager/owned_handles.h"
#include "c/eager/placing_context.h"
#include "c/eager/row_sparse_tensor.h"
#include "c/eager/traced_handle.h"
#include "c/eager/variable_locks.h"

namespace backtape::internal {
namespace {

constinit std::atomic<uint64_t> next_context_id = 0;

const DenseTensor& AsDense(const AbstractTensorHandle* handle) {
  return *static_cast<const DenseTensor*>(handle);
}

// The buffer of an input in `candidates` that nobody will read again and that fits the output.
[[gnu::always_inline]] inline RefPtr<Buffer> TakeDonatedBuffer(HandleSpan inputs,
                                                               InputMask candidates, DType dtype,
                                                               int64_t num_elements) {
  for (size_t i = 0; candidates != 0 && i < inputs.size(); ++i, candidates >>= 1) {
    const AbstractTensorHandle* input = inputs[i];
    if ((candidates & 1) != 0 && input->HasOneRef() && input->kind() == HandleKind::kDense &&
        input->dtype() == dtype && input->num_elements() == num_elements &&
        AsDense(input).buffer()->IsExclusive() && std::ranges::count(inputs, input) == 1) {
      return AsDense(input).buffer();
    }
  }
  return nullptr;
}

// Whether an output of `op` that has its input's type and device is just that input.
bool MayBeIdentity(const OpDef& op) {
  return (op.schema().identity || op.schema().is_view) && !op.has_effects();
}

// An equal tensor with an id of its own.
AbstractTensorHandle* NewView(const AbstractTensorHandle* value) {
  if (const RowSparseTensor* sparse = RowSparseTensor::Of(value)) return sparse->View().release();
  return new DenseTensor(value->dtype(), value->shape(), value->device(), AsDense(value).buffer());
}

struct SpecView {
  DType dtype;
  const Shape& shape;
};

// One call on its way through the context.
struct Launch {
  Backend& backend;
  EagerContext& context;
  const OpDef& op;
  const OpInputs& inputs;
  Attributes attributes;
  absl::Span<AbstractTensorHandle*> outputs;

  template <typename Spec>
  absl::Status MakeOutput(size_t i, const Spec& spec, const KernelOptions& options) const {
    const int64_t num_elements = NumElements(spec.shape);
    const size_t bytes = num_elements * DTypeSize(spec.dtype);
    RefPtr<Buffer> buffer;
    if (options.outputs_are_views) {
      if (i >= inputs.handles.size() || inputs.handles[i]->num_bytes() != bytes) [[unlikely]] {
        return InvalidArgument("output ", i, " is a view, but has no input of its size");
      }
      buffer = AsDense(inputs.handles[i]).buffer();
    } else if (i == 0) {
      buffer = TakeDonatedBuffer(inputs.handles, inputs.donated & options.may_overwrite, spec.dtype,
                                 num_elements);
    }
    if (!buffer) buffer = MemoryOf(backend.device()).Allocate(bytes);
    if (!buffer) [[unlikely]] {
      return AllocationFailure(spec.dtype, spec.shape, backend.device());
    }
    outputs[i] = new DenseTensor(spec.dtype, spec.shape, backend.device(), std::move(buffer));
    return absl::OkStatus();
  }

  template <typename Specs>
  absl::Status Compute(const KernelRegistry::Entry& entry, const Specs& specs) const {
    ReleaseGuard guard(outputs);
    for (size_t i = 0; i < specs.size(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(MakeOutput(i, specs[i], entry.options));
    }
    absl::Status status = entry.kernel(KernelCall(backend, inputs.handles, attributes, outputs));
    if (status.ok()) guard.Dismiss();
    return status;
  }

  // For an op that has several kernels, or none.
  [[gnu::noinline]] const KernelRegistry::Entry* ChooseKernel() const {
    PooledVector<TensorSpec> types;
    types.reserve(inputs.handles.size());
    for (const AbstractTensorHandle* input : inputs.handles)
      types.push_back({input->dtype(), input->shape()});
    return backend.kernels().Choose(op, types, attributes);
  }

  // For inputs that `backend` can read.
  [[gnu::always_inline]] absl::Status RunKernel(absl::Span<const TensorSpec> specs) const {
    const KernelRegistry::Entry* entry = backend.kernels().FindOnly(op);
    if (entry == nullptr) [[unlikely]] {
      entry = ChooseKernel();
      if (entry == nullptr)
        return absl::UnimplementedError(absl::StrCat("no kernel for ", backend.device().name()));
    }
    if (!op.takes_variables()) return Compute(*entry, specs);
    VariableLocks locks;
    BACKTAPE_RETURN_IF_ERROR(locks.Acquire(op, inputs.handles, context));
    return Compute(*entry, specs);
  }

  // Runs on `target`, with copies there of the inputs that are elsewhere.
  absl::Status RunOn(Backend& target, absl::Span<const TensorSpec> specs) const {
    const InputMask host_scalars = target.HostScalars(op);
    // An assignment that copies nothing must not allocate: an optimizer counts its step with one,
    // when it is too late to fail.
    absl::InlinedVector<AbstractTensorHandle*, 4, PoolAllocator<AbstractTensorHandle*>> handles(
        inputs.handles.begin(), inputs.handles.end());
    PooledVector<HandlePtr> copies;
    InputMask donated = inputs.donated;
    for (size_t i = 0; i < handles.size(); ++i) {
      if (&handles[i]->device() == &target.device()) continue;
      donated &= ~InputBit(i);
      if ((host_scalars & InputBit(i)) != 0) continue;
      BACKTAPE_ASSIGN_OR_RETURN(HandlePtr copy, Transfer(AsDense(handles[i]), target.device()));
      handles[i] = copies.emplace_back(std::move(copy)).get();
    }
    return Launch{target, context, op, {handles, donated}, attributes, outputs}.RunKernel(specs);
  }

  // Runs the CPU's kernel on copies of the inputs, and copies what it wrote back to `device`.
  absl::Status RunThroughHost(const Device& device, absl::Span<const TensorSpec> specs) const {
    VariableLocks locks;
    BACKTAPE_RETURN_IF_ERROR(locks.Acquire(op, inputs.handles, context));
    PooledVector<HandlePtr> copies;
    PooledVector<AbstractTensorHandle*> handles;
    for (AbstractTensorHandle* input : inputs.handles) {
      HandlePtr& copy = copies.emplace_back(HandlePtr::Share(input));
      if (&input->device() == &device) {
        BACKTAPE_ASSIGN_OR_RETURN(copy, Transfer(AsDense(input), CpuDevice()));
      }
      if (input->kind() == HandleKind::kVariable) {
        BACKTAPE_ASSIGN_OR_RETURN(copy, VariableHandle::Create(*copy, /*trainable=*/false));
      }
      handles.push_back(copy.get());
    }
    BACKTAPE_RETURN_IF_ERROR(
        Launch{backend, context, op, {handles}, attributes, outputs}.RunKernel(specs));

    ReleaseGuard guard(outputs);
    for (AbstractTensorHandle*& output : outputs) {
      BACKTAPE_ASSIGN_OR_RETURN(HandlePtr copy, Transfer(AsDense(output), device));
      std::exchange(output, copy.release())->Unref();
    }
    for (size_t i = 0; i < handles.size(); ++i) {
      if (op.ArgumentOf(i, handles.size())->kind != InputKind::kUpdatedVariable) continue;
      BACKTAPE_RETURN_IF_ERROR(MemoryOf(device).CopyFromHost(AsDense(handles[i]).data(),
                                                             handles[i]->num_bytes(),
                                                             *AsDense(inputs.handles[i]).buffer()));
    }
    guard.Dismiss();
    return absl::OkStatus();
  }

  // Whether the call may involve a GPU. Here and in `Place`, `backend` is the CPU's.
  bool NeedsPlacing() const {
    for (const AbstractTensorHandle* input : inputs.handles) {
      if (&input->device() != &backend.device()) return true;
    }
    return op.schema().creates || inputs.handles.empty();
  }

  [[gnu::noinline]] absl::Status Place(absl::Span<const TensorSpec> specs) const {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* device,
                              ChooseDevice(op, inputs, attributes, context.devices()));
    if (device == &backend.device()) return RunOn(backend, specs);
    BACKTAPE_ASSIGN_OR_RETURN(Backend* const gpu, context.devices().BackendOf(*device));
    if (gpu->kernels().Find(op) == nullptr) return RunThroughHost(*device, specs);
    return RunOn(*gpu, specs);
  }

  // Each value stays on its own device.
  absl::Status ViewValues(HandleSpan values) const {
    for (size_t i = 0; i < values.size(); ++i) outputs[i] = NewView(values[i]);
    return absl::OkStatus();
  }

  absl::Status CallFunction(HandleSpan arguments, absl::Span<const TensorSpec> specs) const {
    PlacingContext placing(&context, inputs.device != nullptr ? *inputs.device : CpuDevice());
    AbstractContext* const ctx =
        inputs.device != nullptr ? static_cast<AbstractContext*>(&placing) : &context;
    BACKTAPE_RETURN_IF_ERROR(
        FunctionAmong(inputs.handles)->ComputeOutputs(ctx, arguments, outputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == nullptr || outputs[i]->dtype() != specs[i].dtype ||
          outputs[i]->shape() != specs[i].shape) {
        return InvalidArgument("output ", i, " of the function is not ", DTypeName(specs[i].dtype),
                               specs[i].shape.ToString());
      }
    }
    return absl::OkStatus();
  }

  // For an op that carries a function, and so has no kernel.
  [[gnu::noinline]] absl::Status RunFunction(absl::Span<const TensorSpec> specs) const {
    const HandleParts parts(op, inputs.handles, outputs.size());
    ReleaseGuard guard(outputs);
    BACKTAPE_RETURN_IF_ERROR(op.schema().function_role == FunctionRole::kGradient
                                 ? ViewValues(parts.values)
                                 : CallFunction(parts.arguments, specs));
    guard.Dismiss();
    return absl::OkStatus();
  }

  // Gives the kernel the dense form of each row-sparse input.
  absl::Status RunOnDenseForms(absl::Span<const TensorSpec> specs) const {
    PooledVector<AbstractTensorHandle*> handles(inputs.handles.begin(), inputs.handles.end());
    OpInputs dense = inputs;
    dense.handles = handles;
    for (size_t i = 0; i < handles.size(); ++i) {
      const RowSparseTensor* const sparse = RowSparseTensor::Of(handles[i]);
      if (sparse == nullptr) continue;
      if (sparse->dense() == nullptr) {
        BACKTAPE_ASSIGN_OR_RETURN(const HandlePtr made,
                                  context.row_rules().Spread(context, *sparse));
        sparse->KeepDense(AsDense(made.get()));
      }
      if (!sparse->HasOneRef()) dense.donated &= ~InputBit(i);
      handles[i] = sparse->dense();
    }
    return Launch{backend, context, op, dense, attributes, outputs}.Place(specs);
  }

  // For a call with a row-sparse input, whose other inputs have buffers.
  absl::Status RunOnSparseRows(absl::Span<const TensorSpec> specs) const {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* const device,
                              ChooseDevice(op, inputs, attributes, context.devices()));
    const AbstractTensorHandle& first = *inputs.handles[0];
    if (MayBeIdentity(op) && inputs.handles.size() == 1 && specs.size() == 1 &&
        device == &first.device() && specs[0].dtype == first.dtype() &&
        specs[0].shape == first.shape()) {
      return ViewValues(inputs.handles);
    }
    Backend* target = &backend;
    if (device != &backend.device()) {
      BACKTAPE_ASSIGN_OR_RETURN(target, context.devices().BackendOf(*device));
    }
    // A user's kernel must not be passed over, and reads only dense tensors.
    const KernelRegistry::Entry* const entry = target->kernels().FindOnly(op);
    if (entry == nullptr || entry->author != KernelRegistry::Author::kLibrary) {
      return RunOnDenseForms(specs);
    }
    const RowSparseRules& rules = context.row_rules();
    if (rules.KernelsTakeRows(op)) return Place(specs);
    BACKTAPE_ASSIGN_OR_RETURN(HandlePtr output,
                              rules.Compute(context, op, inputs.handles, attributes));
    if (!output) return RunOnDenseForms(specs);
    outputs[0] = output.release();
    return absl::OkStatus();
  }

  // For a call with an input that has no buffer.
  [[gnu::noinline]] absl::Status RunUnusual(absl::Span<const TensorSpec> specs) const {
    for (const AbstractTensorHandle* input : inputs.handles) {
      if (input->kind() <= HandleKind::kRowSparse) continue;
      if (op.carries_function() && input == FunctionAmong(inputs.handles))
        return RunFunction(specs);
      if (const TracedHandle* traced = TracedHandle::Of(input)) return traced->OutsideItsTrace();
      return InvalidArgument("an input (", input->TypeString(),
                             ") comes from another kind of context, and has no value here");
    }
    return RunOnSparseRows(specs);
  }

  absl::Status Run(absl::Span<TensorSpec> specs) const {
    BACKTAPE_RETURN_IF_ERROR(op.Infer(inputs.handles, attributes, specs));
    for (const AbstractTensorHandle* input : inputs.handles) {
      if (input->kind() > HandleKind::kVariable) [[unlikely]] {
        return RunUnusual(specs);
      }
    }
    return NeedsPlacing() ? Place(specs) : RunKernel(specs);
  }

  absl::Status Run() const {
    if (outputs.size() == 1) {
      const KernelRegistry::Entry* entry = backend.kernels().FindOnly(op);
      if (entry != nullptr && op.KeepsTypeOf(inputs.handles, attributes) && !NeedsPlacing()) {
        const AbstractTensorHandle& first = *inputs.handles[0];
        return Compute(*entry, std::array{SpecView{first.dtype(), first.shape()}});
      }
      TensorSpec spec;
      return Run({&spec, 1});
    }
    PooledVector<TensorSpec> specs(outputs.size());
    return Run(absl::MakeSpan(specs));
  }
};

bool MayGiveDepartures(const OpDef& op, HandleSpan inputs) {
  for (const AbstractTensorHandle* input : inputs) {
    if (Following::MayBeAway(*input)) return true;
  }
  return !Following::IsOnlyHome() && op.takes_variables() && Following::HasFollowersElsewhere();
}

[[gnu::noinline]] absl::Status PassDeparturesOn(const OpDef& op, HandleSpan inputs,
                                                absl::Span<AbstractTensorHandle*> outputs) {
  return CatchOutOfMemory([&] {
    ReleaseGuard guard(outputs);
    Following::PassOn(op, HandleParts(op, inputs, outputs.size()).arguments, outputs);
    guard.Dismiss();
    return absl::OkStatus();
  });
}

}  // namespace

EagerContext::EagerContext(Backend& cpu, DeviceSet& devices,
                           std::unique_ptr<const RowSparseRules> row_rules)
    : id_(next_context_id++), cpu_(cpu), devices_(devices), row_rules_(std::move(row_rules)) {}

bool EagerContext::MayKeepRowsSparse(const OpDef& op) const {
  return MayBeIdentity(op) || row_rules_->HasRule(op);
}

[[gnu::flatten]] absl::Status EagerContext::Execute(const OpDef& op, const OpInputs& inputs,
                                                    Attributes attributes,
                                                    absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  absl::Status status =
      CatchOutOfMemory([&] { return Launch{cpu_, *this, op, inputs, attributes, outputs}.Run(); });
  if (status.ok()) [[likely]] {
    if (!Following::IsOnlyHome() || op.takes_variables()) [[unlikely]] {
      if (MayGiveDepartures(op, inputs.handles)) {
        status = PassDeparturesOn(op, inputs.handles, outputs);
      }
    }
    return status;
  }
  return CatchOutOfMemory([&] { return WithPrefix(op.name(), status); });
}

}  // namespace backtape::internal
