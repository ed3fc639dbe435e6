// The sizes and the arrays of a call of Lstm, Gru or their backward ops, for every device.

#ifndef BACKTAPE_C_KERNELS_PLANS_RECURRENT_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_RECURRENT_PLAN_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/recurrent_arrays.h"
#include "c/ops/plans/recurrent_attributes.h"

namespace backtape::internal {

inline constexpr const char* kScalarLengthComplaint =
    "but must have an element for each row; as a scalar it can only be -1, for no padding";

struct RecurrentPlan {
  RecurrentPlan(const KernelCall& call, RecurrentCell cell, bool is_backward);

  // If so, no output has elements.
  bool is_empty() const { return batch == 0 || width == 0; }

  // The token that a row takes after `step` others. From its `length` on, these are its padding.
  BACKTAPE_HOST_DEVICE int64_t Token(int64_t row, int64_t step, int64_t length) const {
    const int64_t position = reverse && step < length ? length - 1 - step : step;
    return time_first ? position * batch + row : row * steps + position;
  }

  RecurrentCell cell;
  bool reverse, time_first;
  int64_t batch, steps, width;
  // The rows of each weight.
  int64_t weight_rows;
  // Positions among the call's inputs.
  size_t weight_hh_input, lengths_input;
};

// Some blocks of the rows of `weight_ih`, and the blocks of `gates` that get their product with x.
struct InputProjection {
  int64_t first_weight_block, first_gate_block, blocks;
};
absl::Span<const InputProjection> InputProjections(RecurrentCell cell);

template <typename T>
ArrayOrScalar<T> ArrayOrScalarInput(const KernelCall& call, size_t i) {
  return {call.input_data<T>(i), call.input(i).rank() == 0};
}

// These two leave the arrays that go by slot to the kernel.

template <typename T>
RecurrentForwardArrays<T> ForwardArraysOf(const KernelCall& call, const RecurrentPlan& plan) {
  RecurrentForwardArrays<T> arrays = {
      .is_lstm = plan.cell.is_lstm(),
      .width = plan.width,
      .bias_ih = ArrayOrScalarInput<T>(call, RecurrentCell::kBiasIh),
      .bias_hh = ArrayOrScalarInput<T>(call, RecurrentCell::kBiasHh),
      .y = call.output_data<T>(RecurrentCell::kY),
      .gates = call.output_data<T>(plan.cell.gates_output())};
  for (size_t s = 0; s < plan.cell.states; ++s) {
    arrays.previous[s] = call.output_data<T>(plan.cell.previous_output(s));
  }
  return arrays;
}

template <typename T>
RecurrentBackwardArrays<T> BackwardArraysOf(const KernelCall& call, const RecurrentPlan& plan) {
  const auto upstream = [&](size_t output) {
    return ArrayOrScalarInput<T>(call, RecurrentCell::kUpstream + output);
  };
  RecurrentBackwardArrays<T> arrays = {
      .is_lstm = plan.cell.is_lstm(),
      .width = plan.width,
      .gates = call.input_data<T>(RecurrentCell::kSavedGates),
      .carried = call.input_data<T>(RecurrentCell::kSavedCarried),
      .dy = upstream(RecurrentCell::kY),
      .dgates = upstream(plan.cell.gates_output()),
      .total_dgates = call.output_data<T>(RecurrentCell::kOfGates)};
  for (size_t s = 0; s < plan.cell.states; ++s) {
    arrays.dprevious[s] = upstream(plan.cell.previous_output(s));
  }
  return arrays;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_RECURRENT_PLAN_H_
