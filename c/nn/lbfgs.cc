#include "c/nn/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/nn/distinct_variables.h"
#include "c/nn/line_search.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/runtime/devices.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/whole_list.h"

namespace backtape {
namespace {

using internal::InvalidArgument;
using internal::LinePoint;

constexpr int64_t kMaxHistorySize = 10'000;

// A pair of changes whose cosine is below this says nothing reliable about the curvature.
constexpr double kLeastCosine = 1e-10;

// The rounding error that a loss is taken to have, in epsilons of its dtype.
constexpr double kNoiseEpsilons = 16;

// How many iterations in a row may fail to lower the gradient once the loss has stopped falling.
constexpr int kMaxIdleIterations = 5;

// It goes by the words, which are all that is left of an error that has passed through a callback
// in another language. NumPy's errors have them too.
bool IsFailedFactorization(const absl::Status& error) {
  return absl::StrContains(error.message(), " is not positive definite") ||
         absl::StrContains(error.message(), " is singular") ||
         absl::StrContains(error.message(), "Singular matrix");
}

Tensor Dot(const Tensor& a, const Tensor& b) { return Sum(a * b); }

// All elements as one float64 vector.
Tensor Flatten(std::vector<Tensor> parts) {
  for (Tensor& part : parts) {
    const int64_t size = part.num_elements();
    part = Cast(Reshape(std::move(part), {size}), DType::kFloat64);
  }
  return ConcatV2(parts);
}

absl::Status CheckOptions(const LbfgsOptions& options) {
  if (options.history_size < 1 || options.history_size > kMaxHistorySize) {
    return InvalidArgument("Lbfgs: `history_size` is ", options.history_size,
                           ", but must be from 1 to ", kMaxHistorySize);
  }
  if (options.max_iterations < 0) {
    return InvalidArgument("Lbfgs: `max_iterations` is ", options.max_iterations,
                           ", but must not be negative");
  }
  if (std::isnan(options.gradient_tolerance) || options.gradient_tolerance < 0) {
    return InvalidArgument("Lbfgs: `gradient_tolerance` is ", options.gradient_tolerance,
                           ", but must not be negative");
  }
  return absl::OkStatus();
}

absl::Status CheckVariables(const std::vector<Variable>& variables) {
  if (variables.empty()) return InvalidArgument("Lbfgs: there are no variables");
  for (size_t i = 0; i < variables.size(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(variables[i].status());
    if (!kFloatTypes.Contains(variables[i].dtype())) {
      return InvalidArgument("Lbfgs: `variables[", i, "]` is ", DTypeName(variables[i].dtype()),
                             ", but must be one of ", kFloatTypes.ToString());
    }
    if (&variables[i].device() != &variables[0].device()) {
      return InvalidArgument("Lbfgs: `variables[0]` is on ", variables[0].device().name(),
                             ", but `variables[", i, "]` is on ", variables[i].device().name());
    }
  }
  return absl::OkStatus();
}

}  // namespace

// One call of `Step`. It works on snapshots, and stores the history only at its end.
class Lbfgs::Descent {
 public:
  Descent(const Lbfgs& owner, const std::function<Tensor()>& loss) : owner_(owner), loss_(loss) {}

  absl::StatusOr<LbfgsResult> Run() {
    BACKTAPE_RETURN_IF_ERROR(LoadHistory());
    for (const Variable& variable : owner_.distinct_) BACKTAPE_RETURN_IF_ERROR(Save(variable));
    BACKTAPE_ASSIGN_OR_RETURN(here_, Evaluate());
    BACKTAPE_ASSIGN_OR_RETURN(steepness_, Steepness(here_));
    if (!std::isfinite(here_.loss) || !std::isfinite(steepness_)) {
      return InvalidArgument("Lbfgs: the loss is ", here_.loss, " and its gradient reaches ",
                             steepness_, ", but both must be finite at the start");
    }
    bool loss_falls = true;
    while (loss_falls && MayIterate()) {
      BACKTAPE_ASSIGN_OR_RETURN(loss_falls, LowerLoss());
      if (!loss_falls) {
        BACKTAPE_ASSIGN_OR_RETURN(loss_falls, LowerGradient());
      }
    }
    BACKTAPE_RETURN_IF_ERROR(MoveTo(here_.position));
    BACKTAPE_RETURN_IF_ERROR(StoreHistory());
    result_.loss = here_.loss;
    result_.converged = steepness_ <= owner_.options_.gradient_tolerance;
    result_.stuck = !result_.converged && !loss_falls;
    return result_;
  }

  // Puts back all that `Run` has changed, and returns the first error of all.
  absl::Status Undo(const absl::Status& error) {
    history_.clear();
    // Until a late error has been read, its device skips assignments.
    absl::Status first = Synchronize(owner_.count_.device());
    first.Update(error);
    for (const auto& [variable, value] : saved_) first.Update(variable.Assign(value));
    return first;
  }

 private:
  struct Change {
    Tensor position, gradient;
    // Their dot product.
    Tensor curvature;
  };

  bool MayIterate() const {
    return steepness_ > owner_.options_.gradient_tolerance &&
           result_.iterations < owner_.options_.max_iterations;
  }

  double NoiseOfLoss() const { return kNoiseEpsilons * loss_epsilon_ * std::abs(here_.loss); }

  absl::Status Advance(LinePoint next) {
    BACKTAPE_RETURN_IF_ERROR(Remember(here_, next));
    here_ = std::move(next);
    BACKTAPE_ASSIGN_OR_RETURN(steepness_, Steepness(here_));
    ++result_.iterations;
    return absl::OkStatus();
  }

  // One iteration. False if it finds no lower loss.
  absl::StatusOr<bool> LowerLoss() {
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint next, SearchByLoss(Direction()));
    if (next.step == 0 && !history_.empty()) {
      // The history may be what misleads the search, so the gradient alone gets a try.
      BACKTAPE_ASSIGN_OR_RETURN(next, SearchByLoss(Downhill()));
      if (next.step != 0) {
        history_.clear();
        count_ = num_new_ = 0;
      }
    }
    if (next.step == 0) return false;
    BACKTAPE_RETURN_IF_ERROR(Advance(std::move(next)));
    return true;
  }

  // Near a minimum, rounding hides the fall of the loss long before it hides that of the gradient.
  // So this iterates by slopes alone, among points whose losses cannot be told from the present
  // one, and ends at the one with the least gradient. True if the loss has begun to fall again.
  absl::StatusOr<bool> LowerGradient() {
    const double level = here_.loss;
    const double noise = NoiseOfLoss();
    LinePoint flattest = here_;
    double least_steepness = steepness_;
    for (int idle = 0; idle < kMaxIdleIterations && MayIterate();) {
      BACKTAPE_ASSIGN_OR_RETURN(LinePoint next, SearchBySlope(Direction(), level + noise));
      if (next.step == 0) break;
      BACKTAPE_RETURN_IF_ERROR(Advance(std::move(next)));
      if (here_.loss < level - noise) return true;
      idle = steepness_ < least_steepness ? 0 : idle + 1;
      if (idle > 0) continue;
      flattest = here_;
      least_steepness = steepness_;
    }
    here_ = std::move(flattest);
    steepness_ = least_steepness;
    return false;
  }

  absl::Status Save(const Variable& variable) {
    Tensor value = variable.Read();
    BACKTAPE_RETURN_IF_ERROR(value.status());
    saved_.emplace_back(variable, std::move(value));
    return absl::OkStatus();
  }

  absl::Status Replace(const Variable& variable, Operand value) {
    BACKTAPE_RETURN_IF_ERROR(Save(variable));
    return variable.Assign(std::move(value));
  }

  absl::Status LoadHistory() {
    const int64_t size = owner_.options_.history_size;
    BACKTAPE_ASSIGN_OR_RETURN(count_, owner_.count_.Read().Item<int64_t>());
    if (count_ < 0 || count_ > std::numeric_limits<int64_t>::max() / 2) {
      return InvalidArgument("Lbfgs: the state's \"count\" is ", count_, ", which is out of range");
    }
    for (int64_t k = std::max<int64_t>(count_ - size, 0); k < count_; ++k) {
      const Tensor position = owner_.position_changes_[k % size];
      const Tensor gradient = owner_.gradient_changes_[k % size];
      history_.push_back({position, gradient, Dot(position, gradient)});
    }
    return absl::OkStatus();
  }

  absl::Status StoreHistory() {
    for (int64_t age = 1; age <= std::min<int64_t>(num_new_, std::ssize(history_)); ++age) {
      const Change& change = history_[history_.size() - age];
      const int64_t slot = (count_ - age) % owner_.options_.history_size;
      BACKTAPE_RETURN_IF_ERROR(Replace(owner_.position_changes_[slot], change.position));
      BACKTAPE_RETURN_IF_ERROR(Replace(owner_.gradient_changes_[slot], change.gradient));
    }
    return Replace(owner_.count_, count_);
  }

  absl::Status Remember(const LinePoint& from, const LinePoint& to) {
    Change change{to.position - from.position, to.gradient - from.gradient};
    change.curvature = Dot(change.position, change.gradient);
    const Tensor sizes = EuclideanNorm(change.position) * EuclideanNorm(change.gradient);
    BACKTAPE_ASSIGN_OR_RETURN(const bool is_useful,
                              (change.curvature > kLeastCosine * sizes).Item<bool>());
    if (!is_useful) return absl::OkStatus();
    if (std::ssize(history_) == owner_.options_.history_size) history_.pop_front();
    history_.push_back(std::move(change));
    ++count_;
    ++num_new_;
    return absl::OkStatus();
  }

  // With no history there is no scale to go by, and the direction has length 1.
  Tensor Downhill() const { return -here_.gradient / EuclideanNorm(here_.gradient); }

  // Minus the gradient times the inverse Hessian that the history implies, by the two-loop
  // recursion.
  Tensor Direction() const {
    if (history_.empty()) return Downhill();
    Tensor direction = -here_.gradient;
    std::vector<Tensor> weights(history_.size());
    for (size_t i = history_.size(); i-- > 0;) {
      weights[i] = Dot(history_[i].position, direction) / history_[i].curvature;
      direction -= weights[i] * history_[i].gradient;
    }
    const Change& newest = history_.back();
    direction *= newest.curvature / Dot(newest.gradient, newest.gradient);
    for (size_t i = 0; i < history_.size(); ++i) {
      const Change& change = history_[i];
      direction +=
          (weights[i] - Dot(change.gradient, direction) / change.curvature) * change.position;
    }
    return direction;
  }

  absl::StatusOr<LinePoint> StartOfLine(const Tensor& direction) const {
    LinePoint start = here_;
    start.step = 0;
    BACKTAPE_ASSIGN_OR_RETURN(start.slope, Dot(start.gradient, direction).Item<double>());
    return start;
  }

  static bool SlopesDown(const LinePoint& start) {
    return std::isfinite(start.slope) && start.slope < 0;
  }

  absl::StatusOr<LinePoint> PointOnLine(const Tensor& direction, double step) {
    BACKTAPE_RETURN_IF_ERROR(MoveTo(here_.position + step * direction));
    absl::StatusOr<LinePoint> point = Evaluate();
    if (IsFailedFactorization(point.status())) {
      return LinePoint{.step = step, .loss = std::numeric_limits<double>::infinity()};
    }
    BACKTAPE_RETURN_IF_ERROR(point.status());
    point->step = step;
    BACKTAPE_ASSIGN_OR_RETURN(point->slope, Dot(point->gradient, direction).Item<double>());
    return point;
  }

  // Gives a point whose step is 0 if it finds no lower one.
  absl::StatusOr<LinePoint> SearchByLoss(const Tensor& direction) {
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint start, StartOfLine(direction));
    if (!SlopesDown(start)) return start;
    const auto evaluate = [&](double step) { return PointOnLine(direction, step); };
    return internal::SearchLine(evaluate, start, NoiseOfLoss());
  }

  // Likewise for a point where the line is flatter, and the loss is at most `ceiling`. In place of
  // the loss, the search gets the change that the trapezoid rule makes of the slopes.
  absl::StatusOr<LinePoint> SearchBySlope(const Tensor& direction, double ceiling) {
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint start, StartOfLine(direction));
    if (!SlopesDown(start)) return start;
    start.loss = 0;
    double last_step = 0;
    double last_loss = 0;
    const auto evaluate = [&](double step) -> absl::StatusOr<LinePoint> {
      BACKTAPE_ASSIGN_OR_RETURN(LinePoint point, PointOnLine(direction, step));
      last_step = step;
      last_loss = point.loss;
      point.loss = std::isfinite(last_loss) && last_loss <= ceiling
                       ? step * (start.slope + point.slope) / 2
                       : std::numeric_limits<double>::infinity();
      return point;
    };
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint found, internal::SearchLine(evaluate, start, /*noise=*/0));
    if (found.step != last_step || !internal::HasFlattened(found, start)) return start;
    found.loss = last_loss;
    return found;
  }

  absl::Status MoveTo(const Tensor& position) const {
    const std::vector<Variable>& variables = owner_.distinct_;
    std::vector<int64_t> sizes(variables.size());
    std::ranges::transform(variables, sizes.begin(), &Variable::num_elements);
    std::vector<Tensor> parts = internal::WholeList(SplitV(position, sizes));
    for (size_t i = 0; i < parts.size(); ++i) {
      // Its gradient counts as zero, but the history may be from before it was frozen.
      if (variables[i].frozen()) continue;
      BACKTAPE_RETURN_IF_ERROR(variables[i].Assign(
          Cast(Reshape(std::move(parts[i]), variables[i].shape()), variables[i].dtype())));
    }
    return absl::OkStatus();
  }

  // At the variables' values, which rounding to their dtypes may have moved off the line.
  absl::StatusOr<LinePoint> Evaluate() {
    const std::vector<Variable>& variables = owner_.distinct_;
    ++result_.evaluations;
    GradientTape tape({.watch_variables = false, .registry = owner_.options_.registry});
    for (const Variable& variable : variables) {
      if (!variable.frozen()) tape.Watch(variable);
    }
    const Tensor loss = loss_();
    if (!loss.is_null()) BACKTAPE_RETURN_IF_ERROR(loss.status());
    if (loss.num_elements() != 1 || !kFloatTypes.Contains(loss.dtype())) {
      return InvalidArgument("Lbfgs: the loss is ",
                             loss.ok() ? loss.handle()->TypeString() : "null",
                             ", but must be a floating-point scalar");
    }
    loss_epsilon_ = loss.dtype() == DType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                                    : std::numeric_limits<double>::epsilon();
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> gradients, GradientsOf(tape, loss));
    LinePoint point{.position = Flatten({variables.begin(), variables.end()}),
                    .gradient = Flatten(std::move(gradients))};
    BACKTAPE_ASSIGN_OR_RETURN(point.loss, Cast(loss, DType::kFloat64).Item<double>());
    return point;
  }

  absl::StatusOr<std::vector<Tensor>> GradientsOf(GradientTape& tape, const Tensor& loss) const {
    const std::vector<Variable>& variables = owner_.distinct_;
    // Away from the start, the loss may be a constant, such as infinity outside its domain.
    if (result_.evaluations > 1) {
      return tape.Gradient(loss, variables, {.unconnected = UnconnectedGradients::kZero});
    }
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> gradients, tape.Gradient(loss, variables));
    if (std::ranges::all_of(gradients, &Tensor::is_null)) {
      return InvalidArgument(
          "Lbfgs: the loss has no gradient for any variable; compute it from them inside the "
          "function that the step calls");
    }
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].is_null()) gradients[i] = ZerosLike(variables[i]);
    }
    return gradients;
  }

  static absl::StatusOr<double> Steepness(const LinePoint& point) {
    return Maximum(Max(Abs(point.gradient)), 0).Item<double>();
  }

  const Lbfgs& owner_;
  const std::function<Tensor()>& loss_;
  std::vector<std::pair<Variable, Tensor>> saved_;
  // Oldest first. The last `num_new_` changes are not stored yet.
  std::deque<Change> history_;
  int64_t count_ = 0;
  int64_t num_new_ = 0;
  // The point that the iterations have reached, and the largest element of its gradient.
  LinePoint here_;
  double steepness_ = 0;
  double loss_epsilon_ = 0;
  LbfgsResult result_;
};

Lbfgs::Lbfgs(std::vector<Variable> variables, const LbfgsOptions& options)
    : variables_(std::move(variables)), options_(options) {
  status_ = internal::CatchOutOfMemory([&] { return MakeHistory(); });
}

absl::Status Lbfgs::MakeHistory() {
  BACKTAPE_RETURN_IF_ERROR(CheckOptions(options_));
  BACKTAPE_RETURN_IF_ERROR(CheckVariables(variables_));
  distinct_ = internal::DistinctVariables(variables_);
  int64_t size = 0;
  for (const Variable& variable : distinct_) size += variable.num_elements();

  const DeviceScope beside(variables_[0].device());
  // The slots share this until they are filled.
  const Tensor zeros = Zeros({size}, DType::kFloat64);
  for (std::vector<Variable>* slots : {&position_changes_, &gradient_changes_}) {
    for (int64_t i = 0; i < options_.history_size; ++i) {
      BACKTAPE_RETURN_IF_ERROR(slots->emplace_back(zeros, /*trainable=*/false).status());
    }
  }
  count_ = Variable(Constant(int64_t{0}));
  return count_.status();
}

absl::StatusOr<LbfgsResult> Lbfgs::Step(const std::function<Tensor()>& loss) {
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<LbfgsResult> {
    BACKTAPE_RETURN_IF_ERROR(status_);
    if (!loss) return InvalidArgument("Lbfgs: `loss` is null");
    Descent descent(*this, loss);
    absl::StatusOr<LbfgsResult> result = internal::CatchOutOfMemory([&] { return descent.Run(); });
    if (!result.ok()) return descent.Undo(result.status());
    return result;
  });
}

NamedVariables Lbfgs::State() const {
  if (!status_.ok()) return {{"count", Variable(Tensor(status_))}};
  NamedVariables state = {{"count", count_}};
  for (size_t i = 0; i < position_changes_.size(); ++i) {
    state.push_back({absl::StrCat("position_change.", i), position_changes_[i]});
    state.push_back({absl::StrCat("gradient_change.", i), gradient_changes_[i]});
  }
  for (size_t i = 0; i < distinct_.size(); ++i) {
    state.push_back({absl::StrCat("variable.", i), distinct_[i]});
  }
  return state;
}

}  // namespace backtape
