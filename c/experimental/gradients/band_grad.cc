#include <cstddef>
#include <utility>

#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/band_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/band_attributes.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"

namespace backtape {
namespace {

GradientFunction* EyeRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [](Tensor g) { return Sum(MatrixDiagPart(std::move(g))); });
}

}  // namespace

GradientFunction* MatrixBandPartRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [band = internal::BandAttributes(op.attrs)](Tensor g) {
    return MatrixBandPart(std::move(g), band.num_lower, band.num_upper);
  });
}

GradientFunction* MatrixDiagRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [](Tensor g) { return MatrixDiagPart(std::move(g)); });
}

GradientFunction* MatrixDiagPartRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape()](Tensor g) {
    Tensor square = MatrixDiag(std::move(g));
    if (!square.ok() || square.shape() == shape) return square;
    IntList paddings;
    for (size_t i = 0; i < shape.size(); ++i) paddings.append({0, shape[i] - square.shape()[i]});
    return internal::RunPad(std::move(square), paddings);
  });
}

absl::Status internal::RegisterBandGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Eye", EyeRegisterer, kAllInputs},
                                    {"MatrixBandPart", MatrixBandPartRegisterer, kAllInputs},
                                    {"MatrixDiag", MatrixDiagRegisterer, kAllInputs},
                                    {"MatrixDiagPart", MatrixDiagPartRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
