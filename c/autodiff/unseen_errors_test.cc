// A step needs one check: an error that nobody has looked at fails its gradient.

#include <backtape/backtape.h>

#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Inputs = absl::Span<const Tensor>;

Tensor Mismatch() { return Ones({2}) + Ones({3}); }

// The status of a step in which `work` runs beside a sound loss.
absl::Status StepWith(const std::function<void()>& work) {
  const Variable w(Constant(3.0));
  GradientTape tape;
  work();
  return tape.Gradient(w * w, w).status();
}

TEST(UnseenErrors, AnErrorThatReachesNoTargetFailsTheStep) {
  EXPECT_THAT(StepWith([] { const Tensor dropped = Exp(Mismatch()); }), IsInvalid("Add: "));
  EXPECT_THAT(StepWith([] { const auto parts = Split(Ones({3}), 2); }), IsInvalid("Split"));
  EXPECT_THAT(StepWith([] { const Variable v(Mismatch()); }), IsInvalid("Add: "));
  EXPECT_OK(StepWith([] {}));
}

TEST(UnseenErrors, TheTypeOfATensorThatFailedBeforeTheTapeFailsTheStep) {
  const std::vector<std::function<bool(const Tensor&)>> is_empty = {
      [](const Tensor& t) { return t.size(0) == 0; }, [](const Tensor& t) { return t.rank() == 0; },
      [](const Tensor& t) { return t.shape().empty(); },
      [](const Tensor& t) { return t.num_elements() == 0; },
      [](const Tensor& t) { return t.dtype() == DType::kInvalid; }};
  for (const auto& question : is_empty) {
    EXPECT_TRUE(question(Mismatch()));
    EXPECT_THAT(StepWith([] {}), IsInvalid("Add: "));
    const Tensor batch = Mismatch();
    EXPECT_THAT(StepWith([&] { EXPECT_TRUE(question(batch)); }), IsInvalid("Add: "));
  }
}

TEST(UnseenErrors, TheLibrarysOwnLookDoesNotCount) {
  const nn::MultiHeadAttention attention(4, 2);
  const std::vector<std::function<Tensor(const Tensor&)>> functions = {
      [](const Tensor& t) { return Index(t, {0}); }, [](const Tensor& t) { return Variance(t); },
      [](const Tensor& t) { return Split(t, 2)[1]; },
      [&](const Tensor& t) { return attention(t, t, t); }};
  for (const auto& function : functions) {
    const Tensor batch = Mismatch();
    const Tensor result = function(batch);
    EXPECT_THAT(StepWith([&] { EXPECT_EQ(result.size(0), 0); }), IsInvalid("Add: "));
    const Tensor other = Mismatch();
    const Tensor unused = function(other);
    EXPECT_THAT(StepWith([&] { EXPECT_EQ(other.size(0), 0); }), IsInvalid("Add: "));
  }
}

TEST(UnseenErrors, AnErrorThatWasLookedAtDoesNotFailTheStep) {
  EXPECT_OK(StepWith([] { EXPECT_FALSE(Mismatch().ok()); }));
  EXPECT_OK(StepWith([] { EXPECT_FALSE(Sum(Mismatch()).Item<float>().ok()); }));
  EXPECT_OK(StepWith([] { EXPECT_FALSE(Variable(Ones({2})).Assign(Mismatch()).ok()); }));
  EXPECT_OK(StepWith([] {
    const Tensor failed = Mismatch();
    const Tensor before = Variance(failed);
    EXPECT_EQ(failed.size(0), 0);
    EXPECT_FALSE(failed.status().ok());
    EXPECT_EQ(failed.size(0), 0);
    const Tensor after = Exp(failed);
  }));
  EXPECT_OK(StepWith([] {
    const Tensor failed = Mismatch();
    std::jthread([&] { EXPECT_FALSE(failed.ok()); }).join();
  }));
}

TEST(UnseenErrors, LookingAtOneErrorLeavesTheOthers) {
  EXPECT_THAT(StepWith([] {
                const Tensor first = MatMul(Ones({2, 3}), Ones({2, 3}));
                for (int i = 0; i < 100; ++i) EXPECT_FALSE(Mismatch().ok());
              }),
              IsInvalid("MatMul"));
}

TEST(UnseenErrors, ItIsReportedOnceAndLeavesTheTapeUsable) {
  const Variable w(Constant(3.0));
  const Tensor older = Mismatch();
  GradientTape tape;
  const Tensor loss = w * w;
  const Tensor newer = MatMul(Ones({2, 3}), Ones({2, 3}));
  EXPECT_THAT(tape.Jacobian(loss, w).status(), IsInvalid("MatMul"));
  EXPECT_THAT(tape.Gradient(loss, w).value()[0], HasValues({6}));
  EXPECT_FALSE(older.ok());
}

TEST(UnseenErrors, AStepThatHasFailedSpoilsNoLaterOne) {
  EXPECT_FALSE(StepWith([] {
                 EXPECT_EQ(Mismatch().size(0), 0);
                 EXPECT_EQ(MatMul(Ones({2, 3}), Ones({2, 3})).size(0), 0);
               }).ok());
  EXPECT_OK(StepWith([] {}));
  {
    const Variable w(Constant(3.0));
    GradientTape tape;
    EXPECT_OK(tape.Gradient(w * w, w).status());
    EXPECT_EQ(Mismatch().size(0), 0);  // Of the next step's batch.
  }
  EXPECT_THAT(StepWith([] {}), IsInvalid("Add: "));
}

TEST(UnseenErrors, EveryTransformReportsIt) {
  const auto f = [](Inputs x) {
    Tensor sum = x[0];
    const Tensor rows = Mismatch();
    for (int64_t i = 0; i < rows.size(0); ++i) sum += x[0];
    return sum;
  };
  const Tensor x = Constant(1.0);
  EXPECT_THAT(Gradient(f, {x}).status(), IsInvalid("Add: "));
  EXPECT_THAT(Jvp(f, {x}, {x}).status(), IsInvalid("Add: "));
  EXPECT_THAT(Jacobian(f, {x}).status(), IsInvalid("Add: "));
  EXPECT_THAT(Hessian(f, {x}).status(), IsInvalid("Add: "));
  const TracedFunction traced(f);
  EXPECT_THAT(traced({x}).status(), IsInvalid("Add: "));
  EXPECT_EQ(traced.num_traces(), 0);
}

TEST(UnseenErrors, AWorkersErrorFailsTheTapeThatItRecordsOn) {
  const Variable w(Constant(3.0));
  GradientTape tape;
  std::jthread(tape.Share([] { EXPECT_EQ(Mismatch().size(0), 0); })).join();
  EXPECT_THAT(tape.Gradient(w * w, w).status(), IsInvalid("Add: "));
}

TEST(UnseenErrors, AFailedTangentThatNobodyAsksForDoesNotFailTheStep) {
  const Tensor x = Constant(2.0);
  const auto clipped = [](Inputs in) -> CustomGradientResult {
    return {{in[0]}, [](Inputs g) { return std::vector{Tanh(g[0])}; }};
  };
  Tensor y;
  const ForwardAccumulator accumulator(x, {x});
  EXPECT_OK(StepWith([&] { y = CustomGradient(clipped, {x})[0] * 2; }));
  EXPECT_FALSE(accumulator.Jvp(y).ok());
}

TEST(UnseenErrors, ALossFromBeforeTheTapeHasNoGradients) {
  const Variable w(Constant(3.0));
  const Tensor loss = w * w;
  GradientTape tape;
  EXPECT_TRUE(tape.Gradient(loss, w).value()[0].is_null());
}

}  // namespace
}  // namespace backtape
