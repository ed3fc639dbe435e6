// Every test passes for any number of ranks.

#include <cstdint>
#include <string>

#include "c/api/test_support.h"
#include "c/c_api_distributed.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

class DistributedTest : public testing::Test {
 protected:
  DistributedTest() {
    EXPECT_OK(BT_NewCommunicator(context_, nullptr, 0, world_.out()));
    rank_ = BT_CommunicatorRank(world_);
    size_ = BT_CommunicatorSize(world_);
  }

  static Owned<BT_TensorMap> MapOf(BT_Tensor* tensor) {
    Owned<BT_TensorMap> map;
    EXPECT_OK(BT_NewTensorMap(map.out()));
    EXPECT_OK(BT_TensorMapSet(map, "w", tensor));
    return map;
  }

  Owned<BT_Tape> NewTape() const {
    Owned<BT_Tape> tape;
    EXPECT_OK(BT_NewTape(context_, 0, tape.out()));
    return tape;
  }

  Owned<BT_Context> context_ = NewContext();
  Owned<BT_Communicator> world_;
  double rank_;
  double size_;
};

TEST_F(DistributedTest, DescribesTheJob) {
  EXPECT_EQ(BT_CommunicatorLocalRank(world_), rank_);
  EXPECT_EQ(BT_CommunicatorLocalSize(world_), size_);
  EXPECT_EQ(BT_CommunicatorRank(nullptr) + BT_CommunicatorSize(nullptr) +
                BT_CommunicatorLocalRank(nullptr) + BT_CommunicatorLocalSize(nullptr),
            0);
  int64_t begin = 0;
  int64_t size = 0;
  EXPECT_OK(BT_CommunicatorShard(world_, 6, &begin, &size));
  EXPECT_EQ(begin, 6 / size_ * rank_);
  EXPECT_EQ(size, 6 / size_);
  EXPECT_INVALID(BT_CommunicatorShard(world_, -1, &begin, &size), "`count` is -1");
  EXPECT_INVALID(BT_CommunicatorShard(world_, 1, nullptr, &size), "`begin`");

  Owned<BT_Communicator> other;
  const BT_NamedAttribute timeout = {"timeout", {BT_ATTRIBUTE_INT, 0, {-1}}};
  EXPECT_INVALID(BT_NewCommunicator(context_, &timeout, 1, other.out()), "`timeout` is -1");
  EXPECT_INVALID(BT_NewCommunicator(nullptr, nullptr, 0, other.out()), "`context`");
}

TEST_F(DistributedTest, SharesAnError) {
  EXPECT_OK(BT_CommunicatorAgree(world_, nullptr));
  BT_Status* const error = rank_ == 0 ? BT_NewStatus(256, "mine", nullptr, nullptr) : nullptr;
  EXPECT_TRUE(Fails(BT_CommunicatorAgree(world_, error), rank_ == 0 ? 256 : BT_UNKNOWN, "mine"));
  BT_ReleaseStatus(error);
  EXPECT_INVALID(BT_CommunicatorAgree(nullptr, nullptr), "`communicator`");
}

TEST_F(DistributedTest, RunsDifferentiableCollectives) {
  const Owned<BT_Tensor> w = NewVariable({rank_ + 1});
  const Owned<BT_Tape> tape = NewTape();
  Owned<BT_Tensor> y, gradient;
  EXPECT_OK(BT_AllReduce(world_, BT_TapeContext(tape), w, BT_REDUCE_SUM, y.out()));
  EXPECT_EQ(Read(y), Values{size_ * (size_ + 1) / 2});
  EXPECT_OK(
      BT_TapeGradient(tape, context_, y.array(), nullptr, 1, w.array(), 1, 0, gradient.out()));
  EXPECT_EQ(Read(gradient), Values{size_});
  EXPECT_OK(BT_AllReduce(world_, context_, w, BT_REDUCE_MEAN, y.out()));
  EXPECT_EQ(Read(y), Values{(size_ + 1) / 2});
  EXPECT_OK(BT_Broadcast(world_, context_, w, size_ - 1, y.out()));
  EXPECT_EQ(Read(y), Values{size_});
  EXPECT_OK(BT_AllGather(world_, context_, w, y.out()));
  EXPECT_EQ(Read(y).back(), size_);

  EXPECT_INVALID(BT_AllReduce(world_, context_, w, 2, y.out()), "`reduction` is 2");
  EXPECT_INVALID(BT_AllReduce(world_, NewContext(), w, BT_REDUCE_SUM, y.out()), "runtime");
  EXPECT_INVALID(BT_Broadcast(world_, context_, w, int64_t{1} << 32, y.out()), "`root`");
  EXPECT_INVALID(BT_AllGather(world_, context_, nullptr, y.out()), "`input`");
}

TEST_F(DistributedTest, AveragesGradientsAndKeepsCheckpoints) {
  const Owned<BT_Tensor> w = NewVariable({rank_ + 3});
  Owned<BT_DataParallel> parallel;
  EXPECT_INVALID(BT_NewDataParallel(world_, MapOf(Vector({1})), nullptr, 0, parallel.out()),
                 "not a variable");
  EXPECT_OK(BT_NewDataParallel(world_, MapOf(w), nullptr, 0, parallel.out()));
  world_.reset();
  EXPECT_EQ(BT_DataParallelNumVariables(parallel), 1);
  EXPECT_EQ(BT_DataParallelVariable(parallel, 0), w);
  EXPECT_EQ(BT_DataParallelVariable(parallel, 1), nullptr);
  EXPECT_EQ(BT_DataParallelNumVariables(nullptr), 0);

  const Owned<BT_Tape> first = NewTape(), second = NewTape();
  const Owned<BT_Tensor> square = Apply(BT_TapeContext(first), "Mul", {w, w});
  const Owned<BT_Tensor> line = Apply(BT_TapeContext(second), "Mul", {w, Vector({rank_})});
  Owned<BT_Tensor> gradient;
  EXPECT_INVALID(BT_DataParallelGradient(parallel, second, context_, line, 1, nullptr, 0),
                 "`num_gradients` is 0");
  EXPECT_INVALID(BT_DataParallelAccumulate(parallel, nullptr, context_, square, 3), "`tape`");
  EXPECT_OK(BT_DataParallelAccumulate(parallel, first, context_, square, 3));
  EXPECT_OK(BT_DataParallelGradient(parallel, second, context_, line, 1, gradient.out(), 1));
  EXPECT_EQ(Read(gradient), Values{(3 * 6 + (size_ - 1) / 2) / 4});

  const std::string path = testing::TempDir() + "/parallel.safetensors";
  const Owned<BT_TensorMap> saved = MapOf(NewVariable({7}));
  EXPECT_OK(BT_TensorMapSetMetadata(saved, "step", "1"));
  EXPECT_OK(BT_DataParallelSaveCheckpoint(parallel, path.c_str(), saved, saved));
  const Owned<BT_TensorMap> loaded = MapOf(NewVariable({0}));
  EXPECT_OK(BT_DataParallelLoadCheckpoint(parallel, path.c_str(), loaded, loaded));
  EXPECT_EQ(Read(BT_TensorMapGet(loaded, "w")), Values{7});
  EXPECT_STREQ(BT_TensorMapGetMetadata(loaded, "step"), "1");
  EXPECT_OK(BT_DataParallelLoadCheckpoint(parallel, path.c_str(), nullptr, nullptr));
  EXPECT_INVALID(BT_DataParallelSaveCheckpoint(parallel, nullptr, nullptr, nullptr), "`path`");
  EXPECT_INVALID(BT_DataParallelLoadCheckpoint(nullptr, "", nullptr, nullptr), "`parallel`");
}

}  // namespace
}  // namespace backtape
