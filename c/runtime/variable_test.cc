#include <backtape/backtape.h>

#include <cstdint>
#include <vector>

#include "c/eager/dense_tensor.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

const void* MemoryOf(const Variable& variable) {
  return static_cast<internal::DenseTensor*>(variable.resource().handle())->data();
}

TEST(Variable, UpdatesLeaveSnapshotsAndAssignedTensorsAlone) {
  const Tensor first = Constant({1.0, 2.0});
  const Variable w(first);
  ASSERT_OK(w.AssignAdd(first));
  const Tensor snapshot = w;
  ASSERT_OK(w.AssignSub(1));
  EXPECT_THAT(w.Read(), HasValues({1, 3}));
  ASSERT_OK(w.Assign(first));
  ASSERT_OK(w.AssignAdd(w));
  EXPECT_THAT(w.Read(), HasValues({2, 4}));
  EXPECT_THAT(first, HasValues({1, 2}));
  EXPECT_THAT(snapshot, HasValues({2, 4}));
}

TEST(Variable, UpdatesInPlaceOnceTheTapeHasLetGo) {
  const Variable w(Constant({1.0, 2.0}));
  const void* memory = MemoryOf(w);
  GradientTape tape;
  ASSERT_OK(w.AssignSub(tape.Gradient(w * w, w).value()[0]));
  EXPECT_EQ(MemoryOf(w), memory);
  EXPECT_THAT(w.Read(), HasValues({-1, -2}));
}

TEST(Variable, GradientSumsOverReadsAtTheValuesTheyHad) {
  const Variable w(Constant(2.0));
  GradientTape tape;
  const Tensor before = Square(w);
  ASSERT_OK(w.Assign(5));
  EXPECT_THAT(tape.Gradient(before + Square(w), {w}).value()[0], HasValues({14}));
}

TEST(Variable, IsWatchedOnlyIfTrainableOrOnRequest) {
  const Variable trainable(Constant(2.0));
  const Variable frozen(Constant(3.0), /*trainable=*/false);
  EXPECT_FALSE(Variable(Constant(1)).trainable());
  GradientTape automatic;
  GradientTape manual({.watch_variables = false});
  manual.Watch(frozen);
  const Tensor y = trainable * frozen;
  const std::vector<Tensor> by_hand = manual.Gradient(y, {trainable, frozen}).value();
  const std::vector<Tensor> by_default = automatic.Gradient(y, {trainable, frozen}).value();
  EXPECT_TRUE(by_hand[0].is_null());
  EXPECT_THAT(by_hand[1], HasValues({2}));
  EXPECT_THAT(by_default[0], HasValues({3}));
  EXPECT_TRUE(by_default[1].is_null());
}

TEST(Variable, AFailedUpdateChangesNothing) {
  const Variable w(Constant({1.0, 2.0}));
  EXPECT_THAT(w.Assign(Constant({1.0})), IsInvalid("same shape"));
  EXPECT_THAT(w.AssignAdd(Constant({1.0F, 2.0F})), IsInvalid("same dtype"));
  EXPECT_THAT(w.AssignSub(MatMul(w, w)), IsInvalid("MatMul"));
  EXPECT_THAT(Exp(w.resource()).status(), IsInvalid("read the variable first"));
  EXPECT_THAT(w.Read(), HasValues({1, 2}));
}

TEST(Variable, CarriesTheErrorOfItsFirstValue) {
  const Variable failed(Zeros({-1}));
  EXPECT_THAT((failed + 1).status(), IsInvalid("negative size"));
  EXPECT_THAT(failed.Assign(1), IsInvalid("negative size"));
  EXPECT_EQ(Variable().Read().status().code(), absl::StatusCode::kFailedPrecondition);
}

TEST(Generator, RepeatsFromASeedOrASavedState) {
  const auto draw = [](const Generator& from) {
    return from.Normal({5}).ToVector<float>().value();
  };
  const Generator generator(7);
  const std::vector<float> first = draw(generator);
  const Tensor state = generator.state();
  const std::vector<float> second = draw(generator);
  EXPECT_NE(first, second);
  EXPECT_NE(first, draw(Generator(8)));
  ASSERT_OK(generator.state().Assign(state));
  EXPECT_EQ(draw(generator), second);
  ASSERT_OK(SetSeed(7));
  EXPECT_EQ(RandomNormal({5}).ToVector<float>().value(), first);
}

}  // namespace
}  // namespace backtape
