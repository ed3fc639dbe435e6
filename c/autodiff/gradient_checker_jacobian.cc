#include "c/autodiff/gradient_checker_jacobian.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "c/autodiff/gradient_checker_values.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/runtime/variable.h"

namespace backtape::internal::gradient_check {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Precision {
  double epsilon;
  // As a fraction of the scale on which the function varies. A power of two.
  double step;
  double tolerance;
};
constexpr Precision kSingle = {std::numeric_limits<float>::epsilon(), 0x1p-7, 1e-3};
constexpr Precision kDouble = {std::numeric_limits<double>::epsilon(), 0x1p-16, 1e-7};

bool IsVariable(const Tensor& tensor) { return tensor.handle()->kind() == HandleKind::kVariable; }

// Calls `body(input)`, where `input` holds `values` and stands for `original`. If that is a
// variable, it is the very same one, which gets its own value back afterwards.
template <typename Body>
absl::Status WithInputAt(const Tensor& original, const Values& values, const Body& body) {
  const Tensor moved = WithValues(original, values);
  if (!IsVariable(original)) return body(moved);
  const Variable variable = VariableOf(original);
  const Tensor saved = variable.Read();
  BACKTAPE_RETURN_IF_ERROR(saved.status());
  BACKTAPE_RETURN_IF_ERROR(variable.Assign(moved));
  absl::Status status = CatchOutOfMemory([&] { return body(original); });
  status.Update(variable.Assign(saved));
  return status;
}

// How many times its allowed error an element is off.
double Excess(double analytic, double numeric, double allowed_error) {
  const double error = std::abs(analytic - numeric);
  if (!std::isfinite(error) || !std::isfinite(allowed_error)) return kInfinity;
  return error == 0 ? 0 : error / allowed_error;
}

// Compares one function's Jacobian, which has a row per element of the floating outputs and a
// column per element of the watched inputs.
class JacobianCheck {
 public:
  JacobianCheck(const Function& function, std::vector<Tensor> inputs, std::vector<size_t> watched,
                const GradientCheckOptions& options, double least_magnitude)
      : function_(function),
        inputs_(std::move(inputs)),
        watched_(std::move(watched)),
        options_(options),
        least_magnitude_(least_magnitude) {}

  absl::Status Run(int order, GradientCheckReport& report) {
    for (size_t i : watched_) {
      Values values;
      BACKTAPE_RETURN_IF_ERROR(AppendValues(inputs_[i], values));
      // A tensor of its own tells this input from any other use of the same tensor.
      if (!IsVariable(inputs_[i])) inputs_[i] = WithValues(inputs_[i], values);
      point_.insert(point_.end(), values.begin(), values.end());
    }
    BACKTAPE_RETURN_IF_ERROR(Differentiate());
    BACKTAPE_RETURN_IF_ERROR(EstimateMagnitudes());
    size_t column = 0;
    for (size_t input : watched_) {
      for (int64_t offset = 0; offset < NumValues(inputs_[input]); ++offset, ++column) {
        BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Slope> slopes, Slopes(input, offset, column));
        CompareColumn(order, input, offset, column, slopes, report);
      }
    }
    return absl::OkStatus();
  }

  const std::vector<Tensor>& outputs() const { return outputs_; }
  double least_magnitude() const { return least_magnitude_; }

 private:
  // A derivative from differences.
  struct Slope {
    double value = std::numeric_limits<double>::quiet_NaN();
    double rounding_error = 0;
    // Only chooses between steps. To allow for it would let any gradient pass at a kink.
    double doubt = kInfinity;
  };

  absl::Status Differentiate() {
    GradientTape tape(
        {.persistent = true, .watch_variables = false, .registry = options_.registry});
    const std::vector<Tensor> sources = Pick(inputs_, watched_);
    tape.Watch(sources);
    BACKTAPE_ASSIGN_OR_RETURN(outputs_, Call(function_, inputs_));
    tape.Stop();
    floating_ = FloatingPositions(outputs_);
    if (floating_.empty()) return InvalidArgument(kName, "no output is floating");
    const std::vector<Tensor> targets = Pick(outputs_, floating_);
    if (std::ranges::any_of(sources, IsSingle) || std::ranges::any_of(targets, IsSingle)) {
      precision_ = kSingle;
    }
    for (size_t target = 0; target < targets.size(); ++target) {
      for (int64_t offset = 0; offset < NumValues(targets[target]); ++offset) {
        BACKTAPE_RETURN_IF_ERROR(AppendRow(tape, targets, sources, target, offset));
      }
    }
    // Without rows there is still a backward pass that must not fail.
    return analytic_.empty() ? tape.Gradient(targets, sources).status() : absl::OkStatus();
  }

  // Rows take turns with their weights, which are never 1, and with the two ways to say zero for
  // other targets, so that a rule that is right for only some upstream gradients shows.
  absl::Status AppendRow(GradientTape& tape, const std::vector<Tensor>& targets,
                         const std::vector<Tensor>& sources, size_t target, int64_t offset) {
    const bool is_even = offset % 2 == 0;
    const double weight = is_even ? -2 : 0.5;
    Values one_hot(NumValues(targets[target]));
    one_hot[offset] = weight;
    GradientOptions upstream;
    for (const Tensor& other : targets) {
      upstream.output_gradients.push_back(is_even ? Zeroed(other) : Tensor());
    }
    upstream.output_gradients[target] = WithValues(targets[target], one_hot);
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> gradients,
                              tape.Gradient(targets, sources, upstream));
    Values& row = analytic_.emplace_back();
    for (size_t i = 0; i < sources.size(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(
          AppendValues(gradients[i].is_null() ? Zeroed(sources[i]) : gradients[i], row));
    }
    for (double& derivative : row) derivative /= weight;
    return absl::OkStatus();
  }

  // An output's rounding error follows the terms that it is made of, which may cancel. The inputs
  // times their derivatives stand for those. Constants such as the 1 of 1 - tanh(x) do not show
  // there, so each magnitude is also at least 1, unless all are smaller.
  absl::Status EstimateMagnitudes() {
    BACKTAPE_ASSIGN_OR_RETURN(magnitudes_, Flatten(outputs_));
    for (size_t row = 0; row < analytic_.size(); ++row) {
      double& magnitude = magnitudes_[row];
      magnitude = std::abs(magnitude);
      for (size_t column = 0; column < point_.size(); ++column) {
        const double term = std::abs(point_[column] * analytic_[row][column]);
        if (std::isfinite(term)) magnitude += term;
      }
      least_magnitude_ = std::max(least_magnitude_, std::min(magnitude, 1.0));
    }
    for (double& magnitude : magnitudes_) magnitude = std::max(magnitude, least_magnitude_);
    return absl::OkStatus();
  }

  absl::StatusOr<Values> Flatten(const std::vector<Tensor>& outputs) const {
    const auto same_type = [](const Tensor& a, const Tensor& b) {
      return a.dtype() == b.dtype() && a.shape() == b.shape();
    };
    if (!std::ranges::equal(outputs, outputs_, same_type)) {
      return InvalidArgument(kName, "the outputs' number, dtypes or shapes vary between calls");
    }
    Values values;
    for (size_t i : floating_) BACKTAPE_RETURN_IF_ERROR(AppendValues(outputs[i], values));
    return values;
  }

  // A function may vary on the scale of its argument, as log does, or on that of 1, as exp does.
  // Each row takes the step that leaves less doubt.
  absl::StatusOr<std::vector<Slope>> Slopes(size_t input, int64_t offset, size_t column) const {
    const double x = point_[column];
    const double scale = std::isnormal(x) ? std::ldexp(1.0, std::ilogb(x)) : 1;
    std::vector<Slope> slopes(analytic_.size());
    BACKTAPE_RETURN_IF_ERROR(Refine(input, offset, column, scale * precision_.step, slopes));
    if (scale != 1 && precision_.step >= scale * precision_.epsilon) {
      BACKTAPE_RETURN_IF_ERROR(Refine(input, offset, column, precision_.step, slopes));
    }
    return slopes;
  }

  // Central differences over `step` and twice that, combined so that their errors of second order
  // cancel. They divide by the distances between the points as the input's dtype stores them.
  absl::Status Refine(size_t input, int64_t offset, size_t column, double step,
                      std::vector<Slope>& slopes) const {
    constexpr std::array<double, 4> kMultiples = {1, -1, 2, -2};
    const double x = point_[column];
    const double* first = &point_[column - offset];
    Values moved(first, first + NumValues(inputs_[input]));
    std::vector<Tensor> inputs = inputs_;
    std::array<double, 4> shifts = {};
    std::array<Values, 4> f;
    for (size_t k = 0; k < kMultiples.size(); ++k) {
      moved[offset] = x + kMultiples[k] * step;
      if (IsSingle(inputs_[input])) {
        moved[offset] = static_cast<float>(moved[offset]);
      }
      // No step moves an infinite input, such as a masked logit, so its derivatives are 0.
      shifts[k] = std::isinf(x) ? kMultiples[k] * step : moved[offset] - x;
      const auto evaluate = [&](const Tensor& moved_input) -> absl::Status {
        inputs[input] = moved_input;
        BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, Call(function_, inputs));
        BACKTAPE_ASSIGN_OR_RETURN(f[k], Flatten(outputs));
        return absl::OkStatus();
      };
      BACKTAPE_RETURN_IF_ERROR(WithInputAt(inputs_[input], moved, evaluate));
    }
    // Each value may be off by two epsilons, and their weights add up to 1.5 / step.
    const double relative_rounding = 3 * precision_.epsilon / step;
    for (size_t row = 0; row < slopes.size(); ++row) {
      const double near = (f[0][row] - f[1][row]) / (shifts[0] - shifts[1]);
      const double far = (f[2][row] - f[3][row]) / (shifts[2] - shifts[3]);
      const double rounding_error =
          relative_rounding *
          std::max({magnitudes_[row], std::abs(f[2][row]), std::abs(f[3][row])});
      const double doubt = std::abs(near - far) + rounding_error;
      if (doubt < slopes[row].doubt) slopes[row] = {near + (near - far) / 3, rounding_error, doubt};
    }
    return absl::OkStatus();
  }

  void CompareColumn(int order, size_t input, int64_t input_offset, size_t column,
                     const std::vector<Slope>& slopes, GradientCheckReport& report) const {
    const double tolerance = options_.tolerance.value_or(precision_.tolerance);
    GradientCheckReport::Element& worst = report.worst;
    size_t row = 0;
    for (size_t output : floating_) {
      for (int64_t offset = 0; offset < NumValues(outputs_[output]); ++offset, ++row) {
        const double analytic = analytic_[row][column];
        const double numeric = slopes[row].value;
        const double allowed_error = tolerance * std::abs(numeric) + slopes[row].rounding_error;
        const double excess = Excess(analytic, numeric, allowed_error);
        if (excess > 1) report.passed = false;
        if (report.num_compared++ > 0 &&
            excess <= Excess(worst.analytic, worst.numeric, worst.allowed_error)) {
          continue;
        }
        worst = {.order = order,
                 .input = input,
                 .output = output,
                 .input_index = Coordinates(inputs_[input], input_offset),
                 .output_index = Coordinates(outputs_[output], offset),
                 .analytic = analytic,
                 .numeric = numeric,
                 .allowed_error = allowed_error,
                 .input_is_imag = input_offset % PartsPerElement(inputs_[input].dtype()) == 1,
                 .output_is_imag = offset % PartsPerElement(outputs_[output].dtype()) == 1};
      }
    }
  }

  const Function& function_;
  std::vector<Tensor> inputs_;
  const std::vector<size_t> watched_;
  const GradientCheckOptions& options_;
  double least_magnitude_;
  Precision precision_ = kDouble;
  std::vector<Tensor> outputs_;
  // The positions of the floating outputs.
  std::vector<size_t> floating_;
  // By column.
  Values point_;
  // By row.
  std::vector<Values> analytic_;
  Values magnitudes_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> Call(const Function& function,
                                         absl::Span<const Tensor> inputs) {
  std::vector<Tensor> outputs = function(inputs);
  for (const Tensor& output : outputs) BACKTAPE_RETURN_IF_ERROR(output.status());
  return outputs;
}

absl::StatusOr<CheckedFunction> CheckJacobian(const Function& function, std::vector<Tensor> inputs,
                                              std::vector<size_t> watched,
                                              const GradientCheckOptions& options,
                                              double least_magnitude, int order,
                                              GradientCheckReport& report) {
  JacobianCheck check(function, std::move(inputs), std::move(watched), options, least_magnitude);
  BACKTAPE_RETURN_IF_ERROR(check.Run(order, report));
  return CheckedFunction{check.outputs(), check.least_magnitude()};
}

}  // namespace backtape::internal::gradient_check
