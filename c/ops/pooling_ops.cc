#include "c/ops/pooling_ops.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/pooling_attributes.h"
#include "c/ops/plans/pooling_plan.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/window_placement.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

struct PoolingWords {
  const char* name;
  // The argument that gives the shape of the tensor that is pooled.
  const char* pooled;
  const char* summary;
};

// In the order of `PoolingOp`.
constexpr PoolingWords kPoolingWords[] = {
    {"MaxPool", "input", "The greatest element of each window"},
    {"MaxPoolGrad", "orig_input",
     "Adds each element of `grad` where its window of `orig_input` is greatest"},
    {"MaxPoolGradGrad", "orig_input",
     "The element of `grad` where each window of `orig_input` is greatest"},
    {"AvgPool", "value", "The mean of each window"},
    {"AvgPoolGrad", "orig_input_shape", "Spreads each element of `grad` evenly over its window"}};

absl::Status PoolingShape(const ShapeCall& call, PoolingOp op) {
  using enum PoolingOp;
  BACKTAPE_RETURN_IF_ERROR(PoolingAttributes::Check(call.attributes(), op));
  BACKTAPE_ASSIGN_OR_RETURN(const PoolingPlan plan,
                            PlanPooling(call, op, kPoolingWords[static_cast<size_t>(op)].pooled));
  Shape result = OutputShape(plan.window, plan.channels);
  if (op == kAverageGrad) {
    BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 0, result));
    result = PoolingAttributes::InputShapeOf(call.attributes());
  } else if (op == kMaxGrad || op == kMaxGradGrad) {
    // The result has the shape of input `like`, and `grad` has that of the other.
    const size_t like = op == kMaxGrad ? 0 : 1;
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
    BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 1, result));
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1 - like, 2));
    result = call.input(like).shape();
  }
  call.SetOutput(0, call.input(0).dtype(), result);
  return absl::OkStatus();
}

const OpDef& DefinePooling(PoolingOp op, bool is_adaptive) {
  using enum PoolingOp;
  const PoolingWords& words = kPoolingWords[static_cast<size_t>(op)];
  OpSchema schema = {
      .name = absl::StrCat(is_adaptive ? "Adaptive" : "", words.name),
      .summary = absl::StrCat(words.summary,
                              is_adaptive ? ", with windows that follow from `output_size`." : "."),
      .attributes = PoolingAttributes::Schema(op, is_adaptive),
      .outputs = {"output"},
      .shape_rule = [op](const ShapeCall& call) { return PoolingShape(call, op); },
      .helper = op != kMax && op != kAverage};
  const auto add_input = [&](const char* name, const char* summary) {
    schema.inputs.push_back({.name = name, .dtypes = kFloatTypes, .summary = summary});
  };
  if (!schema.helper) {
    add_input(words.pooled, "A batch, with one to three spatial axes and then the channels.");
  } else if (op == kAverageGrad) {
    add_input("grad", "The gradient of the pooling's result.");
  } else {
    add_input("orig_input", "The tensor that was pooled.");
    add_input("orig_output", "The pooling's result for that tensor.");
    add_input("grad", op == kMaxGrad ? "A gradient with the shape of `orig_output`."
                                     : "A gradient with the shape of `orig_input`.");
  }
  if (op == kMax) {
    schema.kinks = "A tie goes to the first in row-major order; a NaN wins.";
  } else {
    schema.linearity = LinearIn({schema.inputs.back().name});
  }
  return DefineOp(std::move(schema));
}

// The ops with sliding windows, and then the adaptive ones.
using PoolingTable = std::array<std::array<const OpDef*, std::size(kPoolingWords)>, 2>;

const PoolingTable& AllPoolings() {
  static const PoolingTable table = [] {
    PoolingTable ops;
    for (size_t row = 0; row < ops.size(); ++row) {
      for (size_t op = 0; op < ops[row].size(); ++op) {
        ops[row][op] = &DefinePooling(static_cast<PoolingOp>(op), /*is_adaptive=*/row == 1);
      }
    }
    return ops;
  }();
  return table;
}

const OpDef& PoolingOpDef(PoolingOp op, bool is_adaptive) {
  return *AllPoolings()[is_adaptive ? 1 : 0][static_cast<size_t>(op)];
}

Tensor RunPooling(const PoolingAttributes& attributes, PoolingOp op,
                  absl::Span<const Operand> inputs, const Shape& input_shape = {}) {
  return CatchOutOfMemory([&] {
    return RunOp(PoolingOpDef(op, attributes.is_adaptive), inputs,
                 attributes.Encode(input_shape).Select(op, attributes.is_adaptive));
  });
}

// `output_size` may have any length, which the op checks.
Tensor RunAdaptivePooling(PoolingOp op, const Operand& input, const IntList& output_size) {
  return CatchOutOfMemory(
      [&] { return RunOp(PoolingOpDef(op, /*is_adaptive=*/true), {&input, 1}, {output_size}); });
}

template <size_t kRank, typename Options>
Pooling PoolingWith(std::array<int64_t, kRank> window, const Options& options) {
  return {{ToWindowSteps(window),
           {kRank, options.strides.value_or(window), options.padding, options.explicit_paddings,
            options.dilations},
           options.ceil_mode,
           options.count_include_pad}};
}

}  // namespace

OpList PoolingOps() {
  OpList ops;
  for (const auto& row : AllPoolings()) {
    for (const OpDef* op : row) ops.push_back(op);
  }
  return ops;
}

Tensor Pooling::Max(Operand input) const {
  return RunPooling(attributes, PoolingOp::kMax, {&input, 1});
}

Tensor Pooling::MaxGrad(Operand input, Operand output, Operand grad) const {
  return RunPooling(attributes, PoolingOp::kMaxGrad,
                    {std::move(input), std::move(output), std::move(grad)});
}

Tensor Pooling::MaxGradGrad(Operand input, Operand output, Operand grad) const {
  return RunPooling(attributes, PoolingOp::kMaxGradGrad,
                    {std::move(input), std::move(output), std::move(grad)});
}

Tensor Pooling::Average(Operand input) const {
  return RunPooling(attributes, PoolingOp::kAverage, {&input, 1});
}

Tensor Pooling::AverageGrad(const Shape& input_shape, Operand grad) const {
  return RunPooling(attributes, PoolingOp::kAverageGrad, {&grad, 1}, input_shape);
}

}  // namespace internal

Tensor MaxPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options) {
  return internal::PoolingWith(window, options).Max(std::move(input));
}

Tensor MaxPool1D(Operand input, int64_t window, const PoolOptions1D& options) {
  return internal::PoolingWith(std::array{window}, options).Max(std::move(input));
}

Tensor MaxPool3D(Operand input, std::array<int64_t, 3> window, const PoolOptions3D& options) {
  return internal::PoolingWith(window, options).Max(std::move(input));
}

Tensor AvgPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options) {
  return internal::PoolingWith(window, options).Average(std::move(input));
}

Tensor AvgPool1D(Operand input, int64_t window, const PoolOptions1D& options) {
  return internal::PoolingWith(std::array{window}, options).Average(std::move(input));
}

Tensor AvgPool3D(Operand input, std::array<int64_t, 3> window, const PoolOptions3D& options) {
  return internal::PoolingWith(window, options).Average(std::move(input));
}

Tensor AdaptiveMaxPool(Operand input, const IntList& output_size) {
  return internal::RunAdaptivePooling(internal::PoolingOp::kMax, input, output_size);
}

Tensor AdaptiveAvgPool(Operand input, const IntList& output_size) {
  return internal::RunAdaptivePooling(internal::PoolingOp::kAverage, input, output_size);
}

}  // namespace backtape
