#include "c/nn/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/autodiff/devices.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/nn/distinct_variables.h"
#include "c/nn/line_search.h"
#include "c/ops/array_ops.h"
#include "c/ops/device_scope.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/whole_list.h"

namespace backtape {
namespace {

using internal::InvalidArgument;
using internal::LinePoint;

constexpr int64_t kMaxHistorySize = 10'000;

// A pair of changes whose cosine is below this says nothing reliable about the curvature.
constexpr double kLeastCosine = 1e-10;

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
    BACKTAPE_ASSIGN_OR_RETURN(LinePoint here, Evaluate());
    BACKTAPE_ASSIGN_OR_RETURN(double steepness, Steepness(here));
    if (!std::isfinite(here.loss) || !std::isfinite(steepness)) {
      return InvalidArgument("Lbfgs: the loss is ", here.loss, " and its gradient reaches ",
                             steepness, ", but both must be finite at the start");
    }
    const LbfgsOptions& options = owner_.options_;
    bool stuck = false;
    while (!stuck && steepness > options.gradient_tolerance &&
           result_.iterations < options.max_iterations) {
      BACKTAPE_ASSIGN_OR_RETURN(LinePoint next, Search(here));
      if (next.step == 0) {
        // The history may be what misleads it, so the gradient alone gets a try.
        stuck = history_.empty();
        history_.clear();
        count_ = num_new_ = 0;
        continue;
      }
      BACKTAPE_RETURN_IF_ERROR(Remember(here, next));
      here = std::move(next);
      BACKTAPE_ASSIGN_OR_RETURN(steepness, Steepness(here));
      ++result_.iterations;
    }
    BACKTAPE_RETURN_IF_ERROR(MoveTo(here.position));
    BACKTAPE_RETURN_IF_ERROR(StoreHistory());
    result_.loss = here.loss;
    result_.converged = stuck || steepness <= options.gradient_tolerance;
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

  // Minus the gradient times the inverse Hessian that the history implies, by the two-loop
  // recursion. With no history there is no scale to go by, and the direction has length 1.
  Tensor Direction(const Tensor& gradient) const {
    Tensor direction = -gradient;
    if (history_.empty()) return direction / EuclideanNorm(gradient);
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

  // Gives a point whose step is 0 if it finds no lower one.
  absl::StatusOr<LinePoint> Search(LinePoint start) {
    const Tensor direction = Direction(start.gradient);
    start.step = 0;
    BACKTAPE_ASSIGN_OR_RETURN(start.slope, Dot(start.gradient, direction).Item<double>());
    if (!std::isfinite(start.slope) || start.slope >= 0) return start;
    const auto evaluate = [&](double step) -> absl::StatusOr<LinePoint> {
      BACKTAPE_RETURN_IF_ERROR(MoveTo(start.position + step * direction));
      BACKTAPE_ASSIGN_OR_RETURN(LinePoint point, Evaluate());
      point.step = step;
      BACKTAPE_ASSIGN_OR_RETURN(point.slope, Dot(point.gradient, direction).Item<double>());
      return point;
    };
    return internal::SearchLine(evaluate, start, /*first_step=*/1);
  }

  absl::Status MoveTo(const Tensor& position) const {
    const std::vector<Variable>& variables = owner_.distinct_;
    std::vector<int64_t> sizes(variables.size());
    std::ranges::transform(variables, sizes.begin(), &Variable::num_elements);
    std::vector<Tensor> parts = internal::WholeList(SplitV(position, sizes));
    for (size_t i = 0; i < parts.size(); ++i) {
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
    tape.Watch(variables);
    const Tensor loss = loss_();
    if (!loss.is_null()) BACKTAPE_RETURN_IF_ERROR(loss.status());
    if (loss.num_elements() != 1 || !kFloatTypes.Contains(loss.dtype())) {
      return InvalidArgument("Lbfgs: the loss is ",
                             loss.ok() ? loss.handle()->TypeString() : "null",
                             ", but must be a floating-point scalar");
    }
    BACKTAPE_ASSIGN_OR_RETURN(
        std::vector<Tensor> gradients,
        tape.Gradient(loss, variables, {.unconnected = UnconnectedGradients::kZero}));
    LinePoint point{.position = Flatten({variables.begin(), variables.end()}),
                    .gradient = Flatten(std::move(gradients))};
    BACKTAPE_ASSIGN_OR_RETURN(point.loss, Cast(loss, DType::kFloat64).Item<double>());
    return point;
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
