// A followed tensor that comes back from another thread, a variable or a recomputed block.

#include <backtape/backtape.h>

#include <cstddef>
#include <functional>
#include <future>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::ElementsAre;
using Inputs = absl::Span<const Tensor>;
using Unary = std::function<Tensor(const Tensor&)>;

auto IsRefused() { return FailsWith(absl::StatusCode::kFailedPrecondition, "StopGradient"); }

Tensor OnAnotherThread(const std::function<Tensor()>& work) {
  return std::async(std::launch::async, work).get();
}

Unary Traced(const Unary& f) {
  return [traced = TracedFunction([f](Inputs x) { return f(x[0]); })](const Tensor& x) {
    const auto results = traced({x});
    return results.ok() ? (*results)[0] : Tensor(results.status());
  };
}

Unary Recomputed(const Unary& f) {
  return [f](const Tensor& x) { return RecomputeGrad(f, x); };
}

// `detour` gives back the value that it gets. Every mode must refuse a derivative through it, and
// must take StopGradient before it or after it for a constant.
void ExpectRefusal(const Unary& detour) {
  const Tensor x = Constant(3.0);
  const Tensor one = Constant(1.0);
  const auto cut = [&](Inputs in) { return detour(in[0] * 2) * in[0]; };
  EXPECT_THAT(Gradient(cut, {x}).status(), IsRefused());
  EXPECT_THAT(Jvp(cut, {x}, {one}).status(), IsRefused());
  const auto only_cut = [&](Inputs in) { return detour(in[0]); };
  EXPECT_THAT(Gradient(only_cut, {x}).status(), IsRefused());
  EXPECT_THAT(Jacobian(only_cut, {x}).status(), IsRefused());
  EXPECT_THAT(Jvp(only_cut, {x}, {one}).status(), IsRefused());

  const std::vector<DifferentiableFunction> meant = {
      [&](Inputs in) { return detour(StopGradient(in[0] * 2)) * in[0]; },
      [&](Inputs in) { return StopGradient(detour(in[0] * 2)) * in[0]; },
      [&](Inputs in) {
        EXPECT_OK(Exp(detour(in[0])).status());
        return in[0] * 6;
      }};
  for (const DifferentiableFunction& f : meant) {
    EXPECT_THAT(Gradient(f, {x}).value()[0], HasValues({6}));
    EXPECT_THAT(Jvp(f, {x}, {one}).value().tangent, HasValues({6}));
  }
}

TEST(OtherThreads, AResultThatComesBackIsRefused) {
  const Unary away = [](const Tensor& h) { return OnAnotherThread([&] { return -(-h); }); };
  ExpectRefusal(away);
  ExpectRefusal(Recomputed([&](const Tensor& h) { return away(h * 1); }));
  ExpectRefusal(Recomputed(away));
  ExpectRefusal([&](const Tensor& h) { return OnAnotherThread([&] { return away(h) * 1; }); });
  const Unary traced = Traced([](const Tensor& h) { return h * 1; });
  ExpectRefusal([&](const Tensor& h) { return OnAnotherThread([&] { return traced(h); }); });
}

TEST(OtherThreads, ATapeOfTheWorkersOwnDoesNotHideTheCut) {
  ExpectRefusal([](const Tensor& h) {
    return OnAnotherThread([&] {
      GradientTape tape;
      tape.Watch(h);
      return tape.Gradient(h * h / 2, h).value()[0];
    });
  });
}

TEST(OtherThreads, OnlyTheSourcesBehindTheCutAreRefused) {
  const Variable a(Constant(2.0)), b(Constant(5.0));
  GradientTape tape({.persistent = true});
  const Tensor h = a * a;
  const Tensor y = OnAnotherThread([&] { return h + 1; }) * b;
  EXPECT_THAT(tape.Gradient(y, b).value()[0], HasValues({5}));
  EXPECT_THAT(tape.Gradient(y, a).status(), IsRefused());
}

TEST(OtherThreads, TheOldestOfManyTensorsIsNotForgotten) {
  const Variable a(Constant(2.0)), b(Constant(5.0));
  GradientTape tape;
  std::vector<Tensor> terms = {a * 1};
  for (int i = 0; i < 100; ++i) terms.push_back(b * i);
  const Tensor sum = OnAnotherThread([&] {
    Tensor total = Constant(0.0);
    for (const Tensor& term : terms) total += term;
    return total;
  });
  EXPECT_THAT(tape.Gradient(sum + a, a).status(), IsRefused());
}

TEST(OtherThreads, ResultsOfEarlierStepsAreConstants) {
  const Variable w(Constant(2.0));
  std::vector<Tensor> history;
  for (int step = 0; step < 40; ++step) {
    GradientTape tape;
    history.push_back(w * 1);
    const Tensor sum = OnAnotherThread([&] {
      Tensor total = Constant(0.0);
      for (int i = 0; i < step; ++i) total += history[i];
      return total;
    });
    EXPECT_THAT(tape.Gradient(sum * w, w).value()[0], HasValues({2.0 * step}));
  }
}

TEST(OtherThreads, ThreadsMayEachWatchOneTensor) {
  const Tensor x = Constant(3.0);
  const auto slope = [&] {
    GradientTape tape;
    tape.Watch(x);
    tape.Stop();
    const Tensor constant = x * x;
    tape.Resume();
    return tape.Gradient(constant * x, x).value()[0];
  };
  GradientTape outer;
  outer.Watch(x);
  EXPECT_THAT(OnAnotherThread(slope), HasValues({9}));
  EXPECT_THAT(slope(), HasValues({9}));
}

TEST(SharedTape, WorkersRecordAtOnceBesideTheOwner) {
  constexpr int kSteps = 300;
  const Variable w(Constant(1.0)), only_there(Constant(2.0));
  GradientTape tape;
  const Tensor h = w * 3;
  const auto branch = tape.Share([&](int k) {
    Tensor sum = only_there * k;
    for (int i = 0; i < kSteps; ++i) sum += h * k;
    return sum;
  });
  std::vector<std::future<Tensor>> branches;
  for (int k = 1; k <= 3; ++k) branches.push_back(std::async(std::launch::async, branch, k));
  Tensor loss = branch(4);
  for (auto& result : branches) loss += result.get();
  EXPECT_THAT(tape.Gradient(loss, {w, only_there}).value(),
              ElementsAre(HasValues({3 * 10 * kSteps}), HasValues({10})));
}

TEST(SharedTape, EachOfTwoNestedTapesMustBeShared) {
  for (const bool shares_both : {true, false}) {
    const Variable w(Constant(2.0));
    GradientTape outer, inner;
    const Tensor h = w * 1;
    std::function<Tensor()> cube = inner.Share([&] { return h * h * h; });
    if (shares_both) cube = outer.Share(cube);
    const Tensor y = OnAnotherThread(cube);
    const Tensor slope = inner.Gradient(Square(y), w).value()[0];
    EXPECT_THAT(slope, HasValues({6 * 32}));
    const auto curvature = outer.Gradient(slope, w);
    if (shares_both) {
      EXPECT_THAT(curvature.value()[0], HasValues({30 * 16}));
    } else {
      EXPECT_THAT(curvature.status(), IsRefused());
    }
  }
}

TEST(SharedTape, AStoppedTapeTakesWhatFollowsForAConstant) {
  const Variable w(Constant(2.0));
  GradientTape tape;
  const Tensor h = w * 1;
  const Tensor square = OnAnotherThread(tape.Share([&] { return h * h; }));
  tape.Stop();
  const Tensor constant = square * 1;
  tape.Resume();
  EXPECT_THAT(tape.Gradient(constant * square, w).value()[0], HasValues({16}));
}

TEST(Assignments, AValueThatIsReadBackIsRefused) {
  for (const bool trainable : {false, true}) {
    const Variable v(Constant(0.0), trainable);
    const Unary assigned = [&](const Tensor& h) {
      EXPECT_OK(v.Assign(h));
      return v.Read();
    };
    const Unary added = [&](const Tensor& h) {
      EXPECT_OK(v.Assign(0));
      EXPECT_OK(v.AssignAdd(h));
      EXPECT_OK(v.AssignSub(0));
      return v.Read();
    };
    ExpectRefusal(assigned);
    ExpectRefusal(added);
    ExpectRefusal(Traced(added));
    ExpectRefusal(Recomputed([&](const Tensor& h) { return added(h * 1); }));
    ExpectRefusal([&](const Tensor& h) {
      EXPECT_OK(RecomputeGrad([&](const Tensor& in) { return assigned(in * 1); }, h).status());
      return v.Read();
    });
    ExpectRefusal([&](const Tensor& h) {
      EXPECT_OK(OnAnotherThread([&] { return assigned(h); }).status());
      return v.Read();
    });
    ExpectRefusal([&](const Tensor& h) { return Variable(h, trainable).Read(); });
    const TracedFunction step(
        [&](Inputs x) { return Gradient([&](Inputs in) { return assigned(in[0]) * in[0]; }, x); });
    EXPECT_THAT(step({Constant(1.0)}).status(), IsRefused());
  }
}

TEST(Assignments, TheVariableKeepsItsOwnGradientButIsNoTarget) {
  const Variable w(Constant(3.0)), v(Constant(0.0));
  GradientTape tape({.persistent = true});
  const Tensor before = v * w;
  ASSERT_OK(v.Assign(w * w));
  EXPECT_THAT(tape.Gradient(before, w).value()[0], HasValues({0}));
  EXPECT_THAT(tape.Gradient(Square(v), v).value()[0], HasValues({18}));
  EXPECT_THAT(tape.Gradient(v.resource(), w).status(), IsRefused());
  ASSERT_OK(v.Assign(5));
  EXPECT_THAT(tape.Gradient(v * w, w).value()[0], HasValues({5}));
}

TEST(Assignments, WhileStoppedOrInAnEarlierStepGiveConstants) {
  const Variable w(Constant(3.0)), mean(Constant(0.0), /*trainable=*/false);
  const GradientTape lasting({.watch_variables = false});
  for (int step = 0; step < 40; ++step) {
    GradientTape tape;
    const Tensor loss = mean * w;
    ASSERT_OK(mean.AssignAdd(w * 1));
    EXPECT_THAT(tape.Gradient(loss, w).value()[0], HasValues({3.0 * step}));
  }
  GradientTape tape;
  const Tensor h = w * 2;
  tape.Stop();
  ASSERT_OK(mean.Assign(h));
  tape.Resume();
  EXPECT_THAT(tape.Gradient(mean * w, w).value()[0], HasValues({6}));
}

TEST(Assignments, AnOptimizersStepIsOne) {
  ExpectRefusal([](const Tensor& h) {
    const Variable spared(Constant(1.0));
    const Variable w(Constant(0.0));
    EXPECT_OK(Sgd({spared, w}, {.learning_rate = 1}).Step({Constant(0.0), -h}));
    return w * spared;
  });

  const Variable a(Constant(1.0));
  const Variable b(Constant(5.0));
  GradientTape tape;
  ASSERT_OK(Adam({a, b}).Step({b * 2, Constant(0.0)}));
  EXPECT_THAT(tape.Gradient(b * b, b).value()[0], HasValues({10}));
}

TEST(Assignments, SoIsAStepOfLbfgs) {
  const Variable a(Constant(1.0));
  const Variable w(Constant(0.0));
  GradientTape tape;
  ASSERT_OK(Lbfgs({w}).Step([&] { return Square(w - 9 * a); }).status());
  EXPECT_THAT(tape.Gradient(w + a, a).status(), IsRefused());
}

TEST(OtherThreads, ATraceDoesNotFreezeAVariableThatAWorkerReads) {
  const Variable w(Constant(2.0));
  const Unary live =
      Traced([&](const Tensor& x) { return x * OnAnotherThread([&] { return w * 1; }); });
  EXPECT_THAT(live(Constant(3.0)).status(), IsRefused());
  const Unary frozen =
      Traced([&](const Tensor& x) { return x * OnAnotherThread([&] { return StopGradient(w); }); });
  EXPECT_THAT(frozen(Constant(3.0)), HasValues({6}));
}

TEST(Assignments, OptimizersAndBatchNormalisationWorkUnderOneTape) {
  const Variable w(Constant(4.0));
  Sgd sgd({w}, {.learning_rate = 0.25});
  GradientTape tape({.persistent = true});
  for (int step = 0; step < 2; ++step) ASSERT_OK(sgd.Step(tape.Gradient(w * w, w)));
  EXPECT_THAT(w.Read(), HasValues({1}));

  const nn::BatchNorm norm(1, {.momentum = 1, .epsilon = 1e-30, .dtype = DType::kFloat64});
  const Tensor batch = Constant({0.0, 2.0, 4.0}, {3, 1}) * w;
  ASSERT_OK(norm(batch, /*training=*/true).status());
  EXPECT_THAT(tape.Gradient(norm(batch, /*training=*/false), w).value()[0], HasValues({3}));
}

TEST(RecomputedBlocks, ATensorThatLeavesUnreturnedIsRefusedInsideATraceToo) {
  const Unary escaping = [](const Tensor& h) {
    Tensor extra;
    const Tensor y = RecomputeGrad(
        [&](const Tensor& in) {
          extra = in * 1;
          return Sin(in);
        },
        h);
    return extra;
  };
  ExpectRefusal(escaping);
  ExpectRefusal(Traced(escaping));
  ExpectRefusal(Recomputed(escaping));
  ExpectRefusal(Traced(Recomputed(escaping)));
  ExpectRefusal([&](const Tensor& h) {
    return Traced([&](const Tensor& zero) { return escaping(h) + zero; })(Constant(0.0));
  });
}

TEST(RecomputedBlocks, AnUnreturnedTensorIsRefusedOnlyForWhatItDependsOn) {
  const Variable w(Constant(3.0));
  const Unary f = [&](const Tensor& x) {
    Tensor scale;
    const Tensor y = RecomputeGrad(
        [&](const Tensor& in) {
          scale = Square(in);
          return in * w;
        },
        x);
    return y * scale;
  };
  for (const Unary& version : {f, Traced(f)}) {
    const Tensor x = Constant(2.0);
    GradientTape tape({.persistent = true});
    tape.Watch(x);
    const Tensor y = version(x);
    EXPECT_THAT(tape.Gradient(y, w).value()[0], HasValues({8}));
    EXPECT_THAT(tape.Gradient(y, x).status(), IsRefused());
  }
}

}  // namespace
}  // namespace backtape
