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

TEST(Index, BroadcastsSeveralTensors) {
  const Tensor x = Counting({2, 3, 4}), ends = Constant({-1, 0});
  const Tensor column = Constant<uint8_t>({1, 0}, {2, 1});
  EXPECT_THAT(Index(x, {column, 0, 1}), Is({2, 1}, {13, 1}));
  EXPECT_THAT(Index(x, {column, ends, 1}), Is({2, 2}, {21, 13, 9, 1}));
  EXPECT_THAT(Index(x, {kAll, column, ends}), Is({2, 2, 2}, {7, 4, 3, 0, 19, 16, 15, 12}));
  EXPECT_THAT(Index(x, {ends, kAll, ends}), Is({2, 3}, {15, 19, 23, 0, 4, 8}));
  EXPECT_THAT(Index(x, {kAll, ends, kNewAxis, ends}), Is({2, 2, 1}, {11, 23, 0, 12}));
  EXPECT_THAT(Index(x, {kAll, ends, kEllipsis, ends}), Is({2, 2}, {11, 23, 0, 12}));
  EXPECT_THAT(Index(x, {Constant(1), Slice(1, {}), Constant(-1)}), Is({2}, {19, 23}));
  EXPECT_THAT(Index(x, {Range(0, 0), Constant({9})}), Is({0, 4}, {}));
}

TEST(Index, TakesMasksOfAnyRank) {
  const Tensor x = Counting({2, 3, 4}), outer = Constant({true, false, true});
  const auto multiples_of = [](const Tensor& t, int n) { return Equal(FloorMod(t, n), 0); };
  EXPECT_THAT(Index(x, {multiples_of(x, 7)}), Is({4}, {0, 7, 14, 21}));
  EXPECT_THAT(Index(x, {kAll, multiples_of(Counting({3, 4}), 5)}),
              Is({2, 3}, {0, 5, 10, 12, 17, 22}));
  EXPECT_THAT(Index(x, {1, outer, Constant({0, -1})}), Is({2}, {12, 23}));
  EXPECT_THAT(Index(x, {Less(x, 0)}), Is({0}, {}));
  EXPECT_THAT(Index(x, {0, 1, Constant(true)}), Is({1, 4}, {4, 5, 6, 7}));
  EXPECT_THAT(Index(x, {kAll, Constant(false)}), Is({2, 0, 3, 4}, {}));
  EXPECT_THAT(Index(7.0, {Constant(true)}), Is({1}, {7}));
  EXPECT_THAT(Index(Zeros({2, 0}), {Zeros({2, 0}, DType::kBool)}), Is({0}, {}));
}

TEST(Index, ChecksPositionsOnTheCpuAtOnceAndMovesThem) {
  const Tensor x = Counting({2, 3});
  const DeviceScope on_cpu(CpuDevice());
  EXPECT_THAT(Index(x, {Constant({-1})}), Is({1, 3}, {3, 4, 5}));
  const Tensor picked = Index(x, {Constant({-1, 0}), Constant({0, 2})});
  EXPECT_THAT(picked, Is({2}, {3, 2}));
  EXPECT_EQ(&picked.device(), &x.device());
  EXPECT_THAT(Index(x, {Constant({0, 2})}).status(),
              IsInvalid("Index: a tensor subscript holds 2"));
}

TEST(Index, AnErrorThatNobodyLooksAtFailsTheGradient) {
  const Tensor x = Counting({2, 3});
  GradientTape tape;
  tape.Watch(x);
  const DeviceScope on_cpu(CpuDevice());
  const Tensor unused = Index(x, {Constant({5})});
  EXPECT_THAT(tape.Gradient(Sum(x), {x}).status(), IsInvalid("holds 5"));
}

TEST(Index, TakesTracedPositionsButNoTracedMask) {
  const TracedFunction pick([](absl::Span<const Tensor> in) {
    const Tensor &x = in[0], &i = in[1], &ids = in[2];
    return std::vector{Index(x, {i, Slice(1, {})}), Index(x, {0, 0, i}), Index(x, {kAll, i, ids}),
                       Index(x, {i, i, ids}), Index(x, {Constant({false, true}), i})};
  });
  const Tensor x = Counting({2, 3, 2});
  ASSERT_TRUE(pick({x, Constant(0), Constant({0, 0})}).ok());
  EXPECT_THAT(pick({x, Constant(-1), Constant({-1, 0})}).value(),
              ElementsAre(Is({2, 2}, {8, 9, 10, 11}), Is({}, {1}), Is({2, 2}, {5, 4, 11, 10}),
                          Is({2}, {11, 10}), Is({1, 2}, {10, 11})));

  const TracedFunction positive(
      [](absl::Span<const Tensor> in) { return Index(in[0], {Greater(in[0], 0)}); });
  EXPECT_THAT(positive({x}).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "cannot read a mask"));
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
  EXPECT_THAT(error({some, Constant({0, 1, 2})}), IsInvalid("[2] and [3] do not broadcast"));
  EXPECT_THAT(error({0, Constant({true, false})}),
              IsInvalid("a mask of shape [2] does not match axes of sizes [3]"));
  EXPECT_THAT(error({0, Greater(x, 1)}), IsInvalid("3 subscripts are too many"));
  EXPECT_THAT(error({Constant(2), 0}), IsInvalid("position 2 is out of range for axis 0"));
  EXPECT_THAT(error(std::vector<Subscript>(70, Constant(true))), IsInvalid("16 new axes"));
  EXPECT_THAT(error({Tensor()}), FailsWith(absl::StatusCode::kFailedPrecondition, "is null"));
  EXPECT_THAT(error({x}), IsInvalid("a tensor subscript is float64"));
  EXPECT_THAT(error({some}), IsInvalid("holds -3"));
  EXPECT_THAT(Index(Reshape(x, {5}), {9}).status(), IsInvalid("Reshape: "));
}

TEST(Index, IsDifferentiableTwice) {
  const auto f = [](absl::Span<const Tensor> x) {
    return Index(x[0], {-1, Slice({}, {}, -2)}) * Index(x[0], {0, Constant({1, -2})}) *
           Index(x[0], {Constant({1, 1}), Constant({true, false, true})});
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
