// What a row of the op table says about its op. The suites in op_suites.h do the rest.
//
// A row goes in its family's *_rows.cc, and a new family in c/ops/families.def. Attributes are in
// the order of the op's schema. Each case runs with every dtype that the schema accepts.

#ifndef BACKTAPE_C_TESTING_ROWS_OP_ROW_H_
#define BACKTAPE_C_TESTING_ROWS_OP_ROW_H_

#include <complex>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/tensor/tensor.h"

namespace backtape::internal::op_table {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using ComplexValue = std::complex<double>;

// A tensor as references see it. The suites round or wrap a reference's values to the dtype.
struct Array {
  // The element at `index`, which may have more axes and larger sizes, as in broadcasting.
  double At(const IntList& index) const { return values[Offset(index)]; }
  ComplexValue ComplexAt(const IntList& index) const { return ComplexAtOffset(Offset(index)); }
  ComplexValue ComplexAtOffset(size_t i) const { return {values[i], imag.empty() ? 0 : imag[i]}; }
  int64_t Offset(const IntList& index) const;

  DType dtype = DType::kInvalid;
  Shape shape;
  std::vector<double> values;
  // For results whose terms may cancel: per element, the size that its rounding error follows.
  std::vector<double> magnitudes;
  // For a complex dtype, `values` holds the real parts and this the imaginary ones; empty for 0.
  std::vector<double> imag;
};
using Arrays = std::vector<Array>;

// Where an input's values are drawn from. Floating ones are distinct and evenly spread, and
// so is each part of complex ones.
struct Domain {
  double low = 0.25;
  double high = 2;
  // Each value gets a random sign. The default domain thus keeps clear of kinks at 0.
  bool both_signs = true;
  // The op is not defined outside the domain, so special values are not tried there.
  bool is_strict = false;
  // Integers are in [low, high).
  int64_t integer_low = -100;
  int64_t integer_high = 100;
};
constexpr Domain Between(double low, double high) { return {low, high, false}; }
constexpr Domain Only(double low, double high) { return {low, high, false, true}; }
constexpr Domain Below(int64_t size) { return {.integer_low = 0, .integer_high = size}; }
inline constexpr Domain kPositive = Between(0.25, 4);

struct Input {
  Shape shape;
  Domain domain;
  // Unless this is empty, it is repeated to fill the tensor, and nothing is drawn.
  std::vector<double> values;
  // Overrides the dtype that the suite chose.
  std::optional<DType> dtype;
  // The imaginary parts of `values`; empty for 0.
  std::vector<double> imag;
  // Though it is floating, the op has no derivative by it, so the checker does not watch it.
  bool is_discrete = false;
  // Added to the diagonal of each square matrix that is drawn.
  double diagonal = 0;
};
Input In(const Shape& shape, const Domain& domain = {});
Input Given(const Shape& shape, std::initializer_list<double> values);
Input GivenComplex(const Shape& shape, std::initializer_list<ComplexValue> values);
Input Typed(DType dtype, const Shape& shape);

// One call. The gradient checker runs on each that is small and has no given floating values.
struct Case {
  std::vector<Input> inputs;
  std::vector<Attribute> attributes;
  // If set, the first input takes only these dtypes.
  std::optional<DTypeSet> dtypes;
};
Case Call(std::initializer_list<Input> inputs, std::initializer_list<Attribute> attributes = {});
Case For(DTypeSet dtypes, Case call);

// The greatest rank, with twelve elements.
Shape Rank16();

struct BadCall {
  Case call;
  // Part of the message. Dtypes that the schema refuses are tried without being listed.
  std::string error;
};

// A gradient that differences cannot check: at a kink, or near overflow.
struct PinnedGradient {
  Case call;
  // Per input. One with no values here is not watched.
  std::vector<std::vector<double>> gradients;
  // For the first output, repeated to fill it.
  std::vector<double> upstream = {1};
  // If not empty, the backward pass must fail with this in its message.
  std::string error;
  // The imaginary parts of `gradients`; empty for 0.
  std::vector<std::vector<double>> imag_gradients;
};

// Plain C++ that shares no code with the kernels. It returns the op's outputs, and then the final
// value of each input that is a variable.
using Reference = std::function<Arrays(const Arrays& inputs, Attributes attributes)>;

struct Row {
  Row With(std::initializer_list<PinnedGradient> pinned) &&;
  // For a row of `Unary`, `Binary` or `Comparison`, whose op takes complex dtypes and is not
  // linear.
  Row WithComplex(ComplexValue (*function)(ComplexValue), double allowed_epsilons) &&;
  Row WithComplex(ComplexValue (*function)(ComplexValue, ComplexValue), double allowed_epsilons) &&;
  Row WithComplex(bool (*comparison)(ComplexValue, ComplexValue)) &&;

  // What the references give for a call, and how close the op must come.
  Arrays Expected(const Arrays& inputs, Attributes attributes) const;
  double EpsilonsFor(const Arrays& inputs) const;

  std::string op;
  Reference reference;
  // The allowed error, in epsilons of the dtype times the result's magnitude. 0 means exact.
  double epsilons = 0;
  std::vector<Case> cases;
  std::vector<BadCall> bad_calls;
  std::vector<PinnedGradient> pinned_gradients;
  // Why an op with a floating input and output has no gradient.
  std::string opt_out_reason;
  // Its gradient is meant to disagree with differences, so the checker must fail.
  bool hides_gradient = false;
  // For calls with a complex input. If this is empty, `reference` runs on the real parts and then
  // on the imaginary parts, which is right for ops that only move, add or average elements.
  Reference complex_reference;
  // Replaces `epsilons` for those calls, if it is greater.
  double complex_epsilons = 0;
  // If set, the checker's first input goes through this on its way to the op.
  Tensor (*checked_through)(const Tensor&) = nullptr;
};
using Rows = std::vector<Row>;

// Whole rows for elementwise ops, with edge sizes, special values and broadcasting.
Row Unary(const char* op, double (*reference)(double), double epsilons = 0, const Domain& x = {});
Row Binary(const char* op, double (*reference)(double, double), double epsilons = 0,
           const Domain& x = {}, const Domain& y = {});
Row Comparison(const char* op, bool (*reference)(double, double));

// Those rows' cases, for ops that have more to say.
std::vector<Case> UnaryCases(const Domain& x = {});

// For references: visits each index in row-major order, and makes an array from one.
void ForEachIndex(const Shape& shape, const std::function<void(const IntList&)>& visit);
Array Generate(DType dtype, const Shape& shape,
               const std::function<double(const IntList&)>& element);
// Drops the imaginary parts unless `dtype` is complex, so that one reference can serve all dtypes.
Array GenerateComplex(DType dtype, const Shape& shape,
                      const std::function<ComplexValue(const IntList&)>& element);
Shape BroadcastShape(const Arrays& arrays);
int64_t Count(const Shape& shape);

// For ops that move elements, and their adjoints. `offsets` holds positions in `x.values`. Reading
// gives an array of its shape, with `missing` for a negative one.
Array Read(const Array& x, Array offsets, double missing = 0);
Array AddAt(Array x, const Array& offsets, const Array& terms);

// Over a long row, a sum from left to right would be less exact than the kernels.
double PairwiseSum(absl::Span<const double> terms);

// The shapes of the variables in the rows of assignments and updates.
inline std::vector<Shape> VariableShapes() {
  return {{}, {2, 3}, {0, 2}, Rank16(), {131}, {66563}};
}

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_OP_ROW_H_
