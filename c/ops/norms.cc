// The norms of reduction_ops.h that are written in other ops.

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/ops/array_ops.h"
#include "c/ops/complex_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/reduction_ops.h"

namespace backtape {
namespace {

// `input` as a tensor that has a norm, or else an error.
Tensor NormsInput(const char* function, Operand input) {
  Tensor x = std::move(input).ToTensor();
  if (x.is_null()) return Tensor(internal::WithPrefix(function, x.status()));
  if (x.handle() == nullptr) return x;
  const absl::Status status = internal::RequireDTypeIn("input", x.dtype(), kInexactTypes);
  return status.ok() ? x : Tensor(internal::WithPrefix(function, status));
}

// The norm of float64 moduli, for a finite order that is not 0. The axes stay.
Tensor RootOfPowers(const Tensor& moduli, double order, const Axes& axes) {
  // Where the dominant modulus is 0, infinite or NaN, it is the norm. Ones then take the others'
  // place, and that of each 0 too, so that no derivative is 0 times infinity.
  const Tensor dominant = (order > 0 ? Max : Min)(moduli, axes, /*keep_dims=*/true);
  const Tensor is_regular = LogicalAnd(dominant > 0, IsFinite(dominant));
  const Tensor counts = LogicalAnd(is_regular, moduli > 0);
  // Beside the dominant modulus no power overflows. Lower orders need no scale, and with one a
  // ratio could underflow whose power still matters.
  const Tensor scale =
      std::abs(order) < 1 ? OnesLike(dominant) : SelectV2(is_regular, StopGradient(dominant), 1);
  Tensor powers = SelectV2(counts, Pow(SelectV2(counts, moduli / scale, 1), order), 0);
  Tensor total = SelectV2(is_regular, Sum(std::move(powers), axes, /*keep_dims=*/true), 1);
  return SelectV2(is_regular, Pow(std::move(total), 1 / order) * scale, dominant);
}

// `x` is floating or complex, and `order` is a number.
Tensor NormOfOrder(const Tensor& x, double order, const Axes& axes, bool keep_dims) {
  const DType real = internal::PartDType(x.dtype());
  const bool is_complex = real != x.dtype();
  if (order == 0) return Cast(Sum(Cast(x != 0, DType::kInt64), axes, keep_dims), real);
  if (order == 2) {
    Tensor norm = EuclideanNorm(x, axes, keep_dims);
    return is_complex ? Real(std::move(norm)) : norm;
  }
  Tensor moduli = is_complex ? ComplexAbs(x) : Abs(x);
  // Over nothing, every positive order gives 0.
  if (order == 1 || (order > 0 && x.num_elements() == 0)) {
    return Sum(std::move(moduli), axes, keep_dims);
  }
  if (std::isinf(order)) return (order > 0 ? Max : Min)(std::move(moduli), axes, keep_dims);
  Tensor norm = Cast(RootOfPowers(Cast(std::move(moduli), DType::kFloat64), order, axes), real);
  return keep_dims ? norm : Sum(std::move(norm), axes);
}

absl::Status CheckMatrixNorm(const Tensor& x, double order, int64_t row_axis, int64_t column_axis) {
  const int rank = x.rank();
  const auto is_axis = [rank](int64_t axis) { return axis >= -rank && axis < rank; };
  if (!is_axis(row_axis) || !is_axis(column_axis) ||
      internal::WrapAxis(row_axis, rank) == internal::WrapAxis(column_axis, rank)) {
    return internal::InvalidArgument(row_axis, " and ", column_axis,
                                     " must be two different axes of the shape ",
                                     x.shape().ToString());
  }
  if (std::abs(order) == 1 || std::isinf(order)) return absl::OkStatus();
  if (std::abs(order) == 2) {
    return absl::UnimplementedError(
        absl::StrCat("the norm of order ", order,
                     " is a singular value, and there is no singular value decomposition"));
  }
  return internal::InvalidArgument("the order is ", order, ", but must be 1, -1 or infinite");
}

}  // namespace

Tensor VectorNorm(Operand input, double order, const Axes& axes, bool keep_dims) {
  const internal::CallerScope caller(input.place());
  return internal::CatchOutOfMemory([&] {
    Tensor x = NormsInput("VectorNorm", std::move(input));
    if (x.handle() == nullptr) return x;
    if (std::isnan(order)) return Tensor(internal::InvalidArgument("VectorNorm: the order is NaN"));
    return NormOfOrder(x, order, axes, keep_dims);
  });
}

Tensor MatrixNorm(Operand input, double order, int64_t row_axis, int64_t column_axis,
                  bool keep_dims) {
  const internal::CallerScope caller(input.place());
  return internal::CatchOutOfMemory([&] {
    Tensor x = NormsInput("MatrixNorm", std::move(input));
    if (x.handle() == nullptr) return x;
    const absl::Status status = CheckMatrixNorm(x, order, row_axis, column_axis);
    if (!status.ok()) return Tensor(internal::WithPrefix("MatrixNorm", status));
    Tensor sums = NormOfOrder(x, 1, std::isinf(order) ? column_axis : row_axis, /*keep_dims=*/true);
    return VectorNorm(std::move(sums),
                      std::copysign(std::numeric_limits<double>::infinity(), order),
                      {row_axis, column_axis}, keep_dims);
  });
}

}  // namespace backtape
