// Image transforms through the C API.

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(CImages, BuildsTransformsInTheGivenContext) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Tensor> pair = Vector({2, 4});
  const Owned<BT_Tape> tape = Watching(context, pair);
  Owned<BT_Tensor> turn, shift, scaling, both;
  EXPECT_OK(BT_RotationTransforms(context, Vector({0}), 3, 5, turn.out()));
  EXPECT_EQ(Read(turn), (Values{1, 0, 0, 0, 1, 0, 0, 0}));
  EXPECT_OK(BT_ShiftTransforms(BT_TapeContext(tape), pair, shift.out()));
  EXPECT_EQ(Read(Gradient(tape, context, shift, pair)), (Values{-1, -1}));
  EXPECT_OK(BT_ScalingTransforms(context, pair, 3, 5, scaling.out()));
  EXPECT_OK(BT_ComposeTransforms(context, shift, scaling, both.out()));
  EXPECT_EQ(Read(both), (Values{0.5, 0, -1, 0, 0.25, -3.25, 0, 0}));
}

TEST(CImages, RefusesBadArguments) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Tensor> three = Vector({1, 2, 3});
  Owned<BT_Tensor> rows;
  EXPECT_INVALID(BT_RotationTransforms(context, three, 0, 5, rows.out()), "`height` is 0");
  EXPECT_INVALID(BT_ShiftTransforms(context, three, rows.out()), "`shifts`");
  EXPECT_INVALID(BT_ScalingTransforms(context, three, 3, 5, rows.out()), "`factors`");
  EXPECT_INVALID(BT_ComposeTransforms(context, three, nullptr, rows.out()), "second");
}

}  // namespace
}  // namespace backtape
