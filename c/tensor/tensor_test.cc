#include <backtape/backtape.h>

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(Tensor, HoldsWhatItWasMadeFrom) {
  const Tensor x = Constant({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(x.dtype(), DType::kInt32);
  EXPECT_EQ(x.shape(), (Shape{2, 3}));
  EXPECT_EQ(x.size(-1), 3);
  EXPECT_EQ(&x.device(), DefaultDevice().value());
  EXPECT_EQ(x.ToVector<int32_t>().value(), (std::vector{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(Constant(2.5F).Item<float>().value(), 2.5F);
  const std::vector<bool> flags = {true, false};
  EXPECT_EQ(Constant(flags).ToVector<bool>().value(), flags);
  const uint8_t truthy = 7;
  EXPECT_THAT(Tensor::FromBytes(DType::kBool, {}, &truthy, 1), HasValues({1}));
}

TEST(Tensor, RefusesDataThatDoesNotFit) {
  EXPECT_THAT(Constant({1.0, 2.0}, {3}).status(), IsInvalid("float64[3] holds 3 elements"));
  EXPECT_THAT(Tensor::FromBytes(DType::kInvalid, {}, "", 0).status(), IsInvalid("not a dtype"));
  EXPECT_THAT(Tensor::FromBytes(DType::kUInt8, {1}, nullptr, 1).status(), IsInvalid("null"));
  EXPECT_THAT(Zeros(std::vector<int64_t>(17, 1)).status(), IsInvalid("rank 17"));
  EXPECT_THAT(Zeros({1 << 30, 1 << 30, 1 << 30}).status(), IsInvalid("2^58"));
  EXPECT_THAT(Zeros({1 << 28, 1 << 28}).status(),
              FailsWith(absl::StatusCode::kResourceExhausted, "Fill: out of memory on "));
  EXPECT_THAT(Ones({2}).Item<float>().status(), IsInvalid("float32[2]"));
  EXPECT_THAT(Ones({2}).ToVector<double>().status(), IsInvalid("float64"));
}

TEST(Tensor, PassesTheFirstErrorAlong) {
  const Tensor failed = Ones({2}) + Ones({3});
  const absl::Status error = failed.status();
  EXPECT_EQ(error, absl::InvalidArgumentError(
                       "Add: `x` (float32[2]) and `y` (float32[3]) do not broadcast"));
  EXPECT_EQ(Sum(Transpose(0.5 * Exp(failed)) + Ones({1})).Item<float>().status(), error);
  EXPECT_EQ(failed.ToVector<float>().status(), error);
  EXPECT_EQ(IdentityN({Ones({1}), failed})[0].status(), error);
  EXPECT_EQ(failed.dtype(), DType::kInvalid);
  EXPECT_THAT(Exp(Tensor()).status(), FailsWith(absl::StatusCode::kFailedPrecondition, "Exp: `x`"));
}

TEST(Tensor, NumbersTakeTheTensorsDType) {
  EXPECT_EQ((0.1 * Ones({})).dtype(), DType::kFloat32);
  EXPECT_THAT(1 - Constant(0.25) / 2, HasValues({0.875}));
  EXPECT_THAT(Constant(3) * 2.0, HasValues({6}));
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  EXPECT_EQ((Constant(int64_t{0}) + kLargest).Item<int64_t>().value(), kLargest);
  EXPECT_THAT(SelectV2(Constant({true, false}), 1, 0.5), HasValues({1, 0.5}));
  EXPECT_THAT(Exp(0), HasValues({1}));
  EXPECT_THAT((Constant(3) * 0.5).status(),
              IsInvalid("Mul: `y`: the number 0.5 is not a value of int32"));
  EXPECT_THAT((Constant(uint8_t{3}) + 256).status(), IsInvalid("256"));
  EXPECT_THAT((Constant(int64_t{0}) + ~uint64_t{0}).status(), IsInvalid("int64"));
}

TEST(Tensor, CompoundAssignmentLeavesCopiesAlone) {
  Tensor x = Constant({1.0, 2.0});
  const Tensor copy = x;
  x += 1;
  x *= x;
  x -= copy;
  x /= x - 1;
  EXPECT_THAT(x, HasValues({1.5, 7.0 / 6}));
  EXPECT_THAT(copy, HasValues({1, 2}));
}

TEST(Tensor, AxesAreOneSomeNoneOrAll) {
  const Tensor x = Ones({2, 3});
  EXPECT_EQ(Sum(x).shape(), Shape{});
  EXPECT_EQ(Sum(x, 0).shape(), Shape{3});
  EXPECT_EQ(Sum(x, {-1}, /*keep_dims=*/true).shape(), (Shape{2, 1}));
  EXPECT_EQ(Sum(x, {}).shape(), x.shape());
}

TEST(Tensor, PrintsReadably) {
  EXPECT_EQ(Constant(1.5).ToString(), "float64[] 1.5");
  EXPECT_EQ(Constant({true, false}).ToString(), "bool[2] [true, false]");
  EXPECT_EQ(Constant({1, -20, 3, 4}, {2, 2}).ToString(), "int32[2, 2]\n[[  1, -20],\n [  3,   4]]");
  EXPECT_EQ(Ones({2000}).ToString(), "float32[2000] [1, 1, 1, ..., 1, 1, 1]");
  EXPECT_EQ(Ones({1 << 30, 0}).ToString(), "float32[1073741824, 0] []");
  EXPECT_EQ(Tensor().ToString(), "null tensor");
  EXPECT_THAT(Zeros({-1}).ToString(), testing::StartsWith("failed tensor: INVALID_ARGUMENT: Fill"));
}

TEST(Tensor, ComparisonOperatorsGiveBoolTensors) {
  const Tensor x = Constant({1.0F, 2.0F, 3.0F});
  const auto values = [](const Tensor& t) { return t.ToVector<bool>().value(); };
  EXPECT_EQ(values(x == 2), (std::vector{false, true, false}));
  EXPECT_EQ(values(x != 2), (std::vector{true, false, true}));
  EXPECT_EQ(values(x < 2), (std::vector{true, false, false}));
  EXPECT_EQ(values(2 <= x), (std::vector{false, true, true}));
  EXPECT_EQ(values(x > Variable(Constant(2.0F))), (std::vector{false, false, true}));
  EXPECT_EQ(values(x >= Square(x)), (std::vector{true, false, false}));
}

}  // namespace
}  // namespace backtape
