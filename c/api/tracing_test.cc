// Traced functions through the C API.

#include <cstdint>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

// Gives the product of its two inputs, and null. It counts its runs.
BT_Status* Product(void* runs, BT_Context* context, BT_Tensor* const* inputs, int64_t num_inputs,
                   BT_TraceOutputs* outputs) {
  Count(runs);
  Owned<BT_Tensor> product;
  if (BT_Status* status =
          BT_ExecuteByName(context, "Mul", inputs, num_inputs, nullptr, 0, product.out(), 1)) {
    return status;
  }
  EXPECT_TRUE(BT_TensorIsTraced(product));
  EXPECT_OK(BT_TraceOutputsAdd(outputs, product));
  return BT_TraceOutputsAdd(outputs, nullptr);
}

Owned<BT_TraceOutputs> Call(BT_TracedFunction* function, BT_Context* context, BT_Tensor* x,
                            BT_Tensor* y) {
  BT_Tensor* const inputs[] = {x, y};
  Owned<BT_TraceOutputs> outputs;
  EXPECT_OK(BT_TracedFunctionCall(function, context, inputs, 2, outputs.out()));
  return outputs;
}

TEST(CTracing, ReplaysInAnyContextOfItsRuntime) {
  const Owned<BT_Context> context = NewContext();
  int runs = 0;
  Owned<BT_TracedFunction> function;
  EXPECT_OK(BT_NewTracedFunction(context, Product, &runs, nullptr, nullptr, 0, function.out()));
  const Owned<BT_Tensor> w = NewVariable({2, 3});
  const Owned<BT_TraceOutputs> first = Call(function, context, w, Vector({1, 10}));
  EXPECT_EQ(BT_TraceOutputsSize(first), 2);
  EXPECT_EQ(Read(BT_TraceOutputsGet(first, 0)), (Values{2, 30}));
  EXPECT_FALSE(BT_TensorIsTraced(BT_TraceOutputsGet(first, 0)));
  for (const int64_t index : {-1, 1, 2}) EXPECT_EQ(BT_TraceOutputsGet(first, index), nullptr);

  Owned<BT_Context> scope;
  EXPECT_OK(BT_NewDeviceScope(context, "CPU:0", scope.out()));
  EXPECT_EQ(Read(BT_TraceOutputsGet(Call(function, scope, w, Vector({2, 2})), 0)), (Values{4, 6}));

  const Owned<BT_Tape> tape = Watching(context, w);
  const Owned<BT_TraceOutputs> taped = Call(function, BT_TapeContext(tape), w, Vector({5, 7}));
  EXPECT_EQ(Read(Gradient(tape, context, BT_TraceOutputsGet(taped, 0), w)), (Values{5, 7}));
  EXPECT_EQ(runs, 1);
}

TEST(CTracing, ATracedTensorShowsNoMemory) {
  const Owned<BT_Context> context = NewContext();
  const auto peek = [](void* /*user_data*/, BT_Context* /*context*/, BT_Tensor* const* inputs,
                       int64_t /*num_inputs*/, BT_TraceOutputs* /*outputs*/) -> BT_Status* {
    const void* data = nullptr;
    EXPECT_TRUE(Fails(BT_TensorData(inputs[0], &data), BT_FAILED_PRECONDITION, "traced tensor"));
    return nullptr;
  };
  Owned<BT_TracedFunction> function;
  EXPECT_OK(BT_NewTracedFunction(context, peek, nullptr, nullptr, nullptr, 0, function.out()));
  Owned<BT_TraceOutputs> outputs;
  EXPECT_TRUE(Fails(BT_TracedFunctionCall(function, context, Vector({1}).array(), 1, outputs.out()),
                    BT_FAILED_PRECONDITION, "argument 0"));
  EXPECT_EQ(BT_TraceOutputsSize(outputs), 0);
}

TEST(CTracing, RefusesBadArguments) {
  const Owned<BT_Context> context = NewContext();
  int count = 0;
  Owned<BT_TracedFunction> function;
  EXPECT_INVALID(BT_NewTracedFunction(nullptr, Product, &count, Count, nullptr, 0, function.out()),
                 "context");
  EXPECT_INVALID(BT_NewTracedFunction(context, nullptr, &count, Count, nullptr, 0, function.out()),
                 "body");
  const BT_NamedAttribute none = {"max_traces", {.kind = BT_ATTRIBUTE_INT}};
  EXPECT_INVALID(BT_NewTracedFunction(context, Product, &count, Count, &none, 1, function.out()),
                 "max_traces");
  EXPECT_OK(BT_NewTracedFunction(context, Product, &count, Count, nullptr, 0, function.out()));
  function.reset();
  EXPECT_EQ(count, 4);

  EXPECT_OK(BT_NewTracedFunction(context, Product, &count, nullptr, nullptr, 0, function.out()));
  Owned<BT_TraceOutputs> outputs;
  EXPECT_INVALID(BT_TracedFunctionCall(nullptr, context, nullptr, 0, outputs.out()), "function");
  EXPECT_INVALID(BT_TracedFunctionCall(function, context, nullptr, 2, outputs.out()), "inputs");
  EXPECT_INVALID(BT_TracedFunctionCall(function, context, nullptr, 0, nullptr), "outputs");
  EXPECT_INVALID(BT_TracedFunctionCall(function, NewContext(), nullptr, 0, outputs.out()),
                 "different runtimes");
  EXPECT_INVALID(BT_TracedFunctionCall(function, context, nullptr, 0, outputs.out()), "Mul: ");
  EXPECT_INVALID(BT_TraceOutputsAdd(nullptr, nullptr), "outputs");
  const Owned<BT_Tensor> w = NewVariable({1});
  EXPECT_INVALID(BT_TraceOutputsAdd(Call(function, context, w, w), w), "variable");
  EXPECT_EQ(BT_TraceOutputsGet(nullptr, 0), nullptr);
  EXPECT_FALSE(BT_TensorIsTraced(nullptr));
}

TEST(CTracing, ATapeFromOutsideIsRefused) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Tensor> x = Vector({2});
  const Owned<BT_Tape> tape = Watching(context, x);
  const auto body = [](void* user_data, BT_Context* inner, BT_Tensor* const* inputs,
                       int64_t /*num_inputs*/, BT_TraceOutputs* /*outputs*/) -> BT_Status* {
    auto* outer = static_cast<BT_Tape*>(user_data);
    BT_TapeStop(outer);
    EXPECT_TRUE(Fails(BT_TapeWatch(outer, inputs[0]), BT_FAILED_PRECONDITION, "made outside"));
    Owned<BT_Tensor> gradient;
    EXPECT_TRUE(Fails(TryGradient(outer, inner, inputs[0], inputs[0], gradient.out()),
                      BT_FAILED_PRECONDITION, "made outside"));
    return nullptr;
  };
  Owned<BT_TracedFunction> function;
  EXPECT_OK(BT_NewTracedFunction(context, body, static_cast<BT_Tape*>(tape), nullptr, nullptr, 0,
                                 function.out()));
  Owned<BT_TraceOutputs> outputs;
  EXPECT_TRUE(Fails(BT_TracedFunctionCall(function, context, x.array(), 1, outputs.out()),
                    BT_FAILED_PRECONDITION, "BT_TapeStop: it was made outside"));
  EXPECT_TRUE(BT_TapeIsRecording(tape));
}

}  // namespace
}  // namespace backtape
