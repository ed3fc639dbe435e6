#include "c/ops/matmul_ops.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/einsum_plan.h"
#include "c/ops/plans/matmul_attributes.h"
#include "c/ops/plans/matrix_shapes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status ProductShape(const ShapeCall& call, bool transpose_a, bool transpose_b) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_ASSIGN_OR_RETURN(Shape shape, BroadcastBatches(call));
  const Shape& a = call.input(0).shape();
  const Shape& b = call.input(1).shape();
  const size_t a_inner = a.size() - (transpose_a ? 2 : 1);
  const size_t b_inner = b.size() - (transpose_b ? 1 : 2);
  if (a[a_inner] != b[b_inner]) {
    return InvalidArgument("axis ", a_inner, " of ", call.Describe(0), " and axis ", b_inner,
                           " of ", call.Describe(1), " must have the same size");
  }
  shape.push_back(transpose_a ? ColumnsOf(a) : RowsOf(a));
  shape.push_back(transpose_b ? RowsOf(b) : ColumnsOf(b));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

absl::Status MatMulShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 2));
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 2));
  const MatmulAttributes attributes(call.attributes());
  return ProductShape(call, attributes.transpose_a, attributes.transpose_b);
}

absl::Status BatchMatMulShape(const ShapeCall& call) {
  const BatchMatmulAttributes attributes(call.attributes());
  return ProductShape(call, attributes.adj_x, attributes.adj_y);
}

const OpDef& MatMulOp() {
  static const OpDef& op = DefineOp({
      .name = "MatMul",
      .summary = "The product of two matrices, either of which may be transposed first.",
      .inputs = {{.name = "a",
                  .dtypes = kNumberTypes,
                  .summary = "The left matrix: [m, k] after any transpose."},
                 {.name = "b",
                  .dtypes = kNumberTypes,
                  .summary = "The right matrix: [k, n] after any transpose."}},
      .attributes = MatmulAttributes::Schema(),
      .outputs = {"product"},
      .shape_rule = MatMulShape,
      .linearity = LinearInEach({"a", "b"}),
  });
  return op;
}

const OpDef& BatchMatMulV2Op() {
  static const OpDef& op = DefineOp({
      .name = "BatchMatMulV2",
      .summary =
          "The products of two batches of matrices, or of their adjoints; batches broadcast.",
      .inputs = {{.name = "x",
                  .dtypes = kNumberTypes,
                  .summary = "The left matrices: [..., m, k] after any adjoint."},
                 {.name = "y",
                  .dtypes = kNumberTypes,
                  .summary = "The right matrices: [..., k, n] after any adjoint."}},
      .attributes = BatchMatmulAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = BatchMatMulShape,
      .linearity = LinearInEach({"x", "y"}),
  });
  return op;
}

absl::Status EinsumShape(const ShapeCall& call) {
  if (call.num_inputs() > 2) {
    return InvalidArgument("`inputs` has ", call.num_inputs(), " tensors, but must have 1 or 2");
  }
  const size_t last = call.num_inputs() - 1;
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, last));
  const Shape shapes[] = {call.input(0).shape(), call.input(last).shape()};
  BACKTAPE_ASSIGN_OR_RETURN(
      const EinsumPlan plan,
      PlanEinsum(EinsumAttributes::EquationOf(call.attributes()), {shapes, last + 1}));
  call.SetOutput(0, call.input(0).dtype(), plan.ShapeOf(plan.output));
  return absl::OkStatus();
}

const OpDef& EinsumOp() {
  static const OpDef& op = DefineOp({
      .name = "Einsum",
      .summary = "A sum of products of one or two tensors, by an equation such as `ij,jk->ik`.",
      .inputs = {{.name = "inputs",
                  .dtypes = kNumberTypes,
                  .is_list = true,
                  .summary = "One or two tensors of one dtype, a term of `equation` each."}},
      .attributes = EinsumAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = EinsumShape,
      .linearity = LinearInEach({"inputs"}),
  });
  return op;
}

// Each step keeps the labels that a later input or the output has.
Tensor EinsumInPairs(absl::string_view equation, absl::Span<const Tensor> inputs) {
  constexpr size_t kMaxInputs = 1024;
  if (inputs.size() > kMaxInputs) {
    return Tensor(
        InvalidArgument("Einsum: there are ", inputs.size(), " inputs; the limit is ", kMaxInputs));
  }
  PooledVector<Shape> shapes;
  for (const Tensor& input : inputs) {
    if (!input.ok()) return Tensor(input.status());
    shapes.push_back(input.shape());
  }
  const absl::StatusOr<EinsumPlan> plan = PlanEinsum(equation, shapes);
  if (!plan.ok()) return Tensor(WithPrefix(EinsumOp().name(), plan.status()));
  Tensor product = inputs[0];
  Labels labels = plan->inputs[0];
  for (size_t i = 1; i < inputs.size() && product.ok(); ++i) {
    Labels needed = plan->output;
    for (size_t later = i + 1; later < inputs.size(); ++later) needed.append(plan->inputs[later]);
    const auto is_needed = [&](int64_t label) { return HasLabel(needed, label); };
    const Labels kept = i + 1 == inputs.size()
                            ? plan->output
                            : DistinctLabels(Joined(labels, plan->inputs[i]), is_needed);
    product = RunOp(EinsumOp(), {std::move(product), inputs[i]},
                    {EinsumEquation({labels, plan->inputs[i]}, kept)});
    labels = kept;
  }
  return product;
}

}  // namespace

OpList MatmulOps() { return {&MatMulOp(), &BatchMatMulV2Op(), &EinsumOp()}; }

}  // namespace internal

Tensor MatMul(Operand a, Operand b, bool transpose_a, bool transpose_b) {
  return RunOp(internal::MatMulOp(), {std::move(a), std::move(b)}, {transpose_a, transpose_b});
}

Tensor BatchMatMulV2(Operand x, Operand y, bool adj_x, bool adj_y) {
  return RunOp(internal::BatchMatMulV2Op(), {std::move(x), std::move(y)}, {adj_x, adj_y});
}

Tensor Einsum(absl::string_view equation, absl::Span<const Tensor> inputs) {
  return internal::CatchOutOfMemory([&] {
    if (inputs.size() > 2) return internal::EinsumInPairs(equation, inputs);
    return RunOp(internal::EinsumOp(),
                 internal::PooledVector<Operand>(inputs.begin(), inputs.end()),
                 {std::string(equation)});
  });
}

}  // namespace backtape
