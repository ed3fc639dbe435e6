// The backward op goes back through the steps, and gives the gradient of every token's gates. Those
// of the input, the weights and the biases are then plain products and sums over all tokens.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "c/core/host_allocator.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/joint_rule.h"
#include "c/experimental/gradients/recurrent_backward.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/join_ops.h"
#include "c/ops/plans/recurrent_attributes.h"
#include "c/ops/recurrent_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"

namespace backtape::internal {
namespace {

// The rule of Lstm and Gru.
class RecurrentRule {
  using Cell = RecurrentCell;

 public:
  RecurrentRule(const ForwardOperation& op, Cell cell)
      : saved_{cell,
               RecurrentAttributes(op.attrs),
               SavedOutput(op, cell.gates_output()),
               SavedOutput(op, cell.previous_output(cell.carried())),
               SavedInput(op, Cell::kWeightHh),
               SavedInput(op, Cell::kLengths)} {
    if (!op.Skips(Cell::kX)) weight_ih_ = SavedInput(op, Cell::kWeightIh);
    if (!op.Skips(Cell::kWeightIh)) x_ = SavedInput(op, Cell::kX);
    if (!op.Skips(Cell::kWeightHh)) previous_h_ = SavedOutput(op, cell.previous_output(0));
    for (const AbstractTensorHandle* input : op.inputs) shapes_.push_back(input->shape());
  }

  void Apply(absl::Span<const Tensor> g, InputMask wanted, absl::Span<Tensor> result) const {
    const auto wants = [wanted](size_t input) { return (wanted & InputBit(input)) != 0; };
    const Cell cell = saved_.cell;
    PooledVector<Operand> inputs;
    for (const Tensor* input :
         {&saved_.gates, &saved_.carried, &saved_.weight_hh, &saved_.lengths}) {
      inputs.emplace_back(*input);
    }
    for (const Tensor& each : g) inputs.push_back(each.is_null() ? Operand(0) : Operand(each));
    Tensor outputs[Cell::kOfInitial + kLstmCell.states];
    // The outputs carry any error.
    RunRecurrentGrad(cell, inputs, saved_.attributes, {outputs, Cell::kOfInitial + cell.states})
        .IgnoreError();
    for (size_t s = 0; s < cell.states; ++s) {
      const size_t i = Cell::kInitial + s;
      if (wants(i)) result[i] = SumToShape(std::move(outputs[Cell::kOfInitial + s]), shapes_[i]);
    }

    const Tensor& of_gates = outputs[Cell::kOfGates];
    if (wants(Cell::kX) || wants(Cell::kWeightIh) || wants(Cell::kBiasIh)) {
      const Tensor of_terms = InputGates(of_gates);
      if (wants(Cell::kX)) result[Cell::kX] = MultiplyTokens(of_terms, weight_ih_);
      if (wants(Cell::kWeightIh)) {
        result[Cell::kWeightIh] =
            ProductSummedTo(shapes_[Cell::kWeightIh], of_terms,
                            WithoutPadding(x_, saved_.RealTokens()), true, false);
      }
      if (wants(Cell::kBiasIh))
        result[Cell::kBiasIh] = SumToShape(of_terms, shapes_[Cell::kBiasIh]);
    }
    if (wants(Cell::kWeightHh) || wants(Cell::kBiasHh)) {
      const Tensor of_terms = saved_.HiddenGates(of_gates);
      if (wants(Cell::kWeightHh)) {
        result[Cell::kWeightHh] =
            ProductSummedTo(shapes_[Cell::kWeightHh], of_terms, previous_h_, true, false);
      }
      // An LSTM only ever uses the sum of its biases.
      if (cell.is_lstm() && wants(Cell::kBiasIh) &&
          shapes_[Cell::kBiasIh] == shapes_[Cell::kBiasHh]) {
        result[Cell::kBiasHh] = result[Cell::kBiasIh];
      } else if (wants(Cell::kBiasHh)) {
        result[Cell::kBiasHh] = SumToShape(of_terms, shapes_[Cell::kBiasHh]);
      }
    }
  }

 private:
  // The blocks of `all_gates` that `weight_ih` feeds, in the order of its rows.
  Tensor InputGates(const Tensor& all_gates) const {
    if (saved_.cell.is_lstm()) return all_gates;
    const int64_t width = saved_.weight_hh.size(1);
    return ConcatV2({Slice(all_gates, {0, 0, width}, {-1, -1, 2 * width}),
                     Slice(all_gates, {0, 0, 0}, {-1, -1, width})},
                    -1);
  }

  SavedRecurrence saved_;
  Tensor x_, weight_ih_, previous_h_;
  PooledVector<Shape> shapes_;
};

template <typename Rule, size_t kInputs, size_t kOutputs>
class RecurrentGradient final : public JointGradient<kInputs, kOutputs> {
  using Base = JointGradient<kInputs, kOutputs>;

 public:
  RecurrentGradient(const ForwardOperation& op, RecurrentCell cell) : Base(op), rule_(op, cell) {}

 private:
  typename Base::Gradients Apply(typename Base::Upstream g) const override {
    InputMask wanted = 0;
    for (size_t i = 0; i < kInputs; ++i) wanted |= this->Wants(i) ? InputBit(i) : 0;
    typename Base::Gradients result;
    rule_.Apply(g, wanted, absl::MakeSpan(result));
    return result;
  }

  const Rule rule_;
};

template <const RecurrentCell& kCell>
GradientFunction* RecurrentRegisterer(const ForwardOperation& op) {
  return new RecurrentGradient<RecurrentRule, RecurrentCell::kInitial + kCell.states,
                               kCell.num_outputs()>(op, kCell);
}

template <const RecurrentCell& kCell>
GradientFunction* RecurrentGradRegisterer(const ForwardOperation& op) {
  return new RecurrentGradient<RecurrentGradRule, RecurrentCell::kUpstream + kCell.num_outputs(),
                               RecurrentCell::kOfInitial + kCell.states>(op, kCell);
}

}  // namespace

absl::Status RegisterRecurrentGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Lstm", RecurrentRegisterer<kLstmCell>},
                                    {"LstmGrad", RecurrentGradRegisterer<kLstmCell>},
                                    {"Gru", RecurrentRegisterer<kGruCell>},
                                    {"GruGrad", RecurrentGradRegisterer<kGruCell>},
                                });
}

}  // namespace backtape::internal
