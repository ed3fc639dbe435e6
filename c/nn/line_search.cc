#include "c/nn/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// The shares of the first slope that the loss must fall by, and that the slope may keep.
constexpr double kDecrease = 1e-4;
constexpr double kCurvature = 0.9;
constexpr int kMaxEvaluations = 30;

// Where the cubic with the losses and slopes of both points has its minimum, as a fraction of the
// way from `a` to `b`. It is `otherwise` if there is none.
double CubicMinimum(const LinePoint& a, const LinePoint& b, double otherwise) {
  const double width = b.step - a.step;
  const double first = a.slope * width;
  const double last = b.slope * width;
  const double bend = first + last - 3 * (b.loss - a.loss);
  const double root = std::sqrt(bend * bend - first * last);
  const double fraction = 1 - (last + root - bend) / (last - first + 2 * root);
  return std::isfinite(fraction) ? fraction : otherwise;
}

// Keeps clear of both ends, so that the bracket always shrinks.
double StepBetween(const LinePoint& best, const LinePoint& limit) {
  const double fraction = std::clamp(CubicMinimum(best, limit, 0.1), 0.1, 0.9);
  return best.step + fraction * (limit.step - best.step);
}

double StepBeyond(const LinePoint& previous, const LinePoint& best) {
  constexpr double kMostGrowth = 10;
  double fraction = CubicMinimum(previous, best, kMostGrowth);
  if (fraction <= 1) fraction = kMostGrowth;
  return previous.step + std::clamp(fraction, 2.0, kMostGrowth) * (best.step - previous.step);
}

}  // namespace

absl::StatusOr<LinePoint> SearchLine(const LineFunction& evaluate, const LinePoint& start,
                                     double first_step) {
  LinePoint best = start;
  // Once there is one, an acceptable step lies between it and `best`.
  std::optional<LinePoint> limit;
  double step = first_step;
  for (int i = 0; i < kMaxEvaluations; ++i) {
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint trial, evaluate(step));
    const bool improves = std::isfinite(trial.loss) && std::isfinite(trial.slope) &&
                          trial.loss < best.loss &&
                          trial.loss <= start.loss + kDecrease * step * start.slope;
    if (improves) {
      if (std::abs(trial.slope) <= -kCurvature * start.slope) return trial;
      if (trial.slope * (trial.step - best.step) > 0) limit = best;
      if (!limit) step = StepBeyond(best, trial);
      best = std::move(trial);
    } else {
      limit = std::move(trial);
    }
    if (!limit) continue;
    step = StepBetween(best, *limit);
    // Across so narrow a bracket, the loss would change by less than it is rounded.
    if (best.loss + best.slope * (limit->step - best.step) == best.loss) break;
  }
  return best;
}

}  // namespace backtape::internal
