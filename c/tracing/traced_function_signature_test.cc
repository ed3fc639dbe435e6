// One tensor in two places of a traced call, and a function that is recorded anew all the time.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

// The gradient of a * a * b with respect to `a`.
Tensor SlopeInFirst(const Tensor& a, const Tensor& b) {
  GradientTape tape;
  tape.Watch(a);
  const absl::StatusOr<Tensors> gradients = tape.Gradient(a * a * b, {a});
  return gradients.ok() ? gradients->at(0) : Tensor(gradients.status());
}

TEST(TracedSignature, OneTensorAsTwoArgumentsIsOneTensor) {
  const TracedFunction f([](Arguments x) { return SlopeInFirst(x[0], x[1]); });
  const Tensor x = Constant(2.0);
  const Tensor twin = Constant(2.0);
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(f({x, x}).value()[0], HasValues({12}));
    EXPECT_THAT(f({x, twin}).value()[0], HasValues({8}));
  }
  EXPECT_THAT(f({twin, twin}).value()[0], HasValues({12}));
  EXPECT_EQ(f.num_traces(), 2);
}

TEST(TracedSignature, AnArgumentMayAlsoComeFromOutside) {
  const Tensor outside = Constant(2.0);
  for (const size_t max_traces : {1, 32}) {
    for (const bool outside_first : {false, true}) {
      const TracedFunction f([&](Arguments x) { return SlopeInFirst(x[0], outside); },
                             {.max_traces = max_traces});
      for (const bool is_outside : {outside_first, !outside_first, outside_first}) {
        EXPECT_THAT(f({is_outside ? outside : Constant(2.0)}).value()[0],
                    HasValues({is_outside ? 12.0 : 8.0}));
      }
    }
  }
}

TEST(TracedSignature, ATensorFromOutsideNeedNotEnterAnOp) {
  const Tensor outside = Constant(3.0);
  const auto slope = [](const Tensor& watched, const Tensor& source, const Tensor& x) {
    GradientTape tape;
    tape.Watch(watched);
    return tape.Gradient(x * x, source, {.unconnected = UnconnectedGradients::kZero}).value()[0];
  };
  const TracedFunction watches([&](Arguments x) { return slope(outside, x[0], x[0]); });
  const TracedFunction asks([&](Arguments x) { return slope(x[0], outside, x[0]); });
  const TracedFunction nests([&](Arguments x) { return watches(x); });
  const TracedFunction pushes([&](Arguments x) {
    const ForwardAccumulator accumulator({outside}, {Constant(1.0)});
    return accumulator.Jvp(x[0] * x[0], UnconnectedGradients::kZero);
  });
  for (const TracedFunction* f : {&watches, &asks, &nests, &pushes}) {
    EXPECT_THAT((*f)({Constant(3.0)}).value()[0], HasValues({0}));
    EXPECT_THAT((*f)({outside}).value()[0], HasValues({6}));
  }
}

TEST(TracedSignature, AFirstCallThatMakesVariablesIsRightOrRefused) {
  const Tensor outside = Constant(2.0);
  Variable scale;
  const auto scaled = [&](const Tensor& y) {
    if (!scale.ok()) scale = Variable(Constant(10.0));
    return y * scale;
  };
  const TracedFunction plain([&](Arguments x) { return scaled(x[0] * outside); });
  EXPECT_THAT(plain({outside}).value()[0], HasValues({40}));

  scale = Variable();
  const TracedFunction slope([&](Arguments x) { return scaled(SlopeInFirst(x[0], outside)); });
  EXPECT_THAT(slope({outside}).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "also takes from outside"));
  EXPECT_THAT(slope({outside}).value()[0], HasValues({120}));
}

TEST(TracedSignature, ResultsThatAreOneTensorStaySo) {
  const TracedFunction f([](Arguments x) {
    const Tensor y = x[0] + 1;
    return Tensors{y, y, Identity(y), x[0]};
  });
  const Tensor x = Constant(1.0);
  const Tensors y = f({x}).value();
  EXPECT_THAT(SlopeInFirst(y[0], y[1]), HasValues({12}));
  EXPECT_THAT(SlopeInFirst(y[0], y[2]), HasValues({8}));
  EXPECT_THAT(SlopeInFirst(x, y[3]), HasValues({3}));
}

TEST(TracedSignature, RecordingOnNearlyEveryCallIsToldOnce) {
  const auto complaints = [](int64_t num_shapes) {
    const TracedFunction f([](Arguments x) { return Sum(x[0]); });
    testing::internal::CaptureStderr();
    for (int64_t i = 0; i < 100; ++i) EXPECT_OK(f({Zeros({i % num_shapes})}).status());
    return std::vector<std::string>(
        absl::StrSplit(testing::internal::GetCapturedStderr(), '\n', absl::SkipEmpty()));
  };
  EXPECT_THAT(complaints(10), testing::IsEmpty());
  EXPECT_THAT(complaints(100),
              testing::ElementsAre(testing::ContainsRegex("recorded anew.*signature_test.cc:")));
}

TEST(TracedSignature, AChildMayRecordWhatAnotherThreadWasRecordingAtTheFork) {
  if (&Constant(1.0).device() != &CpuDevice()) GTEST_SKIP() << "a child cannot use a GPU";
  const pid_t parent = getpid();
  std::atomic<bool> is_recording = false;
  std::atomic<bool> has_forked = false;
  const TracedFunction f([&](Arguments x) {
    is_recording = true;
    while (getpid() == parent && !has_forked) std::this_thread::yield();
    return x[0] * 2;
  });
  std::thread recorder([&] { EXPECT_OK(f({Constant(1.0)}).status()); });
  while (!is_recording) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) _exit(f({Constant(4.0)}).value()[0].Item<double>().value() == 8 ? 0 : 1);
  has_forked = true;
  recorder.join();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace backtape
