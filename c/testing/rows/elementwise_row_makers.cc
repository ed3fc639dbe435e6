#include "c/testing/rows/elementwise_row_makers.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

namespace backtape::internal::op_table {

Row Predicate(const char* op, bool (*reference)(double)) {
  const auto apply = [reference](Arrays in, Attributes /*attributes*/) {
    in[0].dtype = DType::kBool;
    for (double& value : in[0].values) value = reference(value) ? 1 : 0;
    return in;
  };
  return {.op = op, .reference = apply, .cases = UnaryCases()};
}

Row Ternary(const char* op, double (*reference)(double, double, double), double epsilons,
            const Domain& x, const Domain& y, const Domain& z) {
  Row row = {.op = op, .epsilons = epsilons};
  row.reference = [reference](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {Generate(in[0].dtype, BroadcastShape(in), [&](const IntList& i) {
      return reference(in[0].At(i), in[1].At(i), in[2].At(i));
    })};
  };
  const std::array<Shape, 3> shapes[] = {
      {{{}, {}, {}}},       {{{2, 3}, {2, 3}, {2, 3}}}, {{{12}, {}, {}}},
      {{{2, 1}, {3}, {}}},  {{{0}, {1}, {2, 1}}},       {{{3}, Rank16(), {2, 1}}},
      {{{131}, {}, {131}}}, {{{}, {131}, {}}},          {{{259, 257}, {257}, {259, 1}}},
  };
  for (const auto& [a, b, c] : shapes) row.cases.push_back(Call({In(a, x), In(b, y), In(c, z)}));
  const auto special = [](const Shape& shape) {
    return Given(shape, {kInf, -kInf, kNan, 0.0, -0.0, 1, -1, 0.5, 3, -2});
  };
  row.cases.push_back(
      For(kFloatTypes, Call({special({10, 1, 1}), special({10, 1}), special({10})})));
  const Input single = Typed(DType::kFloat32, {2});
  row.bad_calls = {
      {Call({In({2}), In({2}), In({3})}), "do not broadcast"},
      {Call({single, single, Typed(DType::kFloat64, {2})}), "must have the same dtype"}};
  return row;
}

Row WithIntegers(Row row, int64_t (*reference)(int64_t, int64_t)) {
  row.reference = [reference, of_floats = std::move(row.reference)](const Arrays& in,
                                                                    Attributes attributes) {
    const DType dtype = in[0].dtype;
    if (!kIntegerTypes.Contains(dtype)) return of_floats(in, attributes);
    return Arrays{Generate(dtype, BroadcastShape(in), [&](const IntList& i) {
      const int64_t result =
          reference(static_cast<int64_t>(in[0].At(i)), static_cast<int64_t>(in[1].At(i)));
      // The narrower dtypes keep the low bits, which a double would round away.
      return static_cast<double>(dtype == DType::kInt64 ? result : static_cast<int32_t>(result));
    })};
  };
  return row;
}

Row WithCancellation(Row row, double term_size) {
  row.reference = [term_size, plain = std::move(row.reference)](const Arrays& in,
                                                                Attributes attributes) {
    Arrays out = plain(in, attributes);
    for (double value : out[0].values) out[0].magnitudes.push_back(std::abs(value) + term_size);
    return out;
  };
  return row;
}

}  // namespace backtape::internal::op_table
