#include "c/testing/rows/op_row.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace backtape::internal::op_table {
namespace {

// Beyond two chunks of an elementwise kernel, and no multiple of a vector.
constexpr int64_t kManyRows = 259;
constexpr int64_t kManyColumns = 257;

// Products of the integers are exact in a double, and some overflow each of the narrower dtypes.
Input Special(DTypeSet dtypes, const Domain& domain) {
  std::vector<double> values = {0, 1, -1, 127, 255, 65537, 0x1p30, -0x1p31};
  if (dtypes == kFloatTypes) {
    values = {kInf, -kInf, kNan, 0.0, -0.0, 200, -200, 1e20, -1e20, 1e-20, -1e-20, 1, -1, 0.5};
    std::erase_if(values, [&](double value) {
      return domain.is_strict && (value < domain.low || value > domain.high);
    });
  }
  return {.shape = {static_cast<int64_t>(values.size())}, .values = values};
}

std::vector<Case> BinaryCases(const Domain& x, const Domain& y) {
  const Shape many = {kManyRows, kManyColumns};
  const std::pair<Shape, Shape> shapes[] = {
      {{}, {}},           {{2, 3}, {2, 3}},    {{2, 3}, {}},   {{}, {3}},
      {{2, 3}, {3}},      {{2, 1, 2}, {3, 1}}, {{0, 3}, {3}},  {{2, 1}, {0}},
      {{1, 1}, {1}},      {Rank16(), {2, 1}},  {{131}, {131}}, {{}, {131}},
      {{131}, {1}},       {{5, 1}, {5, 67}},   {many, many},   {many, {kManyColumns}},
      {{67, 3}, {67, 1}},
  };
  std::vector<Case> cases;
  for (const auto& [a, b] : shapes) cases.push_back(Call({In(a, x), In(b, y)}));
  // Every pair of special values, with each operand broadcast and with neither.
  for (DTypeSet dtypes : {kFloatTypes, kIntegerTypes}) {
    Input column = Special(dtypes, x);
    Input row = Special(dtypes, y);
    column.shape.push_back(1);
    cases.push_back(For(dtypes, Call({column, row})));
    const Array source = {.shape = column.shape, .values = column.values};
    row.shape = column.shape = {column.shape[0], row.shape[0]};
    column.values =
        Generate(DType::kFloat64, row.shape, [&](const IntList& i) { return source.At(i); }).values;
    cases.push_back(For(dtypes, Call({column, row})));
  }
  return cases;
}

template <typename Result>
Row BinaryRow(const char* op, Result (*reference)(double, double), double epsilons, const Domain& x,
              const Domain& y) {
  return {
      .op = op,
      .reference = [reference](const Arrays& in, Attributes /*attributes*/) -> Arrays {
        return {Generate(std::is_same_v<Result, bool> ? DType::kBool : in[0].dtype,
                         BroadcastShape(in),
                         [&](const IntList& i) { return reference(in[0].At(i), in[1].At(i)); })};
      },
      .epsilons = epsilons,
      .cases = BinaryCases(x, y),
      .bad_calls = {{Call({In({2, 3}), In({2})}), "[2]) do not broadcast"},
                    {Call({Typed(DType::kFloat32, {2}), Typed(DType::kFloat64, {2})}),
                     "(float64[2]) must have the same dtype"}},
  };
}

bool HasComplex(const Arrays& arrays) {
  return std::ranges::any_of(arrays, IsComplex, &Array::dtype);
}

Arrays ByParts(const Reference& reference, const Arrays& inputs, Attributes attributes) {
  Arrays real_parts = inputs;
  Arrays imag_parts = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsComplex(inputs[i].dtype)) continue;
    real_parts[i].imag.clear();
    imag_parts[i].values = std::exchange(imag_parts[i].imag, {});
    imag_parts[i].values.resize(inputs[i].values.size());
  }
  Arrays results = reference(real_parts, attributes);
  const Arrays imag_results = reference(imag_parts, attributes);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!IsComplex(results[i].dtype)) continue;
    results[i].imag = imag_results[i].values;
    std::ranges::transform(results[i].magnitudes, imag_results[i].magnitudes,
                           results[i].magnitudes.begin(), std::plus());
  }
  return results;
}

}  // namespace

int64_t Array::Offset(const IntList& index) const {
  const int64_t* sizes = shape.data();
  const int64_t* coordinates = index.end() - shape.size();
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (sizes[axis] != 1) offset = offset * sizes[axis] + coordinates[axis];
  }
  return offset;
}

Input In(const Shape& shape, const Domain& domain) { return {.shape = shape, .domain = domain}; }

Input Given(const Shape& shape, std::initializer_list<double> values) {
  return {.shape = shape, .values = values};
}

Input GivenComplex(const Shape& shape, std::initializer_list<ComplexValue> values) {
  Input input = {.shape = shape};
  for (const ComplexValue& value : values) {
    input.values.push_back(value.real());
    input.imag.push_back(value.imag());
  }
  return input;
}

Input Typed(DType dtype, const Shape& shape) { return {.shape = shape, .dtype = dtype}; }

Case Call(std::initializer_list<Input> inputs, std::initializer_list<Attribute> attributes) {
  return {.inputs = inputs, .attributes = attributes};
}

Case For(DTypeSet dtypes, Case call) {
  call.dtypes = dtypes;
  return call;
}

Shape Rank16() { return {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3}; }

Row Row::With(std::initializer_list<PinnedGradient> pinned) && {
  pinned_gradients = pinned;
  return std::move(*this);
}

Row Row::WithComplex(ComplexValue (*function)(ComplexValue), double allowed_epsilons) && {
  complex_reference = [function](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {GenerateComplex(in[0].dtype, in[0].shape,
                            [&](const IntList& i) { return function(in[0].ComplexAt(i)); })};
  };
  complex_epsilons = allowed_epsilons;
  // All four quadrants, whatever the domain of the real function.
  for (int64_t size : {8, 1001}) cases.push_back(For(kComplexTypes, Call({In({size})})));
  return std::move(*this);
}

Row Row::WithComplex(ComplexValue (*function)(ComplexValue, ComplexValue),
                     double allowed_epsilons) && {
  complex_reference = [function](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {GenerateComplex(in[0].dtype, BroadcastShape(in), [&](const IntList& i) {
      return function(in[0].ComplexAt(i), in[1].ComplexAt(i));
    })};
  };
  complex_epsilons = allowed_epsilons;
  return std::move(*this);
}

Row Row::WithComplex(bool (*comparison)(ComplexValue, ComplexValue)) && {
  complex_reference = [comparison](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {Generate(DType::kBool, BroadcastShape(in), [&](const IntList& i) {
      return comparison(in[0].ComplexAt(i), in[1].ComplexAt(i));
    })};
  };
  const auto parts = [](const Shape& shape) {
    return GivenComplex(shape, {{1, 2}, {1, 3}, {0, 2}, {-0.0, 2}, {1, kNan}});
  };
  cases.push_back(For(kComplexTypes, Call({parts({5, 1}), parts({5})})));
  return std::move(*this);
}

Arrays Row::Expected(const Arrays& inputs, Attributes attributes) const {
  if (!HasComplex(inputs)) return reference(inputs, attributes);
  return complex_reference ? complex_reference(inputs, attributes)
                           : ByParts(reference, inputs, attributes);
}

double Row::EpsilonsFor(const Arrays& inputs) const {
  return HasComplex(inputs) ? std::max(epsilons, complex_epsilons) : epsilons;
}

std::vector<Case> UnaryCases(const Domain& x) {
  std::vector<Case> cases;
  for (const Shape& shape :
       {Shape{}, {2, 3}, {0}, {3, 0, 2}, Rank16(), {kManyRows, kManyColumns}}) {
    cases.push_back(Call({In(shape, x)}));
  }
  for (int64_t size : {1, 15, 16, 17, 63, 64, 65, 131}) cases.push_back(Call({In({size}, x)}));
  for (DTypeSet dtypes : {kFloatTypes, kIntegerTypes}) {
    Input special = Special(dtypes, x);
    // Each value reaches a whole vector and a remainder.
    special.shape = {79};
    cases.push_back(For(dtypes, Call({special})));
  }
  return cases;
}

Row Unary(const char* op, double (*reference)(double), double epsilons, const Domain& x) {
  Row row = {.op = op, .epsilons = epsilons, .cases = UnaryCases(x)};
  row.reference = [reference](Arrays in, Attributes /*attributes*/) {
    for (double& value : in[0].values) value = reference(value);
    return in;
  };
  if (!x.is_strict) row.cases.push_back(For(kFloatTypes, Call({In({1001}, Between(-80, 80))})));
  return row;
}

Row Binary(const char* op, double (*reference)(double, double), double epsilons, const Domain& x,
           const Domain& y) {
  return BinaryRow(op, reference, epsilons, x, y);
}

Row Comparison(const char* op, bool (*reference)(double, double)) {
  return BinaryRow(op, reference, 0, Below(3), Below(3));
}

void ForEachIndex(const Shape& shape, const std::function<void(const IntList&)>& visit) {
  IntList index;
  index.resize(shape.size());
  for (int64_t left = Count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

Array Generate(DType dtype, const Shape& shape,
               const std::function<double(const IntList&)>& element) {
  Array array = {dtype, shape};
  array.values.reserve(Count(shape));
  ForEachIndex(shape, [&](const IntList& index) { array.values.push_back(element(index)); });
  return array;
}

Array GenerateComplex(DType dtype, const Shape& shape,
                      const std::function<ComplexValue(const IntList&)>& element) {
  Array array = {dtype, shape};
  ForEachIndex(shape, [&](const IntList& index) {
    const ComplexValue value = element(index);
    array.values.push_back(value.real());
    if (IsComplex(dtype)) array.imag.push_back(value.imag());
  });
  return array;
}

Shape BroadcastShape(const Arrays& arrays) {
  size_t rank = 0;
  for (const Array& array : arrays) rank = std::max(rank, array.shape.size());
  Shape shape;
  shape.resize(rank, 1);
  for (const Array& array : arrays) {
    size_t axis = rank - array.shape.size();
    for (int64_t size : array.shape) {
      if (size != 1) shape[axis] = size;
      ++axis;
    }
  }
  return shape;
}

int64_t Count(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

Array Read(const Array& x, Array offsets, double missing) {
  offsets.dtype = x.dtype;
  for (double& value : offsets.values) {
    value = value < 0 ? missing : x.values[static_cast<size_t>(value)];
  }
  return offsets;
}

Array AddAt(Array x, const Array& offsets, const Array& terms) {
  for (double value : x.values) x.magnitudes.push_back(std::abs(value));
  for (size_t i = 0; i < offsets.values.size(); ++i) {
    const auto offset = static_cast<size_t>(offsets.values[i]);
    x.values[offset] += terms.values[i];
    x.magnitudes[offset] += std::abs(terms.values[i]);
  }
  return x;
}

double PairwiseSum(absl::Span<const double> terms) {
  if (terms.size() <= 4) return std::accumulate(terms.begin(), terms.end(), 0.0);
  const size_t half = terms.size() / 2;
  return PairwiseSum(terms.first(half)) + PairwiseSum(terms.subspan(half));
}

}  // namespace backtape::internal::op_table
