// Every op that sends many terms to one place sums them as accurately as Sum does.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Values = std::vector<double>;

Values ValuesOf(const Tensor& x) {
  absl::StatusOr<Values> values = Cast(x, DType::kFloat64).ToVector<double>();
  EXPECT_OK(values.status());
  return std::move(values).value_or(Values());
}

// The gradient of `f` at `x`, when each element of the result is weighted by a tenth.
Tensor TenthsThrough(const Function& f, const Tensor& x) {
  GradientTape tape;
  tape.Watch(x);
  const auto gradients = tape.Gradient(f(x) * 0.1, x);
  return gradients.ok() ? gradients->front() : Tensor(gradients.status());
}

class ScatteredSumsTest : public testing::TestWithParam<DType> {
 protected:
  static Tensor Tenths(const Shape& shape) { return Ones(shape, GetParam()) * 0.1; }

  // Element i of `sums` is the sum of `counts[i]` tenths.
  static void ExpectTenths(const Tensor& sums, const Values& counts) {
    const bool is_single = GetParam() == DType::kFloat32;
    const Values values = ValuesOf(sums);
    ASSERT_EQ(values.size(), counts.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const double expected = counts[i] * (is_single ? double{0.1F} : 0.1);
      ASSERT_NEAR(values[i], expected, expected * (is_single ? 2e-7 : 5e-15)) << "element " << i;
    }
  }
};

// Rows of very different crowds, mixed: row 0 gets half of the updates, row 1 a quarter, and so on.
TEST_P(ScatteredSumsTest, EveryScatterAdd) {
  struct Size {
    int64_t rows, updates, width;
  };
  for (const auto [rows, updates, width] : {Size{20, 300'000, 1}, Size{20, 10'000, 19},
                                            Size{90'000, 10'000, 1}, Size{9'000, 1'000, 9}}) {
    SCOPED_TRACE(testing::Message() << rows << " rows of " << width);
    std::vector<int64_t> indices;
    Values counts(rows * width);
    for (int64_t i = 1; i <= updates; ++i) {
      indices.push_back(std::countr_zero(static_cast<uint64_t>(i)));
      for (int64_t j = 0; j < width; ++j) ++counts[indices.back() * width + j];
    }
    const Tensor ids = Constant(indices);
    const Tensor places = ExpandDims(ids, 1);
    const Tensor table = Zeros({rows, width}, GetParam());
    const Tensor terms = Tenths({updates, width});
    ExpectTenths(TenthsThrough([&](const Tensor& x) { return GatherV2(x, ids); }, table), counts);
    ExpectTenths(TenthsThrough([&](const Tensor& x) { return GatherNd(x, places); }, table),
                 counts);
    ExpectTenths(ScatterNd(places, terms, table.shape()), counts);
    ExpectTenths(UnsortedSegmentSum(terms, ids, rows), counts);
  }
}

TEST_P(ScatteredSumsTest, BatchesAndGroupsKeepTheirOwnSums) {
  constexpr int64_t kCount = 5'000;
  std::vector<int32_t> indices(2 * kCount, 1);
  indices[7] = indices[kCount] = indices[kCount + 1] = 0;
  const Tensor factors = Cast(Constant({1, 2, 4, 8}, {2, 2, 1}), GetParam());
  const Tensor sums =
      AxisScatterAdd(Tenths({2, 2, 2}), Constant(indices, {2, kCount}),
                     Tenths({2, 2, kCount}) * factors, /*axis=*/2, /*batch_dims=*/1);
  ExpectTenths(sums, {2, kCount, 3, 2 * kCount - 1, 9, 4 * kCount - 7, 17, 8 * kCount - 15});
}

TEST_P(ScatteredSumsTest, InfinitiesAndTheSignOfZeroSurvive) {
  const Tensor table = Cast(Constant({1.0, -0.0, -0.0}), GetParam());
  const Tensor updates = Cast(Constant({HUGE_VAL, 1.0, -0.0, -0.0}), GetParam());
  const Tensor sums = AxisScatterAdd(table, Constant({0, 0, 1, 1}), updates, 0);
  EXPECT_EQ(ValuesOf(1 / sums), Values({0, -HUGE_VAL, -HUGE_VAL}));
}

TEST_P(ScatteredSumsTest, WithAtomics) {
  const auto runtime = Runtime::Create().value();
  runtime->SetGpuOptions({.allow_atomics = true});
  const ContextScope scope(runtime->context());
  ExpectTenths(AxisScatterAdd(Tenths({2}), Zeros({100'000}, DType::kInt32), Tenths({100'000}), 0),
               {100'001, 1});
}

TEST_P(ScatteredSumsTest, SortedSegments) {
  const Tensor ids = Zeros({300'000}, DType::kInt32);
  ExpectTenths(SegmentSum(Tenths({300'000, 2}), ids), {300'000, 300'000});
  ExpectTenths(SegmentMean(Tenths({300'000}), ids), {1});
}

TEST_P(ScatteredSumsTest, ImagesReadAtOnePixel) {
  const Tensor images = Zeros({2, 1, 1, 3}, GetParam());
  const Tensor collapse = Zeros({1, 8});
  const Tensor identity = Constant({1.0F, 0.0F, 0.0F, 0.0F, 1.0F, 0.0F, 0.0F, 0.0F}, {1, 8});
  const Function functions[] = {
      [&](const Tensor& x) {
        return ImageProjectiveTransformV3(x, collapse, {4, 5'000}, 0, Interpolation::kBilinear);
      },
      [&](const Tensor& x) {
        return ImageProjectiveTransformV3(x, identity, {4, 5'000}, 0, Interpolation::kBilinear,
                                          FillMode::kNearest);
      },
      [](const Tensor& x) { return ResizeBilinear(x, {4, 5'000}); },
      [](const Tensor& x) { return ResizeNearestNeighbor(x, {5'000, 4}); },
  };
  for (const Function& f : functions) ExpectTenths(TenthsThrough(f, images), Values(6, 20'000));
}

TEST_P(ScatteredSumsTest, MaximumOfManyWindows) {
  constexpr int64_t kSide = 40;
  constexpr int64_t kPixels = (2 * kSide - 1) * (2 * kSide - 1);
  Values middle(kPixels);
  middle[kPixels / 2] = kSide * kSide;
  const Tensor image = Cast(Constant(middle, {1, 2 * kSide - 1, 2 * kSide - 1, 1}), GetParam());
  const auto pool = [](const Tensor& x) {
    return MaxPool(x, {kSide, kSide}, {.strides = {{1, 1}}});
  };
  ExpectTenths(TenthsThrough(pool, image), middle);
}

INSTANTIATE_TEST_SUITE_P(Floats, ScatteredSumsTest,
                         testing::Values(DType::kFloat32, DType::kFloat64));

TEST(SinglePrecisionScatterTest, TermsThatCancelOrOverflowLeaveTheRest) {
  const Tensor updates = Constant({1e8F, 3e38F, 1.0F, 3e38F, -1e8F, -3e38F});
  const Tensor ids = Constant({0, 1, 0, 1, 0, 1});
  for (const int64_t rows : {2, 1'000}) {
    for (const Tensor& sums : {AxisScatterAdd(Zeros({rows}), ids, updates, 0),
                               ScatterNd(ExpandDims(ids, 1), updates, {rows})}) {
      EXPECT_EQ(ValuesOf(Slice(sums, {0}, {2})), Values({1, 3e38F}));
    }
  }
}

// Each round has a gather, a slice and a part of a split, and now and then a dense gradient.
Tensor ReadInALoop(const std::function<Tensor()>& read, int rounds) {
  std::vector<Tensor> parts;
  for (int i = 0; i < rounds; ++i) {
    parts.push_back(GatherV2(read(), Constant({0})));
    parts.push_back(Slice(read(), {0}, {2}));
    parts.push_back(Split(read(), 3, 0)[1]);
    if (i % 100 == 0) parts.push_back(read());
  }
  return ConcatV2(parts, 0);
}

TEST(SinglePrecisionScatterTest, ManyDeferredGradientsOfOneTensor) {
  const Tensor x = Zeros({3});
  const Tensor gradient =
      TenthsThrough([](const Tensor& v) { return ReadInALoop([&] { return v; }, 2'010); }, x);
  EXPECT_EQ(gradient.dtype(), DType::kFloat32);
  EXPECT_THAT(gradient, HasValues({404.1, 404.1, 2.1}, 2e-7));

  const Variable variable(x);
  GradientTape tape;
  const Tensor loss = ReadInALoop([&] { return Tensor(variable); }, 2'010) * 0.1;
  EXPECT_THAT(tape.Gradient(loss, variable).value()[0], HasValues({404.1, 404.1, 2.1}, 2e-7));
}

TEST(SinglePrecisionScatterTest, AWideSumOfDeferredGradientsIsDifferentiable) {
  const Function squares = [](const Tensor& v) {
    return Square(ReadInALoop([&] { return v; }, 50));
  };
  const Function slope = [&](const Tensor& v) { return TenthsThrough(squares, v); };
  EXPECT_THAT(TenthsThrough(slope, Ones({3})), HasValues({2.02, 2.02, 0.02}, 1e-6));
}

}  // namespace
}  // namespace backtape
