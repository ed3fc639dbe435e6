// Rows for the elementwise ops.

#include <algorithm>
#include <cmath>
#include <complex>

#include "c/testing/rows/elementwise_row_makers.h"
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

double SquaredSech(long double x) { return static_cast<double>(1 / std::cosh(x) / std::cosh(x)); }

// Drawn values of `y` stay clear of saturation, where `x` is not read. Given ones belong together.
Row TanhGradV2Row() {
  const auto reference = [](double y, double dy, double x) {
    return dy * (std::abs(y) > 0.9 ? SquaredSech(x) : std::fma(-y, y, 1));
  };
  Row row = Ternary("TanhGradV2", reference, 4, Between(-0.85, 0.85));
  std::erase_if(row.cases, [](const Case& call) { return !call.inputs[0].values.empty(); });
  const Input x =
      Given({131}, {0, 0.5, 1.5, -3, 6, -8.5, 10, 0.25, -20, 40, 1e30, kInf, -kInf, kNan});
  Input y = x;
  for (double& value : y.values) value = std::tanh(value);
  row.cases.push_back(Call({y, In({131}), x}));
  return row;
}

}  // namespace

Rows ElementwiseRows() {
  using X = double;
  using Z = ComplexValue;
  const Case at_kink = Call({Given({4}, {-1, -0.0, 0, 1})});
  const Case by_zero = Call({Given({3}, {1, 0, 6}), Given({3}, {0, 0, 2})});
  const Case huge = Call({Given({}, {1e20}), Given({}, {1e20})});
  return {
      Unary("Neg", [](X x) { return -x; }),
      Unary("Square", [](X x) { return x * x; }).WithComplex([](Z z) { return z * z; }, 2),
      Unary("Sqrt", std::sqrt, 0, kPositive).WithComplex([](Z z) { return std::sqrt(z); }, 3),
      Unary("Exp", std::exp, 2).WithComplex([](Z z) { return std::exp(z); }, 4),
      Unary("Log", std::log, 2, kPositive).WithComplex([](Z z) { return std::log(z); }, 4),
      Unary("Log1p", std::log1p, 2, Between(-0.5, 3)),
      Unary("Tanh", std::tanh, 4),
      Unary(
          "Sigmoid", [](X x) { return 1 / (1 + std::exp(-x)); }, 4),
      Unary("Relu", [](X x) { return x > 0 || std::isnan(x) ? x : 0; })
          .With({{at_kink, {{0, 0, 0, 1}}}}),

      Binary("Add", [](X x, X y) { return x + y; }),
      Binary("Sub", [](X x, X y) { return x - y; }),
      Binary("Mul", [](X x, X y) { return x * y; }).WithComplex([](Z x, Z y) { return x * y; }, 2),
      Binary("Div", [](X x, X y) { return x / y; })
          .WithComplex([](Z x, Z y) { return x / y; }, 5)
          .With({{huge, {{1e-20}, {-1e-20}}}}),
      Binary("DivNoNan", [](X x, X y) { return y != 0 ? x / y : 0; })
          .WithComplex([](Z x, Z y) { return y != 0.0 ? x / y : 0; }, 5)
          .With({{by_zero, {{0, 0, 0.5}, {0, 0, -1.5}}}, {huge, {{1e-20}, {-1e-20}}}}),
      Comparison("Equal", [](X x, X y) { return x == y; }).WithComplex([](Z x, Z y) {
        return x == y;
      }),
      Comparison("NotEqual", [](X x, X y) { return x != y; }).WithComplex([](Z x, Z y) {
        return x != y;
      }),
      Comparison("Less", [](X x, X y) { return x < y; }),
      Comparison("LessEqual", [](X x, X y) { return x <= y; }),
      Comparison("Greater", [](X x, X y) { return x > y; }),
      Comparison("GreaterEqual", [](X x, X y) { return x >= y; }),

      Binary(
          "TanhGrad", [](X y, X dy) { return dy * std::fma(-y, y, 1); }, 3, Only(-1, 1)),
      Binary(
          "SigmoidGrad", [](X y, X dy) { return dy * std::fma(-y, y, y); }, 3, Only(0, 1)),
      TanhGradV2Row(),
      Ternary(
          "TanhGradGrad", [](X y, X dy, X g) { return -2 * y * dy * g; }, 2),
      Binary("SigmoidBackward", [](X g, X x) { return g * SquaredSech(x / 2) / 4; }, 4, Only(-4, 4),
             {.high = 8}),
      Binary("ReluGrad", [](X g, X x) { return x > 0 || std::isnan(x) ? g : 0; }),

      SelectRow(),
      AddNRow(),
      CastRow(),
  };
}

}  // namespace backtape::internal::op_table
