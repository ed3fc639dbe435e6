#include "c/ops/recurrent_ops.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/ops/plans/recurrent_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

using Cell = RecurrentCell;

struct RecurrentSizes {
  Shape Sequence(int64_t features) const { return {outer, inner, features}; }
  Shape State() const { return {batch, width}; }

  // The shape of the forward op's output i.
  Shape Output(size_t i) const {
    if (cell.is_final_output(i)) return State();
    return Sequence(i == cell.gates_output() ? kGateBlocks * width : width);
  }

  Cell cell;
  // The first two axes of a sequence, one of which is the batch.
  int64_t outer, inner;
  int64_t batch, width;
};

absl::Status RequireShapeOrScalar(const ShapeCall& call, size_t input, const Shape& shape) {
  if (call.input(input).rank() == 0 || call.input(input).shape() == shape) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have the shape ", shape.ToString());
}

// Checks what both ops have: a sequence in the first input, `weight_hh`, `lengths`, and one dtype.
absl::StatusOr<RecurrentSizes> CheckRecurrence(const ShapeCall& call, Cell cell, size_t weight_hh,
                                               size_t lengths) {
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    if (i != lengths) BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, i));
  }
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 3));
  const Shape& weight = call.input(weight_hh).shape();
  if (weight.size() != 2 || weight[0] != cell.weight_blocks * weight[1]) {
    return InvalidArgument(call.Describe(weight_hh), " must be [", cell.weight_blocks,
                           " * width, width]");
  }
  const Shape& sequence = call.input(0).shape();
  const int64_t batch = sequence[RecurrentAttributes(call.attributes()).batch_axis()];
  BACKTAPE_RETURN_IF_ERROR(RequireShapeOrScalar(call, lengths, {batch}));
  return RecurrentSizes{cell, sequence[0], sequence[1], batch, weight[1]};
}

absl::Status RecurrentShape(Cell cell, const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const RecurrentSizes sizes,
                            CheckRecurrence(call, cell, Cell::kWeightHh, Cell::kLengths));
  const int64_t rows = cell.weight_blocks * sizes.width;
  const Shape weight_ih = {rows, call.input(Cell::kX).shape().back()};
  if (call.input(Cell::kWeightIh).shape() != weight_ih) {
    return InvalidArgument(call.Describe(Cell::kWeightIh), " must have the shape ",
                           weight_ih.ToString(), " to go with ", call.Describe(Cell::kX), " and ",
                           call.Describe(Cell::kWeightHh));
  }
  BACKTAPE_RETURN_IF_ERROR(RequireShapeOrScalar(call, Cell::kBiasIh, {rows}));
  BACKTAPE_RETURN_IF_ERROR(RequireShapeOrScalar(call, Cell::kBiasHh, {rows}));
  for (size_t s = 0; s < cell.states; ++s) {
    BACKTAPE_RETURN_IF_ERROR(RequireShapeOrScalar(call, Cell::kInitial + s, sizes.State()));
  }
  for (size_t i = 0; i < cell.num_outputs(); ++i) {
    call.SetOutput(i, call.input(0).dtype(), sizes.Output(i));
  }
  return absl::OkStatus();
}

absl::Status RecurrentGradShape(Cell cell, const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const RecurrentSizes sizes,
                            CheckRecurrence(call, cell, Cell::kSavedWeightHh, Cell::kSavedLengths));
  const Shape gates = sizes.Output(cell.gates_output());
  const Shape carried = sizes.Sequence(sizes.width);
  if (call.input(Cell::kSavedGates).shape() != gates ||
      call.input(Cell::kSavedCarried).shape() != carried) {
    return InvalidArgument(call.Describe(Cell::kSavedGates), " and ",
                           call.Describe(Cell::kSavedCarried), " must have the shapes ",
                           gates.ToString(), " and ", carried.ToString());
  }
  for (size_t i = 0; i < cell.num_outputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireShapeOrScalar(call, Cell::kUpstream + i, sizes.Output(i)));
  }
  call.SetOutput(Cell::kOfGates, call.input(0).dtype(), gates);
  for (size_t s = 0; s < cell.states; ++s) {
    call.SetOutput(Cell::kOfInitial + s, call.input(0).dtype(), sizes.State());
  }
  return absl::OkStatus();
}

constexpr const char* kStateNames[] = {"h", "c"};

InputDef FloatArgument(std::string name, std::string summary) {
  return {.name = std::move(name), .dtypes = kFloatTypes, .summary = std::move(summary)};
}

InputDef OptionalFloatArgument(std::string name, const std::string& summary) {
  InputDef input = FloatArgument(std::move(name), summary + " A scalar fills that shape.");
  input.default_value = 0.0;
  return input;
}

InputDef LengthsArgument() {
  return {.name = "lengths",
          .dtypes = kIndexTypes,
          .summary = "How many steps each row has, as [batch], or the scalar -1 for all.",
          .default_value = kNoLengths};
}

const OpDef& DefineRecurrent(Cell cell, const char* name, const char* summary) {
  const std::string rows = absl::StrCat("as [", cell.weight_blocks, " * width");
  OpSchema schema = {
      .name = name,
      .summary = summary,
      .inputs = {FloatArgument("x", "The sequences, as [batch, steps, inputs]."),
                 FloatArgument("weight_ih", "The input's weights, " + rows + ", inputs]."),
                 FloatArgument("weight_hh", "The state's weights, " + rows + ", width]."),
                 OptionalFloatArgument("bias_ih", "The input's biases, " + rows + "]."),
                 OptionalFloatArgument("bias_hh", "The state's biases, " + rows + "]."),
                 LengthsArgument()},
      .attributes = RecurrentAttributes::Schema(),
      .shape_rule = [cell](const ShapeCall& call) { return RecurrentShape(cell, call); },
      .kinks = "Padding gives zeros and gets no gradient, whatever it holds.",
  };
  schema.outputs.resize(cell.num_outputs());
  schema.outputs[Cell::kY] = "y";
  schema.outputs[cell.gates_output()] = "gates";
  for (size_t s = 0; s < cell.states; ++s) {
    const std::string state = kStateNames[s];
    schema.inputs.push_back(
        OptionalFloatArgument(state + "0", "The first " + state + ", as [batch, width]."));
    schema.outputs[Cell::kFinal + s] = state;
    schema.outputs[cell.previous_output(s)] = "previous_" + state;
  }
  return DefineOp(std::move(schema));
}

const OpDef& DefineRecurrentGrad(Cell cell, const OpSchema& forward) {
  OpSchema schema = {
      .name = forward.name + "Grad",
      .summary = "The whole gradients of the gates and the first states of " + forward.name + ".",
      .inputs = {FloatArgument("gates", "What went into each step's activations."),
                 FloatArgument(forward.outputs.back(), "That state before each step."),
                 forward.inputs[Cell::kWeightHh], LengthsArgument()},
      .attributes = RecurrentAttributes::Schema(),
      .outputs = {"total_dgates"},
      .shape_rule = [cell](const ShapeCall& call) { return RecurrentGradShape(cell, call); },
      .helper = true,
  };
  for (const std::string& output : forward.outputs) {
    schema.inputs.push_back(
        OptionalFloatArgument("d" + output, "The gradient of `" + output + "`, in its shape."));
    schema.linearity.inputs.push_back("d" + output);
  }
  for (size_t s = 0; s < cell.states; ++s) {
    schema.outputs.push_back("d" + forward.inputs[Cell::kInitial + s].name);
  }
  return DefineOp(std::move(schema));
}

const OpDef& LstmOp() {
  static const OpDef& op = DefineRecurrent(
      kLstmCell, "Lstm",
      "One layer and direction of PyTorch's LSTM. The outputs after `c` serve its gradient.");
  return op;
}

const OpDef& GruOp() {
  static const OpDef& op = DefineRecurrent(
      kGruCell, "Gru",
      "One layer and direction of PyTorch's GRU. The outputs after `h` serve its gradient.");
  return op;
}

const OpDef& LstmGradOp() {
  static const OpDef& op = DefineRecurrentGrad(kLstmCell, LstmOp().schema());
  return op;
}

const OpDef& GruGradOp() {
  static const OpDef& op = DefineRecurrentGrad(kGruCell, GruOp().schema());
  return op;
}

Operand GivenOr(const Tensor& given, int64_t otherwise) {
  return given.is_null() ? Operand(otherwise) : Operand(given);
}

}  // namespace

OpList RecurrentOps() { return {&LstmOp(), &LstmGradOp(), &GruOp(), &GruGradOp()}; }

absl::Status RunRecurrentGrad(RecurrentCell cell, absl::Span<const Operand> inputs,
                              RecurrentAttributes attributes, absl::Span<Tensor> outputs) {
  return RunOp(cell.is_lstm() ? LstmGradOp() : GruGradOp(), inputs, attributes.Encode(), outputs);
}

}  // namespace internal

LstmResult Lstm(Operand x, Operand weight_ih, Operand weight_hh, const LstmOptions& options) {
  using internal::GivenOr;
  Tensor outputs[internal::kLstmCell.num_outputs()];
  // The outputs carry any error.
  RunOp(internal::LstmOp(),
        {std::move(x), std::move(weight_ih), std::move(weight_hh), GivenOr(options.bias_ih, 0),
         GivenOr(options.bias_hh, 0), GivenOr(options.lengths, internal::kNoLengths),
         GivenOr(options.h0, 0), GivenOr(options.c0, 0)},
        internal::RecurrentAttributes(options.reverse, options.time_first).Encode(),
        absl::MakeSpan(outputs))
      .IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

GruResult Gru(Operand x, Operand weight_ih, Operand weight_hh, const GruOptions& options) {
  using internal::GivenOr;
  Tensor outputs[internal::kGruCell.num_outputs()];
  // The outputs carry any error.
  RunOp(internal::GruOp(),
        {std::move(x), std::move(weight_ih), std::move(weight_hh), GivenOr(options.bias_ih, 0),
         GivenOr(options.bias_hh, 0), GivenOr(options.lengths, internal::kNoLengths),
         GivenOr(options.h0, 0)},
        internal::RecurrentAttributes(options.reverse, options.time_first).Encode(),
        absl::MakeSpan(outputs))
      .IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1])};
}

}  // namespace backtape
