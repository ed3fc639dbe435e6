// Tapes on several threads, and interrupts.

#include <thread>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(CSharedTape, AWorkerRecordsInItsOwnContextAndIsRefusedWithoutOne) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Tensor> x = Vector({3});
  Owned<BT_Tape> tape = Watching(context, x, BT_TAPE_PERSISTENT);
  const Owned<BT_Tensor> h = Apply(BT_TapeContext(tape), "Neg", {x});
  Owned<BT_Context> worker;
  EXPECT_INVALID(BT_TapeShare(tape, NewContext(), worker.out()), "different runtimes");
  EXPECT_INVALID(BT_TapeShare(nullptr, context, worker.out()), "tape");
  EXPECT_OK(BT_TapeShare(tape, context, worker.out()));

  Owned<BT_Tensor> recorded, unrecorded, gradient;
  std::jthread([&] {
    *recorded.out() = Apply(worker, "Square", {h}).release();
    *unrecorded.out() = Apply(context, "Square", {h}).release();
  }).join();
  EXPECT_EQ(Read(Gradient(tape, context, recorded, x)), Values({6}));
  EXPECT_TRUE(Fails(TryGradient(tape, context, unrecorded, x, gradient.out()),
                    BT_FAILED_PRECONDITION, "StopGradient"));
  EXPECT_EQ(Gradient(tape, context, Apply(context, "Square", {h}), x), nullptr);
  tape.reset();
  EXPECT_EQ(Read(Apply(worker, "Square", {h})), Values({9}));
}

TEST(CInterrupts, ACheckEndsTheBackwardPassesOfTheContextsThatWrapItsOwn) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Tensor> x = Vector({3});
  const Owned<BT_Tape> tape = Watching(context, x, BT_TAPE_PERSISTENT);
  const Owned<BT_Tensor> y = Apply(BT_TapeContext(tape), "Square", {x});
  const auto stop = [](void* /*user_data*/) {
    return BT_NewStatus(BT_CANCELLED, "enough", nullptr, nullptr);
  };
  int destroyed = 0;
  EXPECT_INVALID(BT_ContextSetInterruptCheck(nullptr, stop, &destroyed, Count), "context");
  EXPECT_OK(BT_ContextSetInterruptCheck(context, stop, &destroyed, Count));
  Owned<BT_Tensor> gradient;
  EXPECT_TRUE(
      Fails(TryGradient(tape, BT_TapeContext(tape), y, x, gradient.out()), BT_CANCELLED, "enough"));
  EXPECT_EQ(destroyed, 1);
  EXPECT_OK(BT_ContextSetInterruptCheck(context, nullptr, nullptr, nullptr));
  EXPECT_EQ(destroyed, 2);
  EXPECT_EQ(Read(Gradient(tape, context, y, x)), Values({6}));
}

}  // namespace
}  // namespace backtape
