// Rows for Cast, SelectV2, AddN and BiasAdd.

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Arrays SelectReference(const Arrays& in, Attributes /*attributes*/) {
  return {Generate(in[1].dtype, BroadcastShape(in),
                   [&](const IntList& i) { return in[in[0].At(i) != 0 ? 1 : 2].At(i); })};
}

Row SelectRow() {
  return {.op = "SelectV2",
          .reference = SelectReference,
          .cases = {Call({In({}), In({}), In({})}), Call({In({2, 3}), In({2, 3}), In({2, 3})}),
                    Call({In({2, 1}), In({3}), In({})}), Call({In({0}), In({1}), In({2, 1})}),
                    Call({In({3}), In(Rank16()), In({2, 1})}), Call({In({131}), In({}), In({131})}),
                    Call({In({259, 257}), In({259, 257}), In({257})})},
          .bad_calls = {{Call({In({2}), In({2}), In({3})}), "do not broadcast"}},
          .pinned_gradients = {
              {Call({Given({2}, {1, 0}), Given({2}, {1, kNan}), Given({2}, {kInf, 1})}),
               {{}, {1, 0}, {0, 1}}}}};
}

Arrays AddNReference(const Arrays& in, Attributes /*attributes*/) {
  Array sum = {in[0].dtype, in[0].shape};
  sum.values.resize(in[0].values.size());
  sum.magnitudes = sum.values;
  for (const Array& term : in) {
    for (size_t i = 0; i < sum.values.size(); ++i) {
      sum.values[i] += term.values[i];
      sum.magnitudes[i] += std::abs(term.values[i]);
    }
  }
  return {sum};
}

Row AddNRow() {
  const Input many = In({66563});
  const Input some = In({67});
  return {.op = "AddN",
          .reference = AddNReference,
          .epsilons = 2,
          .cases = {Call({In({3})}), Call({In({}), In({})}), Call({In({0, 2}), In({0, 2})}),
                    Call({In({2, 2}), In({2, 2}), In({2, 2})}), Call({In(Rank16()), In(Rank16())}),
                    Call({some, some, some, some, some, some, some, some, some}),
                    Call({many, many, many})},
          .bad_calls = {{Call({In({2}), In({1})}), "must have the same shape"}}};
}

Arrays CastReference(const Arrays& in, Attributes attributes) {
  Array y = in[0];
  y.dtype = attributes[0].AsDType();
  if (y.dtype == DType::kBool) {
    for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = y.ComplexAtOffset(i) != 0.0 ? 1 : 0;
  }
  if (!IsComplex(y.dtype)) y.imag.clear();
  // The suites wrap what comes from integers.
  if (kIntegerTypes.Contains(y.dtype) && !kIntegerTypes.Contains(in[0].dtype)) {
    const double limit = y.dtype == DType::kInt32 ? 0x1p31 : 0x1p63;
    const double low = y.dtype == DType::kUInt8 ? 0 : -limit;
    const double high = y.dtype == DType::kUInt8 ? 255 : limit - 1;
    for (double& x : y.values) x = std::isnan(x) ? 0 : std::clamp(std::trunc(x), low, high);
  }
  return {y};
}

Row CastRow() {
  Row row = {.op = "Cast",
             .reference = CastReference,
             .bad_calls = {{Call({In({2})}, {DType::kInvalid}), "`DstT` is"}},
             .complex_reference = CastReference};
  for (DType dtype : {DType::kBool, DType::kUInt8, DType::kInt32, DType::kInt64, DType::kFloat32,
                      DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    row.cases.push_back(
        For(kComplexTypes,
            Call({GivenComplex({4}, {{0, 0}, {0, 1}, {-1e20, kNan}, {kNan, 2}})}, {dtype})));
    row.cases.push_back(For({DType::kInt64},
                            Call({Given({4}, {0x1p40 + 300, -0x1p40 - 1, 0x1p31, 256})}, {dtype})));
    for (Case& call : UnaryCases()) {
      call.attributes = {dtype};
      row.cases.push_back(call);
    }
  }
  return row;
}

Arrays BiasAddReference(const Arrays& in, Attributes /*attributes*/) {
  return {Generate(in[0].dtype, in[0].shape,
                   [&](const IntList& i) { return in[0].At(i) + in[1].At(i); })};
}

Row BiasAddRow() {
  return {.op = "BiasAdd",
          .reference = BiasAddReference,
          .cases = {Call({In({3}), In({3})}), Call({In({2, 3}), In({3})}),
                    Call({In({0, 3}), In({3})}), Call({In({2, 0}), In({0})}),
                    Call({In(Rank16()), In({3})}), Call({In({259, 257}), In({257})})},
          .bad_calls = {{Call({In({2, 3}), In({1})}), "must be as long as the last axis"},
                        {Call({In({}), In({1})}), "must have rank 1 or more"},
                        {Call({In({2, 3}), In({1, 3})}), "[1, 3]) must have rank 1"}}};
}

}  // namespace

Rows ElementwiseRows() {
  return {
      BiasAddRow(),
      SelectRow(),
      AddNRow(),
      CastRow(),
  };
}

}  // namespace backtape::internal::op_table
