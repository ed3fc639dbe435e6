// Custom gradients and recomputation.

#include <backtape/backtape.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::ElementsAre;
using Inputs = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

// A runtime with an op Double, which has no gradient, and a stateful op Triple, which has one.
class BlockOps : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(runtime_->RegisterOp(double_, Scale<2>));
    ASSERT_OK(runtime_->RegisterOp(triple_, [this](const KernelCall& call) {
      ++num_triples_;
      return Scale<3>(call);
    }));
    ASSERT_OK(runtime_->gradients().Register("Triple", [](const ForwardOperation& op) {
      return MakeGradient(op, [](const Tensor& g) { return g * 3; });
    }));
  }

  template <int kFactor>
  static absl::Status Scale(const KernelCall& call) {
    *call.output_data<double>(0) = kFactor * *call.input_data<double>(0);
    return absl::OkStatus();
  }

  static OpSchema Schema(const char* name, bool stateful) {
    return {.name = name,
            .inputs = {{"x", {DType::kFloat64}}},
            .outputs = {"y"},
            .shape_rule = SameAsFirstInput,
            .stateful = stateful};
  }

  const OpDef double_{Schema("Double", false)};
  const OpDef triple_{Schema("Triple", true)};
  int num_triples_ = 0;
  const std::unique_ptr<Runtime> runtime_ = Runtime::Create().value();
  const GradientRegistry* const registry_ = &runtime_->gradients();
  const ContextScope scope_{runtime_->context()};
};

TEST(CustomGradient, SecondDerivativePassesThroughWhatTheClosureHolds) {
  const auto softplus = [](Inputs x) -> CustomGradientResult {
    const Tensor e = Exp(x[0]);
    return {{Log(1 + e)}, [e](Inputs g) { return Tensors{g[0] * (1 - 1 / (1 + e))}; }};
  };
  const auto f = [&](Inputs x) { return CustomGradient(softplus, x)[0]; };
  EXPECT_THAT(Gradient(f, {Constant({0.0, 1000.0})}).value()[0], HasValues({0.5, 1}));
  EXPECT_THAT(Hessian(f, {Constant(0.0)}).value()[0][0], HasValues({0.25}));
}

TEST(CustomGradient, SecondDerivativeOfASavedValueUsesTheCustomGradient) {
  const auto exp = [](Inputs x) -> CustomGradientResult {
    const Tensor y = StopGradient(Exp(x[0]));
    return {{y}, [y](Inputs g) { return Tensors{g[0] * y}; }};
  };
  const auto f = [&](Inputs x) { return CustomGradient(exp, x)[0]; };
  EXPECT_THAT(Hessian(f, {Constant(1.0)}).value()[0][0], HasValues({std::exp(1.0)}));
}

TEST(CustomGradient, UnusedValuesGetZeros) {
  const auto block = [](Inputs x) -> CustomGradientResult {
    return {{x[0], x[1], Constant(7)}, [](Inputs g) { return Tensors{g[0] + g[1] + 1, Tensor()}; }};
  };
  const auto f = [&](Inputs x) { return CustomGradient(block, x)[1] * 2; };
  EXPECT_THAT(Gradient(f, {Constant(1.0), Constant(1.0)}).value(),
              ElementsAre(HasValues({3}), HasValues({0})));
}

TEST(CustomGradient, EveryTrainableVariableNeedsAGradient) {
  const Variable w(Constant(3.0));
  const Variable frozen(Constant(1.0), /*trainable=*/false);
  const auto gradient_of_w = [&](const std::vector<Variable>& listed, const Tensors& given) {
    GradientTape tape;
    const auto block = [&](Inputs x) -> CustomGradientResult {
      return {{x[0] * w * frozen}, [given](Inputs /*g*/) { return given; }, listed};
    };
    return tape.Gradient(CustomGradient(block, {Constant(2.0)})[0], w);
  };
  EXPECT_THAT(gradient_of_w({w}, {Tensor(), Constant(5.0)}).value()[0], HasValues({5}));
  EXPECT_THAT(gradient_of_w({}, {Tensor()}).status(), IsInvalid("reads a trainable variable"));
  EXPECT_THAT(gradient_of_w({w}, {Tensor(), Tensor()}).status(), IsInvalid("none for variable 0"));
  EXPECT_THAT(gradient_of_w({w}, {Tensor()}).status(), IsInvalid("gave 1 gradients for 1 inputs"));
  EXPECT_THAT(gradient_of_w({w}, {Tensor(), Constant({5.0})}).status(), IsInvalid("float64[1]"));
}

TEST(CustomGradient, ACapturedTensorThatNeedsAGradientIsAnError) {
  const auto f = [](Inputs x) {
    const auto block = [&](Inputs in) -> CustomGradientResult {
      return {{in[0] * x[1]}, [scale = x[1]](Inputs g) { return Tensors{g[0] * scale}; }};
    };
    return CustomGradient(block, {x[0]})[0];
  };
  const Tensor a = Constant(2.0);
  EXPECT_THAT(Gradient(f, {a, a}).status(), IsInvalid("uses a tensor from outside"));
  EXPECT_THAT(Jvp(f, {a, a}, {a, a}).status(), IsInvalid("uses a tensor from outside"));
  EXPECT_THAT(Gradient([&](Inputs x) { return f({x[0], a}); }, {a}).value()[0], HasValues({2}));
}

TEST(CustomGradient, ACapturedTensorThatIsOnlyPassedOnIsAnErrorToo) {
  const auto f = [](Inputs x) {
    const auto block = [&](Inputs /*in*/) -> CustomGradientResult {
      return {{x[1]}, [](Inputs g) { return Tensors{g[0] * 3}; }};
    };
    return CustomGradient(block, {x[0]})[0];
  };
  const Tensor a = Constant(2.0);
  EXPECT_THAT(Gradient(f, {a, a}).status(), IsInvalid("uses a tensor from outside"));
  EXPECT_THAT(Gradient([&](Inputs x) { return f({x[0], a}); }, {a}).value()[0], HasValues({3}));
}

TEST_F(BlockOps, CustomGradientCoversAnOpWithoutOne) {
  const auto block = [&](Inputs x) -> CustomGradientResult {
    const Tensor twice = RunOp(double_, {x[0]});
    return {{twice * x[0]}, [twice](Inputs g) { return Tensors{g[0] * twice * 2}; }};
  };
  const auto f = [&](Inputs x) { return CustomGradient(block, x)[0]; };
  const Tensor x = Constant(3.0);
  EXPECT_THAT(Gradient(f, {x}, {registry_}).value()[0], HasValues({12}));
  EXPECT_THAT(Jvp(f, {x}, {x}, {registry_}).value().tangent, HasValues({36}));
  EXPECT_THAT(Hessian(f, {x}, {registry_}).status(),
              FailsWith(absl::StatusCode::kNotFound, "Double: no gradient is registered"));
}

TEST(RecomputeGrad, CapturesGetTheirGradientsAtTheValuesThatTheyHad) {
  const Variable w(Constant(3.0));
  const Variable calls(Constant(0.0), /*trainable=*/false);
  const Tensor x = Constant(2.0);
  const Tensor a = Constant(5.0);
  GradientTape tape({.persistent = true});
  tape.Watch({x, a});
  Tensor captured = a * 2;
  const Tensor y = RecomputeGrad(
      [&](const Tensor& in) {
        EXPECT_OK(calls.AssignAdd(1));
        return Square(in) * Square(w) * captured * calls;
      },
      x);
  captured = Constant(-1.0);
  ASSERT_OK(w.Assign(100));
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_THAT(tape.Gradient(y, {x, w, a}).value(),
                ElementsAre(HasValues({360}), HasValues({240}), HasValues({72})));
  }
  EXPECT_THAT(calls.Read(), HasValues({1}));
}

TEST(RecomputeGrad, RandomDrawsRepeatAndCountOnce) {
  const Generator generator(7);
  const auto dropout = [&](const Tensor& x) {
    return x * Cast(generator.Uniform(x.shape()) < 0.5, x.dtype());
  };
  const VjpResult result = ValueAndGradient([&](Inputs x) { return RecomputeGrad(dropout, x[0]); },
                                            {Ones({64}, DType::kFloat64)})
                               .value();
  EXPECT_THAT(result.gradients[0], HasValues(result.value.ToVector<double>().value()));
  EXPECT_THAT(generator.state().Read(), HasValues({7, 1}));
}

TEST(RecomputeGrad, PassesOnValuesAndKeepsItsDevice) {
  const auto block = [](Inputs x) {
    return Tensors{x[1], x[0] * Constant({2.0, 3.0}), Cast(x[0], DType::kInt32)};
  };
  const auto f = [&](Inputs x) {
    const DeviceScope on_host(CpuDevice());
    const Tensor there = CopyToDevice(x[0], CpuDevice());
    const Tensors y = RecomputeGrad(block, {there, there});
    return y[0] + y[1];
  };
  EXPECT_THAT(Gradient(f, {Constant({1.0, 1.0})}).value()[0], HasValues({3, 4}));
}

TEST(RecomputeGrad, RunsTheFunctionOnceAndDoesNotKeepIt) {
  int runs = 0;
  const Tensor x = Constant(1.0);
  GradientTape tape({.persistent = true});
  tape.Watch(x);
  auto factor = std::make_shared<Tensor>(Constant(3.0));
  const std::weak_ptr<Tensor> captured = factor;
  const Tensor y =
      RecomputeGrad([&runs, factor = std::move(factor)](
                        const Tensor& in) { return *factor * (runs++ == 0 ? Sin(in) : Cos(in)); },
                    x);
  EXPECT_TRUE(captured.expired());
  const Tensor slope = tape.Gradient(y, x).value()[0];
  EXPECT_THAT(slope, HasValues({3 * std::cos(1.0)}));
  EXPECT_THAT(tape.Gradient(slope, x).value()[0], HasValues({-3 * std::sin(1.0)}));
  EXPECT_EQ(runs, 1);
}

TEST(RecomputeGrad, ACustomGradientInsideSeesTheTensorsOfTheReplay) {
  const auto softplus = [](Inputs x) -> CustomGradientResult {
    const Tensor e = Exp(x[0]);
    return {{Log(1 + e)}, [e](Inputs g) { return Tensors{g[0] * (1 - 1 / (1 + e))}; }};
  };
  const auto block = [&](const Tensor& x) { return CustomGradient(softplus, {x * 2})[0]; };
  const auto once = [&](Inputs x) { return RecomputeGrad(block, x[0]); };
  const auto twice = [&](Inputs x) {
    return RecomputeGrad([&](const Tensor& in) { return once({in}); }, x[0]);
  };
  const TracedFunction traced(twice);
  const auto replayed = [&](Inputs x) { return traced(x).value()[0]; };
  for (const DifferentiableFunction& f :
       std::vector<DifferentiableFunction>{once, twice, replayed}) {
    EXPECT_THAT(Gradient(f, {Constant(0.0)}).value()[0], HasValues({1}));
    EXPECT_THAT(Hessian(f, {Constant(0.0)}).value()[0][0], HasValues({1}));
  }
}

TEST(RecomputeGrad, ANullInputIsAnError) {
  EXPECT_THAT(RecomputeGrad([](const Tensor& x) { return x; }, Tensor()).status(),
              IsInvalid("RecomputeGrad: input 0 is null"));
}

TEST_F(BlockOps, RecomputationDifferentiatesAStatefulOpWithoutRunningItAgain) {
  const auto block = [&](const Tensor& x) { return Square(RunOp(triple_, {Square(x)})); };
  const auto f = [&](Inputs x) { return RecomputeGrad(block, x[0]); };
  EXPECT_THAT(Hessian(f, {Constant(2.0)}, {registry_}).value()[0][0], HasValues({432}));
  EXPECT_EQ(num_triples_, 1);
}

TEST(RecomputeGrad, SixtyFourBlocksInEightGroupsGiveTheSameBitsInAThirdOfTheMemory) {
  constexpr size_t kBlocks = 64;
  constexpr size_t kGroupSize = 8;
  const Generator generator;
  std::vector<Variable> weights;
  weights.reserve(kBlocks);
  for (size_t i = 0; i < kBlocks; ++i) weights.emplace_back(generator.Normal({4, 4}) * 0.1);
  const Tensor input = generator.Normal({512, 4});
  const auto step = [&](bool recompute, int64_t& peak) {
    EXPECT_OK(generator.Seed(1));
    ResetPeakMemory(input.device());
    const int64_t before = GetMemoryInfo(input.device()).current;
    GradientTape tape;
    Tensor x = input;
    for (size_t first = 0; first < kBlocks; first += kGroupSize) {
      const auto group = [&, first](Tensor h) {
        for (size_t i = first; i < first + kGroupSize; ++i) {
          h = h + Tanh(MatMul(h, weights[i])) * generator.Uniform(h.shape());
        }
        return h;
      };
      x = recompute ? RecomputeGrad(group, x) : group(x);
    }
    const Tensors gradients = tape.Gradient(Mean(Square(x)), weights).value();
    peak = GetMemoryInfo(input.device()).peak - before;
    return Pack(gradients).ToVector<float>().value();
  };
  int64_t plain_peak = 0;
  int64_t recomputed_peak = 0;
  EXPECT_EQ(step(/*recompute=*/true, recomputed_peak), step(/*recompute=*/false, plain_peak));
  EXPECT_LT(3 * recomputed_peak, plain_peak);
}

TEST(RecomputeGrad, ADerivativeThroughATensorThatWasNotReturnedIsAnError) {
  Tensor extra;
  Tensor stopped;
  const auto block = [&](const Tensor& x) {
    extra = Square(x);
    stopped = StopGradient(extra) * 2;
    return x * 3;
  };
  const auto with_extra = [&](Inputs x) {
    const Tensor y = RecomputeGrad(block, x[0]);
    return y + extra;
  };
  const auto nested = [&](Inputs x) {
    return RecomputeGrad([&](const Tensor& in) { return with_extra({in}); }, x[0]);
  };
  const auto with_stopped = [&](Inputs x) {
    const Tensor y = RecomputeGrad(block, x[0]);
    return y + stopped;
  };
  const Tensor x = Constant(2.0);
  const auto refused = FailsWith(absl::StatusCode::kFailedPrecondition, "without being returned");
  EXPECT_THAT(Gradient(with_extra, {x}).status(), refused);
  EXPECT_THAT(Jvp(with_extra, {x}, {x}).status(), refused);
  EXPECT_THAT(Gradient(nested, {x}).status(), refused);
  EXPECT_THAT(TracedFunction([&](Inputs in) { return Gradient(with_extra, in); })({x}).status(),
              refused);
  EXPECT_THAT(Gradient(with_stopped, {x}).value()[0], HasValues({3}));
}

}  // namespace
}  // namespace backtape
