#include "c/eager/tape_graph.h"

#include <algorithm>
#include <memory>

#include "c/autodiff/gradient_tape.h"
#include "c/experimental/gradients/not_differentiable.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/tensor/device_scope.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class TapeGraphTest : public testing::Test {
 protected:
  const DeviceScope on_host_{CpuDevice()};
  const Tensor x_ = Constant({1.0F, 2.0F});
};

TEST_F(TapeGraphTest, ShowsSourcesOpsAndEdges) {
  GradientTape tape;
  EXPECT_THAT(*tape.ToGraphviz(), EndsWith("fontsize=9];\n}\n"));
  tape.Watch(x_);
  const Tensor y = Cast(3 * IdentityN({x_, x_})[1], DType::kFloat64);
  EXPECT_THAT(*tape.ToGraphviz(), EndsWith(R"(
  source0 [label="watched\nfloat32[2]", shape=ellipse, fillcolor="#ffe9b3"];
  op0 [label="IdentityN\nfloat32[2]\nfloat32[2]"];
  source0 -> op0 [label=" 0"];
  source0 -> op0 [label=" 1"];
  op1 [label="Mul\nfloat32[2]"];
  op0 -> op1 [label=" 1"] [taillabel="1 "];
  op2 [label="Cast\nfloat64[2]"];
  op1 -> op2;
}
)"));
  ASSERT_OK(tape.Gradient(y, {x_}).status());
  EXPECT_THAT(tape.ToGraphviz().status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "one-shot"));
}

TEST_F(TapeGraphTest, EscapesNames) {
  const Tensor y = Constant(1.0);
  AbstractTensorHandle* const input = x_.handle();
  AbstractTensorHandle* const output = y.handle();
  Tape tape(StandardTapeOps(), /*persistent=*/false);
  tape.Watch(input);
  ASSERT_OK(tape.RecordOperation({"a\"b\\N\n&lt;", {&input, 1}, {&output, 1}},
                                 std::make_unique<NotDifferentiableGradientFunction>()));
  EXPECT_THAT(*ToGraphviz(tape), HasSubstr(R"([label="a\"b\\N &amp;lt;\nfloat64[]"])"));
}

TEST_F(TapeGraphTest, DrawsALongChain) {
  constexpr int kLength = 100000;
  GradientTape tape;
  tape.Watch(x_);
  Tensor y = x_;
  for (int i = 0; i < kLength; ++i) y = -y;
  EXPECT_EQ(std::ranges::count(*tape.ToGraphviz(), '>'), kLength);
}

}  // namespace
}  // namespace backtape
