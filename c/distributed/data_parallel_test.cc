// Every test passes for any number of ranks. They use EXPECT, so that no rank leaves the others.

#include <sys/wait.h>
#include <unistd.h>

#include <complex>
#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "c/backtape.h"
#include "c/distributed.h"
#include "c/distributed/gradient_buckets.h"
#include "c/distributed/group.h"
#include "c/distributed/test_problem.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Values = std::vector<double>;

Values ValuesOf(const Tensor& tensor) { return tensor.ToVector<double>().value(); }

class DataParallelTest : public testing::Test {
 protected:
  DataParallel Replicate(const NamedVariables& model, const DataParallelOptions& options = {}) {
    return DataParallel::Create(world_, model, options).value();
  }

  absl::Status Step(TestProblem& problem, DataParallel& parallel, int step) {
    const Shard shard = world_.ShardOf(TestProblem::BatchSize(step));
    GradientTape tape;
    return problem.adam.Step(parallel.Gradient(tape, problem.Loss(step, shard), shard.size));
  }

  void ExpectTrained(const TestProblem& problem) {
    const Values own = ValuesOf(problem.Weights());
    EXPECT_THAT(own, testing::Pointwise(testing::DoubleNear(1e-10),
                                        ValuesOf(TestProblem::ReferenceWeights())));
    const Values first = ValuesOf(world_.Broadcast(problem.Weights()));
    EXPECT_EQ(std::memcmp(own.data(), first.data(), own.size() * sizeof(double)), 0);
  }

  const Communicator world_ = Communicator::Create().value();
  const int rank_ = world_.rank();
  const bool is_last_ = rank_ == world_.size() - 1;
  // Only rank 0's path leads anywhere.
  const std::string path_ = rank_ == 0 ? testing::TempDir() + "/ranks.safetensors" : "";
};

TEST_F(DataParallelTest, AnOuterTapeDoesNotTakeTheGradientsForConstants) {
  const Variable w(Constant(3.0));
  DataParallel parallel = Replicate({{"w", w}});
  GradientTape outer({.persistent = true});
  GradientTape tape;
  const Tensor slope = parallel.Gradient(tape, w * w, 1).value()[0];
  EXPECT_THAT(outer.Gradient(slope * w, {w}).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "StopGradient"));
  EXPECT_THAT(outer.Gradient(StopGradient(slope) * w, {w}).value()[0], HasValues({6}));
}

TEST_F(DataParallelTest, GivesTheWeightsOfOneProcess) {
  for (const int64_t bucket_bytes : {1, 100, 1 << 20}) {
    TestProblem problem(rank_);
    DataParallel parallel =
        Replicate(problem.State(), {.bucket_bytes = bucket_bytes, .check_interval = 5});
    for (int step = 0; step < TestProblem::kSteps; ++step) EXPECT_OK(Step(problem, parallel, step));
    ExpectTrained(problem);
  }
}

TEST_F(DataParallelTest, AccumulatesAnyNumberOfBatchesPerRank) {
  TestProblem problem(rank_);
  DataParallel parallel = Replicate(problem.State(), {.bucket_bytes = 1});
  for (int step = 0; step < TestProblem::kSteps; ++step) {
    Shard rest = world_.ShardOf(TestProblem::BatchSize(step));
    // On some steps this takes all, and leaves `Gradient` no loss.
    for (const int64_t size = rank_ + 1; rest.size >= size + step % 2; rest.size -= size) {
      GradientTape tape;
      EXPECT_OK(parallel.Accumulate(tape, problem.Loss(step, {rest.begin, size}), size));
      rest.begin += size;
    }
    GradientTape tape;
    const Tensor loss = rest.size > 0 ? problem.Loss(step, rest) : Tensor();
    EXPECT_OK(problem.adam.Step(parallel.Gradient(tape, loss, rest.size)));
  }
  ExpectTrained(problem);
}

TEST_F(DataParallelTest, ResumesFromRankZerosCheckpoint) {
  TestProblem first(rank_), second(rank_ + 7);
  DataParallel saver = Replicate(first.State());
  DataParallel loader = Replicate(second.State());
  EXPECT_THAT(loader.LoadCheckpoint(path_ + ".absent").status(),
              FailsWith(absl::StatusCode::kNotFound, "absent"));
  EXPECT_THAT(saver.SaveCheckpoint(path_ + ".absent/file").message(), testing::HasSubstr("absent"));

  for (int step = 0; step < 20; ++step) EXPECT_OK(Step(first, saver, step));
  const FileMetadata metadata = {{"step", "20"}, {"1 a", ""}};
  EXPECT_OK(
      saver.SaveCheckpoint(path_, first.adam.State(), rank_ == 0 ? metadata : FileMetadata()));
  const Values next_draw = ValuesOf(RandomNormal({2}, DType::kFloat64));
  EXPECT_EQ(loader.LoadCheckpoint(path_, second.adam.State()).value(), metadata);
  EXPECT_EQ(ValuesOf(RandomNormal({2}, DType::kFloat64)), next_draw);
  for (int step = 20; step < TestProblem::kSteps; ++step) EXPECT_OK(Step(second, loader, step));
  ExpectTrained(second);
}

TEST_F(DataParallelTest, GivesEachRankItsOwnRandomStream) {
  EXPECT_OK(SetSeed(3));
  Replicate({});
  const Values draws = ValuesOf(world_.AllGather(RandomNormal({4}, DType::kFloat64)));
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 4 * world_.size());
  EXPECT_EQ(draws[0], ValuesOf(Generator(3).Normal({4}, DType::kFloat64))[0]);
}

TEST_F(DataParallelTest, KeepsTheStreamsApartAfterASeedOrAPlainCheckpoint) {
  const auto draw = [&] { return ValuesOf(world_.AllGather(RandomNormal({4}, DType::kFloat64))); };
  EXPECT_OK(SetSeed(3));
  Replicate({});
  const Values draws = draw();
  EXPECT_OK(SetSeed(3));
  EXPECT_EQ(draw(), draws);

  const Generator of_rank_zero(3);
  const std::string path = testing::TempDir() + "/stream_" + std::to_string(rank_);
  EXPECT_OK(SaveCheckpoint(path, {.generator = &of_rank_zero}));
  EXPECT_OK(LoadCheckpoint(path, {}).status());
  EXPECT_EQ(draw(), draws);
}

TEST_F(DataParallelTest, AForkedChildCannotJoinTheJob) {
  if (world_.size() == 1) GTEST_SKIP() << "a world of one may have no job";
  const pid_t child = fork();
  if (child == 0) _exit(absl::IsFailedPrecondition(Communicator::Create().status()) ? 0 : 1);
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_F(DataParallelTest, TakesTiedFrozenEmptyAndMixedVariables) {
  const Variable single(Constant(rank_ + 2.0F));
  const Variable complex(Constant(std::complex<double>(rank_ + 1, 2)));
  const Variable count(Constant(rank_ + 5));
  const Variable empty(Zeros({0}));
  DataParallel parallel =
      Replicate({{"a", single}, {"z", complex}, {"n", count}, {"e", empty}, {"tied", single}});
  EXPECT_THAT(count.Read(), HasValues({5}));
  GradientTape tape;
  const Tensor loss = Cast(Square(single) + Sum(empty), DType::kFloat64) + Real(Square(complex));
  const std::vector<Tensor> gradients = parallel.Gradient(tape, loss, rank_ + 1).value();
  ASSERT_EQ(gradients.size(), 3);
  EXPECT_THAT(gradients[0], HasValues({4}));
  EXPECT_THAT(Imag(gradients[1]), HasValues({-4}));
  EXPECT_EQ(gradients[2].shape(), Shape({0}));
  EXPECT_EQ(&gradients[0].device(), &single.device());
}

// Each rank's loss is the square of the sum over all ranks of w * (rank + 1).
TEST_F(DataParallelTest, AllowsCollectivesInsideTheModel) {
  const Variable w(Constant(1.0)), scale(Constant(1.0));
  DataParallel parallel = Replicate({{"w", w}, {"scale", scale}}, {.bucket_bytes = 1});
  GradientTape tape;
  const Tensor loss = Square(world_.AllReduce(w * (rank_ + 1))) * scale;
  const std::vector<Tensor> gradients = parallel.Gradient(tape, loss, rank_ + 1).value();
  const double sum = world_.size() * (world_.size() + 1) / 2.0;
  EXPECT_THAT(gradients[0], HasValues({2 * sum * sum}));
  EXPECT_THAT(gradients[1], HasValues({sum * sum}));
}

// Rank 0 has no examples, but the other ranks' losses depend on its copy of w.
TEST_F(DataParallelTest, KeepsWhatOtherRanksSendToOneWithoutExamples) {
  if (world_.size() == 1) GTEST_SKIP() << "it takes two ranks";
  const Variable s(Constant(0.0)), w(Constant(3.0));
  DataParallel parallel = Replicate({{"s", s}, {"w", w}});
  GradientTape tape;
  const Tensor scale = Exp(s);
  const Tensor x = Ones({rank_}, DType::kFloat64);
  const Tensor loss = scale * Sum(Square(x * world_.Broadcast(w))) / (rank_ > 0 ? rank_ : 1);
  const std::vector<Tensor> gradients = parallel.Gradient(tape, loss, rank_).value();
  EXPECT_THAT(gradients[0], HasValues({9}));
  EXPECT_THAT(gradients[1], HasValues({6}));
}

TEST_F(DataParallelTest, RefusesAMeanOfNothingThatGoesThroughACollective) {
  const Variable w(Constant(3.0));
  DataParallel parallel = Replicate({{"w", w}});
  GradientTape tape;
  const Tensor loss = world_.Broadcast(w) * Mean(Ones({rank_}, DType::kFloat64));
  EXPECT_THAT(std::string(parallel.Gradient(tape, loss, rank_).status().message()),
              testing::HasSubstr("must be finite even without examples"));
}

TEST_F(DataParallelTest, GivesNoGradientIfNoRankHasExamples) {
  const Variable w(Constant(3.0));
  DataParallel parallel = Replicate({{"w", w}});
  GradientTape tape;
  EXPECT_TRUE(parallel.Gradient(tape, Square(world_.Broadcast(w)), 0).value()[0].is_null());
}

// Open MPI sums long messages between four or more ranks in another way.
TEST_F(DataParallelTest, GivesAllRanksTheSameBitsOfALargeGradient) {
  const Variable w(Zeros({100'003}, DType::kFloat64));
  const auto slope = [&](int rank) { return Generator(rank).Normal(w.shape(), w.dtype()); };
  DataParallel parallel = Replicate({{"w", w}});
  Tensor sum = ZerosLike(w);
  for (int rank = 0; rank < world_.size(); ++rank) sum += slope(rank);
  GradientTape tape;
  const Tensor gradient = parallel.Gradient(tape, Sum(w * slope(rank_)), 1).value()[0];
  EXPECT_LT(ValuesOf(Max(Abs(gradient - sum / world_.size())))[0], 1e-14);
  EXPECT_TRUE(ValuesOf(gradient) == ValuesOf(world_.Broadcast(gradient)));
}

TEST_F(DataParallelTest, TakesATracedModelButNoTracedStep) {
  const Variable w(Constant(3.0));
  DataParallel parallel = Replicate({{"w", w}});
  const TracedFunction loss([&](absl::Span<const Tensor> /*arguments*/) {
    return std::vector{Square(world_.AllReduce(w, Reduction::kMean))};
  });
  for (int step = 0; step < 2; ++step) {
    GradientTape tape;
    EXPECT_THAT(parallel.Gradient(tape, loss({}).value()[0], 1).value()[0], HasValues({6}));
  }
  const TracedFunction step([&](absl::Span<const Tensor> /*arguments*/) {
    GradientTape tape;
    return parallel.Gradient(tape, Square(w), 1);
  });
  const TracedFunction gather(
      [&](absl::Span<const Tensor> /*arguments*/) { return std::vector{world_.AllGather(w)}; });
  for (const TracedFunction& refused : {step, gather}) {
    EXPECT_THAT(refused({}).status(),
                FailsWith(absl::StatusCode::kFailedPrecondition, "cannot be traced"));
  }
}

TEST_F(DataParallelTest, RefusesToSumTheGradientsOfDifferentCollectives) {
  if (world_.size() == 1) GTEST_SKIP() << "it takes two ranks";
  const Variable u(Constant(1.0)), v(Constant(2.0));
  DataParallel parallel = Replicate({{"u", u}, {"v", v}});
  GradientTape tape;
  const Tensor first = world_.AllReduce(u);
  const Tensor second = world_.AllReduce(v);
  EXPECT_THAT(parallel.Gradient(tape, is_last_ ? second : first, 1).status(),
              IsInvalid("the gradient of collective call"));
}

TEST_F(DataParallelTest, BucketsSetOffInOrderAsTheyFill) {
  const std::vector<Variable> variables = {Variable(Zeros({2})), Variable(Zeros({2})),
                                           Variable(Zeros({2})), Variable(Zeros({4}))};
  internal::GradientBuckets buckets(internal::GroupOf(world_)->channel().Duplicate().value(),
                                    variables, /*bucket_bytes=*/16);
  internal::GradientBuckets::Round round(buckets);
  const auto sent_after = [&](size_t i) {
    EXPECT_OK(round.Put(i, OnesLike(variables[i])));
    return round.buckets_sent();
  };
  EXPECT_EQ(sent_after(2), 0);
  EXPECT_EQ(sent_after(1), 0);
  EXPECT_EQ(sent_after(3), 2);
  EXPECT_OK(round.Seal(2));
  EXPECT_OK(round.Wait());
  const std::vector<Tensor> means = round.Means().value();
  EXPECT_TRUE(means[0].is_null());
  EXPECT_THAT(means[1], HasValues({0.5, 0.5}));
}

TEST_F(DataParallelTest, AnErrorOnOneRankDropsTheStepOnAll) {
  TestProblem problem(rank_);
  DataParallel parallel = Replicate(problem.State(), {.bucket_bytes = 1});
  const auto fail = [&](auto spoil, int64_t examples, const std::string& text) {
    GradientTape tape;
    Tensor loss = problem.Loss(0, {0, 10});
    if (is_last_) loss = spoil(loss);
    EXPECT_THAT(problem.adam.Step(parallel.Gradient(tape, loss, is_last_ ? examples : 10)),
                IsInvalid(text));
  };
  fail([](const Tensor& loss) { return MatMul(loss, loss); }, 10, "MatMul");
  fail([](const Tensor& loss) { return BroadcastTo(loss, {2}); }, 10, "`loss` (float64[2])");
  fail([](const Tensor& /*loss*/) { return Tensor(); }, 10, "there is no `loss`");
  fail([](const Tensor& loss) { return loss; }, -1, "`examples` is -1");
  // It fails in the backward pass, after a bucket has set off.
  fail(
      [&](const Tensor& /*loss*/) {
        return Sum(Sqrt(CheckNumerics(problem.hidden * 0, "at the root"))) + Sum(problem.output);
      },
      10, "at the root");
  if (is_last_) {
    GradientTape tape;
    EXPECT_THAT(parallel.Accumulate(tape, Tensor(), 3), IsInvalid("`examples` is 3"));
  }
  fail([](const Tensor& loss) { return loss; }, 10, "`examples` is 3");

  for (int step = 0; step < TestProblem::kSteps; ++step) EXPECT_OK(Step(problem, parallel, step));
  ExpectTrained(problem);
}

TEST_F(DataParallelTest, RefusesBadArguments) {
  EXPECT_THAT(DataParallel::Create(world_, {}, {.bucket_bytes = is_last_ ? 0 : 1}).status(),
              IsInvalid("`bucket_bytes` is 0"));
  EXPECT_THAT(DataParallel::Create(world_, {}, {.check_interval = -1}).status(),
              IsInvalid("`check_interval` is -1"));
  EXPECT_THAT(DataParallel::Create(world_, {{"w", Variable(Zeros({is_last_ ? -1 : 1}))}}).status(),
              IsInvalid("\"w\": "));
}

TEST_F(DataParallelTest, RefusesModelsThatDiffer) {
  if (world_.size() == 1) GTEST_SKIP() << "it takes two ranks";
  const Variable w(Constant({1.0 + rank_})), other(Constant({1.0}));
  const auto expect = [&](const NamedVariables& last, const std::string& text) {
    const NamedVariables model = is_last_ ? last : NamedVariables{{"w", w}, {"v", other}};
    EXPECT_THAT(DataParallel::Create(world_, model).status(), IsInvalid(text));
  };
  expect({{"w", w}}, "has no more");
  expect({{"w", w}, {"u", other}}, "has \"u\"");
  expect({{"w", w}, {"v", w}}, "tied to \"w\"");
  expect({{"w", w}, {"v", Variable(Zeros({1}))}}, "trainable float32[1]");
  expect({{"w", w}, {"v", Variable(other, /*trainable=*/false)}}, "\"v\" (float64[1]");
  EXPECT_THAT(w.Read(), HasValues({1.0 + rank_}));
}

TEST_F(DataParallelTest, NoticesWeightsThatHaveDiverged) {
  if (world_.size() == 1) GTEST_SKIP() << "it takes two ranks";
  TestProblem problem(rank_);
  DataParallel parallel = Replicate(problem.State(), {.check_interval = 2});
  if (is_last_) {
    EXPECT_OK(problem.unused.AssignAdd(1e-12));
  }
  EXPECT_THAT(parallel.SaveCheckpoint(path_), IsInvalid("the values of \"unused\""));
  EXPECT_OK(Step(problem, parallel, 0));
  EXPECT_THAT(Step(problem, parallel, 1), IsInvalid("the ranks differ"));
  EXPECT_THAT(Step(problem, parallel, 2), IsInvalid("the ranks differ"));
}

}  // namespace
}  // namespace backtape
