#include "c/kernels/plans/recurrent_plan.h"

#include "absl/types/span.h"
#include "c/core/shape.h"
#include "c/ops/plans/recurrent_attributes.h"

namespace backtape::internal {

RecurrentPlan::RecurrentPlan(const KernelCall& call, RecurrentCell cell, bool is_backward)
    : cell(cell),
      weight_hh_input(RecurrentCell::kWeightHh),
      lengths_input(RecurrentCell::kLengths) {
  if (is_backward) {
    weight_hh_input = RecurrentCell::kSavedWeightHh;
    lengths_input = RecurrentCell::kSavedLengths;
  }
  const RecurrentAttributes attributes(call.attributes());
  reverse = attributes.reverse;
  time_first = attributes.time_first;
  const Shape& sequence = call.input(0).shape();
  batch = sequence[attributes.batch_axis()];
  steps = sequence[attributes.time_axis()];
  width = call.input(weight_hh_input).shape().back();
  weight_rows = cell.weight_blocks * width;
}

absl::Span<const InputProjection> InputProjections(RecurrentCell cell) {
  static constexpr InputProjection kOfLstm[] = {{0, 0, 4}};
  // The candidate's term comes last in a GRU's weights, and first in its gates.
  static constexpr InputProjection kOfGru[] = {{0, 1, 2}, {2, 0, 1}};
  if (cell.is_lstm()) return kOfLstm;
  return kOfGru;
}

}  // namespace backtape::internal
