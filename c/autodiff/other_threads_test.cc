// Variables that other threads read, and tensors that they read on the host for a gradient.

#include <backtape/backtape.h>

#include <functional>
#include <future>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Inputs = absl::Span<const Tensor>;
using Work = std::function<Tensor()>;

template <typename Function>
auto OnAWorker(const Function& work) {
  return std::async(std::launch::async, work).get();
}

auto AsksToShare() {
  return testing::AllOf(FailsWith(absl::StatusCode::kFailedPrecondition, "share"),
                        FailsWith(absl::StatusCode::kFailedPrecondition, "StopGradient"));
}

TEST(VariablesOnWorkers, ADerivativeThroughTheResultIsRefused) {
  const Variable w(Constant(3.0)), total(Constant(0.0));
  const Work plain = [&] { return w * 2; };
  const TracedFunction traced([&](Inputs /*none*/) { return plain(); });
  ASSERT_OK(traced({}).status());
  const Work ways[] = {
      [&] { return OnAWorker(plain); },
      [&] { return OnAWorker([&] { return OnAWorker(plain) + 0; }); },
      [&] { return OnAWorker([&] { return traced({}).value()[0]; }); },
      [&] {
        return OnAWorker(
            [&] { return RecomputeGrad([&](const Tensor& x) { return x * w; }, Constant(2.0)); });
      },
      [&] {
        return RecomputeGrad([&](const Tensor& x) { return x * OnAWorker(plain); }, Constant(1.0));
      },
      [&] { return Variable(OnAWorker(plain)).Read(); },
      [&] {
        EXPECT_OK(total.Assign(0));
        EXPECT_OK(OnAWorker([&] { return total.AssignAdd(plain()); }));
        return total.Read();
      }};
  for (const Work& way : ways) {
    {
      GradientTape tape({.persistent = true});
      const Tensor y = way();
      EXPECT_THAT(tape.Gradient(y, w).status(), AsksToShare()) << "before the tape has read it";
      EXPECT_THAT(tape.Gradient(y + w * w, w).status(), AsksToShare());
      EXPECT_THAT(tape.Gradient(StopGradient(y) * w, w).value()[0], HasValues({6}));
    }
    {
      GradientTape tape({.watch_variables = false});
      tape.Watch(w);
      EXPECT_THAT(tape.Gradient(way() + w, w).status(), AsksToShare());
    }
    const ForwardAccumulator accumulator({w}, {Constant(1.0)});
    const Tensor y = way();
    EXPECT_THAT(accumulator.Jvp(y + w).status(),
                FailsWith(absl::StatusCode::kFailedPrecondition, "StopGradient"));
    EXPECT_THAT(accumulator.Jvp(StopGradient(y) * w), HasValues({6}));
  }
}

TEST(VariablesOnWorkers, AResultThatIsAssignedAtHomeIsRefused) {
  const Variable w(Constant(3.0)), total(Constant(0.0));
  const auto refused = FailsWith(absl::StatusCode::kFailedPrecondition, "assigned to a variable");
  {
    GradientTape tape;
    ASSERT_OK(total.Assign(OnAWorker([&] { return w * 2; })));
    EXPECT_THAT(tape.Gradient(total + w, w).status(), refused);
  }
  const ForwardAccumulator accumulator({w}, {Constant(1.0)});
  ASSERT_OK(total.Assign(OnAWorker([&] { return w * 2; })));
  EXPECT_THAT(accumulator.Jvp(total + w).status(), refused);
}

TEST(VariablesOnWorkers, OnlyWatchedVariablesThatTheWorkerReadAreRefused) {
  // Their ids alternate, so no range of ids could tell the two kinds apart.
  std::vector<Variable> frozen, trained;
  for (int i = 0; i < 50; ++i) {
    frozen.emplace_back(Constant(1.0));
    trained.emplace_back(Constant(2.0));
  }
  const Variable fixed(Constant(4.0), /*trainable=*/false);
  GradientTape tape({.persistent = true});
  const Tensor features = OnAWorker([&] {
    Tensor sum = fixed.Read();
    for (const Variable& v : frozen) sum += v;
    return sum;
  });
  const Tensor loss = features * trained[25];
  EXPECT_THAT(tape.Gradient(loss, trained[25]).value()[0], HasValues({54}));
  EXPECT_TRUE(tape.Gradient(loss, fixed).value()[0].is_null());
  for (const Variable& v : frozen) EXPECT_THAT(tape.Gradient(loss, v).status(), AsksToShare());
}

TEST(VariablesOnWorkers, WhatCameBeforeTheTapeIsAConstant) {
  const Variable w(Constant(3.0));
  const GradientTape lasting;
  const Tensor early = OnAWorker([&] { return w * 2; });
  GradientTape tape;
  EXPECT_THAT(tape.Gradient(OnAWorker([&] { return early + 1; }) * w, w).value()[0],
              HasValues({7}));
}

TEST(VariablesOnWorkers, AStoppedTapeTakesItsOwnThreadsResultsForConstants) {
  const Variable w(Constant(3.0));
  GradientTape tape;
  const Tensor shared = OnAWorker(tape.Share([&] { return w * w; }));
  tape.Stop();
  const Tensor constant = shared * w;
  tape.Resume();
  EXPECT_THAT(tape.Gradient(constant * shared, w).value()[0], HasValues({27 * 6}));
}

TEST(VariablesOnWorkers, OtherThreadsMayTrainAndEvaluateDuringAStep) {
  const Variable w(Constant(8.0)), u(Constant(1.0));
  const auto slope = [&] {
    GradientTape own;
    return own.Gradient(w * w * u, w).value()[0];
  };
  GradientTape tape;
  ASSERT_OK(OnAWorker([&] { return w.Assign(w - slope() / 4); }));
  const Tensor gradient = OnAWorker(slope);
  ASSERT_OK(OnAWorker([&] { return w.Assign(w - gradient / 4); }));
  EXPECT_THAT(OnAWorker([&] { return w * u; }), HasValues({2}));
  const auto gradients = tape.Gradient(w * w * u, {w, u});
  EXPECT_THAT(gradients.value(), testing::ElementsAre(HasValues({4}), HasValues({4})));
}

double ReadOnAWorker(const Tensor& x) {
  return OnAWorker([&] { return x.Item<double>().value(); });
}

auto NeedsTheHost() { return FailsWith(absl::StatusCode::kFailedPrecondition, "on the host"); }

// `f` is the square, with a gradient that serves only first derivatives in reverse mode.
void ExpectNoCurvature(const DifferentiableFunction& f, const GradientRegistry* registry) {
  const auto slope = [&](Inputs in) { return Gradient(f, in, {registry}).value()[0]; };
  const Tensor x = Constant(3.0);
  EXPECT_THAT(slope({x}), HasValues({6}));
  EXPECT_THAT(Gradient(slope, {x}, {registry}).status(), NeedsTheHost());
  EXPECT_THAT(Jvp(slope, {x}, {OnesLike(x)}, {registry}).status(), NeedsTheHost());
}

TEST(ReadsByWorkers, CountForARegisteredRule) {
  const GradientFunctionFactory registerers[] = {
      [](const ForwardOperation& op) {
        return MakeGradient(
            op, [x = SavedInput(op, 0)](const Tensor& g) { return g * (2 * ReadOnAWorker(x)); });
      },
      [](const ForwardOperation& op) {
        return MakeGradient(op, [x = SavedInput(op, 0)](const Tensor& g) {
          return g * OnAWorker([&] { return (x * 2).Item<double>().value(); });
        });
      },
      [](const ForwardOperation& op) {
        return MakeGradient(
            op, [x = ReadOnAWorker(SavedInput(op, 0))](const Tensor& g) { return g * (2 * x); });
      }};
  for (const GradientFunctionFactory& registerer : registerers) {
    GradientRegistry registry = Runtime::Default().gradients();
    ASSERT_OK(registry.Replace("Square", registerer));
    ExpectNoCurvature([](Inputs in) { return Square(in[0]); }, &registry);
  }
}

TEST(ReadsByWorkers, CountForABlockAndItsGradient) {
  using Block = std::function<CustomGradientResult(Inputs)>;
  const Block blocks[] = {
      [](Inputs in) -> CustomGradientResult {
        return {{Square(in[0])},
                [x = in[0]](Inputs g) { return std::vector{g[0] * (2 * ReadOnAWorker(x))}; }};
      },
      [](Inputs in) -> CustomGradientResult {
        const Tensor slope = OnAWorker([&] { return Constant(2 * in[0].Item<double>().value()); });
        return {{Square(in[0])}, [slope](Inputs g) { return std::vector{g[0] * slope}; }};
      }};
  for (const Block& block : blocks) {
    ExpectNoCurvature([&](Inputs in) { return CustomGradient(block, in)[0]; }, nullptr);
  }
}

TEST(ReadsByWorkers, ALoggerThatReadsTheLossDuringARuleCutsNothing) {
  Tensor loss;
  const Variable x(Constant(2.0));
  GradientTape outer, inner;
  const auto cube = [&](Inputs in) -> CustomGradientResult {
    return {{in[0] * in[0] * in[0]}, [&loss, x = in[0]](Inputs g) {
              EXPECT_EQ(ReadOnAWorker(loss), 16);
              return std::vector{g[0] * 3 * x * x};
            }};
  };
  loss = CustomGradient(cube, {x.Read()})[0] * 2;
  const Tensor slope = inner.Gradient(loss, x).value()[0];
  EXPECT_THAT(outer.Gradient(slope, x).value()[0], HasValues({24}));
}

}  // namespace
}  // namespace backtape
