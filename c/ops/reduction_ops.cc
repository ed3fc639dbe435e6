#include "c/ops/reduction_ops.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/ops/array_ops.h"
#include "c/ops/complex_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/reduction_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status ReductionShape(const ShapeCall& call) {
  const ReductionAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const AxisSet axes, CheckAxes(call, 0, "axis", attributes.axis));
  call.SetOutput(0, call.input(0).dtype(),
                 ReducedShape(call.input(0).shape(), axes, attributes.keep_dims));
  return absl::OkStatus();
}

const OpDef& DefineReduction(const char* name, DTypeSet dtypes, const char* summary,
                             const char* kinks = "", Linearity linearity = {}) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = "input",
                               .dtypes = dtypes,
                               .summary = "The values to combine, of any shape."}},
                   .attributes = ReductionAttributes::Schema(),
                   .outputs = {"output"},
                   .shape_rule = ReductionShape,
                   .kinks = kinks,
                   .linearity = std::move(linearity)});
}

const OpDef& SumOp() {
  static const OpDef& op =
      DefineReduction("Sum", kNumberTypes, "The sum along `axis`.", "", LinearIn({"input"}));
  return op;
}

const OpDef& MeanOp() {
  static const OpDef& op =
      DefineReduction("Mean", kInexactTypes, "The mean along `axis`.", "", LinearIn({"input"}));
  return op;
}

constexpr const char* kTies = "Ties share the gradient evenly.";

const OpDef& ProdOp() {
  static const OpDef& op = DefineReduction("Prod", kNumberTypes, "The product along `axis`.",
                                           "Exact at any number of zeros.");
  return op;
}

const OpDef& MaxOp() {
  static const OpDef& op = DefineReduction("Max", kRealTypes, "The maximum along `axis`.", kTies);
  return op;
}

const OpDef& MinOp() {
  static const OpDef& op = DefineReduction("Min", kRealTypes, "The minimum along `axis`.", kTies);
  return op;
}

const OpDef& EuclideanNormOp() {
  static const OpDef& op = DefineReduction("EuclideanNorm", kInexactTypes,
                                           "The root of the sum of squared moduli along `axis`.",
                                           "0 where the norm is 0.");
  return op;
}

const OpDef& LogSumExpOp() {
  static const OpDef& op = DefineReduction(
      "LogSumExp", kFloatTypes, "The logarithm of the sum of exponentials along `axis`.",
      "0 where all inputs are -inf. Inputs of +inf share the gradient evenly.");
  return op;
}

const OpDef& AllOp() {
  static const OpDef& op = DefineReduction("All", kBoolTypes, "Whether all are true along `axis`.");
  return op;
}

const OpDef& AnyOp() {
  static const OpDef& op = DefineReduction("Any", kBoolTypes, "Whether any is true along `axis`.");
  return op;
}

absl::Status ArgReductionShape(const ShapeCall& call) {
  const ArgReductionAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "dimension", attributes.axis));
  const DType dtype = attributes.output_type;
  BACKTAPE_RETURN_IF_ERROR(RequireDTypeIn("output_type", dtype, kIndexTypes));
  const int64_t size = call.input(0).shape()[axis];
  if (size == 0) return InvalidArgument("axis ", axis, " of ", call.Describe(0), " is empty");
  if (dtype == DType::kInt32 && size - 1 > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("axis ", axis, " of ", call.Describe(0), " is too long for int32");
  }
  call.SetOutput(0, dtype, ReducedShape(call.input(0).shape(), AxisSet().set(axis), false));
  return absl::OkStatus();
}

const OpDef& DefineArgReduction(const char* name, const char* summary) {
  return DefineOp({
      .name = name,
      .summary = summary,
      .inputs = {{.name = "input",
                  .dtypes = kRealTypes,
                  .summary = "The values to search, of rank 1 or more."}},
      .attributes = ArgReductionAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ArgReductionShape,
  });
}

const OpDef& ArgMaxOp() {
  static const OpDef& op =
      DefineArgReduction("ArgMax", "The position of the first maximum along `dimension`.");
  return op;
}

const OpDef& ArgMinOp() {
  static const OpDef& op =
      DefineArgReduction("ArgMin", "The position of the first minimum along `dimension`.");
  return op;
}

Tensor Reduce(const OpDef& op, const Operand& input, const Axes& axes, bool keep_dims) {
  return CatchOutOfMemory(
      [&] { return RunOp(op, {&input, 1}, {axes.ForRank(input.tensor().rank()), keep_dims}); });
}

}  // namespace

OpList ReductionOps() {
  return {&SumOp(),       &MeanOp(), &ProdOp(), &MaxOp(),    &MinOp(),   &EuclideanNormOp(),
          &LogSumExpOp(), &AllOp(),  &AnyOp(),  &ArgMaxOp(), &ArgMinOp()};
}

Tensor SumToShape(Tensor x, const Shape& shape) {
  if (!x.ok() || x.shape() == shape) return x;
  const size_t new_axes = x.rank() - shape.size();
  IntList axes;
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (axis < new_axes || shape[axis - new_axes] != x.shape()[axis]) {
      axes.push_back(static_cast<int64_t>(axis));
    }
  }
  Tensor sum = Sum(std::move(x), axes, /*keep_dims=*/new_axes == 0);
  return sum.shape() == shape ? sum : Reshape(std::move(sum), shape);
}

}  // namespace internal

IntList Axes::ForRank(int rank) const {
  if (!all_) return axes_;
  IntList axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Tensor Sum(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::SumOp(), input, axes, keep_dims);
}

Tensor Mean(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::MeanOp(), input, axes, keep_dims);
}

Tensor Prod(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::ProdOp(), input, axes, keep_dims);
}

Tensor Max(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::MaxOp(), input, axes, keep_dims);
}

Tensor Min(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::MinOp(), input, axes, keep_dims);
}

Tensor EuclideanNorm(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::EuclideanNormOp(), input, axes, keep_dims);
}

Tensor LogSumExp(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::LogSumExpOp(), input, axes, keep_dims);
}

Tensor Variance(Operand input, const Axes& axes, bool keep_dims) {
  const internal::CallerScope caller(input.place());
  const Tensor x = std::move(input).ToTensor();
  // The first mean is rounded, and the second takes out what that leaves in every deviation.
  Tensor deviations = x - Mean(StopGradient(x), axes, /*keep_dims=*/true);
  deviations -= Mean(deviations, axes, /*keep_dims=*/true);
  Tensor norm = EuclideanNorm(StopGradient(deviations), axes, /*keep_dims=*/true);
  if (internal::IsComplex(x.dtype())) norm = Real(std::move(norm));
  if (!norm.ok()) return norm;
  // A square may be `count` times the variance. A power of two keeps a large one from overflowing
  // alone. Small ones are not scaled, since they could underflow.
  const uint64_t count = x.num_elements() / std::max<int64_t>(norm.num_elements(), 1);
  const int64_t power = int64_t{1} << ((std::bit_width(count) + 1) / 2);
  const Tensor scale = Maximum(Cast(norm > 1, norm.dtype()) * power, 1);
  deviations /= Cast(scale, x.dtype());
  Tensor squares = internal::IsComplex(x.dtype()) ? Real(deviations * Conj(deviations))
                                                  : Square(std::move(deviations));
  const Tensor scaled = Mean(std::move(squares), axes, keep_dims);
  return scaled * Reshape(Square(scale), scaled.shape());
}

Tensor All(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::AllOp(), input, axes, keep_dims);
}

Tensor Any(Operand input, const Axes& axes, bool keep_dims) {
  return internal::Reduce(internal::AnyOp(), input, axes, keep_dims);
}

Tensor ArgMax(Operand input, int64_t axis, DType output_type) {
  return RunOp(internal::ArgMaxOp(), {&input, 1}, {axis, output_type});
}

Tensor ArgMin(Operand input, int64_t axis, DType output_type) {
  return RunOp(internal::ArgMinOp(), {&input, 1}, {axis, output_type});
}

}  // namespace backtape
