#include "c/distributed/test_problem.h"

#include <cmath>

namespace backtape {
namespace {

constexpr int64_t kInputs = 5;

Variable Draw(uint64_t seed, const Shape& shape) {
  return Variable(Generator(seed).Normal(shape, DType::kFloat64));
}

}  // namespace

TestProblem::TestProblem(uint64_t seed, int64_t width)
    : hidden(Draw(5 * seed, {kInputs, width})),
      bias(Draw(5 * seed + 1, {width})),
      rare(Draw(5 * seed + 2, {})),
      unused(Draw(5 * seed + 3, {3})),
      output(Draw(5 * seed + 4, {width, 1})),
      adam(nn::Trainable(State()), {.learning_rate = 0.02, .weight_decay = 0.01}) {}

Tensor TestProblem::Loss(int step, Shard part) const {
  std::vector<double> x, y, is_first;
  for (int64_t i = part.begin; i < part.begin + part.size; ++i) {
    const auto example = static_cast<double>(int64_t{10} * step + i);
    for (int j = 1; j <= kInputs; ++j) x.push_back(std::sin(example * j + j));
    y.push_back(x.back() * std::cos(example));
    is_first.push_back(i == 0 ? 1 : 0);
  }
  Tensor guess = MatMul(Tanh(MatMul(Constant(x, {part.size, kInputs}), hidden) + bias), output);
  if (step % 2 == 0 && part.begin == 0) guess = guess + Constant(is_first, {part.size, 1}) * rare;
  return Mean(Square(guess - Constant(y, {part.size, 1})));
}

NamedVariables TestProblem::State() const {
  return {
      {"hidden", hidden}, {"bias", bias}, {"rare", rare}, {"unused", unused}, {"output", output}};
}

Tensor TestProblem::Weights() const {
  std::vector<Tensor> parts;
  for (const NamedVariable& entry : State()) parts.push_back(Reshape(entry.variable, {-1}));
  return ConcatV2(parts, 0);
}

Tensor TestProblem::ReferenceWeights() {
  TestProblem problem(0);
  for (int step = 0; step < kSteps; ++step) {
    GradientTape tape;
    const Tensor loss = problem.Loss(step, {0, BatchSize(step)});
    const absl::Status status = problem.adam.Step(tape.Gradient(loss, problem.adam.variables()));
    if (!status.ok()) return Tensor(status);
  }
  return problem.Weights();
}

}  // namespace backtape
