#include <cstddef>
#include <optional>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/linalg_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/band_ops.h"
#include "c/ops/complex_ops.h"
#include "c/ops/factorization_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/plans/factorization_attributes.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/tensor/current_context.h"

namespace backtape {
namespace internal {
namespace {

Tensor Adjoint(const Tensor& x) {
  if (!x.ok()) return x;
  IntList perm;
  for (int axis = 0; axis < x.rank() - 2; ++axis) perm.push_back(axis);
  perm.append({x.rank() - 1, x.rank() - 2});
  return ConjIfComplex(Transpose(x, perm));
}

// One number per matrix, in a shape that broadcasts over the matrices.
Tensor PerMatrix(Tensor numbers) {
  Shape shape = numbers.shape();
  shape.append({1, 1});
  return Reshape(std::move(numbers), shape);
}

// The result's product with g is a derivative of the determinant, which is symmetric in its
// directions. So g joins the directions, or takes the place of one.
GradientFunction* MatrixCofactorsRegisterer(const ForwardOperation& op) {
  PooledVector<Tensor> saved;
  for (size_t i = 0; i < op.inputs.size(); ++i) saved.push_back(SavedInput(op, i));
  return MakeListGradient(op, [saved = std::move(saved)](size_t i, absl::Span<const Tensor> g) {
    PooledVector<Tensor> inputs = saved;
    (i == 0 ? inputs.emplace_back() : inputs[i]) = ConjIfComplex(g[0]);
    return ConjIfComplex(MatrixCofactors(inputs));
  });
}

// Not a rule per input, since both gradients come from one solution.
class SolveGradient final : public GradientFunction {
 public:
  // `lower` is set for a triangular matrix.
  SolveGradient(const ForwardOperation& op, std::optional<bool> lower, bool adjoint)
      : matrix_(SavedInput(op, 0)),
        solution_(op.Skips(0) ? Tensor() : SavedOutput(op)),
        rhs_shape_(op.inputs[1]->shape()),
        lower_(lower),
        adjoint_(adjoint) {}

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    if (grad_outputs.size() != 1 || grad_inputs.size() != 2) {
      return InvalidArgument("the gradient of a solution is for 2 inputs and 1 output, not ",
                             grad_inputs.size(), " and ", grad_outputs.size());
    }
    if (grad_outputs[0] == nullptr) return absl::OkStatus();
    const ContextScope scope(ctx);
    const Tensor g(HandlePtr::Share(grad_outputs[0]));
    const Tensor of_rhs = lower_ ? MatrixTriangularSolve(matrix_, g, *lower_, !adjoint_)
                                 : MatrixSolve(matrix_, g, !adjoint_);
    for (size_t i = 0; i < 2; ++i) {
      if (!IsWanted(i) || (i == 0 && solution_.is_null())) continue;
      BACKTAPE_ASSIGN_OR_RETURN(
          HandlePtr gradient, ToHandle(i == 0 ? OfMatrix(of_rhs) : SumToShape(of_rhs, rhs_shape_)));
      grad_inputs[i] = gradient.release();
    }
    return absl::OkStatus();
  }

 private:
  Tensor OfMatrix(const Tensor& of_rhs) const {
    Tensor full = -ProductSummedTo(matrix_.shape(), adjoint_ ? solution_ : of_rhs,
                                   adjoint_ ? of_rhs : solution_, false, true);
    return lower_ ? MatrixBandPart(std::move(full), *lower_ ? -1 : 0, *lower_ ? 0 : -1) : full;
  }

  Tensor matrix_;
  Tensor solution_;
  Shape rhs_shape_;
  std::optional<bool> lower_;
  bool adjoint_;
};

// The gradient of the complex logarithm of the determinant, whose imaginary part turns the sign.
Tensor GradientOfLogarithm(const Tensor& sign, const Tensor& of_sign, const Tensor& of_log_abs) {
  if (!IsComplex(sign.dtype())) return of_log_abs;
  return AddGradients(of_log_abs.is_null() ? Tensor() : Complex(Real(of_log_abs), 0),
                      of_sign.is_null() ? Tensor() : Complex(0, Imag(of_sign * Conj(sign))));
}

}  // namespace
}  // namespace internal

GradientFunction* MatrixDeterminantRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [a = SavedInput(op, 0)](Tensor g) {
    return internal::PerMatrix(std::move(g)) *
           internal::ConjIfComplex(internal::MatrixCofactors({a}));
  });
}

GradientFunction* LogMatrixDeterminantRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [a = SavedInput(op, 0), sign = SavedOutput(op, 0)](absl::Span<const Tensor> g) {
        Tensor weight = internal::GradientOfLogarithm(sign, g[0], g[1]);
        if (weight.is_null()) return weight;
        return internal::PerMatrix(std::move(weight)) * MatrixInverse(a, /*adjoint=*/true);
      });
}

GradientFunction* MatrixInverseRegisterer(const ForwardOperation& op) {
  const bool adjoint = internal::SolveAttributes(op.attrs).adjoint;
  return MakeGradient(op, [y = SavedOutput(op), adjoint](const Tensor& g) {
    return -BatchMatMulV2(y, BatchMatMulV2(g, y, adjoint, !adjoint), !adjoint, false);
  });
}

GradientFunction* MatrixSolveRegisterer(const ForwardOperation& op) {
  return new internal::SolveGradient(op, std::nullopt, internal::SolveAttributes(op.attrs).adjoint);
}

GradientFunction* MatrixTriangularSolveRegisterer(const ForwardOperation& op) {
  const internal::TriangularSolveAttributes attributes(op.attrs);
  return new internal::SolveGradient(op, attributes.lower, attributes.adjoint);
}

// The Hermitian part of L^-H P L^-1, where P is the lower triangle of L^H g with half its diagonal.
GradientFunction* CholeskyRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [l = SavedOutput(op)](const Tensor& g) {
    const auto solve = [&](Tensor rhs) {
      return MatrixTriangularSolve(l, std::move(rhs), /*lower=*/true, /*adjoint=*/true);
    };
    // The upper triangle of the result is constant, so even an infinite gradient there is dropped.
    const Tensor product = BatchMatMulV2(l, MatrixBandPart(g, -1, 0), true, false);
    const Tensor half = solve(internal::Adjoint(
        solve(MatrixBandPart(product, -1, 0) - MatrixBandPart(product, 0, 0) * 0.5)));
    return (half + internal::Adjoint(half)) * 0.5;
  });
}

absl::Status internal::RegisterFactorizationGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"Cholesky", CholeskyRegisterer, kAllInputs},
                          {"LogMatrixDeterminant", LogMatrixDeterminantRegisterer},
                          {"MatrixCofactors", MatrixCofactorsRegisterer},
                          {"MatrixDeterminant", MatrixDeterminantRegisterer},
                          {"MatrixInverse", MatrixInverseRegisterer, kAllInputs},
                          {"MatrixSolve", MatrixSolveRegisterer, InputBit(1)},
                          {"MatrixTriangularSolve", MatrixTriangularSolveRegisterer, InputBit(1)},
                      });
}

}  // namespace backtape
