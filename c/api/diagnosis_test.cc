// Memory counts, the check for NaN, pictures of tapes and the profiler.

#include <cstdint>
#include <cstdio>
#include <cstring>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(MemoryInfoTest, FollowsTensors) {
  int64_t before = 0;
  int64_t current = 0;
  int64_t peak = 0;
  EXPECT_OK(BT_DeviceResetPeakMemory("CPU:0"));
  EXPECT_OK(BT_DeviceMemoryInfo("CPU:0", &before, &peak));
  const Owned<BT_Tensor> kept = Vector({1, 2});
  Vector({1, 2, 3}).reset();
  EXPECT_OK(BT_DeviceMemoryInfo("CPU:0", &current, &peak));
  EXPECT_EQ(current - before, 16);
  EXPECT_EQ(peak - before, 40);

  EXPECT_INVALID(BT_DeviceMemoryInfo(nullptr, &current, &peak), "device");
  EXPECT_INVALID(BT_DeviceMemoryInfo("CPU:0", nullptr, &peak), "current");
  EXPECT_INVALID(BT_DeviceMemoryInfo("CPU:0", &current, nullptr), "peak");
  EXPECT_TRUE(Fails(BT_DeviceMemoryInfo("TPU:0", &current, &peak), BT_NOT_FOUND, "TPU:0"));
  EXPECT_INVALID(BT_DeviceResetPeakMemory(nullptr), "device");
  EXPECT_TRUE(Fails(BT_DeviceResetPeakMemory("TPU:0"), BT_NOT_FOUND, "TPU:0"));
}

BT_Status* WriteLine(void* line, char* text, int64_t capacity) {
  const int number = *static_cast<int*>(line);
  if (number < 0) return BT_NewStatus(BT_ABORTED, "interrupted", nullptr, nullptr);
  std::snprintf(text, capacity, "model.jl:%d", number);
  return nullptr;
}

BT_Status* TrySqrt(BT_Context* context, double value) {
  Owned<BT_Tensor> root;
  return BT_ExecuteByName(context, "Sqrt", Vector({value}).array(), 1, nullptr, 0, root.out(), 1);
}

bool Holds(const BT_String* string, const char* text) {
  return std::strstr(BT_StringData(string), text) != nullptr;
}

TEST(NumericsCheckTest, NamesTheForwardLineAboveOrBelowTheTape) {
  const Owned<BT_Context> root = NewContext();
  const Owned<BT_Tensor> x = Vector({0});
  for (const bool check_is_above : {false, true}) {
    int line = 1;
    const Owned<BT_Tape> tape = Watching(root, x);
    Owned<BT_Context> check;
    EXPECT_OK(BT_NewNumericsCheck(root, WriteLine, &line, nullptr, check.out()));
    BT_Context* const top = check_is_above ? check : BT_TapeContext(tape);
    EXPECT_OK(BT_ContextSetParent(top, check_is_above ? BT_TapeContext(tape) : check));
    const Owned<BT_Tensor> y = Apply(top, "Sqrt", {x});
    line = 2;
    const Owned<BT_Tensor> z = Apply(top, "Mul", {y, Vector({0})});
    Owned<BT_Tensor> gradient;
    EXPECT_INVALID(TryGradient(tape, top, z, x, gradient.out()), "Sqrt ran at model.jl:1");
    EXPECT_INVALID(TrySqrt(top, -1), "Sqrt ran at model.jl:2");
    line = -1;
    EXPECT_TRUE(Fails(TrySqrt(top, 1), BT_ABORTED, "interrupted"));
  }
}

TEST(NumericsCheckTest, TakesAnyLocatorAndOwnsItsData) {
  const Owned<BT_Context> root = NewContext();
  int destroyed = 0;
  Owned<BT_Context> check;
  EXPECT_OK(BT_NewNumericsCheck(root, nullptr, &destroyed, Count, check.out()));
  EXPECT_INVALID(TrySqrt(check, -1), "Sqrt ran at an unknown line");
  EXPECT_EQ(destroyed, 0);
  EXPECT_INVALID(BT_NewNumericsCheck(nullptr, nullptr, &destroyed, Count, check.out()), "parent");
  EXPECT_INVALID(BT_NewNumericsCheck(root, nullptr, &destroyed, Count, nullptr), "check");
  EXPECT_EQ(destroyed, 3);

  const auto fill = [](void* /*user_data*/, char* text, int64_t capacity) -> BT_Status* {
    std::memset(text, 'x', capacity);
    return nullptr;
  };
  EXPECT_OK(BT_NewNumericsCheck(root, fill, nullptr, nullptr, check.out()));
  EXPECT_INVALID(TrySqrt(check, -1), "Sqrt ran at xxx");
}

TEST(TapeToGraphvizTest, DrawsATapeUntilItIsUsedUp) {
  const Owned<BT_Context> root = NewContext();
  const Owned<BT_Tensor> x = Vector({1, 2});
  const Owned<BT_Tape> tape = Watching(root, x);
  const Owned<BT_Tensor> y = Apply(BT_TapeContext(tape), "Exp", {x});
  Owned<BT_String> dot;
  EXPECT_OK(BT_TapeToGraphviz(tape, dot.out()));
  EXPECT_TRUE(Holds(dot, "Exp\\nfloat64[2]"));
  Gradient(tape, root, y, x).reset();
  EXPECT_TRUE(Fails(BT_TapeToGraphviz(tape, dot.out()), BT_FAILED_PRECONDITION, "one-shot"));
  EXPECT_INVALID(BT_TapeToGraphviz(nullptr, dot.out()), "tape");
  EXPECT_INVALID(BT_TapeToGraphviz(tape, nullptr), "dot");
}

TEST(ProfilerTest, TimesOpsUntilItStops) {
  const Owned<BT_Context> root = NewContext();
  Owned<BT_Profiler> profiler;
  BT_NamedAttribute events = {"max_events", {.kind = BT_ATTRIBUTE_INT, .value = {1}}};
  EXPECT_OK(BT_NewProfiler(root, &events, 1, profiler.out()));
  BT_Context* const context = BT_ProfilerContext(profiler);
  const Owned<BT_Tensor> y = Apply(context, "Log", {Apply(context, "Exp", {Vector({0})})});
  BT_ProfilerStop(profiler);
  EXPECT_EQ(Read(Apply(context, "Cos", {y})), Values{1});
  Owned<BT_String> text;
  EXPECT_OK(BT_ProfilerTable(profiler, text.out()));
  EXPECT_TRUE(Holds(text, "Exp") && Holds(text, "Log") && !Holds(text, "Cos"));
  EXPECT_OK(BT_ProfilerChromeTrace(profiler, text.out()));
  EXPECT_TRUE(Holds(text, "Exp") && !Holds(text, "Log"));

  EXPECT_INVALID(BT_ProfilerTable(nullptr, text.out()), "profiler");
  EXPECT_INVALID(BT_ProfilerTable(profiler, nullptr), "table");
  EXPECT_INVALID(BT_ProfilerChromeTrace(nullptr, text.out()), "profiler");
  EXPECT_INVALID(BT_ProfilerChromeTrace(profiler, nullptr), "json");
  events.attribute.value.integer = -1;
  EXPECT_INVALID(BT_NewProfiler(root, &events, 1, profiler.out()), "max_events");
  EXPECT_INVALID(BT_NewProfiler(nullptr, nullptr, 0, profiler.out()), "parent");
  EXPECT_INVALID(BT_NewProfiler(root, nullptr, 0, nullptr), "profiler");
  EXPECT_EQ(BT_ProfilerContext(nullptr), nullptr);
  BT_ProfilerStop(nullptr);
}

}  // namespace
}  // namespace backtape
