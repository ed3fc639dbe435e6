// Forward mode, Jacobians, blocks and the function forms.

#include <cstdint>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

// The product of the inputs and of `factor`, if that is a tensor.
BT_Status* Product(void* factor, BT_Context* context, BT_Tensor* const* inputs, int64_t num_inputs,
                   BT_Tensor** outputs, int64_t /*num_outputs*/) {
  Owned<BT_Tensor> product = Apply(context, "Mul", {inputs[0], inputs[num_inputs - 1]});
  outputs[0] = factor == nullptr
                   ? product.release()
                   : Apply(context, "Mul", {product, static_cast<BT_Tensor*>(factor)}).release();
  return nullptr;
}

// Gives the upstream gradient to each output.
BT_Status* PassUpstream(void* /*user_data*/, BT_Context* context, BT_Tensor* const* inputs,
                        int64_t /*num_inputs*/, BT_Tensor** outputs, int64_t num_outputs) {
  for (int64_t i = 0; i < num_outputs; ++i) {
    outputs[i] = Apply(context, "Identity", {inputs[0]}).release();
  }
  return nullptr;
}

BT_Status* Refuse(void* /*user_data*/, BT_Context* /*context*/, BT_Tensor* const* /*inputs*/,
                  int64_t /*num_inputs*/, BT_Tensor** /*outputs*/, int64_t /*num_outputs*/) {
  return BT_NewStatus(BT_ABORTED, "refused", nullptr, nullptr);
}

// Reads and releases it.
Values Take(BT_Tensor* tensor) {
  Values values = Read(tensor);
  BT_ReleaseTensor(tensor);
  return values;
}

class CTransforms : public testing::Test {
 protected:
  const Owned<BT_Context> context_ = NewContext();
  const Owned<BT_Tensor> x_ = Vector({1, 2});
  const Owned<BT_Tensor> v_ = Vector({3, 5});
};

TEST_F(CTransforms, Accumulator) {
  BT_Accumulator* accumulator = nullptr;
  EXPECT_INVALID(BT_NewAccumulator(context_, x_.array(), Vector({1}).array(), 1, &accumulator),
                 "its tangent is float64[1]");
  EXPECT_INVALID(BT_NewAccumulator(context_, x_.array(), nullptr, 1, &accumulator), "tangents");
  EXPECT_OK(BT_NewAccumulator(context_, x_.array(), v_.array(), 1, &accumulator));
  const Owned<BT_Tensor> y = Apply(BT_AccumulatorContext(accumulator), "Mul", {x_, x_});
  Owned<BT_Tensor> tangent;
  EXPECT_OK(BT_AccumulatorJvp(accumulator, y, 0, tangent.out()));
  EXPECT_EQ(Read(tangent), Values({6, 20}));
  EXPECT_OK(BT_AccumulatorJvp(accumulator, v_, 0, tangent.out()));
  EXPECT_EQ(tangent, nullptr);
  EXPECT_OK(BT_AccumulatorJvp(accumulator, v_, BT_GRADIENT_UNCONNECTED_ZERO, tangent.out()));
  EXPECT_EQ(Read(tangent), Values({0, 0}));
  EXPECT_INVALID(BT_AccumulatorJvp(accumulator, y, 8, tangent.out()), "flags");
  BT_ReleaseAccumulator(accumulator);
  BT_ReleaseAccumulator(nullptr);
  EXPECT_EQ(BT_AccumulatorContext(nullptr), nullptr);
}

TEST_F(CTransforms, TapeJacobian) {
  const Owned<BT_Tape> tape = Watching(context_, x_);
  const Owned<BT_Tensor> y = Apply(BT_TapeContext(tape), "Mul", {x_, v_});
  Owned<BT_Tensor> jacobian;
  const auto compute = [&](BT_Context* context, uint32_t flags) {
    return BT_TapeJacobian(tape, context, y, x_.array(), 1, flags, jacobian.out());
  };
  EXPECT_INVALID(compute(context_, BT_JACOBIAN_BATCH), "two or more axes");
  EXPECT_INVALID(compute(context_, BT_JACOBIAN_BATCH | BT_JACOBIAN_BY_SHAPE), "exclude");
  EXPECT_INVALID(compute(NewContext(), 0), "different runtimes");
  EXPECT_OK(compute(context_, 0));
  EXPECT_EQ(Read(jacobian), Values({3, 0, 0, 5}));
  EXPECT_FALSE(BT_TapeIsRecording(tape));
}

TEST_F(CTransforms, CustomGradient) {
  const Owned<BT_Tensor> w = NewVariable({10, 20});
  int destroyed = 0;
  Owned<BT_Tape> tape = Watching(context_, x_, BT_TAPE_PERSISTENT);
  BT_Block* block = nullptr;
  EXPECT_INVALID(BT_NewBlock(context_, 0, x_.array(), 1, &block), "not a kind of block");
  EXPECT_INVALID(BT_NewBlock(context_, BT_BLOCK_RECOMPUTED, w.array(), 1, &block), "variable");
  EXPECT_OK(BT_NewBlock(BT_TapeContext(tape), BT_BLOCK_CUSTOM_GRADIENT, x_.array(), 1, &block));
  const Owned<BT_Tensor> value = Apply(BT_BlockContext(block), "Mul", {x_, w});
  Owned<BT_Tensor> y;
  EXPECT_INVALID(BT_BlockFinish(block, value.array(), 1, nullptr, w, nullptr, y.out()), "function");
  EXPECT_OK(BT_BlockFinish(block, value.array(), 1, PassUpstream, &destroyed, Count, y.out()));
  EXPECT_EQ(BT_BlockNumVariables(block), 1);
  EXPECT_EQ(BT_BlockVariable(block, 0), w);
  EXPECT_EQ(BT_BlockVariable(block, 1), nullptr);
  Owned<BT_Tensor> again;
  EXPECT_TRUE(Fails(BT_BlockFinish(block, value.array(), 1, Refuse, &destroyed, Count, again.out()),
                    BT_FAILED_PRECONDITION, "finished already"));
  BT_ReleaseBlock(block);

  EXPECT_EQ(Read(y), Values({10, 40}));
  EXPECT_EQ(Read(Gradient(tape, context_, y, x_)), Values({1, 1}));
  EXPECT_EQ(Read(Gradient(tape, context_, y, w)), Values({1, 1}));
  EXPECT_EQ(destroyed, 1);
  tape.reset();
  EXPECT_EQ(destroyed, 2);
  EXPECT_EQ(BT_BlockNumVariables(nullptr), 0);
}

TEST_F(CTransforms, Recomputation) {
  const Owned<BT_Tensor> w = NewVariable({10, 20});
  const Owned<BT_Tape> tape = Watching(context_, x_, BT_TAPE_PERSISTENT);
  BT_Block* block = nullptr;
  EXPECT_OK(BT_NewBlock(BT_TapeContext(tape), BT_BLOCK_RECOMPUTED, x_.array(), 1, &block));
  Owned<BT_Tensor> value;
  EXPECT_OK(Product(w, BT_BlockContext(block), x_.array(), 1, value.out(), 1));
  Owned<BT_Tensor> y;
  EXPECT_OK(BT_BlockFinish(block, value.array(), 1, nullptr, nullptr, nullptr, y.out()));
  BT_ReleaseBlock(block);
  EXPECT_EQ(Read(Gradient(tape, context_, y, x_)), Values({20, 80}));
  EXPECT_EQ(Read(Gradient(tape, context_, y, w)), Values({1, 4}));
}

TEST_F(CTransforms, FunctionForms) {
  BT_Tensor* const inputs[] = {x_, v_};
  Owned<BT_Tensor> value;
  BT_Tensor* results[4];
  EXPECT_OK(BT_Vjp(context_, Product, nullptr, inputs, 2, nullptr, value.out(), results));
  EXPECT_EQ(Read(value), Values({3, 10}));
  EXPECT_EQ(Take(results[0]), Values({3, 5}));
  EXPECT_EQ(Take(results[1]), Values({1, 2}));
  EXPECT_OK(BT_Vjp(context_, Product, nullptr, inputs, 1, v_, nullptr, results));
  EXPECT_EQ(Take(results[0]), Values({6, 20}));
  EXPECT_OK(BT_Jvp(context_, Product, nullptr, inputs, inputs, 2, nullptr, results));
  EXPECT_EQ(Take(results[0]), Values({6, 20}));
  EXPECT_OK(BT_Jacobian(context_, Product, nullptr, inputs, 1, results));
  EXPECT_EQ(Take(results[0]), Values({2, 0, 0, 4}));
  EXPECT_OK(BT_Hessian(context_, Product, nullptr, inputs, 2, results));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(Take(results[i]), i % 3 == 0 ? Values({0, 0, 0, 0}) : Values({1, 0, 0, 1}));
  }

  EXPECT_INVALID(BT_Vjp(context_, nullptr, nullptr, inputs, 2, nullptr, nullptr, results),
                 "function");
  EXPECT_INVALID(BT_Jvp(context_, Product, nullptr, inputs, inputs, 2, nullptr, nullptr),
                 "tangent");
  EXPECT_INVALID(BT_Hessian(context_, Product, nullptr, inputs, -1, results), "num_inputs");
  EXPECT_TRUE(
      Fails(BT_Jacobian(context_, Refuse, nullptr, inputs, 2, results), BT_ABORTED, "refused"));
  EXPECT_EQ(results[0], nullptr);
}

}  // namespace
}  // namespace backtape
