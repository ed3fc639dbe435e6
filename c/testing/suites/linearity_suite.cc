#include "c/testing/suites/linearity_suite.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/status_macros.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {
namespace {

using Positions = std::vector<size_t>;

constexpr int64_t kMostElementsOfAClaim = 256;
// One is negative, and they do not add up to 1, so neither a kink at 0 nor an offset passes.
constexpr double kAlpha = -2.5;
constexpr double kBeta = 0.75;
// Clipping shows only at large values, and a dead zone only at small ones.
constexpr double kSizes[] = {1e-4, 1, 1e4};
constexpr double kEpsilonsOfACombination = 64;

// All elements of all outputs.
struct Outcome {
  std::vector<ComplexValue> values;
  bool is_differentiable = true;
  bool is_single = false;
};

// Runs the sample with `of_a` a + `of_b` b at `positions`, for two fixed patterns a and b.
absl::StatusOr<Outcome> RunAt(const Sample& sample, const Positions& positions, double of_a,
                              double of_b) {
  Outcome outcome;
  Arrays inputs = sample.inputs;
  double phase = 0;
  for (const size_t i : positions) {
    outcome.is_single = outcome.is_single || PartDType(inputs[i].dtype) == DType::kFloat32;
    inputs[i] = GenerateComplex(inputs[i].dtype, inputs[i].shape, [&](const IntList& /*index*/) {
      phase += 1;
      return of_a * ComplexValue(std::sin(2.4 * phase), std::cos(1.7 * phase)) +
             of_b * ComplexValue(std::cos(0.9 * phase), std::sin(5.3 * phase));
    });
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, Evaluate(sample, ToTensors(inputs)));
  for (const Tensor& output : outputs) {
    outcome.is_differentiable = outcome.is_differentiable && IsDifferentiable(output.dtype());
    outcome.is_single = outcome.is_single || PartDType(output.dtype()) == DType::kFloat32;
    BACKTAPE_ASSIGN_OR_RETURN(const auto values,
                              Cast(output, DType::kComplex128).ToVector<ComplexValue>());
    outcome.values.insert(outcome.values.end(), values.begin(), values.end());
  }
  return outcome;
}

double LargestOf(const Outcome& outcome) {
  double largest = 0;
  for (const ComplexValue value : outcome.values) largest = std::max(largest, std::abs(value));
  return largest;
}

// Compares the result for `size` (αa + βb) with those for a and b. Returns how many elements it
// compared.
absl::StatusOr<size_t> CompareCombination(const Sample& sample, const Positions& positions,
                                          double size) {
  BACKTAPE_ASSIGN_OR_RETURN(const Outcome a, RunAt(sample, positions, 1, 0));
  if (!a.is_differentiable) return 0;
  BACKTAPE_ASSIGN_OR_RETURN(const Outcome b, RunAt(sample, positions, 0, 1));
  BACKTAPE_ASSIGN_OR_RETURN(const Outcome both,
                            RunAt(sample, positions, kAlpha * size, kBeta * size));
  const double epsilon = a.is_single ? double{std::numeric_limits<float>::epsilon()}
                                     : std::numeric_limits<double>::epsilon();
  const double allowed = kEpsilonsOfACombination * epsilon * (1 + LargestOf(a) + LargestOf(b));
  for (size_t i = 0; i < both.values.size(); ++i) {
    const double error =
        std::abs(both.values[i] / size - kAlpha * a.values[i] - kBeta * b.values[i]);
    if (error <= allowed) continue;
    return InvalidArgument("at values of size ", size, ", element ", i, " is off by ",
                           error * size);
  }
  return both.values.size();
}

absl::StatusOr<size_t> CompareOtherValues(const Sample& sample, const Positions& positions) {
  BACKTAPE_ASSIGN_OR_RETURN(const Outcome a, RunAt(sample, positions, 1, 0));
  BACKTAPE_ASSIGN_OR_RETURN(const Outcome b, RunAt(sample, positions, 0, 100));
  if (a.values != b.values) return InvalidArgument("other values give another result");
  return a.values.size();
}

// The sets of inputs in which the schema calls this sample linear.
std::vector<Positions> ClaimsAbout(const Sample& sample) {
  std::vector<Positions> claims;
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    if (!sample.op->IsLinearIn(i, sample.inputs.size())) continue;
    if (!IsDifferentiable(sample.inputs[i].dtype)) return {};
    if (claims.empty() || sample.op->schema().linearity.in_each_alone) claims.emplace_back();
    claims.back().push_back(i);
  }
  // Inputs without elements have only one value, at which a mean is NaN.
  std::erase_if(claims, [&](const Positions& claim) {
    return std::ranges::all_of(claim, [&](size_t i) { return sample.inputs[i].values.empty(); });
  });
  return claims;
}

// Floating values that a case gives are special, or near overflow.
bool HasGivenFloats(const Case& call, const Sample& sample) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (IsDifferentiable(sample.inputs[i].dtype) && !call.inputs[i].values.empty()) return true;
  }
  return false;
}

}  // namespace

Failures CheckLinearity(const Row& row, const Targets& targets) {
  if (targets.empty()) return {"no targets"};
  const Target& target = targets.back();
  const absl::StatusOr<const OpDef*> op = target.runtime->ops().Lookup(row.op);
  if (!op.ok()) return {op.status().ToString()};
  const OpSchema& schema = (*op)->schema();
  if (schema.linearity.inputs.empty() && !schema.ignores_values) return {};
  for (const std::string& name : schema.linearity.inputs) {
    if (std::ranges::count(schema.inputs, name, &InputDef::name) == 0) {
      return {absl::StrCat(row.op, " is declared linear in `", name, "`, which is no input")};
    }
  }

  const ContextScope scope(target.runtime->context());
  const DeviceScope on_device(*target.device);
  Failures failures;
  size_t num_compared = 0;
  const auto report = [&](const Sample& sample, const std::string& claim,
                          const absl::StatusOr<size_t>& compared) {
    num_compared += compared.value_or(0);
    if (compared.ok()) return;
    failures.push_back(absl::StrCat(sample.ToString(), " on ", target.name, " ", claim, ": ",
                                    compared.status().message()));
  };
  for (const Case& call : row.cases) {
    if (std::ranges::any_of(
            call.inputs, [](const Input& x) { return Count(x.shape) > kMostElementsOfAClaim; })) {
      continue;
    }
    ForEachSample(**op, call, [&](const Sample& sample) {
      if (HasGivenFloats(call, sample)) return;
      for (const Positions& claim : ClaimsAbout(sample)) {
        for (const double size : kSizes) {
          report(sample, "is not linear in inputs " + absl::StrJoin(claim, ", "),
                 CompareCombination(sample, claim, size));
        }
      }
      for (size_t i = 0; schema.ignores_values && i < sample.inputs.size(); ++i) {
        if (!IsDifferentiable(sample.inputs[i].dtype)) continue;
        report(sample, absl::StrCat("does not ignore input ", i), CompareOtherValues(sample, {i}));
      }
    });
  }
  if (num_compared == 0 && failures.empty()) return {row.op + ": no case tests its schema's claim"};
  return failures;
}

}  // namespace backtape::internal::op_table
