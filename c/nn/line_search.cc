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
constexpr double kMostGrowth = 10;
constexpr double kNoiseResolution = 64;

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
  double fraction = CubicMinimum(previous, best, kMostGrowth);
  if (fraction <= 1) fraction = kMostGrowth;
  return previous.step + std::clamp(fraction, 2.0, kMostGrowth) * (best.step - previous.step);
}

}  // namespace

bool HasFlattened(const LinePoint& point, const LinePoint& start) {
  return std::abs(point.slope) <= -kCurvature * start.slope;
}

absl::StatusOr<LinePoint> SearchLine(const LineFunction& evaluate, const LinePoint& start,
                                     double noise) {
  LinePoint best = start;
  // It is `best`, or until there is any improvement, the longest step that was too short.
  LinePoint base = start;
  // Once there is one, an acceptable step lies between it and `base`.
  std::optional<LinePoint> limit;
  double step = 1;
  for (int budget = kMaxEvaluations; budget > 0 && std::isfinite(step); --budget) {
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint trial, evaluate(step));
    const bool is_finite = std::isfinite(trial.loss) && std::isfinite(trial.slope);
    const bool improves = is_finite && trial.loss < best.loss &&
                          trial.loss <= start.loss + kDecrease * step * start.slope;
    const bool is_too_short = is_finite && best.step == 0 && trial.loss <= start.loss + noise &&
                              trial.slope < kCurvature * start.slope;
    if (improves) {
      if (HasFlattened(trial, start)) return trial;
      if (trial.slope * (trial.step - base.step) > 0) limit = base;
      if (!limit) step = StepBeyond(base, trial);
      best = base = std::move(trial);
    } else if (is_too_short) {
      base = std::move(trial);
      if (!limit) {
        // The range of a double bounds these trials, which may have to cross most of it.
        step *= kMostGrowth;
        ++budget;
      }
    } else {
      limit = std::move(trial);
    }
    if (!limit) continue;
    step = StepBetween(base, *limit);
    // Across so narrow a bracket, the loss would change by far less than its noise.
    if (std::abs(base.slope * (limit->step - base.step)) <= noise / kNoiseResolution) break;
  }
  return best;
}

}  // namespace backtape::internal
