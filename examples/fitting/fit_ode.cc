// Fits the four rates of the Lotka-Volterra equations to noisy counts of prey and predators.
//
// The model is a Runge-Kutta loop written in ops, so its Jacobian is exact for that very loop. It
// drives Gauss-Newton steps, and at the end gives the standard errors.

#include <backtape/backtape.h>

#include <cstdio>
#include <vector>

namespace {

namespace bt = backtape;
using bt::Tensor;

constexpr int kObservations = 40;
constexpr int kStepsPerObservation = 3;
constexpr double kStep = 0.1;
constexpr double kNoise = 0.05;

// With x prey and y predators, dx/dt = x (alpha - beta y) and dy/dt = y (delta x - gamma).
// Gives both populations at each observation, as one column.
Tensor Simulate(const Tensor& rates) {
  const std::vector<Tensor> rate = bt::Unpack(rates, 4);
  const Tensor growth = bt::Pack({rate[0], -rate[2]});
  const Tensor coupling = bt::Pack({-rate[1], rate[3]});
  const auto slope = [&](const Tensor& z) {
    return z * (growth + coupling * bt::ReverseV2(z, {0}));
  };

  Tensor z = bt::Constant({3.0, 1.0});
  std::vector<Tensor> path;
  for (int step = 1; step <= kObservations * kStepsPerObservation; ++step) {
    const Tensor k1 = slope(z);
    const Tensor k2 = slope(z + kStep / 2 * k1);
    const Tensor k3 = slope(z + kStep / 2 * k2);
    const Tensor k4 = slope(z + kStep * k3);
    z += kStep / 6 * (k1 + 2 * (k2 + k3) + k4);
    if (step % kStepsPerObservation == 0) path.push_back(z);
  }
  return bt::Reshape(bt::ConcatV2(path), {-1, 1});
}

struct Fit {
  Tensor rates;
  Tensor standard_errors;
};

absl::StatusOr<Fit> GaussNewton(Tensor rates, const Tensor& data) {
  constexpr int kMaxIterations = 50;
  constexpr int kMaxHalvings = 20;
  const auto model = [](absl::Span<const Tensor> inputs) { return Simulate(inputs[0]); };
  const auto misfit = [&](const Tensor& guess) {
    return bt::Sum(bt::Square(data - Simulate(guess)));
  };

  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    // There are fewer rates than observations, so this runs in forward mode.
    const absl::StatusOr<std::vector<Tensor>> jacobians = bt::Jacobian(model, {rates});
    if (!jacobians.ok()) return jacobians.status();
    const Tensor jacobian = bt::Reshape(jacobians->front(), {-1, rates.size(0)});
    const Tensor normal = bt::MatMul(jacobian, jacobian, /*transpose_a=*/true);
    const Tensor residuals = data - Simulate(rates);
    Tensor step = bt::Reshape(
        bt::MatrixSolve(normal, bt::MatMul(jacobian, residuals, /*transpose_a=*/true)), {-1});

    const Tensor squares = bt::Sum(bt::Square(residuals));
    const Tensor variance = squares / (data.size(0) - rates.size(0));
    const Tensor errors = bt::Sqrt(variance * bt::MatrixDiagPart(bt::MatrixInverse(normal)));
    const absl::StatusOr<bool> converged = bt::All(bt::Abs(step) < 1e-4 * errors).Item<bool>();
    if (!converged.ok()) return converged.status();
    if (*converged) return Fit{rates, errors};

    // Far from the answer a whole step may overshoot.
    for (int halvings = 0; halvings < kMaxHalvings; ++halvings, step /= 2) {
      if ((misfit(rates + step) < squares).Item<bool>().value_or(false)) break;
    }
    rates += step;
  }
  return absl::InternalError("the fit did not converge");
}

absl::Status Run() {
  const Tensor truth = bt::Constant({1.1, 0.4, 0.8, 0.2});
  const Tensor clean = Simulate(truth);
  const Tensor data = clean + kNoise * bt::RandomNormal(clean.shape(), clean.dtype());

  const absl::StatusOr<Fit> fit = GaussNewton(bt::Constant({1.0, 0.5, 1.0, 0.3}), data);
  if (!fit.ok()) return fit.status();
  const absl::StatusOr<std::vector<double>> table =
      bt::Pack({truth, fit->rates, fit->standard_errors}, 1).ToVector<double>();
  if (!table.ok()) return table.status();

  std::printf("%-6s %8s %8s %15s\n", "rate", "true", "fitted", "standard error");
  const double* row = table->data();
  for (const char* name : {"alpha", "beta", "gamma", "delta"}) {
    std::printf("%-6s %8.4f %8.4f %15.5f\n", name, row[0], row[1], row[2]);
    row += 3;
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
