// Gradients that are C callbacks, under forward mode and higher orders.

#include <cmath>
#include <cstdint>
#include <utility>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

class CUsersGradients : public testing::Test {
 protected:
  // The op whose name is the user data, on the one input given twice if `kTwice`.
  template <bool kTwice>
  static BT_Status* RunNamedOp(void* name, BT_Context* context, BT_Tensor* const* inputs,
                               int64_t /*num_inputs*/, BT_Tensor** outputs, int64_t num_outputs) {
    BT_Tensor* const both[] = {inputs[0], inputs[0]};
    return BT_ExecuteByName(context, static_cast<const char*>(name), both, kTwice ? 2 : 1, nullptr,
                            0, outputs, num_outputs);
  }

  // Registers x * y for one element, whose gradient applies the op itself.
  void RegisterProduct(const char* name, uint32_t op_flags, uint32_t input_flags) {
    Owned<BT_OpBuilder> builder;
    EXPECT_OK(BT_NewOpBuilder(name, "x * y.", op_flags, builder.out()));
    EXPECT_OK(BT_OpBuilderAddInput(builder, "x", BT_DTYPE_BIT(BT_FLOAT64), input_flags));
    EXPECT_OK(BT_OpBuilderAddInput(builder, "y", BT_DTYPE_BIT(BT_FLOAT64), input_flags));
    EXPECT_OK(BT_OpBuilderAddOutput(builder, "z"));
    const BT_OpCallback kernel = [](void* /*user_data*/, BT_Call* call) -> BT_Status* {
      *static_cast<double*>(BT_CallOutputData(call, 0)) =
          Read(BT_CallInput(call, 0))[0] * Read(BT_CallInput(call, 1))[0];
      return nullptr;
    };
    EXPECT_OK(BT_RegisterOp(context_, builder, nullptr, kernel, nullptr, nullptr, nullptr));
    const BT_GradientCallback gradient = [](void* op, BT_Context* context, const BT_Call* call,
                                            BT_Tensor* const* upstream,
                                            BT_Tensor** gradients) -> BT_Status* {
      for (int i = 0; i < 2; ++i) {
        gradients[i] =
            Apply(context, static_cast<const char*>(op), {upstream[0], BT_CallInput(call, 1 - i)})
                .release();
      }
      return nullptr;
    };
    EXPECT_OK(
        BT_RegisterGradient(context_, name, 3, 0, 0, gradient, const_cast<char*>(name), nullptr));
  }

  BT_Status* TryJvp(BT_Function function, const char* user_data) {
    return BT_Jvp(context_, function, const_cast<char*>(user_data), x_.array(), one_.array(), 1,
                  nullptr, result_.out());
  }

  BT_Status* TryHessian(BT_Function function, const void* user_data) {
    return BT_Hessian(context_, function, const_cast<void*>(user_data), x_.array(), 1,
                      result_.out());
  }

  const Owned<BT_Context> context_ = NewContext();
  const Owned<BT_Tensor> x_ = Vector({4});
  const Owned<BT_Tensor> one_ = Vector({1});
  Owned<BT_Tensor> result_;
};

TEST_F(CUsersGradients, AnOpIsLinearAsItsFlagsSay) {
  RegisterProduct("Declared", BT_OP_LINEAR_IN_EACH, BT_INPUT_LINEAR);
  RegisterProduct("Silent", 0, 0);
  EXPECT_OK(TryJvp(RunNamedOp<true>, "Declared"));
  EXPECT_EQ(Read(result_), Values({8}));
  EXPECT_TRUE(Fails(TryJvp(RunNamedOp<true>, "Silent"), BT_FAILED_PRECONDITION, "through Silent"));
  // What a kernel reads cuts nothing.
  EXPECT_OK(TryHessian(RunNamedOp<true>, "Silent"));
  EXPECT_EQ(Read(result_), Values({2}));
}

TEST_F(CUsersGradients, ARuleThatLooksAtMemoryHasNoSecondDerivative) {
  const BT_GradientCallback gradient = [](void* /*user_data*/, BT_Context* context,
                                          const BT_Call* call, BT_Tensor* const* upstream,
                                          BT_Tensor** gradients) -> BT_Status* {
    const void* x = nullptr;
    if (BT_Status* status = BT_TensorData(BT_CallInput(call, 0), &x)) return status;
    const Owned<BT_Tensor> slope = Vector({2 * *static_cast<const double*>(x)});
    gradients[0] = Apply(context, "Mul", {upstream[0], slope}).release();
    return nullptr;
  };
  EXPECT_OK(BT_RegisterGradient(context_, "Square", 1, 0, BT_REGISTER_REPLACE, gradient, nullptr,
                                nullptr));
  EXPECT_OK(TryJvp(RunNamedOp<false>, "Square"));
  EXPECT_EQ(Read(result_), Values({8}));
  EXPECT_TRUE(
      Fails(TryHessian(RunNamedOp<false>, "Square"), BT_FAILED_PRECONDITION, "read on the host"));
}

// A square root from the host, whose gradient is upstream / (2 * value).
BT_Status* RootOnTheHost(void* trusts, BT_Context* context, BT_Tensor* const* inputs,
                         int64_t num_inputs, BT_Tensor** outputs, int64_t num_outputs) {
  BT_Block* block = nullptr;
  EXPECT_OK(BT_NewBlock(context, BT_BLOCK_CUSTOM_GRADIENT, inputs, num_inputs, &block));
  EXPECT_FALSE(BT_BlockHasReadOnHost(block));
  BT_Tensor* const value = Vector({std::sqrt(Read(inputs[0])[0])}).release();
  EXPECT_TRUE(BT_BlockHasReadOnHost(block));
  if (*static_cast<const bool*>(trusts)) BT_BlockTrustHostNumbers(block);
  const BT_Function gradient = [](void* root, BT_Context* backward, BT_Tensor* const* upstream,
                                  int64_t /*num_upstream*/, BT_Tensor** gradients,
                                  int64_t /*num_gradients*/) -> BT_Status* {
    const auto twice = Apply(backward, "Mul", {static_cast<BT_Tensor*>(root), Vector({2})});
    gradients[0] = Apply(backward, "Div", {upstream[0], twice}).release();
    return nullptr;
  };
  BT_Status* const status = BT_BlockFinish(
      block, &value, num_outputs, gradient, value,
      [](void* root) { BT_ReleaseTensor(static_cast<BT_Tensor*>(root)); }, outputs);
  BT_ReleaseBlock(block);
  return status;
}

TEST_F(CUsersGradients, NumbersFromTheHostAreInDoubtAfterAReadUnlessTheCallerTrustsThem) {
  bool trusts = false;
  EXPECT_TRUE(Fails(TryHessian(RootOnTheHost, &trusts), BT_FAILED_PRECONDITION, "on the host"));
  trusts = true;
  EXPECT_OK(TryHessian(RootOnTheHost, &trusts));
  EXPECT_EQ(Read(result_), Values({-1.0 / 32}));
  EXPECT_FALSE(BT_BlockHasReadOnHost(nullptr));
  BT_BlockTrustHostNumbers(nullptr);
}

}  // namespace
}  // namespace backtape
