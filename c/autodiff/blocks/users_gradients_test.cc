// Gradients of a user's own under forward mode and higher orders: each is right, or fails.

#include <backtape/backtape.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Inputs = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;
using Unary = std::function<Tensor(const Tensor&)>;

testing::Matcher<const absl::Status&> IsRefusedFor(const char* reason) {
  return FailsWith(absl::StatusCode::kFailedPrecondition, reason);
}

double ValueOf(const Tensor& x) { return x.Item<double>().value(); }

// Each of these gives an elementwise function's derivative, or the error.
Unary Reverse(const Unary& f, const GradientRegistry* registry = nullptr) {
  return [=](const Tensor& x) {
    const auto gradients = Gradient([&](Inputs in) { return f(in[0]); }, {x}, {registry});
    return gradients.ok() ? (*gradients)[0] : Tensor(gradients.status());
  };
}

Unary Forward(const Unary& f, const GradientRegistry* registry = nullptr) {
  return [=](const Tensor& x) {
    const auto result = Jvp([&](Inputs in) { return f(in[0]); }, {x}, {OnesLike(x)}, {registry});
    return result.ok() ? result->tangent : Tensor(result.status());
  };
}

// `block` returns its value and the gradient of that.
Unary WithGradient(const std::function<std::pair<Tensor, Unary>(const Tensor&)>& block) {
  return [block](const Tensor& x) {
    return CustomGradient(
        [&](Inputs in) -> CustomGradientResult {
          const auto [value, rule] = block(in[0]);
          return {{value}, [rule = rule](Inputs g) { return Tensors{rule(g[0])}; }};
        },
        {x})[0];
  };
}

Unary IdentityWithGradient(const Unary& rule) {
  return WithGradient([rule](const Tensor& x) { return std::pair(Identity(x), rule); });
}

// A class of a user's own, which goes below `Tensor` to read the input of Square.
class SquareGradientOnTheHost final : public GradientFunction {
 public:
  explicit SquareGradientOnTheHost(Tensor x) : x_(std::move(x)) {}

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    double x = 0;
    absl::Status status = x_.handle()->CopyToHost(&x);
    const ContextScope scope(ctx);
    grad_inputs[0] = (Tensor(HandlePtr::Share(grad_outputs[0])) * (2 * x)).TakeHandle().release();
    return status;
  }

 private:
  const Tensor x_;
};

TEST(HostReads, ARuleThatReadsItsInputHasNoSecondDerivative) {
  const GradientFunctionFactory registerers[] = {
      [](const ForwardOperation& op) {
        return MakeGradient(
            op, [x = SavedInput(op, 0)](const Tensor& g) { return g * (2 * ValueOf(x)); });
      },
      [](const ForwardOperation& op) {
        return MakeGradient(
            op, [x = ValueOf(SavedInput(op, 0))](const Tensor& g) { return g * (2 * x); });
      },
      [](const ForwardOperation& op) { return new SquareGradientOnTheHost(SavedInput(op, 0)); }};
  const Unary square = [](const Tensor& x) { return Square(x); };
  const Unary recomputed = [&](const Tensor& x) { return RecomputeGrad(square, x); };
  const Tensor x = Constant(3.0);
  for (const GradientFunctionFactory& registerer : registerers) {
    GradientRegistry registry = Runtime::Default().gradients();
    ASSERT_OK(registry.Replace("Square", registerer));
    for (const Unary& f : {square, recomputed}) {
      for (const Unary& slope : {Reverse(f, &registry), Forward(f, &registry)}) {
        EXPECT_THAT(slope(x), HasValues({6}));
        EXPECT_THAT(Reverse(slope, &registry)(x).status(), IsRefusedFor("read on the host"));
        EXPECT_THAT(Forward(slope, &registry)(x).status(), IsRefusedFor("read on the host"));
      }
    }
  }
}

TEST(HostReads, OnlyADerivativeThatNeedsTheTensorFails) {
  const Unary square = WithGradient([](const Tensor& x) {
    return std::pair<Tensor, Unary>(x * x, [x](const Tensor& g) { return g * (2 * ValueOf(x)); });
  });
  const Tensor x = Constant(3.0);
  const Tensor weight = Constant(5.0);
  GradientTape outer({.persistent = true});
  outer.Watch({x, weight});
  const Tensor slope = Reverse([&](const Tensor& y) { return square(y) * Square(weight); })(x);
  EXPECT_THAT(slope, HasValues({150}));
  EXPECT_THAT(outer.Gradient(slope, weight).value()[0], HasValues({60}));
  EXPECT_THAT(outer.Gradient(slope, x).status(), IsRefusedFor("read on the host"));
}

TEST(HostReads, PrintingAndBranchingCutNothing) {
  const Unary cube = WithGradient([](const Tensor& x) {
    return std::pair<Tensor, Unary>(x * x * x, [x](const Tensor& g) {
      const bool is_fine = !g.ToString().empty() && Greater(x, 0).Item<bool>().value();
      return is_fine ? g * 3 * x * x : Tensor();
    });
  });
  EXPECT_THAT(Forward(Forward(cube))(Constant(2.0)), HasValues({12}));
  EXPECT_THAT(Reverse(Reverse(cube))(Constant(2.0)), HasValues({12}));
}

TEST(HostReads, AValueFromAnOutsideSolverHasEveryDerivative) {
  const Unary log = WithGradient([](const Tensor& x) {
    const Tensor y = Constant(std::log(ValueOf(x)));
    return std::pair<Tensor, Unary>(y, [y](const Tensor& g) { return g * Exp(-y); });
  });
  const Tensor x = Constant(2.0);
  EXPECT_THAT(Reverse(Reverse(log))(x), HasValues({-0.25}));
  EXPECT_THAT(Forward(Reverse(log))(x), HasValues({-0.25}));
  EXPECT_THAT(Reverse(Forward(Reverse(log)))(x), HasValues({0.25}));
}

TEST(HostReads, ASlopeThatTheBlockWorkedOutOnTheHostHasNoDerivative) {
  using Result = std::pair<Tensor, Unary>;
  const std::function<Result(const Tensor&)> blocks[] = {
      [](const Tensor& x) {
        const double e = std::exp(ValueOf(x));
        return Result(Constant(e), [e](const Tensor& g) { return g * e; });
      },
      [](const Tensor& x) {
        const Tensor slope = Constant(std::exp(ValueOf(x)));
        return Result(Exp(x), [slope](const Tensor& g) { return g * slope; });
      },
      [](const Tensor& x) {
        const Tensor y = Constant(std::exp(ValueOf(x * 1)));
        return Result(y, [slope = Abs(y)](const Tensor& g) { return g * slope; });
      }};
  const Tensor x = Constant(1.0);
  for (const auto& block : blocks) {
    const Unary exp = WithGradient(block);
    for (const Unary& slope : {Reverse(exp), Forward(exp)}) {
      EXPECT_THAT(slope(x), HasValues({std::exp(1.0)}));
      EXPECT_THAT(Reverse(slope)(x).status(), IsRefusedFor("read on the host"));
    }
  }
}

TEST(HostReads, AConstantFromBeforeTheReadIsNoSlope) {
  const Unary root = WithGradient([](const Tensor& x) {
    const Tensor half = Constant(0.5);
    const Tensor y = Constant(std::sqrt(ValueOf(x)));
    return std::pair<Tensor, Unary>(y, [=](const Tensor& g) { return g * half / y; });
  });
  EXPECT_THAT(Reverse(Reverse(root))(Constant(4.0)), HasValues({-1.0 / 32}));
}

Tensor Centered(const Tensor& g) { return g - Mean(g); }

// Each rule gives zeros, or looks linear, at an upstream gradient of ones.
TEST(Linearity, ARuleThatLeavesTheOpsGivesNoTangentButTheRightJacobian) {
  const Unary rules[] = {
      [](const Tensor& g) { return Centered(Constant(g.ToVector<double>().value())); },
      [](const Tensor& g) { return ValueOf(Max(Abs(g))) > 100 ? Tensor() : Centered(g); },
      [](const Tensor& g) { return Centered(g) + (Variable(g).Read() - g) * 0; },
      [](const Tensor& g) {
        const ContextScope elsewhere(nullptr);
        return Centered(g);
      },
      [](const Tensor& g) {
        std::vector<double> values;
        std::thread([&] { values = g.ToVector<double>().value(); }).join();
        return Centered(Constant(values));
      }};
  const Tensor x = Constant({1.0, 2.0});
  for (const Unary& rule : rules) {
    const Unary f = IdentityWithGradient(rule);
    EXPECT_THAT(Forward(f)(x).status(), IsRefusedFor("no tangent follows"));
    const TracedFunction traced([&](Inputs in) { return f(in[0]); });
    EXPECT_THAT(Forward([&](const Tensor& y) { return traced({y}).value()[0]; })(x).status(),
                IsRefusedFor("no tangent follows"));
    const auto tall = [&](Inputs in) { return Tile(f(in[0]), {2}); };
    EXPECT_THAT(Jacobian(tall, {x}).value()[0],
                HasValues({0.5, -0.5, -0.5, 0.5, 0.5, -0.5, -0.5, 0.5}));
  }
}

TEST(Linearity, OnlyWhatASchemaDeclaresIsLinear) {
  const Tensor x = Constant({1.0, 2.0});
  const Tensor mask = Constant({true, false});
  const Variable store(x, /*trainable=*/false);
  const std::pair<Unary, const char*> rules_and_culprits[] = {
      {[](const Tensor& g) { return Einsum("i,i->i", {g, g}); }, "through Einsum"},
      {[&](const Tensor& g) { return SelectV2(mask, g, x); }, "through SelectV2"},
      {[&](const Tensor& g) { return Sum(Pack({g, x}), 0); }, "through Pack"},
      {[&](const Tensor& g) { return x / g; }, "through Div"},
      {[](const Tensor& g) { return g * Cast(Less(g, 5), g.dtype()); }, "through Less"},
      {[](const Tensor& g) { return Cast(Cast(g, DType::kFloat16), g.dtype()); }, "through Cast"},
      {[&](const Tensor& g) { return store.Assign(g).ok() ? g * store : g; }, "through Assign"}};
  for (const auto& [rule, culprit] : rules_and_culprits) {
    const Unary f = IdentityWithGradient(rule);
    EXPECT_THAT(Forward(f)(x).status(), IsRefusedFor(culprit));
    const Unary recomputed = [&](const Tensor& y) { return RecomputeGrad(f, y); };
    EXPECT_THAT(Forward(recomputed)(x).status(), IsRefusedFor(culprit));
  }
}

TEST(Linearity, ZerosMayStandBesideTheUpstreamGradientInATraceToo) {
  const Tensor mask = Constant({true, false});
  const Unary f = WithGradient([&](const Tensor& x) {
    return std::pair<Tensor, Unary>(x, [=](const Tensor& g) {
      return SelectV2(mask, g, 0) + Sum(Pack({g * x, ZerosLike(x) * x, x * 0}), 0);
    });
  });
  const Tensor x = Constant({3.0, 5.0});
  EXPECT_THAT(Forward(f)(x), HasValues({4, 5}));
  const TracedFunction traced([&](Inputs in) { return Forward(f)(in[0]); });
  EXPECT_THAT(traced({x}).value()[0], HasValues({4, 5}));
}

TEST(Linearity, AnOpOfAUserIsLinearIfItSaysSo) {
  const auto schema = [](const char* name, Linearity linearity) -> OpSchema {
    return {.name = name,
            .inputs = {{"x", {DType::kFloat64}}},
            .outputs = {"y"},
            .shape_rule = SameAsFirstInput,
            .linearity = std::move(linearity)};
  };
  const OpDef silent(schema("SilentDouble", {}));
  const OpDef declared(schema("DeclaredDouble", LinearIn({"x"})));
  const std::unique_ptr<Runtime> runtime = Runtime::Create().value();
  for (const OpDef* op : {&silent, &declared}) {
    ASSERT_OK(runtime->RegisterOp(*op, [](const KernelCall& call) {
      *call.output_data<double>(0) = 2 * *call.input_data<double>(0);
      return absl::OkStatus();
    }));
    ASSERT_OK(runtime->gradients().Register(op->name(), [op](const ForwardOperation& call) {
      return MakeGradient(call, [op](const Tensor& g) { return RunOp(*op, {g}); });
    }));
  }
  const ContextScope scope(runtime->context());
  const auto slope = [&](const OpDef& op) {
    const Unary f = [&](const Tensor& x) { return RunOp(op, {x}); };
    return Forward(f, &runtime->gradients())(Constant(1.0));
  };
  EXPECT_THAT(slope(declared), HasValues({2}));
  EXPECT_THAT(slope(silent).status(), IsRefusedFor("through SilentDouble"));
}

TEST(Linearity, ARuleIsTransposedByWhatItsOpsComputeAndNotByTheirGradients) {
  const Tensor x = Constant(1.0);
  const Unary halves_gradient = IdentityWithGradient([](const Tensor& g) { return g * 0.5; });
  EXPECT_THAT(Forward(IdentityWithGradient(halves_gradient))(x), HasValues({1}));

  const Unary straight_through = WithGradient(
      [](const Tensor& y) { return std::pair<Tensor, Unary>(Round(y), kSameGradient); });
  EXPECT_THAT(Forward(IdentityWithGradient(straight_through))(x).status(),
              IsRefusedFor("through Round"));

  GradientRegistry registry = Runtime::Default().gradients();
  ASSERT_OK(registry.Replace("Neg", [](const ForwardOperation& op) {
    return MakeGradient(op, [](const Tensor& g) { return g * 7; });
  }));
  EXPECT_THAT(Forward([](const Tensor& y) { return 1 - y; }, &registry)(x), HasValues({-1}));
}

TEST(CustomGradientClosure, ReadsVariablesAsTheBlockSawThem) {
  const Variable w(Constant(3.0), /*trainable=*/false);
  const Variable step(Constant(2));
  const auto slope_after_updates = [&](const Unary& rule) {
    EXPECT_OK(w.Assign(3));
    EXPECT_OK(step.Assign(2));
    const Unary scale = WithGradient([&](const Tensor& x) {
      const Tensor y = x * w * Cast(step, DType::kFloat64);
      EXPECT_OK(step.AssignAdd(1));
      return std::pair(y, rule);
    });
    return Reverse([&](const Tensor& x) {
      const Tensor y = scale(x);
      return w.Assign(100).ok() ? y : Tensor();
    })(Constant(1.0));
  };
  EXPECT_THAT(
      slope_after_updates([&](const Tensor& g) { return g * w * Cast(step, DType::kFloat64); }),
      HasValues({6}));
  EXPECT_THAT(
      slope_after_updates([&](const Tensor& g) { return g * ValueOf(w.resource()); }).status(),
      IsRefusedFor("has changed since the block read it"));
  EXPECT_THAT(slope_after_updates([&](const Tensor& g) {
                const absl::Status status = w.Assign(w + g);
                return status.ok() ? g : Tensor(status);
              }).status(),
              IsRefusedFor("would undo that"));
  EXPECT_THAT(slope_after_updates([&](const Tensor& g) { return w.AssignAdd(1).ok() ? g * w : g; }),
              HasValues({101}));
}

TEST(CustomGradientClosure, ABlockWithinTheGradientGetsTheOutputToo) {
  const auto product = [](Inputs x) -> CustomGradientResult {
    return {{x[0] * x[1]}, [a = x[0], b = x[1]](Inputs g) { return Tensors{g[0] * b, g[0] * a}; }};
  };
  const Unary exp = WithGradient([&](const Tensor& x) {
    const Tensor y = StopGradient(Exp(x));
    return std::pair<Tensor, Unary>(
        y, [=](const Tensor& g) { return CustomGradient(product, {g, y})[0]; });
  });
  const Unary squared = [&](const Tensor& x) { return Square(exp(x)); };
  EXPECT_THAT(Reverse(Reverse(Reverse(squared)))(Constant(0.0)), HasValues({8}));
}

}  // namespace
}  // namespace backtape
