// Extends the library from outside, through its public names alone: with a wrapping context, and
// with a kernel that declines some calls. Each must work under every transform.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Inputs = absl::Span<const Tensor>;

Tensor Only(const absl::StatusOr<std::vector<Tensor>>& tensors) {
  return tensors.ok() ? tensors->at(0) : Tensor(tensors.status());
}

Function Plain(Function f) { return f; }

Function Recomputed(Function f) {
  return [f = std::move(f)](const Tensor& x) { return RecomputeGrad(f, x); };
}

Function Traced(Function f) {
  const TracedFunction traced([f = std::move(f)](Inputs x) { return f(x[0]); });
  return [traced](const Tensor& x) { return Only(traced({x})); };
}

Function TracedAndRecomputed(Function f) { return Traced(Recomputed(std::move(f))); }

// For an elementwise `f`, whose slope is worked out inside the block.
Function WithCustomGradient(Function f) {
  return [f = std::move(f)](const Tensor& input) {
    const auto block = [&](Inputs x) -> CustomGradientResult {
      GradientTape tape;
      tape.Watch(x[0]);
      const Tensor y = f(x[0]);
      const Tensor slope = Only(tape.Gradient(y, {x[0]}));
      return {{y}, [slope](Inputs g) { return std::vector{g[0] * slope}; }};
    };
    return CustomGradient(block, {input})[0];
  };
}

struct Transform {
  const char* name;
  Function (*apply)(Function);
};

constexpr Transform kTransforms[] = {{"Plain", Plain},
                                     {"Recomputed", Recomputed},
                                     {"Traced", Traced},
                                     {"TracedAndRecomputed", TracedAndRecomputed},
                                     {"WithCustomGradient", WithCustomGradient}};

// Checks that `f` is `factor` times the cube at the elements 1 and 2, with no tape, under two
// tapes, and in forward mode.
void ExpectCube(const Function& f, double factor, const Shape& shape = {2}) {
  const Tensor x = Reshape(Constant({1.0, 2.0}), shape);
  EXPECT_THAT(f(x), HasValues({factor, 8 * factor}));
  {
    GradientTape outer;
    outer.Watch(x);
    GradientTape inner;
    inner.Watch(x);
    const Tensor y = f(x);
    const Tensor slope = Only(inner.Gradient(y, {x}));
    EXPECT_THAT(y, HasValues({factor, 8 * factor}));
    EXPECT_THAT(slope, HasValues({3 * factor, 12 * factor}));
    EXPECT_THAT(Only(outer.Gradient(slope, {x})), HasValues({6 * factor, 12 * factor}));
  }
  const ForwardAccumulator accumulator({x}, {OnesLike(x)});
  EXPECT_THAT(accumulator.Jvp(f(x)), HasValues({3 * factor, 12 * factor}));
}

Tensor Cube(const Tensor& x) { return Square(x) * x; }

class ExtensionTest : public testing::TestWithParam<Transform> {};

INSTANTIATE_TEST_SUITE_P(Under, ExtensionTest, testing::ValuesIn(kTransforms),
                         [](const auto& test) { return test.param.name; });

// Changes what an op means: each Square comes out twice as large.
class DoublingContext final : public WrappingContext {
 public:
  DoublingContext() : WrappingContext(nullptr) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    absl::Status status = parent()->Execute(op, inputs, attributes, outputs);
    if (!status.ok() || &op != square_) return status;
    const ContextScope scope(parent());
    Tensor doubled = 2 * Tensor(HandlePtr::Adopt(std::exchange(outputs[0], nullptr)));
    status = doubled.status();
    outputs[0] = std::move(doubled).TakeHandle().release();
    return status;
  }

 private:
  const OpDef* const square_ = *Runtime::Default().ops().Lookup("Square");
};

Function Doubling(Function f) {
  return [f = std::move(f)](const Tensor& x) {
    DoublingContext context;
    const WrappingScope scope(context);
    return f(x);
  };
}

TEST_P(ExtensionTest, AContextInsideTheTransform) {
  ExpectCube(GetParam().apply(Doubling(Cube)), 2);
}

TEST_P(ExtensionTest, AContextAroundTheTransform) {
  // The custom gradient's own tape is then inside the context, and so takes Square at its word.
  if (GetParam().apply == WithCustomGradient) {
    const Tensor x = Constant({1.0, 2.0});
    GradientTape tape;
    tape.Watch(x);
    const Tensor y = Doubling(WithCustomGradient(Cube))(x);
    EXPECT_THAT(y, HasValues({2, 16}));
    EXPECT_THAT(Only(tape.Gradient(y, {x})), HasValues({4, 16}));
    return;
  }
  // One function serves calls with and without the context.
  const Function transformed = GetParam().apply(Cube);
  ExpectCube(transformed, 1);
  ExpectCube(Doubling(transformed), 2);
  ExpectCube(transformed, 1);
}

// Only watches.
class CountingContext final : public WrappingContext {
 public:
  CountingContext() : WrappingContext(nullptr) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    if (op.schema().elementwise) ++num_elementwise;
    return parent()->Execute(op, inputs, attributes, outputs);
  }
  bool keeps_results() const override { return true; }

  int num_elementwise = 0;
};

TEST(WrappingContextTest, SeesEachOpOfEachReplay) {
  const Function traced = Traced(Cube);
  const Tensor x = Constant({1.0, 2.0});
  EXPECT_THAT(traced(x), HasValues({1, 8}));
  CountingContext context;
  const WrappingScope scope(context);
  for (const int expected : {2, 4}) {
    EXPECT_THAT(traced(x), HasValues({1, 8}));
    EXPECT_EQ(context.num_elementwise, expected);
  }
}

// Only a block that is really recomputed refuses the derivative of a tensor that escapes it.
TEST(WrappingContextTest, BlocksAreRecomputedUnlessTheContextMayChangeResults) {
  const Tensor x = Constant({1.0, 2.0});
  const auto slope_of_escaped = [&](WrappingContext& context) {
    GradientTape tape;
    tape.Watch(x);
    Tensor escaped;
    {
      const WrappingScope scope(context);
      EXPECT_TRUE(
          RecomputeGrad([&](const Tensor& in) { return Exp(escaped = Square(in)); }, x).ok());
    }
    return Only(tape.Gradient(escaped, {x}));
  };
  CountingContext counting;
  EXPECT_THAT(slope_of_escaped(counting).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "has left a recomputed block"));
  DoublingContext doubling;
  EXPECT_THAT(slope_of_escaped(doubling), HasValues({4, 8}));
}

TEST(WrappingContextTest, ATapeMayStopBelowIt) {
  const Tensor x = Constant(3.0);
  GradientTape tape;
  tape.Watch(x);
  DoublingContext context;
  const WrappingScope scope(context);
  const Tensor y = Square(x);
  tape.Stop();
  const Tensor unrecorded = Square(x);
  EXPECT_THAT(unrecorded, HasValues({18}));
  EXPECT_THAT(Only(tape.Gradient({y, unrecorded}, {x})), HasValues({12}));
}

// Gives the first input itself where the second is `one`.
class ShortcutContext final : public WrappingContext {
 public:
  ShortcutContext() : WrappingContext(nullptr) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    if (inputs.handles.size() != 2 || inputs.handles[1] != one.handle())
      return parent()->Execute(op, inputs, attributes, outputs);
    outputs[0] = HandlePtr::Share(inputs.handles[0]).release();
    // Of several outputs, the others are new.
    for (size_t i = 1; i < outputs.size(); ++i) outputs[i] = Constant(1.0).TakeHandle().release();
    return absl::OkStatus();
  }

  const Tensor one = Constant(1.0);
};

TEST_P(ExtensionTest, AContextBelowTheTapesGivesAnInputAsItsOutput) {
  ShortcutContext context;
  const WrappingScope scope(context);
  const auto f = [&](const Tensor& x) {
    const Tensor cube = Cube(x);
    const Tensor twice = cube + cube;
    return twice + cube * context.one + Square(x * context.one) * x;
  };
  ExpectCube(GetParam().apply(f), 4);
}

TEST(WrappingContextTest, ATapeRefusesOutputsThatArePartlyOld) {
  ShortcutContext context;
  const WrappingScope scope(context);
  const Tensor x = Constant(2.0);
  GradientTape tape;
  tape.Watch(x);
  EXPECT_THAT(IdentityN({x, context.one})[0].status(), IsInvalid("existed before"));
}

absl::Status CopyKernel(const KernelCall& call) {
  *call.output_data<double>(0) = *call.input_data<double>(0);
  return absl::OkStatus();
}

TEST_P(ExtensionTest, AnOpThatStopsGradientsNeedsNoRuleAndIgnoresOne) {
  static const OpDef op({.name = "Freeze",
                         .inputs = {{"x", {DType::kFloat64}}},
                         .outputs = {"y"},
                         .shape_rule = SameAsFirstInput,
                         .stops_gradients = true});
  const std::unique_ptr<Runtime> runtime = *Runtime::Create();
  ASSERT_OK(runtime->RegisterOp(op, CopyKernel));
  const ContextScope scope(runtime->context());
  const Function f = GetParam().apply([](const Tensor& x) { return RunOp(op, {x}) * x; });
  const Tensor x = Constant(2.0);
  for (const bool has_rule : {false, true}) {
    if (has_rule) {
      ASSERT_OK(runtime->gradients().Register("Freeze", NegRegisterer));
    }
    GradientTape tape({.registry = &runtime->gradients()});
    tape.Watch(x);
    EXPECT_THAT(Only(tape.Gradient(f(x), {x})), HasValues({2}));
  }
}

TEST(SchemaTest, DefaultsAndChoicesMustAgree) {
  const std::unique_ptr<Runtime> runtime = *Runtime::Create();
  const auto refusal_of = [&](OpSchema schema) {
    schema.name = "Odd";
    return runtime->RegisterOp(OpDef(std::move(schema)), CopyKernel);
  };
  EXPECT_THAT(
      refusal_of({.inputs = {{.name = "x", .dtypes = kFloatTypes, .default_value = "one"}}}),
      IsInvalid("`x` has a default that is no"));
  EXPECT_THAT(refusal_of({.attributes = {AttributeDef("n", 1).OneOf({"A"})}}),
              IsInvalid("is no string"));
  EXPECT_THAT(refusal_of({.attributes = {AttributeDef("mode", "C").OneOf({"A", "B"})}}),
              IsInvalid("not among its choices"));
}

bool AreFloat64Vectors(absl::Span<const TensorSpec> inputs, Attributes /*attributes*/) {
  return inputs[0].dtype == DType::kFloat64 && inputs[0].shape.size() == 1 &&
         inputs[0].shape == inputs[1].shape;
}

// A runtime of its own, whose Mul can be given a kernel for vectors of one length.
class OwnRuntime {
 public:
  Runtime& runtime() { return *runtime_; }

  absl::Status AddVectorKernel(std::atomic<int>& num_calls,
                               KernelFilter accepts = AreFloat64Vectors) {
    const auto kernel = [&num_calls](const KernelCall& call) {
      ++num_calls;
      if (call.input(0).rank() != 1) return absl::InternalError("it got a call that it declines");
      for (int64_t i = 0; i < call.output(0).num_elements(); ++i) {
        call.output_data<double>(0)[i] =
            call.input_data<double>(0)[i] * call.input_data<double>(1)[i];
      }
      return absl::OkStatus();
    };
    return runtime_->AddKernel("Mul", std::move(accepts), kernel, {.may_overwrite = kAllInputs});
  }

 private:
  const std::unique_ptr<Runtime> runtime_ = *Runtime::Create();
  const ContextScope scope_{runtime_->context()};
};

TEST_P(ExtensionTest, AKernelTakesSomeShapesAndDeclinesOthers) {
  std::atomic<int> num_calls = 0;
  OwnRuntime own;
  ASSERT_OK(own.AddVectorKernel(num_calls));
  const Function f = GetParam().apply(Cube);
  ExpectCube(f, 1, {2, 1});
  EXPECT_EQ(num_calls, 0);
  EXPECT_THAT(f(Constant({3.0})), HasValues({27}));
  EXPECT_GE(num_calls.exchange(0), 1);
  ExpectCube(f, 1, {2});
  EXPECT_GT(num_calls, 3);
}

TEST(DecliningKernelTest, APlannedTraceTakesUpANewKernel) {
  std::atomic<int> num_calls = 0;
  OwnRuntime own;
  const Function f = Traced(Cube);
  const Tensor x = Constant({1.0, 2.0});
  EXPECT_THAT(f(x), HasValues({1, 8}));
  ASSERT_OK(own.AddVectorKernel(num_calls));
  EXPECT_THAT(f(x), HasValues({1, 8}));
  EXPECT_EQ(num_calls, 1);
}

TEST(DecliningKernelTest, TheNewestThatAcceptsRuns) {
  std::atomic<int> older = 0;
  std::atomic<int> newer = 0;
  OwnRuntime own;
  ASSERT_OK(own.AddVectorKernel(older));
  ASSERT_OK(
      own.AddVectorKernel(newer, [](absl::Span<const TensorSpec> inputs, Attributes attributes) {
        return AreFloat64Vectors(inputs, attributes) && inputs[0].shape[0] == 1;
      }));
  EXPECT_THAT(Cube(Constant({3.0})), HasValues({27}));
  EXPECT_THAT(std::pair(older.load(), newer.load()), testing::Pair(0, 1));
  EXPECT_THAT(Cube(Constant({1.0, 2.0})), HasValues({1, 8}));
  EXPECT_THAT(Cube(Constant({1.0F, 2.0F})), HasValues({1, 8}));
  EXPECT_THAT(std::pair(older.load(), newer.load()), testing::Pair(1, 1));
}

TEST(DecliningKernelTest, BadArgumentsAreRefused) {
  std::atomic<int> num_calls = 0;
  OwnRuntime own;
  const Kernel idle = [](const KernelCall& /*call*/) { return absl::OkStatus(); };
  EXPECT_THAT(own.runtime().AddKernel("Muk", AreFloat64Vectors, idle),
              FailsWith(absl::StatusCode::kNotFound, "Muk"));
  EXPECT_THAT(own.runtime().AddKernel("Mul", nullptr, idle), IsInvalid("filter"));
  EXPECT_THAT(own.runtime().AddKernel("Mul", AreFloat64Vectors, nullptr), IsInvalid("is null"));
  // The shape rule goes first, so a filter may count on it.
  ASSERT_OK(own.AddVectorKernel(num_calls));
  EXPECT_THAT((Constant({1.0, 2.0}) * Constant({1.0F, 2.0F})).status(), IsInvalid("same dtype"));
  EXPECT_EQ(num_calls, 0);
}

}  // namespace
}  // namespace backtape
