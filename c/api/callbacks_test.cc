// Ops, gradients and checked functions that are callbacks, and the lifetimes of all objects.

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "c/api/test_support.h"

namespace backtape {
namespace {

// The user data of the op Scale, y = factor * x * x, and of its gradient.
struct Script {
  int destroyed = 0;  // First, for `Count`.
  std::string fails_in;
  int payloads_destroyed = 0;
  double gradient_error = 0;
  Owned<BT_Context> kept;

  BT_Status* StatusOf(const char* stage) {
    return fails_in == stage ? BT_NewStatus(77, stage, &payloads_destroyed, Count) : nullptr;
  }
};

BT_Status* ScaleShape(void* script, BT_Call* call) {
  EXPECT_TRUE(BT_CallNumInputs(call) == 1 && BT_CallNumOutputs(call) == 1);
  EXPECT_TRUE(BT_CallOutput(call, 0) == nullptr && BT_CallInputData(call, 0) == nullptr);
  EXPECT_INVALID(BT_CallSetOutput(call, 1, BT_FLOAT64, nullptr, 0), "no output 1");
  const BT_Tensor* x = BT_CallInput(call, 0);
  EXPECT_OK(BT_CallSetOutput(call, 0, BT_FLOAT64, BT_TensorShape(x), BT_TensorRank(x)));
  return static_cast<Script*>(script)->StatusOf("shape");
}

BT_Status* ScaleKernel(void* script, BT_Call* call) {
  EXPECT_EQ(BT_CallNumAttributes(call), 1);
  EXPECT_TRUE(
      Fails(BT_CallSetOutput(call, 0, BT_BOOL, nullptr, 0), BT_FAILED_PRECONDITION, "only"));
  const auto* x = static_cast<const double*>(BT_CallInputData(call, 0));
  auto* y = static_cast<double*>(BT_CallOutputData(call, 0));
  for (int64_t i = 0; i < BT_TensorNumElements(BT_CallOutput(call, 0)); ++i) {
    y[i] = AttributeFrom(BT_CallAttribute, call, 0).value.real * x[i] * x[i];
  }
  return static_cast<Script*>(script)->StatusOf("kernel");
}

BT_Status* ScaleGradient(void* data, BT_Context* context, const BT_Call* call,
                         BT_Tensor* const* upstream, BT_Tensor** gradients) {
  Script& script = *static_cast<Script*>(data);
  EXPECT_TRUE(BT_CallNeedsGradient(call, 0) && !BT_CallNeedsGradient(call, 1));
  EXPECT_EQ(BT_CallOutput(call, 0), nullptr);
  BT_RetainContext(*script.kept.out() = context);
  const auto factor =
      Vector({2 * AttributeFrom(BT_CallAttribute, call, 0).value.real + script.gradient_error});
  const auto slope = Apply(context, "Mul", {BT_CallInput(call, 0), factor});
  gradients[0] = Apply(context, "Mul", {slope, upstream[0]}).release();
  return script.StatusOf("gradient");
}

BT_Status* CallScale(void* script, BT_Context* context, BT_Tensor* const* inputs,
                     int64_t num_inputs, BT_Tensor** outputs, int64_t num_outputs) {
  BT_Status* status =
      BT_ExecuteByName(context, "Scale", inputs, num_inputs, nullptr, 0, outputs, num_outputs);
  return status != nullptr ? status : static_cast<Script*>(script)->StatusOf("function");
}

Owned<BT_OpBuilder> ScaleSchema(const char* name) {
  const BT_Attribute three = Float(3);
  Owned<BT_OpBuilder> builder;
  EXPECT_OK(BT_NewOpBuilder(name, "factor * x * x.", 0, builder.out()));
  EXPECT_OK(BT_OpBuilderAddInput(builder, "x", BT_DTYPE_BIT(BT_FLOAT64), 0));
  EXPECT_OK(BT_OpBuilderAddAttribute(builder, "factor", BT_ATTRIBUTE_FLOAT, &three));
  EXPECT_OK(BT_OpBuilderAddOutput(builder, "y"));
  return builder;
}

Owned<BT_Context> ContextWithScale(Script& script) {
  auto context = NewContext();
  EXPECT_OK(BT_RegisterOp(context, ScaleSchema("Scale"), ScaleShape, ScaleKernel, &script, Count,
                          nullptr));
  EXPECT_OK(BT_RegisterGradient(context, "Scale", 1, 0, 0, ScaleGradient, &script, nullptr));
  return context;
}

TEST(CCallbacks, OutliveTheContextThatRegisteredThem) {
  Script script;
  const auto x = Vector({1, 2});
  auto tape = Watching(ContextWithScale(script), x);
  const auto y = Apply(BT_TapeContext(tape), "Scale", {x}, {{"factor", Int(5)}});
  EXPECT_EQ(Read(y), (Values{5, 20}));
  EXPECT_EQ(Read(Gradient(tape, BT_TapeContext(tape), y, x)), (Values{10, 20}));
  tape.reset();
  Owned<BT_Tensor> z;
  EXPECT_TRUE(Fails(BT_ExecuteByName(script.kept, "Neg", x.array(), 1, nullptr, 0, z.out(), 1),
                    BT_FAILED_PRECONDITION, "has returned"));
  EXPECT_EQ(script.destroyed, 0);
  script.kept.reset();
  EXPECT_EQ(script.destroyed, 1);
}

TEST(CCallbacks, ReturnTheirOwnErrorsIntact) {
  for (const char* stage : {"shape", "kernel", "gradient", "function"}) {
    Script script{.fails_in = stage};
    Owned<BT_CheckReport> report;
    BT_Status* status = BT_CheckGradients(ContextWithScale(script), CallScale, &script,
                                          Vector({1}).array(), 1, 1, nullptr, 0, report.out());
    EXPECT_STREQ(BT_StatusMessage(status), stage);
    EXPECT_EQ(BT_StatusPayload(status, Count), &script.payloads_destroyed);
    EXPECT_EQ(script.payloads_destroyed, 0);
    EXPECT_TRUE(Fails(status, 77, stage));
    EXPECT_EQ(script.payloads_destroyed, 1);
  }
}

TEST(CCallbacks, RegistrationChecksItsArguments) {
  Script script;
  const auto context = ContextWithScale(script);
  Owned<BT_OpBuilder> empty;
  EXPECT_INVALID(BT_NewOpBuilder("A", "", BT_OP_OUTPUT_LIST, empty.out()), "`flags`");
  EXPECT_OK(BT_NewOpBuilder("A", "", 0, empty.out()));
  const auto builder = ScaleSchema("Scale");
  const BT_Attribute half = Float(0.5);
  EXPECT_INVALID(BT_OpBuilderAddInput(builder, "factor", 2, 0), "already");
  EXPECT_INVALID(BT_OpBuilderAddInput(builder, "z", 1, 0), "not a set of dtypes");
  EXPECT_INVALID(BT_OpBuilderAddAttribute(builder, "z", 0, nullptr), "not a kind");
  EXPECT_INVALID(BT_OpBuilderAddAttribute(builder, "z", BT_ATTRIBUTE_INT, &half), "kind int");
  EXPECT_INVALID(BT_OpBuilderAddOutput(builder, nullptr), "`name` is null");
  const auto add = [&](const BT_OpBuilder* schema, BT_OpCallback kernel) {
    return BT_RegisterOp(context, schema, nullptr, kernel, &script, Count, nullptr);
  };
  EXPECT_TRUE(Fails(add(builder, ScaleKernel), BT_ALREADY_EXISTS, "Scale"));
  EXPECT_INVALID(add(builder, nullptr), "`cpu_kernel` is null");
  EXPECT_INVALID(add(empty, ScaleKernel), "shape rule");
  const auto add_gradient = [&](uint32_t flags) {
    return BT_RegisterGradient(context, "Scale", 1, 0, flags, ScaleGradient, &script, Count);
  };
  EXPECT_TRUE(Fails(add_gradient(0), BT_ALREADY_EXISTS, "Scale"));
  EXPECT_EQ(script.destroyed, 4);
  EXPECT_OK(add_gradient(BT_REGISTER_REPLACE));

  EXPECT_OK(add(ScaleSchema("Opaque"), ScaleKernel));
  const auto x = Vector({1});
  const auto tape = Watching(context, x);
  Owned<BT_Tensor> y;
  EXPECT_TRUE(
      Fails(BT_ExecuteByName(BT_TapeContext(tape), "Opaque", x.array(), 1, nullptr, 0, y.out(), 1),
            BT_NOT_FOUND, "Opaque: no gradient"));
  EXPECT_INVALID(BT_RegisterNotDifferentiable(context, nullptr), "`op_name` is null");
  EXPECT_OK(BT_RegisterNotDifferentiable(context, "Opaque"));
  EXPECT_EQ(Gradient(tape, context, Apply(BT_TapeContext(tape), "Opaque", {x}), x), nullptr);
}

TEST(CChecker, TellsRightGradientsFromWrong) {
  Script script;
  const auto context = ContextWithScale(script);
  Owned<BT_CheckReport> report;
  const auto check = [&](BT_NamedAttribute option, int64_t num_outputs = 1) {
    return BT_CheckGradients(context, CallScale, &script, Vector({1, 2}).array(), 1, num_outputs,
                             &option, 1, report.out());
  };
  EXPECT_OK(check({"order", Int(2)}));
  EXPECT_TRUE(BT_CheckReportPassed(report)) << BT_CheckReportText(report);
  script.gradient_error = 0.01;
  EXPECT_OK(check({"tolerance", Float(0.1)}));
  EXPECT_TRUE(BT_CheckReportPassed(report));
  EXPECT_OK(check({"tolerance"}));
  EXPECT_FALSE(BT_CheckReportPassed(report));
  EXPECT_STRNE(BT_CheckReportText(report), "");
  EXPECT_EQ(AttributeFrom(BT_CheckReportField, report, "num_compared").value.integer, 4);
  EXPECT_EQ(AttributeFrom(BT_CheckReportField, report, "input_index").length, 1);
  EXPECT_NEAR(AttributeFrom(BT_CheckReportField, report, "analytic").value.real /
                  AttributeFrom(BT_CheckReportField, report, "numeric").value.real,
              6.01 / 6, 1e-6);
  EXPECT_EQ(AttributeFrom(BT_CheckReportField, report, "other").kind, BT_ATTRIBUTE_DEFAULT);
  const int64_t negative = -1;
  EXPECT_INVALID(check({"watched_inputs", Ints(&negative, 1)}), "negative");
  EXPECT_INVALID(check({"order"}, 0), "`num_outputs` is 0");
}

TEST(CLifetimes, AnyThreadReleasesInAnyOrder) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Script script;
    std::vector<std::function<void()>> releases;
    const auto keep = [&](auto owned) {
      auto* object = owned.release();
      releases.emplace_back([object] { Releaser()(object); });
      return object;
    };
    BT_Context* context = keep(ContextWithScale(script));
    Owned<BT_Context> scope;
    EXPECT_OK(BT_NewDeviceScope(context, "CPU:0", scope.out()));
    BT_Tensor* w = keep(NewVariable({1, 2}));
    BT_Context* outer = BT_TapeContext(keep(Watching(keep(std::move(scope)), w)));
    BT_Tape* inner = keep(Watching(outer, w, BT_TAPE_PERSISTENT));
    BT_Tensor* y = keep(Apply(BT_TapeContext(inner), "Scale", {w}));
    BT_Tensor* gradient = keep(Gradient(inner, outer, y, w));
    Owned<BT_Optimizer> optimizer;
    EXPECT_OK(BT_NewOptimizer(context, "Adam", &w, 1, nullptr, 0, optimizer.out()));
    EXPECT_OK(BT_OptimizerStep(keep(std::move(optimizer)), context, &gradient, 1));
    keep(std::move(script.kept));

    std::ranges::shuffle(releases, std::mt19937(seed));
    constexpr size_t kThreads = 3;
    std::vector<std::jthread> threads(kThreads);
    for (size_t first = 0; first < kThreads; ++first) {
      threads[first] = std::jthread([&, first] {
        for (size_t i = first; i < releases.size(); i += kThreads) releases[i]();
      });
    }
    threads.clear();
    EXPECT_EQ(script.destroyed, 1);
  }
}

TEST(CLifetimes, TheLongestChainIsReleasedOnASmallStack) {
  Script script;
  BT_Context* last = ContextWithScale(script).release();
  for (int i = 0; i < 1000; ++i) {
    BT_Tape* tape = nullptr;
    EXPECT_OK(BT_NewTape(last, 0, &tape));
    BT_ReleaseContext(std::exchange(last, BT_TapeContext(tape)));
  }
  BT_Tape* one_more = nullptr;
  EXPECT_TRUE(Fails(BT_NewTape(last, 0, &one_more), BT_RESOURCE_EXHAUSTED, "more than 1000 deep"));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  const auto release = [](void* context) -> void* {
    BT_ReleaseContext(static_cast<BT_Context*>(context));
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, release, last), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(script.destroyed, 1);
}

}  // namespace
}  // namespace backtape
