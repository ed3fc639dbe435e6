#include "c/testing/stress/random_program.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/backtape.h"
#include "c/testing/rows/op_table.h"
#include "c/testing/suites/op_suites.h"

namespace backtape::internal::op_table {
namespace {

using Tensors = std::vector<Tensor>;

constexpr int kMostSteps = 8;
constexpr double kNudge = 1e-7;

struct Choice {
  Sample sample;
  std::vector<bool> is_moved;
};
struct UsableRow {
  const Row* row;
  std::vector<Choice> choices;
};

// The rows of the ops that can be traced, stay on their device and have a true gradient, with their
// samples for the gradient checker. An infinite result, such as the least of no elements, cannot be
// differenced.
std::vector<UsableRow> FindUsableRows() {
  const Targets targets = CpuTargets({InstructionSet::kBest}).value();
  std::vector<UsableRow> usable;
  for (const Row& row : AllRows()) {
    if (row.hides_gradient || !row.opt_out_reason.empty()) continue;
    const OpSchema& schema = targets[0].runtime->ops().Lookup(row.op).value()->schema();
    const bool has_computed_length = schema.creates && schema.shape_depends_on_values;
    const bool moves =
        std::ranges::count(schema.attributes, AttributeRole::kDevice, &AttributeDef::role) > 0;
    if (has_computed_length || moves) continue;
    std::vector<Choice> choices;
    const auto collect = [&](const Row& /*row*/, const Case& call, const Sample& sample,
                             Runtime& /*runtime*/, int64_t& /*num_compared*/) {
      Choice choice = {sample};
      bool is_double = true;
      bool is_finite = true;
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        const DType dtype = sample.inputs[i].dtype;
        choice.is_moved.push_back(IsDifferentiable(dtype) && !call.inputs[i].is_discrete);
        is_double &= !IsDifferentiable(dtype) || PartDType(dtype) == DType::kFloat64;
      }
      for (const Array& output : row.Expected(sample.inputs, sample.attributes)) {
        is_double &= PartDType(output.dtype) != DType::kFloat32;
        is_finite &= std::ranges::all_of(output.values, [](double x) { return std::isfinite(x); });
      }
      if (is_double && is_finite && !sample.op->takes_variables()) {
        choices.push_back(std::move(choice));
      }
      return std::string();
    };
    CheckDifferentiableSamples(row, targets, collect);
    if (!choices.empty()) usable.push_back({&row, std::move(choices)});
  }
  return usable;
}

// `value` in a shape that broadcasts to `shape`.
Tensor Fitted(const Tensor& value, const Shape& shape) {
  const int64_t count = value.num_elements();
  if (BroadcastsTo(value.shape(), shape)) return value;
  if (count == Count(shape)) return Reshape(value, shape);
  if (count == 0) return Sum(value);
  std::vector<int64_t> indices(Count(shape));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = (count - 1) * (i + 1) % count;
  return GatherV2(Reshape(value, {count}), Constant(indices, shape));
}

// Uneven weights, so that an element in the wrong place shows.
Tensor Weighted(const Tensor& value) {
  double count = 0;
  const auto weight = [&](const IntList& /*index*/) { return std::cos(++count); };
  return Sum(value * ToTensor(Generate(DType::kFloat64, value.shape(), weight)));
}

double Magnitude(const Tensor& value) { return Max(Abs(value)).Item<double>().value_or(0); }

// The floating tensors among `tensors`, with each complex one as two. Errors are kept.
Tensors RealParts(const absl::StatusOr<Tensors>& tensors) {
  if (!tensors.ok()) return {Tensor(tensors.status())};
  Tensors parts;
  for (const Tensor& tensor : *tensors) {
    if (IsComplex(tensor.dtype())) {
      parts.insert(parts.end(), {Real(tensor), Imag(tensor)});
    } else if (!tensor.ok() || IsDifferentiable(tensor.dtype())) {
      parts.push_back(tensor);
    }
  }
  return parts;
}

}  // namespace

RandomProgram::RandomProgram(uint32_t seed) {
  static const auto& usable = *new std::vector(FindUsableRows());
  std::mt19937 random(seed);
  const auto below = [&](size_t count) { return random() % count; };
  const auto draw = [&](const IntList& /*index*/) {
    return static_cast<double>(below(2001)) / 1000 - 1;
  };
  const Shape shapes[] = {{}, {3}, {2, 1}, {2, 3}, {1, 2, 2}, {0, 3}};
  inputs_ = {Generate(DType::kFloat64, shapes[below(5)], draw),
             Generate(DType::kFloat64, shapes[below(6)], draw)};
  nominal_ = inputs_;

  Tensors values = ToTensors(inputs_);
  // The same values from inputs that are a little off, which show how fast each one moves.
  Tensors nearby;
  for (const Array& input : inputs_) {
    const Tensor direction = ToTensor(Generate(DType::kFloat64, input.shape, draw));
    nearby.push_back(ToTensor(input) + direction * kNudge);
    scales_.push_back(1);
  }
  for (size_t left = 2 + below(kMostSteps - 1); left > 0; --left) {
    const UsableRow& row = usable[below(usable.size())];
    const Choice& choice = row.choices[below(row.choices.size())];
    Step step = {row.row, &choice.sample, {}, below(4) == 0};
    for (const bool is_moved : choice.is_moved) {
      // Later values are the likelier, which makes chains long.
      const size_t source = std::max(below(values.size()), below(values.size()));
      step.sources.push_back(is_moved ? static_cast<int>(source) : -1);
    }
    const Tensors results = Run(step, values);
    const Tensors nearby_results = Run(step, nearby);
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& value = values.emplace_back(results[i]);
      const Tensor slope = (nearby.emplace_back(nearby_results.at(i)) - value) / kNudge;
      nominal_.push_back({DType::kFloat64, value.shape(),
                          value.ToVector<double>().value_or(std::vector<double>(1))});
      scales_.push_back(std::max({1.0, Magnitude(value), Magnitude(slope)}));
    }
    steps_.push_back(std::move(step));
  }
}

Tensor RandomProgram::operator()(absl::Span<const Tensor> inputs) const {
  Tensors values(inputs.begin(), inputs.end());
  for (const Step& step : steps_) {
    for (const Tensor& value : Run(step, values)) {
      if (!value.ok()) return value;
      values.push_back(value);
    }
  }
  Tensors terms;
  for (size_t i = 0; i < values.size(); ++i) terms.push_back(Weighted(Displacement(i, values[i])));
  return Exp(AddN(terms));
}

std::string RandomProgram::ToString() const {
  std::string text;
  for (const Step& step : steps_) {
    absl::StrAppend(&text, step.differentiates ? "the gradient of " : "", step.sample->ToString(),
                    " from ", absl::StrJoin(step.sources, ", "), "\n");
  }
  return text;
}

Tensors RandomProgram::Run(const Step& step, const Tensors& values) const {
  Tensors inputs = ToTensors(step.sample->inputs);
  Tensors moved;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int source = step.sources[i];
    if (source < 0) continue;
    const Tensor shift = Fitted(Displacement(source, values[source]), inputs[i].shape());
    inputs[i] += IsComplex(inputs[i].dtype()) ? Complex(shift, shift * -0.5) : shift;
    moved.push_back(inputs[i]);
  }
  const auto outputs = [&] {
    if (step.row->checked_through != nullptr) inputs[0] = step.row->checked_through(inputs[0]);
    return RealParts(Execute(*step.sample, std::move(inputs)));
  };
  if (!step.differentiates) {
    // The op may then work in place.
    moved.clear();
    return outputs();
  }
  GradientTape tape;
  tape.Watch(moved);
  Tensors targets = outputs();
  std::ranges::transform(targets, targets.begin(), Weighted);
  return RealParts(tape.Gradient(targets, moved, {.unconnected = UnconnectedGradients::kZero}));
}

Tensor RandomProgram::Displacement(size_t index, const Tensor& value) const {
  return (value - ToTensor(nominal_[index])) / scales_[index];
}

}  // namespace backtape::internal::op_table
