// What the op table cannot say about the array ops: indexing, and their typed functions.

#include <backtape/backtape.h>
#include <backtape/gradient_matchers.h>

#include <cstdint>
#include <limits>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Property;

// Each element is its own offset.
Tensor Counting(const Shape& shape) {
  return Reshape(Range(0.0, internal::NumElements(shape)), shape);
}

auto Is(const Shape& shape, const std::vector<double>& values) {
  return AllOf(Property(&Tensor::shape, shape), HasValues(values));
}

TEST(Index, TakesPositionsAndSlices) {
  const Tensor x = Counting({2, 3, 4});
  EXPECT_THAT(Index(x, {1, -1, size_t{2}}), Is({}, {22}));
  EXPECT_THAT(Index(x, {0, 0}), Is({4}, {0, 1, 2, 3}));
  EXPECT_THAT(Index(x, {1, Slice(0, -1), Slice(2, {})}), Is({2, 2}, {14, 15, 18, 19}));
  EXPECT_THAT(Index(x, {kAll, 0, Slice({}, {}, -2)}), Is({2, 2}, {3, 1, 15, 13}));
  EXPECT_THAT(Index(x, {0, kEllipsis, kNewAxis, 1}), Is({3, 1}, {1, 5, 9}));
  EXPECT_THAT(Index(x, {Slice(5, 9)}), Is({0, 3, 4}, {}));
  EXPECT_THAT(Index(Variable(Constant(7.0)), {}), Is({}, {7}));
}

TEST(Index, PutsATensorsAxesWhereNumPyDoes) {
  const Tensor x = Counting({2, 3, 4}), ends = Constant({-1, 0});
  EXPECT_THAT(Index(x, {kAll, ends, 1}), Is({2, 2}, {9, 1, 21, 13}));
  EXPECT_THAT(Index(x, {kNewAxis, 1, ends, Slice(0, 1)}), Is({1, 2, 1}, {20, 12}));
  EXPECT_THAT(Index(x, {1, kAll, ends}), Is({2, 3}, {15, 19, 23, 12, 16, 20}));
  EXPECT_THAT(Index(x, {kEllipsis, Reshape(ends, {2, 1})}).shape(), ElementsAre(2, 3, 2, 1));
}

TEST(Index, SaysWhatIsWrong) {
  const Tensor x = Counting({2, 3}), some = Constant({0, -3});
  const auto error = [&](absl::Span<const Subscript> subscripts) {
    return Index(x, subscripts).ToVector<double>().status();
  };
  EXPECT_THAT(error({0, -4}), IsInvalid("Index: position -4 is out of range for axis 1"));
  EXPECT_THAT(error({std::numeric_limits<uint64_t>::max()}), IsInvalid("out of range"));
  EXPECT_THAT(error({0, kAll, 0}), IsInvalid("3 subscripts are too many for the shape [2, 3]"));
  EXPECT_THAT(error({kEllipsis, kEllipsis}), IsInvalid("more than one ellipsis"));
  EXPECT_THAT(error(std::vector<Subscript>(70, kNewAxis)), IsInvalid("more than 16 new axes"));
  EXPECT_THAT(error({Slice(0, 1, 0)}), IsInvalid("a step of 0"));
  EXPECT_THAT(error({some, some}), IsInvalid("only one subscript may be a tensor"));
  EXPECT_THAT(error({x}), IsInvalid("a tensor subscript is float64"));
  EXPECT_THAT(error({some}), IsInvalid("`indices` holds -3"));
  EXPECT_THAT(Index(Reshape(x, {5}), {9}).status(), IsInvalid("Reshape: "));
}

TEST(Index, IsDifferentiableTwice) {
  const auto f = [](absl::Span<const Tensor> x) {
    return Index(x[0], {-1, Slice({}, {}, -2)}) * Index(x[0], {0, Constant({1, -2})});
  };
  EXPECT_THAT(f, HasCorrectGradientsAt({Counting({2, 3})}, {.order = 2}));
}

TEST(Pad, HasTheRightJacobianToSecondOrder) {
  const auto f = [](absl::Span<const Tensor> x) {
    return Tanh(Pad(Square(x[0]), {{0, 1}, {2, 1}}) +
                PadV2(x[0], {{1, 0}, {0, 3}}, x[1]) *
                    MirrorPad(x[0], {{1, 0}, {1, 2}}, MirrorMode::kReflect));
  };
  EXPECT_THAT(f, HasCorrectGradientsAt({Counting({2, 3}) / 8, Constant(0.3)}, {.order = 2}));
}

TEST(JoinOps, UndoEachOther) {
  const Tensor x = Counting({2, 3});
  EXPECT_THAT(Pack(Unpack(x, 3, -1)), Is({3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_THAT(ConcatV2(Split(x, 2), 1), Is({1, 6}, {0, 1, 2, 3, 4, 5}));
  EXPECT_THAT(ConcatV2(SplitV(x, {-1, 1}, 1), -1), Is({2, 3}, {0, 1, 2, 3, 4, 5}));
}

TEST(JoinOps, AlwaysHaveSomewhereToPutAnError) {
  const Tensor x = Counting({3});
  const auto fails = [](const char* text) { return Property(&Tensor::status, IsInvalid(text)); };
  EXPECT_THAT(Split(x, 2), ElementsAre(fails("does not divide"), fails("does not divide")));
  EXPECT_THAT(Split(x, 0), ElementsAre(fails("does not divide")));
  EXPECT_THAT(Unpack(x, -1), ElementsAre(fails("cannot make -1 outputs")));
  EXPECT_THAT(ConcatV2({}), fails("not empty"));
}

TEST(PositionOps, TakePlainNumbers) {
  EXPECT_EQ(Range(0, 3).ToVector<int32_t>().value(), (std::vector<int32_t>{0, 1, 2}));
  EXPECT_EQ(OneHot(1, 2).ToVector<float>().value(), (std::vector<float>{0, 1}));
  const auto [values, indices] = TopKV2(Constant({1.0, 3.0, 2.0}), 2);
  EXPECT_THAT(values, HasValues({3, 2}));
  EXPECT_THAT(indices, HasValues({1, 2}));
  EXPECT_THAT(ArgMin(Constant({2.0, 1.0, 3.0}), 0), Is({}, {1}));
  EXPECT_THAT(ScatterNd(Constant({2, 0, 2}, {3, 1}), Constant({1.0, 2.0, 4.0}), {4}),
              Is({4}, {2, 0, 5, 0}));
}

TEST(SegmentOps, EachFunctionRunsItsOwnReduction) {
  const Tensor data = Constant({2.0, 6.0, 5.0});
  const Tensor sorted = Constant({0, 0, 1}), unsorted = Constant({1, 1, 0});
  EXPECT_THAT(SegmentSum(data, sorted), Is({2}, {8, 5}));
  EXPECT_THAT(SegmentMean(data, sorted), Is({2}, {4, 5}));
  EXPECT_THAT(SegmentMin(data, sorted), Is({2}, {2, 5}));
  EXPECT_THAT(SegmentMax(data, sorted), Is({2}, {6, 5}));
  EXPECT_THAT(SegmentProd(data, sorted), Is({2}, {12, 5}));
  EXPECT_THAT(UnsortedSegmentSum(data, unsorted, 3), Is({3}, {5, 8, 0}));
  EXPECT_THAT(UnsortedSegmentMin(data, unsorted, 2), Is({2}, {5, 2}));
  EXPECT_THAT(UnsortedSegmentMax(data, unsorted, 2), Is({2}, {5, 6}));
  EXPECT_THAT(UnsortedSegmentProd(data, unsorted, 3), Is({3}, {5, 12, 1}));
}

}  // namespace
}  // namespace backtape
