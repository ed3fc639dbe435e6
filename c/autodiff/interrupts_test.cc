// A context can stop a backward pass.

#include <backtape/backtape.h>

#include <utility>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

// Stops a backward pass once it has passed on a number of ops.
class Impatient final : public WrappingContext {
 public:
  explicit Impatient(int patience) : WrappingContext(DefaultContext()), patience_(patience) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    ++num_ops_;
    return parent()->Execute(op, inputs, attributes, outputs);
  }

  absl::Status CheckInterrupt() override {
    return num_ops_ >= patience_ ? absl::CancelledError("enough") : absl::OkStatus();
  }

  int num_ops() const { return num_ops_; }

 private:
  const int patience_;
  int num_ops_ = 0;
};

Tensor Chain(Tensor x, int length) {
  for (int i = 0; i < length; ++i) x = -x;
  return x;
}

TEST(Interrupts, StopAPassOfManySmallOpsOrOfAFewLargeOnes) {
  for (const auto& [size, length] : {std::pair{1, 5000}, {100'000, 40}}) {
    const Tensor x = Ones({size});
    GradientTape tape;
    tape.Watch(x);
    const Tensor y = Chain(x, length);
    Impatient impatient(5);
    const ContextScope scope(&impatient);
    EXPECT_EQ(tape.Gradient(y, x).status(), absl::CancelledError("enough"));
    EXPECT_LT(impatient.num_ops(), length / 4);
  }
}

TEST(Interrupts, StopAJacobianAndLeaveAPersistentTapeUsable) {
  const Tensor x = Ones({500});
  GradientTape tape({.persistent = true});
  tape.Watch(x);
  const Tensor y = -x;
  tape.Stop();
  {
    Impatient impatient(20);
    const ContextScope scope(&impatient);
    EXPECT_EQ(tape.Jacobian(y, x).status(), absl::CancelledError("enough"));
    EXPECT_LT(impatient.num_ops(), 40);
  }
  EXPECT_THAT(Sum(tape.Gradient(y, x).value()[0]), HasValues({-500}));
}

TEST(Interrupts, AreNotBuriedInATangent) {
  Impatient impatient(0);
  const ContextScope scope(&impatient);
  const auto f = [](absl::Span<const Tensor> x) {
    return RecomputeGrad([](const Tensor& in) { return in * in; }, x[0]);
  };
  EXPECT_THAT(Jvp(f, {Constant(3.0)}, {Constant(1.0)}).value().tangent, HasValues({6}));
}

}  // namespace
}  // namespace backtape
