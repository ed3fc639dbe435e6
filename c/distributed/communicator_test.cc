// Every test passes for any number of ranks. They use EXPECT, so that no rank leaves the others.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "c/backtape.h"
#include "c/distributed.h"
#include "c/distributed/group.h"
#include "c/distributed/mpi_library.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Values = std::vector<double>;

int FromLauncher(const char* variable, int otherwise) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

class CommunicatorTest : public testing::Test {
 protected:
  const Communicator world_ = Communicator::Create().value();
  const int rank_ = world_.rank();
  const int size_ = world_.size();
  const int last_ = size_ - 1;
  // Over all ranks, the sum of rank + 1.
  const double total_ = size_ * (size_ + 1) / 2.0;
};

TEST_F(CommunicatorTest, IsTheLaunchersJobOrAWorldOfOneWithoutMpi) {
  EXPECT_EQ(rank_, FromLauncher("OMPI_COMM_WORLD_RANK", 0));
  EXPECT_EQ(size_, FromLauncher("OMPI_COMM_WORLD_SIZE", 1));
  EXPECT_EQ(world_.local_rank(), FromLauncher("OMPI_COMM_WORLD_LOCAL_RANK", 0));
  EXPECT_EQ(world_.local_size(), FromLauncher("OMPI_COMM_WORLD_LOCAL_SIZE", 1));
  EXPECT_EQ(internal::IsMpiLoaded(), FromLauncher("OMPI_COMM_WORLD_SIZE", 0) > 0);
}

TEST_F(CommunicatorTest, RefusesBadOptions) {
  EXPECT_THAT(Communicator::Create({.timeout = 0}).status(), IsInvalid("`timeout` is 0"));
  EXPECT_THAT(Communicator::Create({.timeout = NAN}).status(), IsInvalid("`timeout` is nan"));
  EXPECT_THAT(Communicator::Create({.mpi_comm = 9999}).status().message(),
              testing::HasSubstr("`mpi_comm` is"));
  EXPECT_OK(Communicator::Create({.timeout = INFINITY}).status());
}

TEST_F(CommunicatorTest, SharesTheMachinesCores) {
  const std::unique_ptr<Runtime> runtime = Runtime::Create().value();
  const int all = runtime->num_threads();
  EXPECT_OK(Communicator::Create({.share_cores = false, .runtime = runtime.get()}).status());
  EXPECT_EQ(runtime->num_threads(), all);
  EXPECT_OK(Communicator::Create({.runtime = runtime.get()}).status());
  EXPECT_EQ(runtime->num_threads(), std::max(1, all / world_.local_size()));
}

TEST_F(CommunicatorTest, ShardsCoverEveryItemOnce) {
  for (const int64_t count : {0, 1, 2, 7, 12}) {
    const Shard shard = world_.ShardOf(count);
    Values own, all;
    for (int64_t i = 0; i < shard.size; ++i) own.push_back(shard.begin + i);
    for (int64_t i = 0; i < count; ++i) all.push_back(i);
    EXPECT_THAT(world_.AllGather(Constant(own)), HasValues(all));
    EXPECT_LT(std::abs(shard.size * size_ - count), size_);
  }
}

TEST_F(CommunicatorTest, ReducesEveryDType) {
  const Tensor x = Constant({1.0, -2.0}) * (rank_ + 1);
  for (const DType dtype : {DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}) {
    EXPECT_THAT(world_.AllReduce(Cast(x, dtype)), HasValues({total_, -2 * total_}));
  }
  const double mean = total_ / size_;
  EXPECT_THAT(world_.AllReduce(x, Reduction::kMean), HasValues({mean, -2 * mean}));
  const Tensor z = world_.AllReduce(std::complex<float>(rank_ + 1.0F, 3), Reduction::kMean);
  EXPECT_THAT(Real(z), HasValues({mean}));
  EXPECT_THAT(Imag(z), HasValues({3}));
  EXPECT_EQ(world_.AllReduce(Zeros({0, 3})).shape(), Shape({0, 3}));
}

TEST_F(CommunicatorTest, BroadcastsAndGathers) {
  EXPECT_THAT(world_.Broadcast(Constant({rank_, 7}), last_), HasValues({1.0 * last_, 7}));
  EXPECT_THAT(world_.Broadcast(Constant({rank_ == 0, rank_ != 0})), HasValues({1, 0}));
  Values ranks, rows;
  for (int rank = 0; rank < size_; ++rank) {
    ranks.push_back(rank);
    rows.insert(rows.end(), size_t{2} * rank, rank);
  }
  EXPECT_THAT(world_.AllGather(rank_), HasValues(ranks));
  const Tensor gathered = world_.AllGather(Fill({rank_, 2}, rank_));
  EXPECT_THAT(gathered, HasValues(rows));
  EXPECT_EQ(gathered.shape(), Shape({size_ * last_ / 2, 2}));
}

TEST_F(CommunicatorTest, SplitsLongTransfers) {
  internal::GroupOf(world_)->channel().set_max_message_bytes(24);
  const Tensor x = Constant({1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0});
  const Values values = x.ToVector<double>().value();
  EXPECT_THAT(world_.AllReduce(x * (rank_ + 1)) / total_, HasValues(values));
  EXPECT_THAT(world_.Broadcast(x * (rank_ + 1), last_) / size_, HasValues(values));
  Values joined;
  for (int rank = 0; rank < size_; ++rank) {
    for (const double value : values) joined.push_back(value + 10 * rank);
  }
  EXPECT_THAT(world_.AllGather(x + 10 * rank_), HasValues(joined));
}

// Rank r has x = r + 1 and the target (r + 1) * sum(op(x)^3). The second order is that of the sum
// of all ranks' gradients.
TEST_F(CommunicatorTest, GradientsAreThoseOfAllRanksTargets) {
  const auto expect = [&](auto op, double first, double second) {
    const Tensor x = Constant({rank_ + 1.0});
    GradientTape outer, inner;
    outer.Watch(x);
    inner.Watch(x);
    const Tensor y = op(x);
    const Tensor gradient = inner.Gradient(Sum(y * y * y) * (rank_ + 1), x).value()[0];
    EXPECT_THAT(gradient, HasValues({first}));
    EXPECT_THAT(outer.Gradient(gradient, x).value()[0], HasValues({second}));
  };
  const double s = total_;
  const double n = size_;
  const double own = rank_ + 1;
  const double is_root = rank_ == last_ ? 1 : 0;
  expect([&](const Tensor& x) { return world_.AllReduce(x); }, 3 * s * s * s, 6 * s * s * n);
  expect([&](const Tensor& x) { return world_.AllReduce(x, Reduction::kMean); },
         3 * s * s * s / (n * n * n), 6 * s * s / (n * n));
  expect([&](const Tensor& x) { return world_.Broadcast(x, last_); }, is_root * 3 * s * n * n,
         is_root * 6 * s * n);
  expect([&](const Tensor& x) { return world_.AllGather(x); }, 3 * s * own * own, 6 * s * own);
}

TEST_F(CommunicatorTest, ATapeDoesNotKeepItsCommunicator) {
  const Variable x(Constant(1.0));
  GradientTape tape;
  const Tensor y = Communicator::Create()->AllReduce(x);
  EXPECT_THAT(tape.Gradient(y, x).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "no longer exists"));
}

TEST_F(CommunicatorTest, OneRanksErrorReachesAllAndLeavesThemInStep) {
  const absl::Status error = rank_ == last_ ? absl::DataLossError("no data") : absl::OkStatus();
  const auto fails =
      FailsWith(absl::StatusCode::kDataLoss,
                rank_ == last_ ? "no data" : "rank " + std::to_string(last_) + " failed: no data");
  const Tensor x = error.ok() ? Constant({1.0}) : Tensor(error);
  EXPECT_THAT(world_.Agree(error), fails);
  EXPECT_THAT(world_.AllReduce(x).status(), fails);
  EXPECT_THAT(world_.Broadcast(x).status(), fails);
  EXPECT_THAT(world_.AllGather(x).status(), fails);
  EXPECT_THAT(world_.Broadcast(1, rank_ == 0 ? size_ : 0).status(), IsInvalid("`root` is"));
  EXPECT_THAT(world_.AllReduce(1, Reduction::kMean).status(), IsInvalid("for a mean"));
  EXPECT_THAT(world_.AllReduce(Constant(true)).status(), IsInvalid("AllReduce"));
  EXPECT_THAT(world_.AllReduce(rank_ + 1), HasValues({total_}));
}

TEST_F(CommunicatorTest, RefusesArgumentsThatDifferBetweenRanks) {
  if (size_ == 1) GTEST_SKIP() << "it takes two ranks";
  EXPECT_THAT(
      world_.AllReduce(Zeros({rank_ + 1})).status(),
      IsInvalid("rank 0 has a result of float32[1], but rank 1 has a result of float32[2]"));
  EXPECT_THAT(world_.Broadcast(1, rank_).status(), IsInvalid("rank 1 has `root` = 1"));
  EXPECT_THAT(world_.AllGather(Zeros({1, rank_})).status(), IsInvalid("the ranks differ"));
  EXPECT_OK(world_.Agree());
}

}  // namespace
}  // namespace backtape
