#include "c/autodiff/transposer.h"

#include <cstddef>
#include <memory>
#include <new>
#include <random>
#include <utility>
#include <vector>

#include "c/autodiff/tensor_lists.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/carried_function.h"
#include "c/eager/host_reads.h"
#include "c/eager/owned_handles.h"
#include "c/eager/users_rules.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

const GradientRegistry& LibraryGradients() {
  static const GradientRegistry* const registry = [] {
    auto made = std::make_unique<GradientRegistry>();
    // Nothing else can go wrong in an empty registry. The next call tries again.
    if (!RegisterStandardGradients(made.get()).ok()) throw std::bad_alloc();
    return made.release();
  }();
  return *registry;
}

// Values near 1 without a pattern. A rule that computes out of the transposer's sight, as on
// another thread, gives what looks like a constant, and a constant zero is accepted. At ones, an
// honest rule such as softmax's would give that zero.
template <typename Part>
Tensor IrregularLike(const AbstractTensorHandle& like) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every call must see the same values.
  std::minstd_rand random(20260101);
  PooledVector<Part> parts(like.num_bytes() / sizeof(Part));
  for (Part& part : parts) part = static_cast<Part>(0.5 + 0x1p-31 * static_cast<double>(random()));
  return BytesOn(like.device(), like.dtype(), like.shape(), parts.data(), like.num_bytes());
}

// The gradient of a copy whose original depends on tensors that were read on the host. It reads
// them too, so that a tangent has no more of a derivative by them than the copy has.
class CopyGradient final : public GradientFunction {
 public:
  explicit CopyGradient(std::vector<Tensor> reads) : reads_(std::move(reads)) {}

  absl::Status Compute(AbstractContext* /*ctx*/,
                       absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    for (const Tensor& read : reads_) BACKTAPE_RETURN_IF_ERROR(NoteHostRead(*read.handle()));
    grad_inputs[0] = HandlePtr::Share(grad_outputs[0]).release();
    return absl::OkStatus();
  }

 private:
  const std::vector<Tensor> reads_;
};

}  // namespace

Transposer::Transposer(AbstractContext* parent, const GradientRegistry& registry,
                       TransposerOptions options)
    : WrappingContext(parent),
      registry_(registry),
      tape_(StandardTapeOps(), options.persistent),
      with_library_rules_(parent, &tape_, &LibraryGradients(), /*watch_variables=*/false),
      with_registry_(parent, &tape_, &registry, /*watch_variables=*/false) {
  if (options.checks_linearity) check_.emplace(tape_);
}

absl::StatusOr<std::vector<Tensor>> Transposer::Record(Tape& tape, HandleSpan targets,
                                                       HandleSpan sources) {
  // Never zeros, at which a rule may take a short cut, or multiply zero by infinity.
  for (AbstractTensorHandle* target : targets) {
    Tensor& upstream = upstream_.emplace_back();
    if (check_) {
      upstream = PartDType(target->dtype()) == DType::kFloat32 ? IrregularLike<float>(*target)
                                                               : IrregularLike<double>(*target);
      BACKTAPE_RETURN_IF_ERROR(upstream.status());
    } else {
      BACKTAPE_ASSIGN_OR_RETURN(HandlePtr ones,
                                StandardTapeOps().ones_like(parent(), HandlePtr::Share(target)));
      upstream = Tensor(std::move(ones));
    }
    tape_.Watch(upstream.handle());
    if (!tape_.IsWatched(upstream.handle())) return OutOfMemory();
  }
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList seeds, HandlesOf(upstream_));
  AbstractContext* const ctx = check_ ? static_cast<AbstractContext*>(this) : &with_library_rules_;
  BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> gradients,
                            GradientsOn(tape, ctx, targets, sources, seeds));
  for (Tensor& gradient : gradients) {
    if (check_) BACKTAPE_RETURN_IF_ERROR(check_->Judge(gradient.handle()));
    if (!tape_.IsWatched(gradient.handle())) gradient = Tensor();
  }
  return gradients;
}

absl::StatusOr<std::vector<Tensor>> Transposer::Tangents(HandleSpan recorded,
                                                         HandleSpan source_tangents) {
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList seeds, HandlesOf(upstream_));
  return GradientsOn(tape_, parent(), recorded, seeds, source_tangents);
}

AbstractContext& Transposer::ContextFor(const OpDef& op, HandleSpan inputs, Attributes attributes) {
  if (!check_->KeepsLinear(op, inputs, attributes)) return *parent();
  if (LibraryGradients().Find(op) != nullptr) return with_library_rules_;
  return registry_.Find(op) != nullptr || op.carries_function() ? with_registry_ : *parent();
}

// A block's own gradient need not be the derivative of its values, as a straight-through estimator
// shows. So its outputs count as copies of its values, whose ops the transposer has seen.
absl::Status Transposer::LookThroughBlock(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  const HandleParts block(op, inputs, outputs.size());
  std::vector<Tensor> reads;
  for (size_t i = 0; i < block.arguments.size(); ++i) {
    if (!FunctionAmong(inputs)->WasReadOnHost(i)) continue;
    check_->NoteReadOnHost(*block.arguments[i]);
    reads.emplace_back(HandlePtr::Share(block.arguments[i]));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_->NoteCopy(*block.values[i], *outputs[i]);
    BACKTAPE_RETURN_IF_ERROR(
        tape_.RecordOperation({op.name(), block.values.subspan(i, 1), outputs.subspan(i, 1), {}},
                              std::make_unique<CopyGradient>(reads)));
  }
  return absl::OkStatus();
}

absl::Status Transposer::Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                                 absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    OpInputs kept = inputs;
    kept.donated = 0;
    BACKTAPE_RETURN_IF_ERROR(
        ContextFor(op, inputs.handles, attributes).Execute(op, kept, attributes, outputs));
    ReleaseGuard guard(outputs);
    if (op.schema().function_role == FunctionRole::kGradient) {
      BACKTAPE_RETURN_IF_ERROR(LookThroughBlock(op, inputs.handles, outputs));
    } else {
      check_->NoteCall(op, inputs.handles, outputs);
    }
    guard.Dismiss();
    return absl::OkStatus();
  });
}

bool HasUsersGradient(const OpDef& op, const GradientRegistry& registry) {
  const GradientRegistry::Entry* entry = registry.Find(op);
  const GradientRegistry::Entry* own = LibraryGradients().Find(op);
  if (entry == nullptr || own == nullptr) return true;
  const GradientFunctionFactory& registerer = AsRegistered(entry->registerer);
  if (own->registerer.target_type() != registerer.target_type()) return true;
  using Plain = GradientFunction* (*)(const ForwardOperation&);
  const Plain* function = registerer.target<Plain>();
  return function != nullptr && *function != *own->registerer.target<Plain>();
}

}  // namespace backtape::internal
