// The stack of contexts for bindings.

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

class CContextStack : public testing::Test {
 protected:
  CContextStack() { EXPECT_OK(BT_NewContextStack(root_, stack_.out())); }

  Owned<BT_Context> NewScope() {
    Owned<BT_Context> scope;
    EXPECT_OK(BT_NewDeviceScope(root_, BT_ContextDevice(root_), scope.out()));
    return scope;
  }

  BT_Context* Top() const { return BT_ContextStackTop(stack_); }

  Owned<BT_Context> root_ = NewContext();
  Owned<BT_ContextStack> stack_;
};

TEST_F(CContextStack, LetsContextsLeaveInAnyOrder) {
  const auto x = Vector({3});
  const auto outer = Watching(root_, x), inner = Watching(root_, x);
  EXPECT_EQ(Top(), root_);
  EXPECT_OK(BT_ContextStackEnter(stack_, BT_TapeContext(outer)));
  EXPECT_OK(BT_ContextStackEnter(stack_, BT_TapeContext(inner)));
  const auto square = Apply(Top(), "Square", {x});
  EXPECT_OK(BT_ContextStackLeave(stack_, BT_TapeContext(outer)));
  EXPECT_FALSE(BT_ContextStackContains(stack_, BT_TapeContext(outer)));
  EXPECT_TRUE(BT_ContextStackContains(stack_, BT_TapeContext(inner)));
  const auto negated = Apply(Top(), "Neg", {square});
  EXPECT_OK(BT_ContextStackLeave(stack_, BT_TapeContext(inner)));
  EXPECT_EQ(Top(), root_);
  EXPECT_EQ(Read(Gradient(inner, root_, negated, x)), Values{-6});
  EXPECT_EQ(Gradient(outer, root_, negated, x), nullptr);
}

TEST_F(CContextStack, JoinsTheNeighboursOfOneThatLeaves) {
  const auto first = NewScope(), second = NewScope(), third = NewScope();
  for (const auto* scope : {&first, &second, &third}) {
    EXPECT_OK(BT_ContextStackEnter(stack_, *scope));
  }
  EXPECT_EQ(BT_ContextParent(third), second);
  EXPECT_OK(BT_ContextStackLeave(stack_, second));
  EXPECT_EQ(BT_ContextParent(third), first);
  EXPECT_EQ(BT_ContextParent(second), root_);
  EXPECT_EQ(Top(), third);
}

TEST_F(CContextStack, ShieldsTheCallersContextsFromACallback) {
  const auto callers = NewScope(), given = NewScope(), forgotten = NewScope();
  EXPECT_OK(BT_ContextStackEnter(stack_, callers));
  BT_ContextStackEndCallback(stack_);
  EXPECT_EQ(Top(), callers);

  EXPECT_OK(BT_ContextStackBeginCallback(stack_, given));
  EXPECT_EQ(Top(), given);
  EXPECT_EQ(BT_ContextParent(given), root_);
  for (const auto* scope : {&callers, &given}) {
    EXPECT_TRUE(BT_ContextStackContains(stack_, *scope));
    EXPECT_TRUE(Fails(BT_ContextStackLeave(stack_, *scope), BT_FAILED_PRECONDITION, "entered it"));
    EXPECT_INVALID(BT_ContextStackEnter(stack_, *scope), "already");
  }
  EXPECT_OK(BT_ContextStackEnter(stack_, forgotten));
  EXPECT_OK(BT_ContextStackBeginCallback(stack_, root_));
  BT_ContextStackEndCallback(stack_);
  EXPECT_EQ(Top(), forgotten);
  BT_ContextStackEndCallback(stack_);
  EXPECT_FALSE(BT_ContextStackContains(stack_, forgotten));
  EXPECT_OK(BT_ContextStackLeave(stack_, callers));
  EXPECT_EQ(Top(), root_);
}

TEST_F(CContextStack, RefusesAContextThatIsInAnotherStack) {
  const auto below = NewScope(), scope = NewScope();
  EXPECT_OK(BT_ContextStackEnter(stack_, below));
  EXPECT_OK(BT_ContextStackEnter(stack_, scope));
  {
    Owned<BT_ContextStack> other;
    EXPECT_OK(BT_NewContextStack(root_, other.out()));
    BT_Status* refusal = BT_ContextStackEnter(other, scope);
    ASSERT_NE(refusal, nullptr);
    EXPECT_STREQ(BT_StatusMessage(refusal), "the context is in another stack already");
    BT_ReleaseStatus(refusal);
    EXPECT_EQ(BT_ContextParent(scope), below);
    EXPECT_OK(BT_ContextStackLeave(stack_, scope));
    EXPECT_OK(BT_ContextStackEnter(other, scope));
  }
  EXPECT_OK(BT_ContextStackEnter(stack_, scope));
}

TEST_F(CContextStack, KeepsItsContextsAlive) {
  int destroyed = 0;
  Owned<BT_Context> check;
  EXPECT_OK(BT_NewNumericsCheck(root_, nullptr, &destroyed, Count, check.out()));
  EXPECT_OK(BT_ContextStackEnter(stack_, check));
  check.reset();
  root_.reset();
  EXPECT_EQ(Read(Apply(Top(), "Neg", {Vector({1})})), Values{-1});
  EXPECT_EQ(destroyed, 0);
  stack_.reset();
  EXPECT_EQ(destroyed, 1);
}

TEST_F(CContextStack, StaysAsItWasAfterAnError) {
  EXPECT_INVALID(BT_ContextStackEnter(stack_, root_), "only a tape");
  EXPECT_TRUE(Fails(BT_ContextStackLeave(stack_, NewScope()), BT_FAILED_PRECONDITION, "entered"));
  EXPECT_INVALID(BT_ContextStackEnter(stack_, nullptr), "`context`");
  EXPECT_INVALID(BT_ContextStackLeave(nullptr, root_), "`stack`");
  EXPECT_INVALID(BT_ContextStackBeginCallback(stack_, nullptr), "`context`");
  EXPECT_FALSE(BT_ContextStackContains(stack_, root_));
  EXPECT_EQ(Top(), root_);
  EXPECT_INVALID(BT_NewContextStack(nullptr, stack_.out()), "`root`");
}

}  // namespace
}  // namespace backtape
