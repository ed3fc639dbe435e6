// A plain number reaches the dtype of the tensor beside it in one rounding.

#include <cstdint>
#include <utility>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

template <typename T>
T Beside(Operand number) {
  return Add(Constant(T{0}), std::move(number)).template Item<T>().value();
}

// Each of these is just past a tie between two floats, and a double would round it to that tie.
TEST(PlainNumbers, AreRoundedOnceToFloat32) {
  EXPECT_EQ(Beside<float>((int64_t{1} << 60) + (int64_t{1} << 36) + 1), 0x1.000002p60F);
  EXPECT_EQ(Beside<float>((uint64_t{1} << 63) + (uint64_t{1} << 39) + 1), 0x1.000002p63F);
  EXPECT_EQ(Beside<float>(1 + 0x1p-24L + 0x1p-60L), 0x1.000002p0F);
  EXPECT_EQ(Beside<float>(-1 - 0x3p-24L + 0x1p-60L), -0x1.000002p0F);
}

TEST(PlainNumbers, AreRoundedToTheNearestFloat64) {
  EXPECT_EQ(Beside<double>(1 + 0x1p-60L), 1.0);
  EXPECT_EQ(Beside<double>(UINT64_MAX), 0x1p64);
}

TEST(PlainNumbers, AreNotRoundedToAnInteger) {
  EXPECT_EQ(Beside<int64_t>(3.0L), 3);
  EXPECT_THAT((Constant(int64_t{0}) + (3 + 0x1p-60L)).status(), IsInvalid("not a value of int64"));
}

}  // namespace
}  // namespace backtape
