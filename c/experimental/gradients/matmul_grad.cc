#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "c/core/status_macros.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/linalg_grad.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/plans/einsum_plan.h"
#include "c/ops/plans/matmul_attributes.h"

namespace backtape {
namespace {

using internal::ConjIfComplex;
using internal::ProductSummedTo;

}  // namespace

namespace internal {
namespace {

// The gradient of input `i`. `other` is the other input, or null if there is none.
Tensor EinsumGradient(const EinsumPlan& plan, size_t i, const Tensor& g, const Tensor& other) {
  const Labels& own = plan.inputs[i];
  const Labels others = other.is_null() ? Labels() : plan.inputs[1 - i];
  const auto is_shared = [&](int64_t label) {
    return HasLabel(plan.output, label) || HasLabel(others, label);
  };
  const Labels shared = DistinctLabels(own, is_shared);
  Tensor gradient = other.is_null() ? Einsum(EinsumEquation({plan.output}, shared), {g})
                                    : Einsum(EinsumEquation({plan.output, others}, shared),
                                             {g, ConjIfComplex(other)});
  // It is the same all along a label that only this input has, and 0 off its diagonals.
  const Labels distinct = DistinctLabels(own);
  if (shared != distinct) {
    Shape narrow;
    for (int64_t label : distinct) narrow.push_back(is_shared(label) ? plan.sizes[label] : 1);
    gradient = BroadcastTo(Reshape(std::move(gradient), narrow), plan.ShapeOf(distinct));
  }
  return distinct == own ? gradient : Einsum(EinsumEquation({distinct}, own), {gradient});
}

}  // namespace
}  // namespace internal

GradientFunction* MatMulRegisterer(const ForwardOperation& op) {
  const internal::MatmulAttributes attributes(op.attrs);
  const bool transpose_a = attributes.transpose_a;
  const bool transpose_b = attributes.transpose_b;
  return MakeGradient(
      op,
      [=, saved = SavedInput(op, 1)](const Tensor& g) {
        const Tensor b = ConjIfComplex(saved);
        return transpose_a ? MatMul(b, g, transpose_b, true) : MatMul(g, b, false, !transpose_b);
      },
      [=, saved = SavedInput(op, 0)](const Tensor& g) {
        const Tensor a = ConjIfComplex(saved);
        return transpose_b ? MatMul(g, a, true, transpose_a) : MatMul(a, g, !transpose_a, false);
      });
}

GradientFunction* BatchMatMulV2Registerer(const ForwardOperation& op) {
  using internal::ProductSummedTo;
  const internal::BatchMatmulAttributes attributes(op.attrs);
  const bool adj_x = attributes.adj_x;
  const bool adj_y = attributes.adj_y;
  return MakeGradient(
      op,
      [=, shape = op.inputs[0]->shape(), y = SavedInput(op, 1)](const Tensor& g) {
        return adj_x ? ProductSummedTo(shape, y, g, adj_y, true)
                     : ProductSummedTo(shape, g, y, false, !adj_y);
      },
      [=, shape = op.inputs[1]->shape(), x = SavedInput(op, 0)](const Tensor& g) {
        return adj_y ? ProductSummedTo(shape, g, x, true, adj_x)
                     : ProductSummedTo(shape, x, g, !adj_x, false);
      });
}

GradientFunction* EinsumRegisterer(const ForwardOperation& op) {
  const std::string& equation = internal::EinsumAttributes::EquationOf(op.attrs);
  const size_t count = op.inputs.size();
  const Shape shapes[] = {op.inputs[0]->shape(), op.inputs[count - 1]->shape()};
  const std::array<bool, 2> skips = {op.Skips(0), op.Skips(1)};
  std::array<Tensor, 2> others;
  for (size_t i = 0; i < count; ++i) others[i] = skips[i] ? Tensor() : SavedInput(op, 1 - i);
  return MakeListGradient(op, [plan = internal::PlanEinsum(equation, {shapes, count}), skips,
                               others = std::move(others)](size_t i, absl::Span<const Tensor> g) {
    if (!plan.ok()) return Tensor(plan.status());
    return skips[i] ? Tensor() : internal::EinsumGradient(*plan, i, g[0], others[i]);
  });
}

absl::Status internal::RegisterMatmulGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"BatchMatMulV2", BatchMatMulV2Registerer},
                                    {"Einsum", EinsumRegisterer},
                                    {"MatMul", MatMulRegisterer},
                                });
}

}  // namespace backtape
