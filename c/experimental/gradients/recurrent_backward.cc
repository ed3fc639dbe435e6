// The backward op is linear in its upstream gradients, and its transpose carries tangents forward
// through the steps. So those tangents are the gradients of its upstream inputs. The gradients of
// the saved gates and state are, for each token on its own, the second derivatives of its step,
// between the tangents that enter the step and the upstream gradients that reach it.

#include "c/experimental/gradients/recurrent_backward.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/recurrent_cells.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/whole_list.h"

namespace backtape::internal {
namespace {

// Cuts sequences into their steps and joins them again.
class Timeline {
 public:
  explicit Timeline(const SavedRecurrence& saved)
      : axis_(saved.attributes.time_axis()),
        steps_(saved.gates.size(axis_)),
        reverse_(saved.attributes.reverse),
        real_tokens_(saved.RealTokens()) {
    if (!real_tokens_.is_null()) real_rows_ = Cut(real_tokens_);
  }

  int64_t steps() const { return steps_; }
  // A reversed row first passes through its padding, which leaves its states alone.
  int64_t PositionOf(int64_t step) const { return reverse_ ? steps_ - 1 - step : step; }

  Tensor Clean(Tensor sequence) const { return WithoutPadding(std::move(sequence), real_tokens_); }

  std::vector<Tensor> Cut(Tensor sequence) const {
    std::vector<Tensor> parts = WholeList(Unpack(std::move(sequence), steps_, axis_));
    // Too many steps give one tensor, with the error.
    parts.resize(steps_, Tensor(parts.front()));
    return parts;
  }
  Tensor Join(absl::Span<const Tensor> parts) const { return Clean(Pack(parts, axis_)); }

  // Sets `state` to `next` in the rows that have a token at this position.
  void Advance(int64_t position, Tensor next, Tensor& state) const {
    state = real_rows_.empty() ? std::move(next)
                               : SelectV2(real_rows_[position], std::move(next), std::move(state));
  }

 private:
  int axis_;
  int64_t steps_;
  bool reverse_;
  Tensor real_tokens_;
  std::vector<Tensor> real_rows_;
};

// A gradient that may be null or a scalar, in the shape that it stands for.
Tensor FilledOut(const Tensor& gradient, const Shape& shape, DType dtype) {
  if (gradient.is_null()) return Zeros(shape, dtype);
  return gradient.rank() == 0 ? Fill(shape, gradient) : gradient;
}

Shape StateShapeOf(const SavedRecurrence& saved) {
  return {saved.gates.size(saved.attributes.batch_axis()), saved.weight_hh.size(1)};
}

// The tangent of each output of the forward op. `first` has those that are added to the gates, and
// those of the first states.
std::vector<Tensor> CarryTangents(const SavedRecurrence& saved, const Timeline& timeline,
                                  const StepDerivatives& derivatives,
                                  absl::Span<const Tensor> first) {
  const RecurrentCell cell = saved.cell;
  const DType dtype = saved.gates.dtype();
  const Shape shape = StateShapeOf(saved);
  std::vector<Tensor> gates = timeline.Cut(
      timeline.Clean(FilledOut(first[RecurrentCell::kOfGates], saved.gates.shape(), dtype)));
  std::vector<Tensor> y(timeline.steps());
  Tensor states[kLstmCell.states];
  std::vector<Tensor> slopes[kLstmCell.states];
  std::vector<Tensor> previous[kLstmCell.states];
  for (size_t s = 0; s < cell.states; ++s) {
    states[s] = FilledOut(first[RecurrentCell::kOfInitial + s], shape, dtype);
    slopes[s] = timeline.Cut(Pack(derivatives.slopes(s), 2));
    previous[s].resize(timeline.steps());
  }

  for (int64_t step = 0; step < timeline.steps(); ++step) {
    const int64_t t = timeline.PositionOf(step);
    Tensor hidden = MatMul(states[0], saved.weight_hh, false, true);
    if (!cell.is_lstm()) hidden = Pad(std::move(hidden), {{0, 0}, {shape[1], 0}});
    gates[t] = std::move(gates[t]) + std::move(hidden);
    const Tensor entering = Reshape(ConcatV2({gates[t], states[cell.carried()]}, 1),
                                    {shape[0], kStepArguments, shape[1]});
    for (size_t s = 0; s < cell.states; ++s) {
      previous[s][t] = states[s];
      timeline.Advance(t, Sum(std::move(slopes[s][t]) * entering, 1), states[s]);
    }
    y[t] = states[0];
  }

  std::vector<Tensor> tangents(cell.num_outputs());
  tangents[RecurrentCell::kY] = timeline.Join(y);
  tangents[cell.gates_output()] = timeline.Join(gates);
  for (size_t s = 0; s < cell.states; ++s) {
    tangents[RecurrentCell::kFinal + s] = std::move(states[s]);
    tangents[cell.previous_output(s)] = timeline.Join(previous[s]);
  }
  return tangents;
}

// For each token, the gradients of the states that its step gives, which the backward op does not
// keep. `upstream` and `total_dgates` are that op's.
StateTensors GradientsAfterSteps(const SavedRecurrence& saved, const Timeline& timeline,
                                 const StepDerivatives& derivatives,
                                 absl::Span<const Tensor> upstream, const Tensor& total_dgates) {
  const RecurrentCell cell = saved.cell;
  const DType dtype = saved.gates.dtype();
  const auto sequence = [&](size_t output) {
    return timeline.Clean(FilledOut(upstream[output], saved.carried.shape(), dtype));
  };
  const std::vector<Tensor> dy = timeline.Cut(sequence(RecurrentCell::kY));
  StateTensors states;
  // All that reaches the states before a step, except what the carried one gets directly.
  std::vector<Tensor> indirect[kLstmCell.states];
  std::vector<Tensor> slopes[kLstmCell.states];
  std::vector<Tensor> after[kLstmCell.states];
  for (size_t s = 0; s < cell.states; ++s) {
    states[s] = FilledOut(upstream[RecurrentCell::kFinal + s], StateShapeOf(saved), dtype);
    Tensor reaching = sequence(cell.previous_output(s));
    if (s == 0) reaching += MultiplyTokens(saved.HiddenGates(total_dgates), saved.weight_hh);
    indirect[s] = timeline.Cut(std::move(reaching));
    slopes[s] = timeline.Cut(derivatives.slopes(s).back());
    after[s].resize(timeline.steps());
  }

  for (int64_t step = timeline.steps() - 1; step >= 0; --step) {
    const int64_t t = timeline.PositionOf(step);
    for (size_t s = 0; s < cell.states; ++s) {
      after[s][t] = s == 0 ? states[s] + dy[t] : states[s];
      indirect[cell.carried()][t] += after[s][t] * slopes[s][t];
    }
    for (size_t s = 0; s < cell.states; ++s) {
      timeline.Advance(t, std::move(indirect[s][t]), states[s]);
    }
  }
  for (size_t s = 0; s < cell.states; ++s) states[s] = timeline.Join(after[s]);
  return states;
}

StepTensors StepArgumentsOf(Tensor gates, Tensor carried) {
  std::vector<Tensor> blocks = WholeList(Split(std::move(gates), kGateBlocks, -1));
  return {std::move(blocks[0]), std::move(blocks[1]), std::move(blocks[2]), std::move(blocks[3]),
          std::move(carried)};
}

}  // namespace

Tensor SavedRecurrence::RealTokens() const {
  if (lengths.rank() == 0 || gates.num_elements() == 0) return {};
  const DeviceScope beside(gates.device());
  const Tensor positions = Range(int64_t{0}, gates.size(attributes.time_axis()));
  const auto along = [](int axis) { return axis == 0 ? Shape({-1, 1, 1}) : Shape({1, -1, 1}); };
  return Reshape(positions, along(attributes.time_axis())) <
         Reshape(Cast(lengths, DType::kInt64), along(attributes.batch_axis()));
}

Tensor SavedRecurrence::HiddenGates(const Tensor& all_gates) const {
  return cell.is_lstm() ? all_gates : Slice(all_gates, {0, 0, weight_hh.size(1)}, {-1, -1, -1});
}

Tensor WithoutPadding(Tensor sequence, const Tensor& real_tokens) {
  return real_tokens.is_null() ? std::move(sequence)
                               : SelectV2(real_tokens, std::move(sequence), 0);
}

Tensor MultiplyTokens(const Tensor& sequence, const Tensor& matrix) {
  const int64_t outer = sequence.size(0);
  const int64_t inner = sequence.size(1);
  return Reshape(MatMul(Reshape(sequence, {outer * inner, matrix.size(0)}), matrix),
                 {outer, inner, matrix.size(1)});
}

RecurrentGradRule::RecurrentGradRule(const ForwardOperation& op, RecurrentCell cell)
    : saved_{cell,
             RecurrentAttributes(op.attrs),
             SavedInput(op, RecurrentCell::kSavedGates),
             SavedInput(op, RecurrentCell::kSavedCarried),
             SavedInput(op, RecurrentCell::kSavedWeightHh),
             SavedInput(op, RecurrentCell::kSavedLengths)},
      total_dgates_(SavedOutput(op, RecurrentCell::kOfGates)) {
  for (size_t i = 0; i < cell.num_outputs(); ++i) {
    upstream_[i] = SavedInput(op, RecurrentCell::kUpstream + i);
  }
}

void RecurrentGradRule::Apply(absl::Span<const Tensor> g, InputMask wanted,
                              absl::Span<Tensor> result) const {
  using Cell = RecurrentCell;
  const auto wants = [wanted](size_t input) { return (wanted & InputBit(input)) != 0; };
  const auto set_of_upstream = [&](size_t output, const Tensor& tangent) {
    const size_t input = Cell::kUpstream + output;
    if (wants(input)) result[input] = SumToShape(tangent, upstream_[output].shape());
  };
  const Cell cell = saved_.cell;
  if (saved_.gates.num_elements() == 0) {
    for (size_t s = 0; s < cell.states; ++s) {
      set_of_upstream(Cell::kFinal + s, g[Cell::kOfInitial + s]);
    }
    return;
  }

  const DeviceScope beside(saved_.gates.device());
  const Timeline timeline(saved_);
  const std::unique_ptr<StepDerivatives> derivatives = DifferentiateSteps(
      cell, StepArgumentsOf(timeline.Clean(saved_.gates), timeline.Clean(saved_.carried)));
  const std::vector<Tensor> tangents = CarryTangents(saved_, timeline, *derivatives, g);
  for (size_t i = 0; i < cell.num_outputs(); ++i) set_of_upstream(i, tangents[i]);

  if (wants(Cell::kSavedWeightHh)) {
    result[Cell::kSavedWeightHh] =
        ProductSummedTo(saved_.weight_hh.shape(), saved_.HiddenGates(total_dgates_),
                        tangents[cell.previous_output(0)], true, false);
  }
  if (wants(Cell::kSavedGates) || wants(Cell::kSavedCarried)) {
    const StepTensors second = derivatives->Second(
        StepArgumentsOf(tangents[cell.gates_output()], tangents.back()),
        GradientsAfterSteps(saved_, timeline, *derivatives, upstream_, total_dgates_));
    result[Cell::kSavedGates] = ConcatV2(absl::MakeConstSpan(second).first(kGateBlocks), -1);
    result[Cell::kSavedCarried] = second.back();
  }
}

}  // namespace backtape::internal
