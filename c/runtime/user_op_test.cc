// Ops and gradients of a user's own, and what happens when they are wrong.

#include <backtape/backtape.h>

#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

absl::Status CubeKernel(const KernelCall& call) {
  const auto* x = call.input_data<double>(0);
  auto* y = call.output_data<double>(0);
  for (int64_t i = 0; i < call.input(0).num_elements(); ++i) y[i] = x[i] * x[i] * x[i];
  return absl::OkStatus();
}

OpSchema UnarySchema(const char* name) {
  return {.name = name,
          .inputs = {{"x", {DType::kFloat64}}},
          .outputs = {"y"},
          .shape_rule = SameAsFirstInput};
}

GradientFunction* CubeRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [x = SavedInput(op, 0)](const Tensor& g) { return g * 3 * Square(x); });
}

class UserOp : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(runtime_->RegisterOp(cube_, CubeKernel, {.may_overwrite = 1}));
  }

  Tensor Cube(Operand x) const { return RunOp(cube_, {std::move(x)}); }

  // The gradient of the sum of Cube([1, 2]), with `registerer`.
  absl::Status GradientWith(GradientFunctionFactory registerer, RegistererOptions options = {}) {
    EXPECT_OK(gradients_.Replace("Cube", std::move(registerer), options));
    GradientTape tape({.registry = &gradients_});
    tape.Watch(x_);
    return tape.Gradient(Cube(x_ + 0), x_).status();
  }

  const OpDef cube_{UnarySchema("Cube")};
  const std::unique_ptr<Runtime> runtime_ = Runtime::Create({.num_threads = 1}).value();
  GradientRegistry& gradients_ = runtime_->gradients();
  const ContextScope scope_{runtime_->context()};
  const Tensor x_ = Constant({1.0, 2.0});
};

TEST_F(UserOp, RunsAndIsDifferentiableTwice) {
  ASSERT_OK(gradients_.Register("Cube", CubeRegisterer));
  GradientTape tape({.persistent = true, .registry = &gradients_});
  tape.Watch(x_);
  const Tensor y = Cube(x_ + 0);
  const Tensor first = tape.Gradient(y, x_).value()[0];
  EXPECT_THAT(y, HasValues({1, 8}));
  EXPECT_THAT(first, HasValues({3, 12}));
  EXPECT_THAT(tape.Gradient(first, x_).value()[0], HasValues({6, 12}));
}

TEST_F(UserOp, WithoutAGradientFailsByNameUnlessItOptsOut) {
  GradientTape tape({.registry = &gradients_});
  EXPECT_THAT(Cube(x_).status(), FailsWith(absl::StatusCode::kNotFound, "Cube: no gradient"));
  ASSERT_OK(RegisterNotDifferentiable(&gradients_, "Cube"));
  tape.Watch(x_);
  EXPECT_THAT(tape.Gradient(Cube(x_) * x_, x_).value()[0], HasValues({1, 8}));
}

TEST_F(UserOp, BelongsToOneRuntime) {
  EXPECT_EQ(runtime_->ops().Lookup("Cube").value(), &cube_);
  EXPECT_THAT(Runtime::Default().ops().Lookup("Cube").status(),
              FailsWith(absl::StatusCode::kNotFound, "Cube"));
  const ContextScope default_context(nullptr);
  EXPECT_THAT(Cube(x_).status(), FailsWith(absl::StatusCode::kUnimplemented, "Cube: no kernel"));
}

TEST_F(UserOp, CannotTakeANameThatIsInUse) {
  const OpDef impostor(UnarySchema("AddV2"));
  EXPECT_EQ(runtime_->RegisterOp(impostor, CubeKernel).code(), absl::StatusCode::kAlreadyExists);
  EXPECT_EQ(RunOp(impostor, {x_}).status().code(), absl::StatusCode::kUnimplemented);
  EXPECT_EQ(gradients_.Register("AddV2", AddRegisterer).code(), absl::StatusCode::kAlreadyExists);
}

TEST_F(UserOp, KernelFailuresComeBackAsErrors) {
  const OpDef failing(UnarySchema("Failing"));
  const OpDef greedy(UnarySchema("Greedy"));
  const auto runtime = Runtime::Create().value();
  ASSERT_OK(
      runtime->RegisterOp(failing, [](const KernelCall&) { return absl::DataLossError("no"); }));
  ASSERT_OK(runtime->RegisterOp(greedy,
                                [](const KernelCall&) -> absl::Status { throw std::bad_alloc(); }));
  const ContextScope scope(runtime->context());
  EXPECT_EQ(RunOp(failing, {x_}).status(), absl::DataLossError("Failing: no"));
  EXPECT_THAT(RunOp(greedy, {x_}).status(),
              FailsWith(absl::StatusCode::kResourceExhausted, "Greedy"));
}

TEST_F(UserOp, MalformedGradientsAreCaught) {
  const auto with_rule = [&](auto rule) {
    return GradientWith([=](const ForwardOperation& op) { return MakeGradient(op, rule); });
  };
  EXPECT_THAT(
      with_rule([](const Tensor& g) { return Sum(g); }),
      IsInvalid(
          "gradient of Cube: input 0 is float64[2], but the rule gave it a gradient of float64[]"));
  EXPECT_THAT(with_rule([](const Tensor& g) { return BroadcastTo(g, {3, 2}); }),
              IsInvalid("float64[3, 2]"));
  EXPECT_THAT(with_rule([](const Tensor& g) { return Cast(g, DType::kFloat32); }),
              IsInvalid("float32[2]"));
  EXPECT_THAT(with_rule([](const Tensor& g) { return MatMul(g, g); }),
              IsInvalid("gradient of Cube: MatMul"));
  EXPECT_THAT(GradientWith(AddRegisterer), IsInvalid("2 rules for 1 inputs"));
  EXPECT_THAT(GradientWith([](const ForwardOperation&) { return nullptr; }),
              IsInvalid("returned null"));
  EXPECT_THAT(GradientWith(CubeRegisterer, {.unsaved_inputs = kAllInputs}),
              IsInvalid("never saving"));
}

}  // namespace
}  // namespace backtape
