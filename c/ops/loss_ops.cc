#include "c/ops/loss_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/plans/loss_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status CheckCrossEntropyLabels(const ShapeCall& call, const Shape& examples,
                                     int64_t ignore_index) {
  if (kIndexTypes.Contains(call.input(1).dtype())) {
    if (call.input(1).shape() == examples) return absl::OkStatus();
    return InvalidArgument(call.Describe(1), " holds class indices, so it must have the shape of ",
                           call.Describe(0), " without its last axis");
  }
  if (ignore_index != kDefaultIgnoreIndex) {
    return InvalidArgument("`ignore_index` is for class indices, but ", call.Describe(1),
                           " holds probabilities");
  }
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  if (call.input(1).shape() == call.input(0).shape()) return absl::OkStatus();
  return InvalidArgument(call.Describe(1), " holds probabilities, so it must have the shape of ",
                         call.Describe(0), "; class indices are integers, with one axis fewer");
}

absl::Status ReducedCrossEntropyShape(const ShapeCall& call) {
  const CrossEntropyAttributes attributes(call.attributes());
  const bool is_fraction = attributes.label_smoothing >= 0 && attributes.label_smoothing <= 1;
  if (!is_fraction) {
    return InvalidArgument("`label_smoothing` is ", attributes.label_smoothing,
                           ", but must be from 0 to 1");
  }
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  const AbstractTensorHandle& logits = call.input(0);
  const Shape examples = Sizes(logits.shape(), 0, logits.rank() - 1);
  BACKTAPE_RETURN_IF_ERROR(CheckCrossEntropyLabels(call, examples, attributes.ignore_index));
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 2));
  if (call.input(2).rank() != 0 && call.input(2).shape() != Shape{logits.shape().back()}) {
    return InvalidArgument(call.Describe(2), " must be a scalar, or have one weight per class of ",
                           call.Describe(0), ", whose classes lie along the last axis");
  }
  const bool is_reduced = attributes.reduction != LossReduction::kNone;
  call.SetOutput(0, logits.dtype(), is_reduced ? Shape() : examples);
  call.SetOutput(1, logits.dtype(), logits.shape());
  call.SetOutput(2, logits.dtype(), Shape());
  return absl::OkStatus();
}

const OpDef& CrossEntropyOp() {
  static const OpDef& op = DefineOp({
      .name = "CrossEntropy",
      .summary = "The reduced sums of -class_weights * labels * LogSoftmax(logits); each sum's "
                 "gradient; and the total weight of the class indices, or the number of examples.",
      .inputs = {{.name = "logits",
                  .dtypes = kFloatTypes,
                  .summary = "Logits with the classes along the last axis; -inf masks a class."},
                 {.name = "labels",
                  .dtypes = kIndexTypes | kFloatTypes,
                  .summary = "A class index for each example, or a probability for each logit."},
                 {.name = "class_weights",
                  .dtypes = kFloatTypes,
                  .summary = "A vector with a weight for each class, or a scalar for them all.",
                  .default_value = 1.0}},
      .attributes = CrossEntropyAttributes::Schema(),
      .outputs = {"loss", "backprop", "total_weight"},
      .shape_rule = ReducedCrossEntropyShape,
      .kinks = "0 for an ignored example, and for a logit of -inf in a class that has no weight.",
  });
  return op;
}

// Checks the arguments that both ops of CTC start with, and gives the size of the batch.
absl::StatusOr<int64_t> CheckCtc(const ShapeCall& call) {
  const CtcAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, kCtcLogits, 3));
  const Shape& logits = call.input(kCtcLogits).shape();
  if (attributes.blank_index < -logits[2] || attributes.blank_index >= logits[2]) {
    return InvalidArgument("`blank_index` is ", attributes.blank_index, ", but ",
                           call.Describe(kCtcLogits), " has ", logits[2], " classes");
  }
  const int64_t batch = logits[attributes.batch_axis()];
  for (const size_t input : {kCtcLabels, kCtcLogitLength, kCtcLabelLength}) {
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, input, input == kCtcLabels ? 2 : 1));
    if (call.input(input).shape()[0] == batch) continue;
    return InvalidArgument(call.Describe(input), " must have an entry for each of the ", batch,
                           " sequences of ", call.Describe(kCtcLogits),
                           ", as `logits_time_major` is ",
                           attributes.logits_time_major ? "true" : "false");
  }
  // Far beyond any memory, and low enough that the kernels' sizes cannot overflow.
  constexpr double kMaxCells = 0x1p50;
  const int64_t frames = logits[attributes.frame_axis()];
  const int64_t labels = std::min(call.input(kCtcLabels).shape()[1], frames);
  if (static_cast<double>(batch * frames) * static_cast<double>(labels) > kMaxCells) {
    return InvalidArgument(call.Describe(kCtcLogits), " and ", call.Describe(kCtcLabels),
                           " make more than 2^50 pairs of a frame and a label");
  }
  return batch;
}

absl::Status CtcLossShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const int64_t batch, CheckCtc(call));
  const AbstractTensorHandle& logits = call.input(kCtcLogits);
  call.SetOutput(0, logits.dtype(), {batch});
  call.SetOutput(1, logits.dtype(), logits.shape());
  return absl::OkStatus();
}

absl::Status CtcLossDerivativeShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckCtc(call).status());
  if (call.num_inputs() > kCtcDirections + kMaxCtcDirections) {
    return InvalidArgument("CtcLoss has no derivatives beyond order ", kMaxCtcDirections + 1,
                           ", so there can be at most ", kMaxCtcDirections, " `directions`");
  }
  for (size_t i = kCtcDirections; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, kCtcLogits, i));
  }
  return SameAsFirstInput(call);
}

// Puts the arguments that both ops have into `schema`.
const OpDef& DefineCtc(OpSchema schema) {
  schema.inputs.insert(
      schema.inputs.begin(),
      {{.name = "logits",
        .dtypes = kFloatTypes,
        .summary = "Logits of rank 3 with the classes along the last axis; -inf masks a class."},
       {.name = "labels",
        .dtypes = kIndexTypes,
        .summary = "Classes other than the blank, as [batch, any width]."},
       {.name = "logit_length",
        .dtypes = kIndexTypes,
        .summary = "For each sequence, the number of frames before its padding."},
       {.name = "label_length",
        .dtypes = kIndexTypes,
        .summary = "For each sequence, the number of labels before its padding."}});
  schema.attributes = CtcAttributes::Schema();
  return DefineOp(std::move(schema));
}

const OpDef& CtcLossOp() {
  static const OpDef& op = DefineCtc({
      .name = "CtcLoss",
      .summary = "Per sequence, -log of the probability that its frames spell its labels, and its "
                 "gradient.",
      .outputs = {"loss", "backprop"},
      .shape_rule = CtcLossShape,
      .kinks =
          "0 for padding, and where the loss is infinite. Orders above the fifth are an error.",
  });
  return op;
}

const OpDef& CtcLossDerivativeOp() {
  static const OpDef& op = DefineCtc({
      .name = "CtcLossDerivative",
      .summary = "The gradient of CtcLoss, differentiated along each of the directions.",
      .inputs = {{.name = "directions",
                  .dtypes = kFloatTypes,
                  .is_list = true,
                  .summary = "Up to 4 tensors with the dtype and shape of `logits`."}},
      .outputs = {"output"},
      .shape_rule = CtcLossDerivativeShape,
      .linearity = LinearInEach({"directions"}),
      .helper = true,
  });
  return op;
}

// The first of an op's outputs. The others are by-products for its gradient.
template <size_t kOutputs>
Tensor FirstOutput(const OpDef& op, absl::Span<const Operand> inputs, Attributes attributes) {
  Tensor outputs[kOutputs];
  // The outputs carry any error.
  RunOp(op, inputs, attributes, absl::MakeSpan(outputs)).IgnoreError();
  return std::move(outputs[0]);
}

}  // namespace

OpList LossOps() { return {&CrossEntropyOp(), &CtcLossOp(), &CtcLossDerivativeOp()}; }

Tensor CtcLossDerivative(Operand logits, Operand labels, Operand logit_length, Operand label_length,
                         absl::Span<const Tensor> directions, const CtcAttributes& attributes) {
  return CatchOutOfMemory([&] {
    PooledVector<Operand> inputs;
    for (Operand* input : {&logits, &labels, &logit_length, &label_length}) {
      inputs.push_back(std::move(*input));
    }
    for (const Tensor& direction : directions) inputs.emplace_back(direction);
    return RunOp(CtcLossDerivativeOp(), inputs, attributes.Encode());
  });
}

}  // namespace internal

Tensor CrossEntropy(Operand logits, Operand labels, const CrossEntropyOptions& options) {
  const internal::CrossEntropyAttributes attributes(options.ignore_index, options.label_smoothing,
                                                    options.reduction);
  const Tensor& weights = options.class_weights;
  return internal::FirstOutput<3>(
      internal::CrossEntropyOp(),
      {std::move(logits), std::move(labels), weights.is_null() ? Operand(1) : Operand(weights)},
      attributes.Encode());
}

Tensor SigmoidCrossEntropy(Operand logits, Operand labels) {
  return SigmoidCrossEntropy(std::move(logits), std::move(labels), 1);
}

Tensor Huber(Operand predictions, Operand labels) {
  return Huber(std::move(predictions), std::move(labels), 1);
}

Tensor CtcLoss(Operand logits, Operand labels, Operand logit_length, Operand label_length,
               const CtcOptions& options) {
  const internal::CtcAttributes attributes(options.logits_time_major, options.blank_index);
  return internal::FirstOutput<2>(
      internal::CtcLossOp(),
      {std::move(logits), std::move(labels), std::move(logit_length), std::move(label_length)},
      attributes.Encode());
}

}  // namespace backtape
