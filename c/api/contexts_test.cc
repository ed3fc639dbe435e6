// Contexts, ops, tapes and optimizers.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "c/api/test_support.h"

namespace backtape {
namespace {

TEST(CContext, TakesOptionsAndSettings) {
  const BT_NamedAttribute options[] = {
      {"instruction_set", {BT_ATTRIBUTE_STRING, 8, {.string = "baseline!"}}},
      {"num_threads", Int(3)},
      {"seed", Int(7)},
      {"seed", Int(8)}};
  Owned<BT_Context> context;
  EXPECT_INVALID(BT_NewContext(options, 4, context.out()), "`seed` is given twice");
  EXPECT_INVALID(BT_NewContext(nullptr, 1, context.out()), "`options` is null");
  EXPECT_OK(BT_NewContext(options, 3, context.out()));
  EXPECT_EQ(BT_ContextNumThreads(context), 3);
  EXPECT_STREQ(BT_ContextInstructionSet(context), "baseline");
  EXPECT_OK(BT_ContextSetNumThreads(context, 2));
  EXPECT_EQ(BT_ContextNumThreads(context), 2);
  EXPECT_OK(BT_ContextSetInstructionSet(context, "best"));
  EXPECT_INVALID(BT_ContextSetInstructionSet(context, "mmx"), "mmx");
  EXPECT_INVALID(BT_ContextSetNumThreads(context, int64_t{1} << 32), "4294967296");
  EXPECT_INVALID(BT_ContextSetSeed(nullptr, 0), "`context` is null");

  const auto draw = [&] {
    const auto key = Apply(context, "NextRandomKey", {BT_ContextRandomState(context)});
    return Read(
        Apply(context, "KeyedRandomNormal", {key},
              {{"shape", Ints(nullptr, 0)}, {"dtype", Int(BT_FLOAT64, BT_ATTRIBUTE_DTYPE)}}));
  };
  const Values first = draw();
  EXPECT_NE(draw(), first);
  EXPECT_OK(BT_ContextSetSeed(context, 7));
  EXPECT_EQ(draw(), first);
}

TEST(CContext, ListsAndScopesDevices) {
  const auto context = NewContext();
  EXPECT_STREQ(BT_ContextDeviceName(context, 0), "CPU:0");
  EXPECT_EQ(BT_ContextDeviceProblem(context, 0), nullptr);
  EXPECT_EQ(BT_ContextDeviceName(context, BT_ContextNumDevices(context)), nullptr);
  Owned<BT_Context> scope;
  EXPECT_TRUE(Fails(BT_NewDeviceScope(context, "TPU:0", scope.out()), BT_NOT_FOUND, "CPU:0"));
  EXPECT_OK(BT_NewDeviceScope(context, "CPU:0", scope.out()));
  EXPECT_STREQ(BT_ContextDevice(scope), "CPU:0");
  EXPECT_EQ(BT_ContextParent(scope), context);
  EXPECT_EQ(Read(Apply(scope, "Neg", {Vector({1})})), Values{-1});
  const auto x = Vector({3});
  const auto tape = Watching(context, x);
  EXPECT_OK(BT_ContextSetParent(scope, BT_TapeContext(tape)));
  EXPECT_EQ(Read(Gradient(tape, context, Apply(scope, "Square", {x}), x)), Values{6});
  EXPECT_INVALID(BT_ContextSetParent(scope, scope), "its own parents");
  EXPECT_INVALID(BT_ContextSetParent(scope, NewContext()), "another runtime");
  EXPECT_INVALID(BT_ContextSetParent(context, scope), "only a tape");
}

TEST(COps, AreListedWithTheirSchemas) {
  const auto context = NewContext();
  int64_t count = 0;
  EXPECT_OK(BT_ListOps(context, nullptr, 0, &count));
  std::vector<const BT_Op*> ops(count);
  EXPECT_INVALID(BT_ListOps(context, ops.data(), count - 1, &count), "`capacity`");
  EXPECT_OK(BT_ListOps(context, ops.data(), count, &count));
  std::set<std::string> aliases;
  for (const BT_Op* op : ops) {
    EXPECT_EQ(Lookup(context, BT_OpName(op)), op);
    EXPECT_STRNE(BT_OpSummary(op), "");
    for (int64_t i = 0; i < BT_OpNumAliases(op); ++i) {
      EXPECT_EQ(Lookup(context, BT_OpAlias(op, i)), op);
      aliases.insert(BT_OpAlias(op, i));
    }
  }
  EXPECT_TRUE(aliases.contains("AddV2"));

  const BT_Op* adam = Lookup(context, "AdamUpdate");
  EXPECT_EQ(BT_OpFlags(adam), BT_OP_STATEFUL);
  EXPECT_EQ(BT_OpNumInputs(adam), 6);
  EXPECT_STREQ(BT_OpInputName(adam, 1), "variables");
  EXPECT_EQ(BT_OpInputName(adam, -1), nullptr);
  EXPECT_EQ(BT_OpInputDTypes(adam, 0), BT_DTYPE_BIT(BT_FLOAT64));
  EXPECT_EQ(BT_OpInputFlags(adam, 1), BT_INPUT_LIST | BT_INPUT_VARIABLE);
  EXPECT_EQ(BT_OpNumAttributes(adam), 5);
  EXPECT_STREQ(BT_OpAttributeName(adam, 0), "beta1");
  EXPECT_EQ(BT_OpAttributeKind(adam, 0), BT_ATTRIBUTE_FLOAT);
  EXPECT_EQ(AttributeFrom(BT_OpAttributeDefault, adam, 0).value.real, 0.9);
  EXPECT_EQ(BT_OpNumOutputs(adam), 0);
  EXPECT_EQ(AttributeFrom(BT_OpAttributeDefault, Lookup(context, "Cast"), 0).kind,
            BT_ATTRIBUTE_DEFAULT);
  EXPECT_TRUE(Fails(BT_LookupOp(context, "Nope", &adam), BT_NOT_FOUND, "Nope"));
  EXPECT_EQ(adam, nullptr);
}

TEST(COps, DescribeTheirArguments) {
  const auto context = NewContext();
  const BT_Op* pad = Lookup(context, "MirrorPad");
  EXPECT_GT(std::string(BT_OpInputSummary(pad, 0)).size(), 0);
  EXPECT_EQ(BT_OpInputSummary(pad, 1), nullptr);
  EXPECT_NE(std::string(BT_OpAttributeSummary(pad, 1)).find("edge"), std::string::npos);
  EXPECT_EQ(BT_OpAttributeSummary(pad, 2), nullptr);
  EXPECT_EQ(BT_OpAttributeNumChoices(pad, 0), 0);
  EXPECT_EQ(BT_OpAttributeNumChoices(pad, 1), 2);
  EXPECT_STREQ(BT_OpAttributeChoice(pad, 1, 0), "REFLECT");
  EXPECT_STREQ(BT_OpAttributeChoice(pad, 1, 1), "SYMMETRIC");
  EXPECT_EQ(BT_OpAttributeChoice(pad, 1, 2), nullptr);
  EXPECT_EQ(BT_OpAttributeChoice(pad, 1, -1), nullptr);

  EXPECT_EQ(BT_OpAttributeRole(pad, 0), BT_ROLE_PLAIN);
  EXPECT_EQ(BT_OpAttributeRole(Lookup(context, "ReverseV2"), 0), BT_ROLE_AXIS);
  EXPECT_EQ(BT_OpAttributeRole(Lookup(context, "ExpandDims"), 0), BT_ROLE_NEW_AXIS);
  EXPECT_EQ(BT_OpAttributeRole(Lookup(context, "CopyToDevice"), 0), BT_ROLE_DEVICE);

  const BT_Op* leaky = Lookup(context, "LeakyRelu");
  EXPECT_EQ(AttributeFrom(BT_OpInputDefault, leaky, 0).kind, BT_ATTRIBUTE_DEFAULT);
  EXPECT_EQ(AttributeFrom(BT_OpInputDefault, leaky, 1).kind, BT_ATTRIBUTE_FLOAT);
  EXPECT_EQ(AttributeFrom(BT_OpInputDefault, leaky, 1).value.real, 0.2);
}

TEST(COps, RunWithListsAndSeveralOutputs) {
  const auto context = NewContext();
  const BT_Op* op = Lookup(context, "IdentityN");
  EXPECT_EQ(BT_OpFlags(op), BT_OP_OUTPUT_LIST);
  EXPECT_STREQ(BT_OpOutputName(op, 0), "output");
  int64_t count = 0;
  EXPECT_INVALID(BT_OpCountOutputs(op, -1, nullptr, 0, &count), "negative");
  EXPECT_OK(BT_OpCountOutputs(op, 2, nullptr, 0, &count));
  ASSERT_EQ(count, 2);
  const auto a = Vector({1}), b = NewVariable({2, 3});
  BT_Tensor *inputs[] = {a, b}, *outputs[2];
  EXPECT_INVALID(BT_Execute(context, op, inputs, 2, 0, nullptr, 0, outputs, 1), "room for 1");
  EXPECT_OK(BT_Execute(context, op, inputs, 2, 0, nullptr, 0, outputs, 2));
  EXPECT_EQ(Read(outputs[1]), (Values{2, 3}));
  for (BT_Tensor* output : outputs) BT_ReleaseTensor(output);
  EXPECT_INVALID(BT_Execute(context, nullptr, inputs, 2, 0, nullptr, 0, outputs, 2), "`op`");
  EXPECT_TRUE(outputs[0] == nullptr && outputs[1] == nullptr);
}

TEST(COps, CheckTheirAttributes) {
  const auto context = NewContext();
  const auto x = Vector({1, 2});
  const int64_t axis = 0;
  Owned<BT_Tensor> y;
  const auto sum = [&](const std::vector<BT_Attribute>& attributes) {
    return BT_Execute(context, Lookup(context, "Sum"), x.array(), 1, 0, attributes.data(),
                      attributes.size(), y.out(), 1);
  };
  EXPECT_OK(sum({Ints(&axis, 1)}));
  EXPECT_EQ(Read(y), Values{3});
  EXPECT_EQ(BT_TensorRank(y), 0);
  EXPECT_OK(sum({Ints(&axis, 1), Int(1, BT_ATTRIBUTE_BOOL)}));
  EXPECT_EQ(BT_TensorRank(y), 1);
  EXPECT_INVALID(sum({}), "Sum: `axis` is missing");
  EXPECT_INVALID(sum({Int(0)}), "must be of kind int list");
  EXPECT_INVALID(sum({Int(0, 99)}), "99 is not a kind");
  EXPECT_INVALID(sum({Ints(&axis, -1)}), "length -1");
  EXPECT_INVALID(sum({Ints(nullptr, 1)}), "data is null");
  EXPECT_INVALID(sum({Ints(&axis, 1), Int(2, BT_ATTRIBUTE_BOOL)}), "0 or 1");
  EXPECT_INVALID(sum({{}, {}, {}}), "got 3 attributes");
  const auto cast = [&](BT_NamedAttribute attribute) {
    return BT_ExecuteByName(context, "Cast", x.array(), 1, &attribute, 1, y.out(), 1);
  };
  EXPECT_INVALID(cast({"to", Int(1)}), "Cast: `to` is not one of (DstT)");
  EXPECT_INVALID(cast({nullptr, Int(1)}), "is null");
  EXPECT_INVALID(cast({"DstT", Int(257, BT_ATTRIBUTE_DTYPE)}), "not a dtype");
  EXPECT_INVALID(BT_ExecuteByName(context, "Neg", y.array(), 1, nullptr, 0, nullptr, 1), "outputs");
}

TEST(CTape, NestsForASecondDerivative) {
  const auto context = NewContext();
  const auto x = Vector({3});
  const auto outer = Watching(context, x), inner = Watching(BT_TapeContext(outer), x);
  const auto y = Apply(BT_TapeContext(inner), "Square", {x});
  const auto slope = Gradient(inner, BT_TapeContext(inner), y, x);
  EXPECT_EQ(Read(slope), Values{6});
  EXPECT_EQ(Read(Gradient(outer, context, slope, x)), Values{2});
  BT_TapeResume(inner);
  EXPECT_FALSE(BT_TapeIsRecording(inner));
  Owned<BT_Tensor> again;
  EXPECT_TRUE(
      Fails(TryGradient(inner, context, y, x, again.out()), BT_FAILED_PRECONDITION, "once"));
}

TEST(CTape, StopsInAnyOrder) {
  const auto context = NewContext();
  const auto x = Vector({3});
  const auto outer = Watching(context, x, BT_TAPE_PERSISTENT);
  const auto inner = Watching(BT_TapeContext(outer), x, BT_TAPE_PERSISTENT);
  BT_Context* recording = BT_TapeContext(inner);
  BT_TapeStop(inner);
  EXPECT_FALSE(BT_TapeIsRecording(inner));
  const auto outer_only = Apply(recording, "Square", {x});
  BT_TapeResume(inner);
  EXPECT_TRUE(BT_TapeIsRecording(inner));
  EXPECT_OK(BT_ContextSetParent(recording, context));
  const auto inner_only = Apply(recording, "Neg", {x});
  EXPECT_EQ(Read(Gradient(outer, context, outer_only, x)), Values{6});
  EXPECT_EQ(Read(Gradient(inner, context, inner_only, x)), Values{-1});
  EXPECT_EQ(Gradient(inner, context, outer_only, x), nullptr);
  EXPECT_EQ(Read(Gradient(outer, context, inner_only, x, BT_GRADIENT_UNCONNECTED_ZERO)), Values{0});
}

TEST(CTape, WatchesVariablesAndSurvivesBadArguments) {
  const auto context = NewContext();
  const auto w = NewVariable({3}), seed = Vector({10});
  Owned<BT_Tape> tape;
  Owned<BT_Tensor> gradient;
  EXPECT_INVALID(BT_NewTape(context, 4, tape.out()), "`flags`");
  EXPECT_OK(BT_NewTape(context, BT_TAPE_WATCH_EXPLICITLY, tape.out()));
  EXPECT_EQ(Gradient(tape, context, Apply(BT_TapeContext(tape), "Neg", {w}), w), nullptr);
  EXPECT_OK(BT_NewTape(context, 0, tape.out()));
  const auto y = Apply(BT_TapeContext(tape), "Mul", {w, w});
  EXPECT_INVALID(BT_TapeWatch(tape, nullptr), "`tensor` is null");
  EXPECT_INVALID(TryGradient(tape, context, y, nullptr, gradient.out()), "source 0 is null");
  EXPECT_INVALID(TryGradient(tape, NewContext(), y, w, gradient.out()), "different runtimes");
  EXPECT_INVALID(TryGradient(tape, context, y, w, nullptr), "`gradients` is null");
  EXPECT_OK(
      BT_TapeGradient(tape, context, y.array(), seed.array(), 1, w.array(), 1, 0, gradient.out()));
  EXPECT_EQ(Read(gradient), Values{60});
}

TEST(COptimizer, StepsWithItsOptions) {
  const auto context = NewContext();
  const auto w = NewVariable({1}), gradient = Vector({4});
  Owned<BT_Optimizer> optimizer;
  const auto make = [&](const char* name, BT_Tensor* variable, BT_NamedAttribute option) {
    return BT_NewOptimizer(context, name, &variable, 1, &option, 1, optimizer.out());
  };
  EXPECT_TRUE(Fails(make("Lion", w, {"learning_rate"}), BT_NOT_FOUND, "Lion"));
  EXPECT_INVALID(make("Sgd", gradient, {"learning_rate"}), "not a variable");
  EXPECT_INVALID(make("Sgd", w, {"beta1", Float(0.5)}), "`beta1` is not one of");
  EXPECT_INVALID(make("Sgd", w, {"learning_rate", Float(-1)}), "learning rate");
  EXPECT_OK(make("Sgd", w, {"learning_rate", Int(2)}));
  EXPECT_OK(BT_OptimizerStep(optimizer, context, gradient.array(), 1));
  EXPECT_EQ(Read(w), Values{-7});

  EXPECT_OK(make("Adam", w, {"epsilon", Float(4)}));
  EXPECT_OK(BT_OptimizerSetLearningRate(optimizer, context, 0.5));
  EXPECT_INVALID(BT_OptimizerSetLearningRate(optimizer, context, -1), "learning rate");
  EXPECT_EQ(Read(BT_OptimizerLearningRate(optimizer)), Values{0.5});
  EXPECT_INVALID(BT_OptimizerStep(optimizer, context, nullptr, 0), "got 0 gradients");
  EXPECT_OK(BT_OptimizerStep(optimizer, context, gradient.array(), 1));
  EXPECT_NEAR(Read(w)[0], -7 - 0.5 * 4 / (4 + 4), 1e-12);
}

}  // namespace
}  // namespace backtape
