#include "c/kernels/plans/optimizer_plan.h"

#include <cstddef>
#include <cstdint>

#include "c/eager/row_sparse_tensor.h"

namespace backtape::internal {
namespace {

size_t NumListsOf(UpdateOp op) {
  switch (op) {
    case UpdateOp::kMomentum:
      return 3;
    case UpdateOp::kAdam:
      return 5;
    case UpdateOp::kGrouped:
      return kNumGroupedLists;
    default:
      return 2;
  }
}

void SetGradient(const AbstractTensorHandle& gradient, VariableUpdate& update) {
  const UpdateOptions& options = update.options;
  const RowSparseTensor* const sparse = RowSparseTensor::Of(&gradient);
  if (sparse == nullptr) {
    update.gradients = static_cast<const DenseTensor&>(gradient).data();
    update.visit = options.lazy ? RowVisit::kNonzeroOfDense : RowVisit::kAllOfDense;
    return;
  }
  const bool zeros_change_nothing =
      options.rule == UpdateRule::kSgd && update.velocities == nullptr && options.weight_decay == 0;
  update.visit = options.lazy || zeros_change_nothing ? RowVisit::kListed : RowVisit::kAllOfSparse;
  update.num_entries = sparse->num_entries();
  if (update.num_entries == 0) return;
  update.rows = static_cast<const int64_t*>(sparse->rows()->data());
  update.gradients = sparse->values()->data();
}

}  // namespace

UpdatePlan::UpdatePlan(const KernelCall& call, UpdateOp op)
    : call_(call), op_(op), size_(call.num_inputs() / NumListsOf(op)) {}

VariableUpdate UpdatePlan::operator[](size_t i) const {
  const auto in_list = [&](size_t list) { return 1 + list * size_ + i; };
  const auto state = [&](size_t list) { return call_.variable_data<void>(in_list(list)); };
  const AbstractTensorHandle& variable = call_.input(in_list(0));
  VariableUpdate update = {.dtype = variable.dtype(), .weights = state(0)};
  if (variable.num_elements() > 0) {
    update.num_rows = variable.rank() > 0 ? variable.shape()[0] : 1;
    update.row_size = variable.num_elements() / update.num_rows;
  }
  UpdateOptions& options = update.options;
  if (op_ == UpdateOp::kGrouped) {
    const GroupedUpdateAttributes attributes(call_.attributes());
    update.group = attributes.groups[i];
    update.rate_position = call_.input(0).rank() > 0 ? update.group : 0;
    options = attributes.OptionsOf(update.group);
    if (options.has_velocity()) update.velocities = state(5);
  } else if (op_ == UpdateOp::kAdam) {
    options = AdamAttributes(call_.attributes());
  } else if (op_ == UpdateOp::kAverage) {
    options.rule = UpdateRule::kAverage;
  } else {
    options = SgdAttributes(call_.attributes());
    if (op_ == UpdateOp::kMomentum) update.velocities = state(2);
  }
  if (options.has_first_moment()) update.first_moments = state(2);
  if (options.has_second_moment()) update.second_moments = state(3);
  if (options.has_step()) update.step = static_cast<int64_t*>(state(4));
  SetGradient(call_.input(in_list(1)), update);
  return update;
}

}  // namespace backtape::internal
