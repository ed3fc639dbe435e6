// Uses a tape and a registry of its own, nested tapes, each transform and the gradient checker
// once, and compares the results with closed forms.

#include <backtape/backtape.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace {

namespace bt = backtape;

using Tensors = absl::Span<const bt::Tensor>;

bool Fail(const char* what, const auto& why) {
  std::cerr << what << ": " << why << '\n';
  return false;
}

bool Expect(const char* what, const bt::Tensor& actual, const std::vector<double>& expected) {
  const absl::StatusOr<std::vector<double>> values = actual.ToVector<double>();
  if (!values.ok()) return Fail(what, values.status());
  const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-12; };
  return std::ranges::equal(*values, expected, is_near) || Fail(what, actual);
}

bt::Tensor First(const absl::StatusOr<std::vector<bt::Tensor>>& tensors) {
  return tensors.ok() ? tensors->front() : bt::Tensor(tensors.status());
}

class SinGradient : public bt::GradientFunction {
 public:
  explicit SinGradient(bt::Tensor x) : x_(std::move(x)) {}

  absl::Status Compute(bt::AbstractContext* context,
                       absl::Span<bt::AbstractTensorHandle* const> grad_outputs,
                       absl::Span<bt::AbstractTensorHandle*> grad_inputs) override {
    const bt::ContextScope scope(context);
    bt::Tensor gradient = bt::Tensor(bt::HandlePtr::Share(grad_outputs[0])) * Cos(x_);
    if (!gradient.ok()) return gradient.status();
    grad_inputs[0] = std::move(gradient).TakeHandle().release();
    return absl::OkStatus();
  }

 private:
  bt::Tensor x_;
};

bt::GradientFunction* MakeSinGradient(const bt::ForwardOperation& op) {
  return new SinGradient(bt::SavedInput(op, 0));
}

bool OwnTape(const bt::Tensor& x) {
  bt::GradientRegistry registry;
  absl::Status status = registry.Register("Mul", bt::MulRegisterer);
  status.Update(registry.Register("Sin", MakeSinGradient));
  if (!status.ok()) return Fail("a registry", status);

  bt::Tape tape(bt::StandardTapeOps(), /*persistent=*/false);
  tape.Watch(x.handle());
  bt::TapeContext recording(bt::DefaultContext(), &tape, &registry);
  bt::Tensor y;
  {
    const bt::ContextScope scope(&recording);
    y = Sin(x * x);
    if (Exp(x).ok()) return Fail("a tape context", "an op without a gradient runs");
  }
  if (!y.ok()) return Fail("a tape context", y.status());

  bt::AbstractTensorHandle* slope = nullptr;
  status = tape.ComputeGradient(bt::DefaultContext(), {y.handle()}, {x.handle()}, {}, {&slope, 1});
  if (!status.ok()) return Fail("a tape", status);
  const bt::Tensor gradient(bt::HandlePtr::Adopt(slope));
  return Expect("a tape", gradient, {std::cos(0.25), -4 * std::cos(4.0)});
}

bool NestedTapes(const bt::Tensor& x) {
  bt::GradientTape outer;
  bt::GradientTape inner;
  outer.Watch(x);
  inner.Watch(x);
  const bt::Tensor slope = First(inner.Gradient(x * x * x, {x}));
  return Expect("the inner tape", slope, {0.75, 12.0}) &&
         Expect("the outer tape", First(outer.Gradient(slope, {x})), {3.0, -12.0});
}

bool ForwardMode(const bt::Tensor& x) {
  const bt::ForwardAccumulator accumulator(x, {bt::Constant({1.0, -3.0})});
  return Expect("forward mode", accumulator.Jvp(Sin(x)), {std::cos(0.5), -3 * std::cos(2.0)});
}

bool Jacobians(const bt::Tensor& x) {
  const auto f = [](Tensors t) { return t[0] * Sum(t[0]); };
  const std::vector<double> expected = {-1.0, 0.5, -2.0, -3.5};
  bt::GradientTape tape;
  tape.Watch(x);
  return Expect("a tape's Jacobian", First(tape.Jacobian(f({x}), {x})), expected) &&
         Expect("a function's Jacobian", First(bt::Jacobian(f, {x})), expected);
}

bool CustomRule(const bt::Tensor& x) {
  const auto rule = [](Tensors upstream) { return std::vector<bt::Tensor>{2 * upstream[0]}; };
  const auto block = [rule](Tensors t) {
    return bt::CustomGradientResult{.values = {Round(t[0])}, .gradient = rule};
  };
  bt::GradientTape tape;
  tape.Watch(x);
  const bt::Tensor y = bt::CustomGradient(block, {x})[0];
  return Expect("a custom value", y, {0.0, -2.0}) &&
         Expect("a custom gradient", First(tape.Gradient(y, {x})), {2.0, 2.0});
}

bool Recomputation(const bt::Tensor& x) {
  const bt::Variable w(bt::Constant(3.0));
  int runs = 0;
  const auto layer = [&](const bt::Tensor& t) {
    ++runs;
    return Sum(w * t * t);
  };
  bt::GradientTape tape;
  const bt::Tensor slope = First(tape.Gradient(bt::RecomputeGrad(layer, x), {w}));
  return Expect("recomputation", slope, {4.25}) && (runs == 1 || Fail("runs of a block", runs));
}

bool Tracing(const bt::Tensor& x) {
  const bt::Variable w(bt::Constant(3.0));
  int runs = 0;
  const bt::TracedFunction scale([&](Tensors t) {
    ++runs;
    return w * t[0];
  });
  if (!Expect("a recording", First(scale({x})), {1.5, -6.0})) return false;
  if (const absl::Status status = w.Assign(10); !status.ok()) return Fail("assigning", status);
  if (!Expect("a replay", First(scale({x + 1})), {15.0, -10.0})) return false;
  return runs == 1 || Fail("runs of a traced function", runs);
}

bool Checker(const bt::Tensor& x) {
  const auto right = bt::CheckGradients([](Tensors t) { return Tanh(t[0]); }, {x}, {.order = 2});
  if (!right.ok()) return Fail("the checker", right.status());
  const auto wrong = bt::CheckGradients([](Tensors t) { return t[0] * StopGradient(t[0]); }, {x});
  if (!wrong.ok()) return Fail("the checker", wrong.status());
  return (right->passed || Fail("right", *right)) && (!wrong->passed || Fail("wrong", *wrong));
}

}  // namespace

int main() {
  const bt::Tensor x = bt::Constant({0.5, -2.0});
  if (!OwnTape(x) || !NestedTapes(x) || !ForwardMode(x) || !Jacobians(x)) return 1;
  return CustomRule(x) && Recomputation(x) && Tracing(x) && Checker(x) ? 0 : 1;
}
