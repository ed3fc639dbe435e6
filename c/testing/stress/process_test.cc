// The library through the life of a process: long runs, threads, `fork` and exit.

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/base/config.h"
#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Arguments = absl::Span<const Tensor>;

// Large enough for its products to use the pool of threads.
absl::Status TrainOnce(int64_t rows) {
  const Variable w(Ones({128, 128}));
  Adam adam({w});
  GradientTape tape;
  return adam.Step(tape.Gradient(Mean(Tanh(MatMul(Ones({rows, 128}), w))), {w}));
}

TEST(ProcessTest, AMillionStepsOfChangingShapesHoldFlatMemory) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  GTEST_SKIP() << "a sanitizer has an allocator of its own";
#endif
  const auto heap_bytes = [] {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const Variable w(Ones({3}));
  Sgd sgd({w}, {.momentum = 0.5});
  // It sees many more signatures than it keeps.
  const TracedFunction traced([&](Arguments x) { return Sum(Square(x[0] * w - 2)); });
  size_t settled = 0;
  for (int step = 0; step < 1'000'000; ++step) {
    if (step == 100'000) settled = heap_bytes();
    const int64_t rows = 1 + step % 211;
    const Tensor x = Ones({rows, 3});
    GradientTape tape;
    const Tensor sum = step % 100 == 0 ? traced({x}).value()[0] : Sum(Square(x * w - 2));
    ASSERT_OK(sgd.Step(tape.Gradient(sum / rows, {w})));
  }
  EXPECT_THAT(w.Read(), HasValues({2, 2, 2}, 1e-4));
  EXPECT_LT(heap_bytes(), settled + (64 << 10)) << "900,000 steps leak under a byte in ten";
}

// Updates are atomic, so a read is never a mixture of two values, whichever threads write.
TEST(ProcessTest, ThreadsTrainSharedVariablesWithTheirOwnTapes) {
  ASSERT_OK(SetNumThreads(3));
  constexpr int kThreads = 8;
  constexpr int kSteps = 25;
  const Variable w(Zeros({40'000}, DType::kFloat64));
  const TracedFunction traced([](Arguments x) { return Sum(x[0]); });
  const auto train = [&] {
    Sgd sgd({w}, {.learning_rate = 1});
    for (int step = 0; step < kSteps; ++step) {
      GradientTape tape;
      const Tensor read = w.Read();
      EXPECT_THAT(Max(read) - Min(read), HasValues({0}));
      EXPECT_OK(
          sgd.Step(tape.Gradient(step % 2 == 0 ? Sum(read) : traced({read}).value()[0], {w})));
    }
  };
  {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) thread = std::jthread(train);
  }
  EXPECT_THAT(Mean(w), HasValues({-kThreads * kSteps}));
}

TEST(ProcessTest, AChildTrainsWhateverAnotherThreadWasDoingAtTheFork) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  GTEST_SKIP() << "a sanitizer's allocator may be locked in the child";
#endif
  ASSERT_OK(SetNumThreads(3));
  ASSERT_OK(TrainOnce(256));
  const std::jthread other([](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_OK(TrainOnce(256));
  });
  for (int i = 0; i < 100; ++i) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      // A child that hangs must end all the same.
      alarm(60);
      _exit(TrainOnce(256).ok() ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

// What `body` gives in a forked child, or -1 if the child fails or hangs.
double InChild(const std::function<double()>& body) {
  int ends[2];
  EXPECT_EQ(pipe(ends), 0);
  double result = -1;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    result = body();
    _exit(write(ends[1], &result, sizeof(result)) == sizeof(result) ? 0 : 1);
  }
  close(ends[1]);
  EXPECT_EQ(read(ends[0], &result, sizeof(result)), sizeof(result));
  close(ends[0]);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
  return result;
}

TEST(ProcessTest, AChildFindsWholeWhatOtherThreadsWereUpdating) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  GTEST_SKIP() << "a sanitizer's allocator may be locked in the child";
#endif
  const Variable a(Zeros({300'000}, DType::kFloat64)), b(Zeros({300'000}, DType::kFloat64));
  const Tensor ones = OnesLike(a);
  const TracedFunction traced([](Arguments x) { return Sum(x[0] + RandomUniform({})); });
  const auto train = [&](const std::stop_token& stop) {
    Sgd sgd({a, b}, {.learning_rate = 1});
    while (!stop.stop_requested()) EXPECT_OK(sgd.Step({ones, ones}));
  };
  const auto trace = [&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) EXPECT_OK(traced({Ones({i % 50})}).status());
  };
  const auto look_up = [](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_OK(Runtime::Default().ops().Lookup("Add").status());
  };
  const std::jthread first(train), second(train), third(trace), fourth(look_up);
  const auto spread = [&] {
    if (!traced({Ones({99})}).ok() || !Runtime::Default().ops().Lookup("Mul").ok()) return -1.0;
    return Max(Abs(a - Max(b))).Item<double>().value_or(-1);
  };
  for (int i = 0; i < 20; ++i) ASSERT_EQ(InChild(spread), 0);
}

double Draw() { return RandomUniform({}, DType::kFloat64).Item<double>().value(); }

TEST(ProcessTest, EachChildHasARandomStreamOfItsOwnThatFollowsFromTheSeed) {
  const auto family = [](uint64_t seed) {
    EXPECT_OK(SetSeed(seed));
    const auto grandchild = [] { return InChild(Draw); };
    return std::vector<double>{InChild(Draw), InChild(Draw), InChild(grandchild), Draw(),
                               InChild(Draw)};
  };
  std::vector<double> draws = family(1);
  EXPECT_EQ(family(1), draws);
  const double undisturbed = Generator(1).Uniform({}, DType::kFloat64).Item<double>().value();
  EXPECT_EQ(draws[3], undisturbed);
  for (const double draw : family(2)) draws.push_back(draw);
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 10U);

  // A seed or a generator that the program chooses means the same in every process.
  EXPECT_EQ(InChild([] { return SetSeed(1).ok() ? Draw() : -1; }), undisturbed);
  const Generator own(1);
  EXPECT_EQ(InChild([&] { return own.Uniform({}, DType::kFloat64).Item<double>().value(); }),
            undisturbed);
}

TEST(ProcessTest, TheChildrenOfAResumedRunDrawAsIfItHadNotStopped) {
  const std::string path = testing::TempDir() + "/children";
  ASSERT_OK(SetSeed(1));
  const double first = InChild(Draw);
  ASSERT_OK(SaveCheckpoint(path, {}));
  const double second = InChild(Draw);
  ASSERT_OK(SetSeed(2));
  ASSERT_OK(LoadCheckpoint(path, {}).status());
  EXPECT_EQ(InChild(Draw), second);
  EXPECT_NE(first, second);
}

[[noreturn]] void ExitWhileAnotherThreadTrains() {
  static std::atomic<int> steps = 0;
  static constexpr auto kAwaitSteps = [] {
    for (const int wanted = steps + 2; steps < wanted;) std::this_thread::yield();
  };
  // Handlers run last first, so the thread takes a whole step after what it made has been
  // destroyed.
  std::atexit(kAwaitSteps);
  SetNumThreads(3).IgnoreError();
  std::thread([] {
    while (TrainOnce(256).ok()) ++steps;
    _exit(1);
  }).detach();
  kAwaitSteps();
  std::exit(0);
}

TEST(ProcessTest, ExitsWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ExitWhileAnotherThreadTrains(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace backtape
