// Rows for the ops that combine elements along axes.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/running_fold.h"

namespace backtape::internal::op_table {
namespace {

// The result's shape, and for each of its elements the offsets of those that go into it, in order.
struct Groups {
  Shape shape;
  std::vector<std::vector<int64_t>> offsets;
};

Groups GroupsOf(const Array& x, const IntList& axes, bool keep_dims) {
  Array y = {x.dtype, x.shape};
  std::vector<bool> is_reduced(x.shape.size());
  for (int64_t axis : axes) is_reduced[axis < 0 ? axis + x.shape.size() : axis] = true;
  Groups groups;
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (is_reduced[axis]) y.shape[axis] = 1;
    if (keep_dims || !is_reduced[axis]) groups.shape.push_back(y.shape[axis]);
  }
  groups.offsets.resize(Count(groups.shape));
  int64_t offset = 0;
  ForEachIndex(x.shape, [&](const IntList& i) { groups.offsets[y.Offset(i)].push_back(offset++); });
  return groups;
}

// Calls `fold` with the elements of each result, in order.
Array Reduce(const Array& x, const IntList& axes, bool keep_dims,
             double (*fold)(absl::Span<const double>)) {
  const Groups groups = GroupsOf(x, axes, keep_dims);
  Array y = {x.dtype, groups.shape};
  for (const std::vector<int64_t>& offsets : groups.offsets) {
    std::vector<double> values(offsets.size());
    for (size_t i = 0; i < offsets.size(); ++i) values[i] = x.values[offsets[i]];
    y.values.push_back(fold(values));
  }
  return y;
}

Reference PlainReference(double (*fold)(absl::Span<const double>)) {
  return [fold](const Arrays& in, Attributes attributes) -> Arrays {
    return {Reduce(in[0], attributes[0].AsIntList(), attributes[1].AsBool(), fold)};
  };
}

double Average(absl::Span<const double> values) {
  return PairwiseSum(values) / static_cast<double>(values.size());
}

double FirstGreatest(absl::Span<const double> values) {
  size_t best = 0;
  for (size_t i = 0; i < values.size() && !std::isnan(values[best]); ++i) {
    if (values[i] > values[best] || std::isnan(values[i])) best = i;
  }
  return static_cast<double>(best);
}

double Greatest(absl::Span<const double> values) {
  return values.empty() ? -kInf : values[static_cast<size_t>(FirstGreatest(values))];
}

double FirstLeast(absl::Span<const double> values) {
  std::vector<double> negated(values.begin(), values.end());
  for (double& value : negated) value = -value;
  return FirstGreatest(negated);
}

double Least(absl::Span<const double> values) {
  return values.empty() ? kInf : values[static_cast<size_t>(FirstLeast(values))];
}

double AllTrue(absl::Span<const double> values) { return Least(values) > 0 ? 1 : 0; }
double AnyTrue(absl::Span<const double> values) { return Greatest(values) > 0 ? 1 : 0; }

double LogOfExponentials(absl::Span<const double> values) {
  const double shift = Greatest(values);
  if (!std::isfinite(shift)) return shift;
  std::vector<double> terms(values.begin(), values.end());
  for (double& term : terms) term = std::exp(term - shift);
  return shift + std::log(PairwiseSum(terms));
}

Arrays LogSumExpReference(const Arrays& in, Attributes attributes) {
  Arrays y = PlainReference(LogOfExponentials)(in, attributes);
  // The sum's relative error is the result's absolute error.
  for (double value : y[0].values) y[0].magnitudes.push_back(1 + std::abs(value));
  return y;
}

Arrays ProdReference(const Arrays& in, Attributes attributes) {
  const Groups groups = GroupsOf(in[0], attributes[0].AsIntList(), attributes[1].AsBool());
  Array y = ZerosWithMagnitudes(in[0].dtype, groups.shape);
  for (int64_t i = 0; i < Count(y.shape); ++i) {
    RunningFold product(Fold::kProd, in[0]);
    for (int64_t offset : groups.offsets[i]) product.Take(offset);
    product.WriteTo(y, i);
  }
  return {y};
}

Arrays EuclideanNormReference(const Arrays& in, Attributes attributes) {
  static_assert(std::numeric_limits<long double>::max_exponent > 2048, "squares must fit");
  const Groups groups = GroupsOf(in[0], attributes[0].AsIntList(), attributes[1].AsBool());
  Array y = {in[0].dtype, groups.shape};
  for (const std::vector<int64_t>& offsets : groups.offsets) {
    long double total = 0;
    for (int64_t offset : offsets) {
      const std::complex<long double> x = in[0].ComplexAtOffset(offset);
      total += x.real() * x.real() + x.imag() * x.imag();
    }
    y.values.push_back(static_cast<double>(std::sqrt(total)));
    const bool errors_add_up = PartDType(y.dtype) == DType::kFloat64;
    y.magnitudes.push_back(y.values.back() * (errors_add_up ? std::sqrt(offsets.size()) : 1));
  }
  return {y};
}

Reference LinearReference(double (*fold)(absl::Span<const double>)) {
  return [fold](const Arrays& in, Attributes attributes) -> Arrays {
    Array y = Reduce(in[0], attributes[0].AsIntList(), attributes[1].AsBool(), fold);
    Array sizes = in[0];
    for (double& value : sizes.values) value = std::abs(value);
    y.magnitudes = Reduce(sizes, attributes[0].AsIntList(), false, fold).values;
    return {y};
  };
}

Arrays MaxReference(const Arrays& in, Attributes attributes) {
  Array y = Reduce(in[0], attributes[0].AsIntList(), attributes[1].AsBool(), Greatest);
  if (in[0].values.empty() && kIntegerTypes.Contains(y.dtype)) {
    const double lowest = y.dtype == DType::kInt32 ? -0x1p31 : -0x1p63;
    y.values.assign(y.values.size(), y.dtype == DType::kUInt8 ? 0 : lowest);
  }
  return {y};
}

Arrays MinReference(const Arrays& in, Attributes attributes) {
  Arrays y = PlainReference(Least)(in, attributes);
  if (in[0].values.empty() && kIntegerTypes.Contains(in[0].dtype)) {
    // uint8 keeps the low bits.
    std::ranges::fill(y[0].values, in[0].dtype == DType::kInt64 ? 0x1p63 : 0x1p31 - 1);
  }
  return y;
}

// Inputs with one axis to reduce, which is not empty.
std::vector<std::pair<Input, int64_t>> AlongOneAxis() {
  return {{In({2, 3}), 0},   {In({2, 3}), -1},    {In({2, 3, 2}), 1},  {In({3, 1}), 1},
          {In({0, 3}), 1},   {In(Rank16()), 14},  {In({5, 67}), 1},    {In({67, 67}), 0},
          {In({131139}), 0}, {In({6701, 10}), 1}, {In({6701, 10}), 0}, {In({131, 1031}), 0}};
}

std::vector<Input> NonFinite() {
  return {Given({4, 4}, {1, kNan, 2, kNan, kInf, 1, -kInf, kInf, 1, 2, kInf, 3, -kInf, -kInf, -kInf,
                         -kInf}),
          Given({3, 67}, {1, 2, 3, 4, 5, 6, kNan})};
}

Row ReductionRow(const char* op, const Reference& reference, double epsilons = 0) {
  Row row = {.op = op,
             .reference = reference,
             .epsilons = epsilons,
             .cases = {Call({In({})}, {IntList{}, false}), Call({In({2, 3})}, {IntList{}, false}),
                       Call({In({2, 3})}, {IntList{1, 0}, false}),
                       Call({In({2, 3, 2})}, {IntList{0, 2}, true}),
                       Call({In({2, 3, 2})}, {IntList{-1, 0}, false}),
                       Call({In({0, 3})}, {IntList{0}, false}),
                       Call({In({3, 4, 5, 6, 7})}, {IntList{1, 3}, true}),
                       Call({In({3, 4, 5, 6, 7})}, {IntList{0, 2, 4}, false})},
             .bad_calls = {{Call({In({2})}, {IntList{1}, false}), "`axis` 1 is out of range"},
                           {Call({In({2})}, {IntList{0, -1}, false}), "repeats an axis"}}};
  for (const auto& [x, axis] : AlongOneAxis())
    row.cases.push_back(Call({x}, {IntList{axis}, false}));
  for (const Input& x : NonFinite()) {
    for (int axis : {0, 1}) row.cases.push_back(For(kFloatTypes, Call({x}, {IntList{axis}, true})));
  }
  return row;
}

Row ProdRow() {
  Row row = ReductionRow("Prod", ProdReference, 4);
  row.complex_reference = ProdReference;
  for (const Case& call : std::exchange(row.cases, {})) {
    if (!call.inputs[0].values.empty()) {
      row.cases.push_back(call);
      continue;
    }
    for (const auto& [dtypes, x] : ModerateFactors(call.inputs[0].shape)) {
      row.cases.push_back({{x}, call.attributes, dtypes});
    }
  }
  // The partial products are too large or too small for float32.
  const Case wide = Call({Given({5}, {0x1p70, 0x1p70, 5, 0x1p-70, 0x1p-70})}, {IntList{0}, false});
  row.cases.push_back(For(kInexactTypes, wide));
  return std::move(row).With({{wide, {{5 * 0x1p-70, 5 * 0x1p-70, 1, 5 * 0x1p70, 5 * 0x1p70}}}});
}

Row EuclideanNormRow() {
  Row row = ReductionRow("EuclideanNorm", EuclideanNormReference, 2);
  row.complex_reference = EuclideanNormReference;
  const auto add = [&](DTypeSet dtypes, double a, double b, const std::vector<double>& gradient) {
    const Case call = For(dtypes, Call({Given({2}, {a, b})}, {IntList{0}, false}));
    row.cases.push_back(call);
    row.pinned_gradients.push_back({call, {gradient}});
  };
  const DTypeSet singles = {DType::kFloat32, DType::kComplex64};
  const DTypeSet doubles = {DType::kFloat64, DType::kComplex128};
  const double diagonal = std::sqrt(0.5);
  add(kInexactTypes, 0, 0, {0, 0});
  for (double unit : {0x1p100, 0x1p-100}) add(singles, 3 * unit, -4 * unit, {0.6, -0.8});
  // The last two straddle the limits between the scales at which squares are summed.
  for (double unit : {0x1p900, 0x1p-900, 0x1.2p478, 0x1.2p-482}) {
    add(doubles, 3 * unit, -4 * unit, {0.6, -0.8});
  }
  // The norm itself overflows, or has only one bit.
  for (double size : {3e38, 0x1p-149}) add(singles, size, size, {diagonal, diagonal});
  for (double size : {1.7e308, 0x1p-1074}) add(doubles, size, size, {diagonal, diagonal});
  row.cases.push_back(
      For(doubles, Call({Given({70, 3}, {1, 1e200, 1e-200})}, {IntList{0}, false})));
  return row;
}

Row LogSumExpRow() {
  Row row = ReductionRow("LogSumExp", LogSumExpReference, 4);
  const Case extremes =
      Call({Given({5, 2}, {-kInf, -kInf, -kInf, 1, 1e30, 1e30, -1e30, -1e30, kInf, 1})},
           {IntList{1}, false});
  row.cases.push_back(extremes);
  row.cases.push_back(Call({In({67, 9}, Between(-2000, 2000))}, {IntList{0}, false}));
  return std::move(row).With({{extremes, {{0, 0, 0, 1, 0.5, 0.5, 0.5, 0.5, 1, 0}}}});
}

// `usual` fills a long axis but for one element, since random values would always decide it.
Row LogicalRow(const char* op, double (*fold)(absl::Span<const double>), double usual) {
  Row row = ReductionRow(op, PlainReference(fold));
  Input x = {.shape = {3, 9001}, .values = std::vector<double>(27003, usual)};
  x.values[17999] = 1 - usual;
  for (int axis : {0, 1}) row.cases.push_back(Call({x}, {IntList{axis}, false}));
  return row;
}

Row SearchRow(const char* op, double (*search)(absl::Span<const double>)) {
  Row row = {.op = op,
             .reference = [search](const Arrays& in, Attributes attributes) -> Arrays {
               Array y = Reduce(in[0], {attributes[0].AsInt()}, false, search);
               y.dtype = attributes[1].AsDType();
               return {y};
             },
             .bad_calls = {{Call({In({2, 0})}, {1, DType::kInt64}), "is empty"},
                           {Call({In({})}, {0, DType::kInt64}), "`dimension` 0 is out of range"},
                           {Call({In({2})}, {0, DType::kFloat32}), "`output_type` is float32"}}};
  for (const auto& [x, axis] : AlongOneAxis())
    row.cases.push_back(Call({x}, {axis, DType::kInt64}));
  for (const Input& x : NonFinite()) {
    for (int axis : {0, 1}) row.cases.push_back(For(kFloatTypes, Call({x}, {axis, DType::kInt32})));
  }
  return row;
}

}  // namespace

Rows ReductionRows() {
  const Case ties = Call({Given({2, 3}, {5, 1, 5, 2, 2, 2})}, {IntList{1}, false});
  return {
      ReductionRow("Sum", LinearReference(PairwiseSum), 4),
      ReductionRow("Mean", LinearReference(Average), 4),
      ReductionRow("Max", MaxReference).With({{ties, {{0.5, 0, 0.5, 2, 2, 2}}, {1, 6}}}),
      ReductionRow("Min", MinReference).With({{ties, {{0, 1, 0, 2, 2, 2}}, {1, 6}}}),
      ProdRow(),
      EuclideanNormRow(),
      LogSumExpRow(),
      LogicalRow("All", AllTrue, 1),
      LogicalRow("Any", AnyTrue, 0),
      SearchRow("ArgMax", FirstGreatest),
      SearchRow("ArgMin", FirstLeast),
  };
}

}  // namespace backtape::internal::op_table
