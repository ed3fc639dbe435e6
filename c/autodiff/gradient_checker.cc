#include "c/autodiff/gradient_checker.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/kernels/gpu/gpu_options.h"
#include "c/runtime/variable.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

using internal::InvalidArgument;
using internal::PartsPerElement;
using Function = std::function<std::vector<Tensor>(absl::Span<const Tensor>)>;
using Values = std::vector<double>;

constexpr char kName[] = "CheckGradients: ";
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Precision {
  double epsilon;
  // As a fraction of the scale on which the function varies. A power of two.
  double step;
  double tolerance;
};
constexpr Precision kSingle = {std::numeric_limits<float>::epsilon(), 0x1p-7, 1e-3};
constexpr Precision kDouble = {std::numeric_limits<double>::epsilon(), 0x1p-16, 1e-7};

// The tensors are floating. Their values are real numbers, of which a complex element has two.
bool IsSingle(const Tensor& tensor) {
  return internal::PartDType(tensor.dtype()) == DType::kFloat32;
}
int64_t NumValues(const Tensor& tensor) {
  return tensor.num_elements() * PartsPerElement(tensor.dtype());
}

template <typename Part>
absl::Status AppendParts(const Tensor& tensor, Values& values) {
  BACKTAPE_RETURN_IF_ERROR(tensor.status());
  std::vector<Part> parts(NumValues(tensor));
  BACKTAPE_RETURN_IF_ERROR(tensor.handle()->CopyToHost(parts.data()));
  values.insert(values.end(), parts.begin(), parts.end());
  return absl::OkStatus();
}

absl::Status AppendValues(const Tensor& tensor, Values& values) {
  return IsSingle(tensor) ? AppendParts<float>(tensor, values)
                          : AppendParts<double>(tensor, values);
}

Tensor WithValues(const Tensor& like, const Values& values) {
  const DeviceScope beside(like.device());
  const auto from_parts = [&]<typename Part>(const std::vector<Part>& parts) {
    return Tensor::FromBytes(like.dtype(), like.shape(), parts.data(), parts.size() * sizeof(Part));
  };
  return IsSingle(like) ? from_parts(std::vector<float>(values.begin(), values.end()))
                        : from_parts(values);
}

Tensor Zeroed(const Tensor& like) { return WithValues(like, Values(NumValues(like))); }

bool IsVariable(const Tensor& tensor) {
  return tensor.handle()->kind() == internal::HandleKind::kVariable;
}

// Calls `body(input)`, where `input` holds `values` and stands for `original`. If that is a
// variable, it is the very same one, which gets its own value back afterwards.
template <typename Body>
absl::Status WithInputAt(const Tensor& original, const Values& values, const Body& body) {
  const Tensor moved = WithValues(original, values);
  if (!IsVariable(original)) return body(moved);
  const Variable variable = internal::VariableOf(original);
  const Tensor saved = variable.Read();
  BACKTAPE_RETURN_IF_ERROR(saved.status());
  BACKTAPE_RETURN_IF_ERROR(variable.Assign(moved));
  absl::Status status = internal::CatchOutOfMemory([&] { return body(original); });
  status.Update(variable.Assign(saved));
  return status;
}

std::vector<int64_t> Coordinates(const Tensor& tensor, int64_t value_offset) {
  const Shape& shape = tensor.shape();
  int64_t offset = value_offset / PartsPerElement(tensor.dtype());
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    index[axis] = offset % shape[axis];
  }
  return index;
}

std::vector<size_t> FloatingPositions(absl::Span<const Tensor> tensors) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (IsDifferentiable(tensors[i].dtype())) positions.push_back(i);
  }
  return positions;
}

std::vector<Tensor> Pick(absl::Span<const Tensor> tensors, const std::vector<size_t>& positions) {
  std::vector<Tensor> picked;
  picked.reserve(positions.size());
  for (size_t i : positions) picked.push_back(tensors[i]);
  return picked;
}

absl::StatusOr<std::vector<Tensor>> Call(const Function& function,
                                         absl::Span<const Tensor> inputs) {
  std::vector<Tensor> outputs = function(inputs);
  for (const Tensor& output : outputs) BACKTAPE_RETURN_IF_ERROR(output.status());
  return outputs;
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
  // `least_magnitude` is that of a function whose intermediate values this one shares, or 0.
  JacobianCheck(const Function& function, std::vector<Tensor> inputs, std::vector<size_t> watched,
                const GradientCheckOptions& options, double least_magnitude)
      : function_(function),
        inputs_(std::move(inputs)),
        watched_(std::move(watched)),
        options_(options),
        least_magnitude_(least_magnitude) {}

  // Adds to `report`, whose worst element it replaces with any that is worse.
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

// Holds the place of a gradient that does not exist. It is not floating, so no check looks at it.
Tensor Placeholder() { return internal::HostScalar(false); }

// Weights of both signs, none of them near 0 and no two alike.
Tensor UpstreamFor(const Tensor& output, int64_t& num_drawn) {
  if (!IsDifferentiable(output.dtype())) return Placeholder();
  constexpr double kGoldenRatio = 1.618033988749895;
  Values weights(NumValues(output));
  for (double& weight : weights) {
    weight = 0.5 + std::fmod(++num_drawn * kGoldenRatio, 1.0);
    if (num_drawn % 3 == 1) weight = -weight;
  }
  return WithValues(output, weights);
}

// Per input, the gradient of `function` for one upstream gradient per output.
absl::StatusOr<std::vector<Tensor>> Backward(const Function& function,
                                             absl::Span<const Tensor> inputs,
                                             absl::Span<const Tensor> upstream,
                                             const std::vector<size_t>& watched,
                                             const GradientRegistry* registry) {
  GradientTape tape({.watch_variables = false, .registry = registry});
  const std::vector<Tensor> sources = Pick(inputs, watched);
  tape.Watch(sources);
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, Call(function, inputs));
  BACKTAPE_ASSIGN_OR_RETURN(
      const std::vector<Tensor> gradients,
      tape.Gradient(Pick(outputs, FloatingPositions(outputs)), sources,
                    {.output_gradients = Pick(upstream, FloatingPositions(upstream))}));
  std::vector<Tensor> by_input(inputs.size(), Placeholder());
  for (size_t i = 0; i < watched.size(); ++i) {
    by_input[watched[i]] = gradients[i].is_null() ? Zeroed(sources[i]) : gradients[i];
  }
  return by_input;
}

absl::StatusOr<std::vector<size_t>> WatchedInputs(absl::Span<const Tensor> inputs,
                                                  std::vector<size_t> watched) {
  for (const Tensor& input : inputs) BACKTAPE_RETURN_IF_ERROR(input.status());
  if (watched.empty()) watched = FloatingPositions(inputs);
  if (watched.empty()) return InvalidArgument(kName, "no input is floating");
  for (size_t i : watched) {
    const std::string subject = absl::StrCat(kName, "`watched_inputs` holds ", i);
    if (i >= inputs.size()) {
      return InvalidArgument(subject, ", but there are ", inputs.size(), " inputs");
    }
    if (!IsDifferentiable(inputs[i].dtype())) {
      return InvalidArgument(subject, ", but that input is ", DTypeName(inputs[i].dtype()));
    }
    if (std::ranges::count(watched, i) > 1) return InvalidArgument(subject, " more than once");
  }
  return watched;
}

absl::StatusOr<GradientCheckReport> Check(const Function& function, absl::Span<const Tensor> inputs,
                                          const GradientCheckOptions& options) {
  if (!function) return InvalidArgument(kName, "`function` is empty");
  if (options.order != 1 && options.order != 2) {
    return InvalidArgument(kName, "`order` is ", options.order, ", but must be 1 or 2");
  }
  if (const double given = options.tolerance.value_or(0); !std::isfinite(given) || given < 0) {
    return InvalidArgument(kName, "`tolerance` is ", given, ", but must be finite and at least 0");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<size_t> watched,
                            WatchedInputs(inputs, options.watched_inputs));
  const internal::ExactFloat32Scope exact;
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  GradientCheckReport report = {.passed = true};
  JacobianCheck first(function, arguments, watched, options, 0);
  BACKTAPE_RETURN_IF_ERROR(first.Run(1, report));
  if (options.order == 1 || !report.passed) return report;

  std::vector<size_t> watched_arguments = watched;
  for (size_t i : FloatingPositions(first.outputs()))
    watched_arguments.push_back(inputs.size() + i);
  int64_t num_drawn = 0;
  for (const Tensor& output : first.outputs()) arguments.push_back(UpstreamFor(output, num_drawn));
  const Function gradient = [&](absl::Span<const Tensor> x) {
    absl::StatusOr<std::vector<Tensor>> gradients = Backward(
        function, x.first(inputs.size()), x.subspan(inputs.size()), watched, options.registry);
    return gradients.ok() ? *std::move(gradients) : std::vector{Tensor(gradients.status())};
  };
  JacobianCheck second(gradient, std::move(arguments), std::move(watched_arguments), options,
                       first.least_magnitude());
  BACKTAPE_RETURN_IF_ERROR(second.Run(2, report));
  return report;
}

}  // namespace

std::string GradientCheckReport::ToString() const {
  const char* verdict = passed ? "passed" : "failed";
  if (num_compared == 0) return absl::StrCat(verdict, ", with no elements to compare");
  const auto place = [](const std::vector<int64_t>& index, bool is_imag) {
    return absl::StrCat(IntList(index).ToString(), is_imag ? " (imaginary part)" : "");
  };
  return absl::StrFormat(
      "%s; the worst of %d elements is at order %d, %s %d at %s by input %d at %s: the tape gives "
      "%.12g and differences give %.12g, which may differ by %.3g%s",
      verdict, num_compared, worst.order, worst.order == 1 ? "output" : "the gradient of input",
      worst.output, place(worst.output_index, worst.output_is_imag), worst.input,
      place(worst.input_index, worst.input_is_imag), worst.analytic, worst.numeric,
      worst.allowed_error,
      worst.order == 1 ? "" : " (upstream gradients count as inputs after the function's own)");
}

std::ostream& operator<<(std::ostream& stream, const GradientCheckReport& report) {
  return stream << report.ToString();
}

absl::StatusOr<GradientCheckReport> CheckGradients(const Function& function,
                                                   absl::Span<const Tensor> inputs,
                                                   const GradientCheckOptions& options) {
  return internal::CatchOutOfMemory([&] { return Check(function, inputs, options); });
}

absl::StatusOr<GradientCheckReport> CheckGradients(
    const std::function<Tensor(absl::Span<const Tensor>)>& function,
    absl::Span<const Tensor> inputs, const GradientCheckOptions& options) {
  const auto as_list = [&](absl::Span<const Tensor> x) { return std::vector{function(x)}; };
  return CheckGradients(function ? Function(as_list) : Function(), inputs, options);
}

}  // namespace backtape
