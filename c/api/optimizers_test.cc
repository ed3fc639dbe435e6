// Optimizers' state, schedules, clipping and L-BFGS.

#include <cstdint>
#include <string>
#include <vector>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Options = std::vector<BT_NamedAttribute>;

Owned<BT_Optimizer> NewOptimizer(BT_Context* context, const char* name, BT_Tensor* variable,
                                 const Options& options = {}) {
  Owned<BT_Optimizer> optimizer;
  EXPECT_OK(BT_NewOptimizer(context, name, &variable, 1, options.data(), options.size(),
                            optimizer.out()));
  return optimizer;
}

TEST(COptimizer, ListsItsState) {
  const auto context = NewContext();
  const auto w = NewVariable({1}), gradient = Vector({4});
  const auto sgd = NewOptimizer(context, "Sgd", w,
                                {{"learning_rate", Float(1)},
                                 {"momentum", Float(0.5)},
                                 {"nesterov", Int(1, BT_ATTRIBUTE_BOOL)},
                                 {"weight_decay", Float(2)},
                                 {"max_gradient_norm", Float(1)}});
  EXPECT_OK(BT_OptimizerStep(sgd, context, gradient.array(), 1));
  EXPECT_EQ(Read(w), Values{1 - 1.5 * 3});
  ASSERT_EQ(BT_OptimizerStateSize(sgd), 3);
  EXPECT_STREQ(BT_OptimizerStateName(sgd, 2), "variable.0.velocity");
  EXPECT_EQ(Read(BT_OptimizerStateVariable(sgd, 2)), Values{3});
  EXPECT_EQ(BT_OptimizerStateVariable(sgd, 0), BT_OptimizerLearningRate(sgd));
  EXPECT_EQ(BT_OptimizerStateName(sgd, 3), nullptr);
  EXPECT_EQ(BT_OptimizerStateVariable(sgd, -1), nullptr);
  EXPECT_EQ(BT_OptimizerStateName(nullptr, 0), nullptr);
  EXPECT_EQ(BT_OptimizerStateSize(nullptr), 0);
}

TEST(COptimizer, AdamWDecaysApartFromTheGradient) {
  const auto context = NewContext();
  const auto w = NewVariable({8}), zero = Vector({0});
  const auto adamw = NewOptimizer(context, "AdamW", w,
                                  {{"learning_rate", Float(0.5)}, {"weight_decay", Float(0.5)}});
  EXPECT_OK(BT_OptimizerStep(adamw, context, zero.array(), 1));
  EXPECT_EQ(Read(w), Values{6});
}

TEST(COptimizer, TakesGroupsAndLeavesFrozenVariablesAlone) {
  const auto context = NewContext();
  const auto w = NewVariable({8}), b = NewVariable({8}), one = Vector({1});
  const auto sgd =
      NewOptimizer(context, "Sgd", w, {{"learning_rate", Float(1)}, {"weight_decay", Float(0.25)}});
  const auto add = [&](BT_Tensor* variable, const Options& options) {
    return BT_OptimizerAddGroup(sgd, context, &variable, 1, options.data(), options.size(),
                                nullptr);
  };
  EXPECT_INVALID(add(w, {}), "in a group already");
  EXPECT_INVALID(add(b, {{"max_gradient_norm", Float(1)}}), "is not one of");
  EXPECT_INVALID(add(b, {{"beta1", Float(0.5)}}), "no option `beta1`");
  EXPECT_OK(add(b, {{"learning_rate", Float(9)}, {"weight_decay", Int(0)}}));
  EXPECT_STREQ(BT_OptimizerStateName(sgd, 1), "group.1.learning_rate");
  EXPECT_OK(BT_OptimizerSetGroupLearningRate(sgd, context, 1, 2));
  EXPECT_INVALID(BT_OptimizerSetGroupLearningRate(sgd, context, -1, 2), "no group -1");

  BT_Tensor* const gradients[] = {one, one};
  EXPECT_OK(BT_OptimizerStep(sgd, context, gradients, 2));
  EXPECT_OK(BT_VariableSetTrainable(w, 0));
  EXPECT_EQ(BT_TensorIsFrozen(w) - BT_TensorIsTrainable(w), 1);
  EXPECT_OK(BT_OptimizerStep(sgd, context, gradients, 2));
  EXPECT_EQ(Read(w), Values{5});
  EXPECT_EQ(Read(b), Values{4});
  EXPECT_INVALID(BT_VariableSetTrainable(one, 0), "not a variable");
}

TEST(COptimizer, HasRmsPropAndAnAverage) {
  const auto context = NewContext();
  const auto w = NewVariable({8}), gradient = Vector({2});
  const auto rms =
      NewOptimizer(context, "RmsProp", w,
                   {{"learning_rate", Float(3)}, {"alpha", Float(0.75)}, {"epsilon", Float(0.5)}});
  const auto average =
      NewOptimizer(context, "ExponentialMovingAverage", w, {{"decay", Float(0.75)}});
  EXPECT_OK(BT_OptimizerStep(rms, context, gradient.array(), 1));
  EXPECT_OK(BT_AverageUpdate(average, context));
  EXPECT_OK(BT_AverageSwap(average, context));
  EXPECT_EQ(Read(w), Values{7});
  EXPECT_EQ(Read(BT_OptimizerStateVariable(average, 3)), Values{4});
  EXPECT_INVALID(BT_AverageSwap(rms, context), "is not an ExponentialMovingAverage");
  EXPECT_INVALID(BT_OptimizerStep(average, context, gradient.array(), 1), "BT_AverageUpdate");
  EXPECT_INVALID(BT_OptimizerSetLearningRate(average, context, 1), "has no learning rate");
  EXPECT_EQ(BT_OptimizerLearningRate(average), nullptr);
}

TEST(CSchedule, HasEachKindByName) {
  const auto context = NewContext();
  Owned<BT_Schedule> schedule;
  const auto make = [&](const char* name, const Options& options) {
    return BT_NewSchedule(context, name, options.data(), options.size(), schedule.out());
  };
  const auto factors = [&](const char* name, const Options& options) {
    EXPECT_OK(make(name, options));
    Owned<BT_Tensor> factor;
    EXPECT_OK(BT_ScheduleFactor(schedule, context, NewVariable({0, 2, 4}), factor.out()));
    return Read(factor);
  };
  const BT_NamedAttribute steps = {"steps", Int(4)}, quarter = {"factor", Float(0.25)};
  const int64_t boundaries[] = {1, 4};
  EXPECT_EQ(factors("Constant", {{"warmup_steps", Int(4)}}), (Values{0, 0.5, 1}));
  EXPECT_EQ(factors("Linear", {steps, {"warmup_steps", Int(2)}}), (Values{0, 1, 0.5}));
  EXPECT_EQ(factors("Cosine", {steps, {"final_factor", Float(0.5)}}), (Values{1, 0.75, 0.5}));
  EXPECT_DOUBLE_EQ(factors("Exponential", {steps, quarter})[1], 0.5);
  EXPECT_EQ(factors("Step", {steps, quarter}), (Values{1, 1, 0.25}));
  EXPECT_EQ(factors("MultiStep", {{"boundaries", Ints(boundaries, 2)}, quarter}),
            (Values{1, 0.25, 0.0625}));
  Owned<BT_Tensor> factor;
  EXPECT_INVALID(BT_ScheduleFactor(schedule, context, nullptr, factor.out()), "`step` is null");
  EXPECT_TRUE(Fails(make("Cyclic", {}), BT_NOT_FOUND, "Cyclic"));
  EXPECT_INVALID(make("Cosine", {}), "`steps` is missing");
  EXPECT_INVALID(make("Cosine", {{"steps", Int(0)}}), "`steps` is 0");
}

TEST(CSchedule, ACallbackScalesTheRateAndLastsAsLongAsItsOptimizer) {
  const auto context = NewContext();
  const auto square = [](void*, BT_Context* lent, BT_Tensor* step, BT_Tensor** factor) {
    return BT_ExecuteByName(lent, "Square", &step, 1, nullptr, 0, factor, 1);
  };
  int destroyed = 0;
  Owned<BT_Schedule> schedule;
  EXPECT_INVALID(BT_NewCustomSchedule(context, nullptr, &destroyed, Count, schedule.out()),
                 "`callback` is null");
  EXPECT_OK(BT_NewCustomSchedule(context, square, &destroyed, Count, schedule.out()));

  const auto w = NewVariable({0}), gradient = Vector({-100});
  Owned<BT_Optimizer> sgd;
  const auto make = [&](const char* name, const BT_Schedule* factor) {
    return BT_NewScheduledOptimizer(context, name, w.array(), 1, nullptr, 0, factor, sgd.out());
  };
  EXPECT_INVALID(make("Sgd", nullptr), "`schedule` is null");
  EXPECT_INVALID(make("Lbfgs", schedule), "takes no schedule");
  EXPECT_OK(make("Sgd", schedule));
  schedule.reset();
  for (int i = 0; i < 4; ++i) EXPECT_OK(BT_OptimizerStep(sgd, context, gradient.array(), 1));
  EXPECT_DOUBLE_EQ(Read(w)[0], 0 + 1 + 4 + 9);
  EXPECT_EQ(destroyed, 1);
  sgd.reset();
  EXPECT_EQ(destroyed, 2);
}

TEST(CClipping, SkipsNullAndCountsTiedVariablesOnce) {
  const auto context = NewContext();
  const auto tied = NewVariable({0, 0}), idle = NewVariable({0}), gradient = Vector({6, 8});
  BT_Tensor* const gradients[] = {gradient, nullptr, gradient};
  BT_Tensor* const variables[] = {tied, idle, tied};
  BT_Tensor* clipped[3];
  Owned<BT_Tensor> norm;
  EXPECT_OK(BT_ClipByGlobalNorm(context, gradients, variables, 3, 5, clipped, norm.out()));
  EXPECT_EQ(Read(norm), Values{10});
  EXPECT_EQ(Read(clipped[2]), (Values{3, 4}));
  EXPECT_EQ(clipped[1], nullptr);
  for (BT_Tensor* tensor : clipped) BT_ReleaseTensor(tensor);
  EXPECT_INVALID(BT_ClipByGlobalNorm(context, gradients, nullptr, 3, 0, clipped, norm.out()),
                 "`max_norm` is 0");
  EXPECT_INVALID(BT_ClipByGlobalNorm(context, gradients, gradients, 3, 1, clipped, norm.out()),
                 "not a variable");
  EXPECT_EQ(clipped[0], nullptr);
}

TEST(CLbfgs, MinimisesACallbacksLoss) {
  const auto context = NewContext();
  const auto w = NewVariable({0});
  const auto lbfgs = NewOptimizer(context, "Lbfgs", w, {{"history_size", Int(2)}});
  const auto loss = [](void* variable, BT_Context* lent, BT_Tensor** result) -> BT_Status* {
    const auto error = Apply(lent, "Sub", {static_cast<BT_Tensor*>(variable), Vector({3})});
    *result = Apply(lent, "Cosh", {error}).release();
    return nullptr;
  };
  BT_LbfgsResult result;
  EXPECT_OK(BT_LbfgsStep(lbfgs, context, loss, w, &result));
  EXPECT_EQ(result.converged, 1);
  EXPECT_EQ(BT_LbfgsIsStuck(&result), 0);
  EXPECT_NEAR(result.loss, 1, 1e-12);
  EXPECT_NEAR(Read(w)[0], 3, 1e-6);
  EXPECT_EQ(BT_OptimizerStateSize(lbfgs), 6);

  const auto nothing = [](void*, BT_Context*, BT_Tensor**) -> BT_Status* { return nullptr; };
  const auto fails = [](void*, BT_Context*, BT_Tensor** stored) {
    *stored = Vector({1}).release();
    return BT_NewStatus(BT_CANCELLED, "enough", nullptr, nullptr);
  };
  EXPECT_INVALID(BT_LbfgsStep(lbfgs, context, nothing, nullptr, &result), "`loss` is null");
  EXPECT_TRUE(Fails(BT_LbfgsStep(lbfgs, context, fails, nullptr, &result), BT_CANCELLED, "enough"));
  EXPECT_INVALID(BT_LbfgsStep(lbfgs, NewContext(), loss, w, &result), "another runtime");
  EXPECT_INVALID(BT_LbfgsStep(NewOptimizer(context, "Sgd", w), context, loss, w, &result),
                 "not an Lbfgs");
  EXPECT_INVALID(BT_OptimizerStep(lbfgs, context, nullptr, 0), "BT_LbfgsStep");
  EXPECT_INVALID(BT_OptimizerSetLearningRate(lbfgs, context, 1), "no learning rate");
  EXPECT_EQ(BT_OptimizerLearningRate(lbfgs), nullptr);
  Owned<BT_Optimizer> none;
  EXPECT_INVALID(BT_NewOptimizer(context, "Lbfgs", nullptr, 0, nullptr, 0, none.out()),
                 "no variables");
}

}  // namespace
}  // namespace backtape
