// Rows for the ops that build complex tensors and take them apart.

#include <complex>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

constexpr DType kInferred = DType::kInvalid;

// Every pair of special parts.
Input SpecialValues() {
  constexpr double kParts[] = {0.0, -0.0, 1, -2, 2e38, -1e-30, kInf, -kInf, kNan};
  Input input;
  for (const double real : kParts) {
    for (const double imag : kParts) {
      input.values.push_back(real);
      input.imag.push_back(imag);
    }
  }
  input.shape = {static_cast<int64_t>(input.values.size())};
  return input;
}

Row ComplexRow() {
  // The shapes and special values of any binary op.
  Row row = Binary("Complex", [](double real, double /*imag*/) { return real; });
  row.reference = [](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {GenerateComplex(
        in[0].dtype == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128, BroadcastShape(in),
        [&](const IntList& i) { return ComplexValue(in[0].At(i), in[1].At(i)); })};
  };
  for (Case& call : row.cases) call.attributes = {kInferred};
  for (BadCall& bad : row.bad_calls) bad.call.attributes = {kInferred};
  const Input doubles = Typed(DType::kFloat64, {2});
  row.cases.push_back(Call({doubles, doubles}, {DType::kComplex128}));
  row.bad_calls.push_back({Call({doubles, doubles}, {DType::kComplex64}),
                           "`Tout` is complex64, but `real` (float64[2]) gives complex128"});
  return row;
}

Row RealValuedRow(const char* op, double (*function)(ComplexValue), double epsilons = 0) {
  Row row = {.op = op, .epsilons = epsilons, .cases = UnaryCases()};
  row.complex_reference = [function](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    return {Generate(in[0].dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64,
                     in[0].shape, [&](const IntList& i) { return function(in[0].ComplexAt(i)); })};
  };
  row.cases.push_back(Call({SpecialValues()}));
  for (Case& call : row.cases) call.attributes = {kInferred};
  const Input singles = Typed(DType::kComplex64, {2});
  row.cases.push_back(Call({singles}, {DType::kFloat32}));
  row.bad_calls = {{Call({singles}, {DType::kFloat64}), "(complex64[2]) gives float32"}};
  return row;
}

Row ComplexValuedRow(const char* op, ComplexValue (*function)(ComplexValue), double epsilons,
                     const Input& special) {
  Row row = Row{.op = op, .cases = UnaryCases()}.WithComplex(function, epsilons);
  row.cases.push_back(Call({special}));
  return row;
}

ComplexValue Sign(ComplexValue z) { return z == 0.0 ? 0 : std::polar(1.0, std::arg(z)); }

}  // namespace

Rows ComplexRows() {
  using Z = ComplexValue;
  // At 0, and where the modulus or its square is out of float32's range.
  const Input extremes =
      GivenComplex({4}, {{0, 0}, {0x3p100, 0x4p100}, {0x3p-100, -0x4p-100}, {0xcp124, 0x9p124}});
  const Input huge = GivenComplex({2}, {{0x3p1020, 0x4p1020}, {0x3p-1074, 0x4p-1074}});
  const DTypeSet complex128 = {DType::kComplex128};
  return {
      ComplexRow(),
      RealValuedRow("Real", [](Z z) { return z.real(); }),
      RealValuedRow("Imag", [](Z z) { return z.imag(); }),
      RealValuedRow(
          "Angle", [](Z z) { return std::arg(z); }, 3)
          .With({{.call = Call({extremes}, {kInferred}),
                  .gradients = {{0, -0x4p-100 / 25, 0x4p100 / 25, -0x9p-124 / 225}},
                  .imag_gradients = {{0, 0x3p-100 / 25, 0x3p100 / 25, 0xcp-124 / 225}}}}),
      RealValuedRow(
          "ComplexAbs", [](Z z) { return std::abs(z); }, 3)
          .With({{.call = Call({extremes}, {kInferred}),
                  .gradients = {{0, 0.6, 0.6, 0.8}},
                  .imag_gradients = {{0, 0.8, -0.8, 0.6}}},
                 {.call = For(complex128, Call({huge}, {kInferred})),
                  .gradients = {{0.6, 0.6}},
                  .imag_gradients = {{0.8, 0.8}}}}),
      ComplexValuedRow(
          "Conj", [](Z z) { return std::conj(z); }, 0, SpecialValues()),
      ComplexValuedRow(
          "ComplexSign", Sign, 4,
          GivenComplex({5}, {{0, 0}, {3e38, -3e38}, {kInf, 1}, {-kInf, kInf}, {1e-45, 1e-45}}))
          .With({{Call({Given({}, {0})}), {{0}}}}),
  };
}

}  // namespace backtape::internal::op_table
