// An op whose function gives its outputs too, as a loop's body would.

#include "c/eager/carried_function.h"

#include <functional>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

const OpDef& ApplyOp() {
  static const OpDef op({.name = "Apply",
                         .inputs = {{"x", kFloatTypes}, {"function", kBoolTypes}},
                         .outputs = {"y"},
                         .shape_rule = SameAsFirstInput,
                         .function_role = internal::FunctionRole::kOutputsAndGradient});
  return op;
}

// `scale` times the square, where `scale` is in the closure.
class ScaledSquare final : public internal::CarriedFunction {
 public:
  explicit ScaledSquare(Tensor scale)
      : CarriedFunction(/*saves_outputs=*/false), scale_(std::move(scale)) {}

  absl::Status ComputeOutputs(AbstractContext* ctx, HandleSpan arguments,
                              absl::Span<AbstractTensorHandle*> outputs) const override {
    const ContextScope scope(ctx);
    return Give(scale_ * Square(Shared(arguments[0])), outputs[0]);
  }

  absl::Status ComputeGradient(AbstractContext* ctx, const internal::SavedCall& call,
                               HandleSpan grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) const override {
    const ContextScope scope(ctx);
    return Give(Shared(grad_outputs[0]) * (2 * scale_ * Shared(call.inputs[0])), grad_inputs[0]);
  }

 private:
  static Tensor Shared(AbstractTensorHandle* handle) { return Tensor(HandlePtr::Share(handle)); }

  static absl::Status Give(Tensor tensor, AbstractTensorHandle*& slot) {
    absl::Status status = tensor.status();
    slot = std::move(tensor).TakeHandle().release();
    return status;
  }

  const Tensor scale_;
};

Tensor ApplyScaledSquare(const Tensor& x, const Tensor& scale) {
  return RunOp(ApplyOp(), {x, Tensor(HandlePtr::Adopt(new ScaledSquare(scale)))});
}

void ExpectScaledSquare(const std::function<Tensor(const Tensor&)>& f, double scale) {
  const Tensor x = Constant({1.0, 2.0});
  EXPECT_THAT(f(x), HasValues({scale, 4 * scale}));
  GradientTape tape;
  tape.Watch(x);
  const ForwardAccumulator accumulator({x}, {OnesLike(x)});
  const Tensor y = f(x);
  EXPECT_THAT(accumulator.Jvp(y), HasValues({2 * scale, 4 * scale}));
  const absl::StatusOr<std::vector<Tensor>> gradients = tape.Gradient(y, {x});
  ASSERT_OK(gradients.status());
  EXPECT_THAT((*gradients)[0], HasValues({2 * scale, 4 * scale}));
}

TEST(CarriedFunctionTest, GivesOutputsAndGradients) {
  const auto f = [](const Tensor& x) { return ApplyScaledSquare(x, Constant(3.0)); };
  ExpectScaledSquare(f, 3);
  ExpectScaledSquare([&](const Tensor& x) { return RecomputeGrad(f, x); }, 3);
}

TEST(CarriedFunctionTest, AReplayReplacesWhatItsClosureHolds) {
  const TracedFunction traced(
      [](absl::Span<const Tensor> in) { return ApplyScaledSquare(in[0], in[1] + 1); });
  for (const double scale : {3.0, 5.0}) {
    ExpectScaledSquare(
        [&](const Tensor& x) {
          const auto y = traced({x, Constant(scale - 1)});
          return y.ok() ? (*y)[0] : Tensor(y.status());
        },
        scale);
  }
  EXPECT_EQ(traced.num_traces(), 1);
}

TEST(CarriedFunctionTest, MustGiveWhatTheShapeRuleSays) {
  EXPECT_THAT(ApplyScaledSquare(Constant(1.0), Constant({1.0, 2.0})).status(),
              IsInvalid("output 0 of the function is not float64[]"));
}

}  // namespace
}  // namespace backtape
