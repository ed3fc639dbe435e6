// What the op table cannot say about reductions, scans and segment ops: how they relate to each
// other and to closed forms.

#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/testing/gradient_matchers.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Values = std::vector<double>;

Tensor Varied(const Shape& shape) {
  Values values(internal::NumElements(shape));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (i % 3 == 0 ? -1 : 1) * (1 + 0.3 * std::sin(static_cast<double>(i)));
  }
  return Constant(values, shape);
}

Values ValuesOf(const Tensor& x) {
  absl::StatusOr<Values> values = x.ToVector<double>();
  EXPECT_OK(values.status());
  return std::move(values).value_or(Values());
}

// The gradient of element `i` of `f`.
Function GradientOf(Function f, int64_t i) {
  return [f = std::move(f), i](const Tensor& x) {
    GradientTape tape;
    tape.Watch(x);
    const Tensor element = GatherV2(Reshape(f(x), {-1}), Constant(i));
    const auto gradients = tape.Gradient(element, x, {.unconnected = UnconnectedGradients::kZero});
    return gradients.ok() ? gradients->front() : Tensor(gradients.status());
  };
}

void ExpectSecondOrderOverAxes(Tensor (*reduce)(Operand, const Axes&, bool)) {
  const std::pair<Axes, Shape> cases[] = {
      {{1, 2}, {2, 2}}, {Axes::All(), {}}, {Axes(IntList()), {2, 3, 4, 2}}, {2, {2, 3, 2}}};
  const Tensor x = Varied({2, 3, 4, 2});
  for (const std::pair<Axes, Shape>& axes_and_shape : cases) {
    const auto f = [&](absl::Span<const Tensor> in) {
      return reduce(in[0], axes_and_shape.first, false);
    };
    EXPECT_EQ(f({x}).shape(), axes_and_shape.second);
    EXPECT_THAT(f, HasCorrectGradientsAt({x}, {.order = 2})) << axes_and_shape.second;
  }
}

TEST(ReductionGradientTest, SumOverTwoAxesAllNoneAndOne) { ExpectSecondOrderOverAxes(Sum); }
TEST(ReductionGradientTest, MeanOverTwoAxesAllNoneAndOne) { ExpectSecondOrderOverAxes(Mean); }
TEST(ReductionGradientTest, ProdOverTwoAxesAllNoneAndOne) { ExpectSecondOrderOverAxes(Prod); }
TEST(ReductionGradientTest, VarianceOverTwoAxesAllNoneAndOne) {
  ExpectSecondOrderOverAxes(Variance);
}

TEST(SegmentGradientTest, SortedAndUnsortedSumsHaveEqualJacobians) {
  const Tensor x = Varied({5, 2});
  const Tensor ids = Constant({0, 0, 1, 3, 3});
  const Tensor shuffle = Constant({3, 0, 4, 2, 1});
  const Function sorted = [&](const Tensor& data) { return SegmentSum(data, ids); };
  const Function unsorted = [&](const Tensor& data) {
    return UnsortedSegmentSum(GatherV2(data, shuffle), GatherV2(ids, shuffle), 4);
  };
  const Values id_of_row = ValuesOf(Cast(ids, DType::kFloat64));
  for (int output = 0; output < 8; ++output) {
    const int segment = output / 2;
    Values expected(10);
    for (int row = 0; row < 5; ++row) {
      if (id_of_row[row] == segment) expected[2 * row + output % 2] = 1;
    }
    EXPECT_EQ(ValuesOf(GradientOf(sorted, output)(x)), expected) << output;
    EXPECT_EQ(ValuesOf(GradientOf(unsorted, output)(x)), expected) << output;
  }
}

constexpr int kFactors = 6;

// Checks the derivatives, up to `order`, of element `i` of `f`. That is the product of the elements
// of `x` whose bits are in `factors`, so differentiating by one of those takes it out.
void ExpectDerivativesOfProduct(const Function& f, int64_t i, unsigned factors, const Values& x,
                                int order, bool is_zero = false) {
  const Function gradient = GradientOf(f, i);
  Values expected(kFactors);
  for (int by = 0; by < kFactors; ++by) {
    const unsigned rest = factors & ~(1U << by);
    const bool vanishes = is_zero || rest == factors;
    expected[by] = vanishes ? 0 : 1;
    for (int k = 0; k < kFactors; ++k) expected[by] *= (rest >> k & 1) != 0 ? x[k] : 1;
    if (order == 1) continue;
    SCOPED_TRACE(testing::Message() << "by " << by);
    ExpectDerivativesOfProduct(gradient, by, rest, x, order - 1, vanishes);
  }
  EXPECT_EQ(ValuesOf(gradient(Constant(x))), expected);
}

// Element i of `f` is the product of the inputs whose bits are in `factors[i]`.
void ExpectClosedFormsAtZeros(const Function& f, const std::vector<unsigned>& factors) {
  for (const Values& x : {Values{2, -3, 0, 5, 7, 0.5}, Values{0, -3, 0, 5, 7, 0.5},
                          Values{2, 0, 0, 0, 7, 0}, Values(kFactors)}) {
    for (int64_t i = 0; i < std::ssize(factors); ++i) {
      SCOPED_TRACE(testing::Message() << "output " << i << " at " << testing::PrintToString(x));
      ExpectDerivativesOfProduct(f, i, factors[i], x, /*order=*/3);
    }
  }
}

// In each of these, some factors together leave the range of doubles, and no running product does.
TEST(ProductRangeTest, GroupsOfFactorsMayLeaveTheRange) {
  const auto runs = [](std::initializer_list<std::pair<double, int>> lengths) {
    Values values;
    for (const auto& [value, length] : lengths) values.insert(values.end(), length, value);
    return values;
  };
  Values alternating(300'000, 0x1p20);
  for (size_t i = 1; i < alternating.size(); i += 2) alternating[i] = -0x1p-20;
  const std::pair<Values, double> cases[] = {
      {alternating, 1},
      {runs({{0, 1}, {10, 70'000}}), 0},
      {runs({{0x1p-700, 1}, {1, 63}, {0x1p700, 2}, {1, 62}}), 0x1p700},
      {runs({{0x1p1000, 1}, {1, 65'535}, {0.5, 1400}, {1, 3000}}), 0x1p-400}};
  for (const auto& [values, product] : cases) {
    for (const DType dtype : {DType::kFloat64, DType::kComplex128}) {
      const Tensor x = Cast(Constant(values), dtype);
      const auto count = static_cast<int64_t>(values.size());
      const Tensor ids = Zeros({count}, DType::kInt32);
      for (const Tensor& result : {Prod(x), Prod(Pack({x, x}, 1), 0), SegmentProd(x, ids),
                                   Slice(Cumprod(x, 0), {count - 1}, {1})}) {
        EXPECT_THAT(ValuesOf(dtype == DType::kFloat64 ? result : Real(result)),
                    testing::Each(product))
            << count << " factors";
      }
    }
  }
  EXPECT_EQ(Prod(Cast(Constant(alternating), DType::kFloat32)).Item<float>().value(), 1);
  // The least numbers that are not zero, after a piece that has underflowed.
  const auto ending_at = [&](int halvings) {
    return Constant(runs({{2, 1000}, {1, 70'000}, {0.5, 1000 + halvings}, {1, 70'000}}));
  };
  EXPECT_EQ(Prod(ending_at(1074)).Item<double>().value(), 0x1p-1074);
  EXPECT_EQ(Prod(ending_at(1076)).Item<double>().value(), 0);
  EXPECT_EQ(Prod(Cast(ending_at(149), DType::kFloat32)).Item<float>().value(), 0x1p-149F);
}

// The gradient of a running product by its first factor comes through the recurrence.
TEST(ProductRangeTest, SoMayTheCoefficientsOfARecurrence) {
  Values values(128, 1);
  values[40] = values[41] = 0x1p-600;
  Values upstream(128, 0);
  upstream.back() = 0x1p1000;
  const Tensor x = Constant(values);
  GradientTape tape;
  tape.Watch(x);
  const auto gradients =
      tape.Gradient(Cumprod(x, 0), x, {.output_gradients = {Constant(upstream)}});
  EXPECT_EQ(ValuesOf(gradients.value()[0])[0], 0x1p-200);
}

TEST(ProductsAtZerosTest, ProdMatchesClosedFormsToThirdOrder) {
  ExpectClosedFormsAtZeros([](const Tensor& x) { return Prod(x); }, {0b111111});
  ExpectClosedFormsAtZeros([](const Tensor& x) { return Prod(Reshape(x, {2, 3})); }, {0b111111});
  ExpectClosedFormsAtZeros([](const Tensor& x) { return Prod(Reshape(x, {3, 2}), 0); },
                           {0b010101, 0b101010});
}

TEST(ProductsAtZerosTest, CumprodMatchesClosedFormsToThirdOrder) {
  for (bool exclusive : {false, true}) {
    for (bool reverse : {false, true}) {
      std::vector<unsigned> factors(kFactors);
      for (int i = 0; i < kFactors; ++i) {
        const unsigned own = 1U << i;
        const unsigned others = reverse ? 0b111111 & ~(2 * own - 1) : own - 1;
        factors[i] = exclusive ? others : others | own;
      }
      ExpectClosedFormsAtZeros([=](const Tensor& x) { return Cumprod(x, 0, exclusive, reverse); },
                               factors);
    }
  }
}

TEST(ProductsAtZerosTest, SegmentProductsMatchClosedFormsToThirdOrder) {
  ExpectClosedFormsAtZeros(
      [](const Tensor& x) { return SegmentProd(x, Constant({0, 0, 0, 0, 2, 2})); },
      {0b001111, 0, 0b110000});
  ExpectClosedFormsAtZeros(
      [](const Tensor& x) { return UnsortedSegmentProd(x, Constant({1, 0, 1, 1, -1, 1}), 2); },
      {0b000010, 0b101101});
}

TEST(CumsumTest, Float32KeepsCountingPastItsMantissa) {
  std::vector<float> terms(1001, 1);
  terms[0] = 0x1p24;
  EXPECT_THAT(GatherV2(Cumsum(Constant(terms)), Constant(1000)), HasValues({0x1p24 + 1000}));
}

TEST(VarianceTest, IsNotSwampedByALargeMean) {
  const Tensor x = Constant({1e6F + 1, 1e6F + 2, 1e6F + 6, 5.0F, 5.0F, 5.0F}, {2, 3});
  EXPECT_THAT(Variance(x, -1), HasValues({14.0 / 3, 0}, 1e-7));
  EXPECT_EQ(Variance(x, 0, /*keep_dims=*/true).shape(), Shape({1, 3}));
}

TEST(VarianceTest, FitsWhereOneSquareDoesNot) {
  std::vector<float> values(100);
  values[0] = 3e19F;
  EXPECT_THAT(Variance(Constant(values)), HasValues({8.91e36}, 1e-5));
}

TEST(VarianceTest, IsRealForComplexInput) {
  const Tensor variance = Variance(Constant<std::complex<double>>({{1, 2}, {7, 10}}));
  EXPECT_EQ(variance.dtype(), DType::kFloat64);
  EXPECT_THAT(variance, HasValues({25}));
}

TEST(VarianceTest, PassesErrorsOn) {
  EXPECT_THAT(Variance(Constant({1.0}), 1).status(), IsInvalid("`axis` 1 is out of range"));
}

}  // namespace
}  // namespace backtape
