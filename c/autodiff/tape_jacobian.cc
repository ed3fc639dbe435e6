#include "c/autodiff/tape_jacobian.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "c/autodiff/tensor_lists.h"
#include "c/autodiff/transposer.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

using Tensors = std::vector<Tensor>;

Shape JacobianShape(const AbstractTensorHandle& target, const AbstractTensorHandle& source,
                    bool batched) {
  Shape shape = target.shape();
  shape.append(Sizes(source.shape(), batched ? 1 : 0));
  return shape;
}

absl::Status CheckArguments(const AbstractTensorHandle* target, HandleSpan sources, bool batched) {
  if (target == nullptr) return InvalidArgument("the target is null");
  for (size_t i = 0; i < sources.size(); ++i) {
    const AbstractTensorHandle* source = sources[i];
    if (source == nullptr) return InvalidArgument("source ", i, " is null");
    if (!IsDifferentiable(source->dtype())) {
      return InvalidArgument("source ", i, " is ", source->TypeString(),
                             ", and only floating-point and complex tensors have gradients");
    }
    if (batched &&
        (target->rank() < 2 || source->rank() < 2 || target->shape()[0] != source->shape()[0])) {
      return InvalidArgument("the target (", target->TypeString(), ") and the source (",
                             source->TypeString(),
                             ") must have two or more axes, and the same size along the first");
    }
    BACKTAPE_RETURN_IF_ERROR(CheckShape(JacobianShape(*target, *source, batched)));
  }
  return absl::OkStatus();
}

// Like `like`, taken as `batch` equal runs: one at `position` in each run, and zero elsewhere.
Tensor UnitLike(const AbstractTensorHandle& like, int64_t batch, int64_t position) {
  const DeviceScope beside(like.device());
  const int64_t after = like.num_elements() / batch - 1 - position;
  return Reshape(RunPad(Ones({batch, 1}, like.dtype()), {0, 0, position, after}), like.shape());
}

// The parts, each taken as `outer` runs, along a new axis between the runs and their elements. A
// null part is zero. Null if all are.
Tensor Interleave(Tensors parts, int64_t outer, const Shape& shape) {
  const auto some = std::ranges::find_if(parts, &Tensor::ok);
  if (some == parts.end()) return {};
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the loop changes the parts.
  const Tensor like = *some;
  for (Tensor& part : parts) {
    if (part.is_null()) part = ZerosLike(like);
    part = Reshape(std::move(part), {outer, like.num_elements() / outer});
  }
  return Reshape(Pack(parts, 1), shape);
}

// Each row or column is small, so the system would hand out memory until it killed the process.
// Asking for the whole at once touches none of it.
absl::Status CheckRoomForJacobian(const AbstractTensorHandle& target,
                                  const AbstractTensorHandle& source, bool batched) {
  const absl::Status status =
      DenseTensor::Allocate(source.dtype(), JacobianShape(target, source, batched), source.device())
          .status();
  return status.ok() ? status : WithPrefix("Jacobian", status);
}

absl::StatusOr<Tensors> ByRows(Tape& tape, AbstractTensorHandle* target, HandleSpan sources,
                               bool batched) {
  const int64_t batch = batched ? target->shape()[0] : 1;
  std::vector<Tensors> rows(sources.size());
  for (int64_t row = 0; row < target->num_elements() / batch; ++row) {
    const Tensor unit = UnitLike(*target, batch, row);
    BACKTAPE_RETURN_IF_ERROR(unit.status());
    BACKTAPE_ASSIGN_OR_RETURN(
        Tensors gradients, GradientsOn(tape, CurrentContext(), {target}, sources, {unit.handle()}));
    for (size_t i = 0; i < sources.size(); ++i) {
      if (row == 0 && gradients[i].ok())
        BACKTAPE_RETURN_IF_ERROR(CheckRoomForJacobian(*target, *sources[i], batched));
      rows[i].push_back(std::move(gradients[i]));
    }
  }
  Tensors jacobians;
  for (size_t i = 0; i < sources.size(); ++i) {
    jacobians.push_back(
        Interleave(std::move(rows[i]), batch, JacobianShape(*target, *sources[i], batched)));
  }
  return jacobians;
}

// Forward mode without running the function again, so that its draws and updates happen once.
// NotFound or FailedPrecondition if the backward pass is unfit for that.
absl::StatusOr<Tensors> ByColumns(Tape& tape, AbstractTensorHandle* target, HandleSpan sources,
                                  const GradientRegistry& registry) {
  Transposer transposer(CurrentContext(), registry, {.persistent = true});
  BACKTAPE_ASSIGN_OR_RETURN(const Tensors gradients, transposer.Record(tape, {target}, sources));
  Tensors jacobians(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (gradients[i].is_null()) continue;
    BACKTAPE_RETURN_IF_ERROR(CheckRoomForJacobian(*target, *sources[i], /*batched=*/false));
    Tensors columns;
    for (int64_t column = 0; column < sources[i]->num_elements(); ++column) {
      const Tensor unit = UnitLike(*sources[i], 1, column);
      BACKTAPE_RETURN_IF_ERROR(unit.status());
      BACKTAPE_ASSIGN_OR_RETURN(const Tensors tangent,
                                transposer.Tangents({gradients[i].handle()}, {unit.handle()}));
      columns.push_back(tangent[0]);
    }
    Tensor& jacobian = jacobians[i];
    jacobian = Interleave(std::move(columns), target->num_elements(),
                          JacobianShape(*target, *sources[i], /*batched=*/false));
    if (jacobian.ok() && &jacobian.device() != &sources[i]->device()) {
      jacobian = CopyToDevice(std::move(jacobian), sources[i]->device());
    }
  }
  return jacobians;
}

// Columns have the target's dtype and rows the source's, and only for real ones do they agree.
bool SuitsColumns(const AbstractTensorHandle& target, HandleSpan sources) {
  int64_t spare = target.num_elements();
  for (const AbstractTensorHandle* source : sources) {
    spare -= source->num_elements();
    if (spare <= 0 || source->dtype() != target.dtype()) return false;
  }
  return !IsComplex(target.dtype());
}

absl::StatusOr<Tensors> Compute(Tape& tape, AbstractTensorHandle* target, HandleSpan sources,
                                const JacobianRequest& request) {
  if (target->num_elements() == 0 || !tape.IsWatched(target)) {
    // No pass is needed, but an empty one reports what is wrong with the tape.
    return GradientsOn(tape, CurrentContext(), {}, sources, {});
  }
  if (request.kind == JacobianKind::kByShape && SuitsColumns(*target, sources)) {
    absl::StatusOr<Tensors> jacobians =
        ByColumns(tape, target, sources, RegistryOrDefault(request.registry));
    const absl::Status& status = jacobians.status();
    if (!absl::IsNotFound(status) && !absl::IsFailedPrecondition(status)) return jacobians;
  }
  return ByRows(tape, target, sources, request.kind == JacobianKind::kBatch);
}

}  // namespace

absl::StatusOr<Tensors> TapeJacobian(Tape& tape, AbstractContext* ctx, AbstractTensorHandle* target,
                                     HandleSpan sources, const JacobianRequest& request) {
  const bool batched = request.kind == JacobianKind::kBatch;
  if (const absl::Status status = CheckArguments(target, sources, batched); !status.ok()) {
    return WithPrefix(batched ? "BatchJacobian" : "Jacobian", status);
  }
  const std::unique_ptr<Tape> lasting = HandOver(tape);
  const ContextScope scope(ctx);
  BACKTAPE_ASSIGN_OR_RETURN(Tensors jacobians,
                            Compute(lasting ? *lasting : tape, target, sources, request));
  const bool wants_zeros = request.unconnected == UnconnectedGradients::kZero;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (jacobians[i].is_null() && (wants_zeros || target->num_elements() == 0)) {
      const DeviceScope beside(sources[i]->device());
      jacobians[i] = Zeros(JacobianShape(*target, *sources[i], batched), sources[i]->dtype());
    }
  }
  BACKTAPE_RETURN_IF_ERROR(HandlesOf(jacobians).status());
  return jacobians;
}

}  // namespace backtape::internal
