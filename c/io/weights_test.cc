#include "absl/strings/str_cat.h"
#include "c/backtape.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

namespace backtape {
namespace {

class Weights : public FileTest {
 protected:
  const Variable w_{Constant({1.0F, 2.0F})};
  const Variable b_{Constant(3.0F)};
  const Tensor pair_ = Constant({5.0F, 6.0F});
};

TEST_F(Weights, ComeBackWithoutTouchingSnapshots) {
  const NamedVariables model = {{"w", w_}, {"b", b_}, {"tied", w_}};
  ASSERT_OK(SaveWeights(Path(), model));
  ASSERT_OK(AssignWeights(model, {{"w", pair_}, {"b", Constant(0.0F)}}));
  ASSERT_OK(w_.AssignAdd(1));
  const Tensor snapshot = w_;
  ASSERT_OK(LoadWeights(Path(), model));
  EXPECT_THAT(w_.Read(), HasValues({1, 2}));
  EXPECT_THAT(b_.Read(), HasValues({3}));
  EXPECT_THAT(snapshot, HasValues({6, 7}));
  EXPECT_THAT(pair_, HasValues({5, 6}));
}

TEST_F(Weights, AMismatchListsEveryNameAndChangesNothing) {
  const auto fresh = [] { return Variable(Zeros({2})); };
  const NamedVariables model = {
      {"a", w_}, {"b", b_}, {"c", fresh()}, {"m1", fresh()}, {"m2", fresh()}};
  ASSERT_OK(SaveSafetensors(
      Path(), {{"a", pair_}, {"b", pair_}, {"c", Constant({1.0, 2.0})}, {"x", pair_}}));
  EXPECT_EQ(LoadWeights(Path(), model),
            absl::InvalidArgumentError(absl::StrCat("LoadWeights: ", Path(),
                                                    R"(: the values do not match the variables:
  mismatched: "b" is float32[2], but its variable is float32[]
  mismatched: "c" is float64[2], but its variable is float32[2]
  missing: "m1"
  missing: "m2"
  extra: "x")")));
  EXPECT_THAT(w_.Read(), HasValues({1, 2}));
}

TEST_F(Weights, OptionsAllowOneKindOfDifferenceEach) {
  const NamedVariables model = {{"w", w_}, {"b", b_}};
  const TensorMap values = {{"w", pair_}, {"x", pair_}};
  EXPECT_THAT(AssignWeights(model, values, {.allow_missing = true}), IsInvalid("extra"));
  EXPECT_THAT(AssignWeights(model, values, {.allow_extra = true}), IsInvalid("missing"));
  ASSERT_OK(AssignWeights(model, values, {.allow_missing = true, .allow_extra = true}));
  EXPECT_THAT(w_.Read(), HasValues({5, 6}));
  EXPECT_THAT(b_.Read(), HasValues({3}));
}

TEST_F(Weights, APartialLoadSaysWhatItSkipped) {
  const NamedVariables model = {{"w", w_}, {"tied", w_}, {"b", b_}};
  ASSERT_OK(SaveSafetensors(Path(), {{"w", pair_}, {"y", pair_}, {"x", pair_}}));
  SkippedNames skipped;
  ASSERT_OK(LoadWeights(Path(), model, {.allow_missing = true, .allow_extra = true}, &skipped));
  EXPECT_THAT(skipped.missing, testing::ElementsAre("b"));
  EXPECT_THAT(skipped.extra, testing::ElementsAre("x", "y"));
  ASSERT_OK(AssignWeights({{"w", w_}}, {{"w", pair_}}, {}, &skipped));
  EXPECT_TRUE(skipped.missing.empty() && skipped.extra.empty());
}

TEST_F(Weights, SomeNameMustMatch) {
  constexpr LoadOptions kAnything = {.allow_missing = true, .allow_extra = true};
  EXPECT_THAT(
      AssignWeights({{"w", w_}}, {{"module.w", pair_}}, kAnything),
      IsInvalid(R"(variables there are 1, such as "w", and of values 1, such as "module.w")"));
  EXPECT_THAT(AssignWeights({{"w", w_}}, {}, kAnything), IsInvalid("no name matches"));
  EXPECT_THAT(AssignWeights({}, {{"w", pair_}}, kAnything), IsInvalid("no name matches"));
  EXPECT_OK(AssignWeights({}, {}));
}

TEST_F(Weights, TiedOnesNeedOneValueAndNoContradiction) {
  const NamedVariables model = {{"b", b_}, {"embedding", w_}, {"head", w_}};
  const Tensor zero = Constant(0.0F);
  EXPECT_THAT(AssignWeights(model, {{"b", zero}, {"embedding", pair_}, {"head", pair_ + 1}}),
              IsInvalid("\"embedding\" and \"head\" are one variable"));
  EXPECT_THAT(b_.Read(), HasValues({3}));
  ASSERT_OK(AssignWeights(model, {{"b", zero}, {"head", pair_}}));
  EXPECT_THAT(w_.Read(), HasValues({5, 6}));
}

TEST_F(Weights, WidenAndGoToEachVariablesDevice) {
  const Variable on_host(CopyToDevice(Zeros({2}, DType::kFloat64), CpuDevice()));
  ASSERT_OK(SaveSafetensors(Path(), {{"w", Cast(pair_, DType::kBFloat16)}, {"h", pair_}}));
  ASSERT_OK(LoadWeights(Path(), {{"w", w_}, {"h", on_host}}));
  EXPECT_THAT(w_ + 1, HasValues({6, 7}));
  EXPECT_THAT(on_host + 1, HasValues({6, 7}));
}

TEST_F(Weights, RefuseABadModel) {
  EXPECT_THAT(SaveWeights(Path(), {{"w", w_}, {"w", b_}}), IsInvalid("two variables"));
  EXPECT_THAT(AssignWeights({{"w", Variable()}}, {{"w", pair_}}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "\"w\": the tensor is null"));
}

}  // namespace
}  // namespace backtape
