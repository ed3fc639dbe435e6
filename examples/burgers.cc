// A physics-informed network that solves Burgers' equation, and its error against the exact
// solution, which training never sees.
//
//   u_t + u u_x = viscosity * u_xx   for x in [-1, 1] and t in [0, 1]
//   u(x, 0) = -sin(pi x),  u(-1, t) = u(1, t) = 0
//
// The loss holds second derivatives of the network, so its gradient is a third derivative.

#include <backtape/backtape.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "examples/burgers_reference.h"

ABSL_FLAG(double, viscosity, 0.01 / std::numbers::pi,
          "From 0.001 to 1. Less makes a steeper shock, which needs more points.");
ABSL_FLAG(int, points, 2000, "Points at which the equation is enforced.");
ABSL_FLAG(int, adam_steps, 1000, "Steps of Adam, which come first.");
ABSL_FLAG(int, lbfgs_steps, 3000, "Iterations of L-BFGS, in whole hundreds.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the first weights and the points.");
ABSL_FLAG(int, threads, 0, "Threads to compute with; 0 uses every CPU that the process may.");

namespace {

namespace bt = backtape;
using bt::Tensor;
using std::numbers::pi;

constexpr int64_t kWidth = 16;
constexpr int64_t kAxisPoints = 32;
constexpr int kStepsPerReport = 100;

struct Model {
  std::vector<bt::nn::Dense> hidden{
      {2, kWidth}, {kWidth, kWidth}, {kWidth, kWidth}, {kWidth, kWidth}};
  bt::nn::Dense output{kWidth, 1};

  bt::NamedVariables State() const {
    return bt::nn::Collect({{"hidden", hidden}, {"output", output}});
  }

  // Each is [points, 1]. The form meets the initial and boundary conditions for any weights.
  Tensor operator()(const Tensor& x, const Tensor& t) const {
    Tensor h = bt::ConcatV2({x, 2 * t - 1}, 1);
    for (const bt::nn::Dense& layer : hidden) h = Tanh(layer(h));
    return t * (1 - x * x) * output(h) - Sin(pi * x);
  }
};

// The equation, and the points at which it is enforced.
struct Problem {
  double viscosity;
  Tensor x, t;
  // The times at which u(0, t) = 0 is enforced.
  Tensor axis_times;
};

// The points crowd around x = 0, where the flow meets itself in a shock that even ones would miss.
Problem DrawProblem(double viscosity, int64_t count) {
  const Tensor even = bt::RandomUniform({count, 1}) * 2 - 1;
  return {viscosity, even * (0.2 + 0.8 * Square(even)), bt::RandomUniform({count, 1}),
          bt::RandomUniform({kAxisPoints, 1})};
}

// The mean square of what is left of the equation. Each point's u depends on that point alone, so
// the gradient of their sum holds every point's own derivative.
Tensor Loss(const Model& model, const Problem& problem) {
  const auto& [viscosity, x, t, axis_times] = problem;
  bt::GradientTape outer({.watch_variables = false});
  bt::GradientTape inner({.watch_variables = false});
  outer.Watch(x);
  inner.Watch({x, t});
  const Tensor u = model(x, t);
  const auto first = inner.Gradient(u, {x, t});
  if (!first.ok()) return Tensor(first.status());
  const Tensor &u_x = (*first)[0], &u_t = (*first)[1];
  const auto second = outer.Gradient(u_x, x);
  if (!second.ok()) return Tensor(second.status());
  // The solution is odd in x. The equation alone barely tells a shock at 0 from one beside it.
  const Tensor on_axis = model(ZerosLike(axis_times), axis_times);
  return Mean(Square(u_t + u * u_x - viscosity * (*second)[0])) + Mean(Square(on_axis));
}

absl::Status TrainWithAdam(const Model& model, const Problem& problem, int steps) {
  bt::Adam adam(bt::nn::Trainable(model.State()),
                {.learning_rate = 1e-2, .schedule = bt::CosineDecay(steps, 0.1)});
  for (int done = 0; done < steps;) {
    bt::GradientTape tape;
    const Tensor loss = Loss(model, problem);
    if (auto status = adam.Step(tape.Gradient(loss, adam.variables())); !status.ok()) return status;
    if (++done % kStepsPerReport != 0) continue;
    const absl::StatusOr<float> value = loss.Item<float>();
    if (!value.ok()) return value.status();
    std::fprintf(stderr, "Adam %d/%d: loss %.3e\n", done, steps, *value);
  }
  return absl::OkStatus();
}

absl::Status TrainWithLbfgs(const Model& model, const Problem& problem, int steps) {
  bt::Lbfgs lbfgs(bt::nn::Trainable(model.State()),
                  {.history_size = 50, .max_iterations = kStepsPerReport});
  for (int done = 0; steps - done >= kStepsPerReport;) {
    const auto result = lbfgs.Step([&] { return Loss(model, problem); });
    if (!result.ok()) return result.status();
    done += static_cast<int>(result->iterations);
    std::fprintf(stderr, "L-BFGS %d/%d: loss %.3e\n", done, steps, result->loss);
    if (result->converged || result->stuck) break;
  }
  return absl::OkStatus();
}

// In the Euclidean norm, over an even grid.
absl::StatusOr<float> RelativeError(const Model& model, double viscosity) {
  constexpr int kPlaces = 256;
  constexpr int kTimes = 101;
  std::vector<float> x, t, exact;
  for (int i = 0; i < kPlaces; ++i) {
    for (int j = 0; j < kTimes; ++j) {
      x.push_back(2.0F * i / (kPlaces - 1) - 1);
      t.push_back(1.0F * j / (kTimes - 1));
      exact.push_back(
          static_cast<float>(bt::examples::BurgersSolution(x.back(), t.back(), viscosity)));
    }
  }
  const bt::Shape column = {int64_t{kPlaces} * kTimes, 1};
  const Tensor u = bt::Constant(exact, column);
  const Tensor error = model(bt::Constant(x, column), bt::Constant(t, column)) - u;
  return (EuclideanNorm(error) / EuclideanNorm(u)).Item<float>();
}

absl::StatusOr<float> TrainAndScore() {
  const double viscosity = absl::GetFlag(FLAGS_viscosity);
  const int count = absl::GetFlag(FLAGS_points);
  const int adam_steps = absl::GetFlag(FLAGS_adam_steps);
  const int lbfgs_steps = absl::GetFlag(FLAGS_lbfgs_steps);
  if (std::isnan(viscosity) || viscosity < 0.001 || viscosity > 1) {
    return absl::InvalidArgumentError("--viscosity must be from 0.001 to 1");
  }
  if (count <= 0) return absl::InvalidArgumentError("--points must be positive");
  if (std::min(adam_steps, lbfgs_steps) < 0) {
    return absl::InvalidArgumentError("--adam_steps and --lbfgs_steps must not be negative");
  }
  if (auto status = bt::SetNumThreads(absl::GetFlag(FLAGS_threads)); !status.ok()) return status;
  if (auto status = bt::SetSeed(absl::GetFlag(FLAGS_seed)); !status.ok()) return status;

  const Model model;
  const Problem problem = DrawProblem(viscosity, count);
  if (auto status = TrainWithAdam(model, problem, adam_steps); !status.ok()) return status;
  if (auto status = TrainWithLbfgs(model, problem, lbfgs_steps); !status.ok()) return status;
  return RelativeError(model, viscosity);
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "[--viscosity=X] [--points=N] [--adam_steps=N] [--lbfgs_steps=N] [--seed=N] [--threads=N]");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  const absl::StatusOr<float> error =
      arguments.size() > 1
          ? absl::InvalidArgumentError(std::string("unexpected argument ") + arguments[1])
          : TrainAndScore();
  if (!error.ok()) {
    std::fprintf(stderr, "burgers: %s\n", std::string(error.status().message()).c_str());
    return 1;
  }
  std::printf("relative L2 error: %.2e\n", *error);
  return 0;
}
