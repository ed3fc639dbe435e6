#include "c/testing/suites/traced_suite.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "c/autodiff/gradient_checker.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/testing/suites/op_calls.h"
#include "c/tracing/traced_function.h"

namespace backtape::internal::op_table {
namespace {

using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

// A sample's op as a function of its inputs.
struct SampleFunction {
  absl::StatusOr<Tensors> operator()(Arguments arguments) const {
    Tensors inputs(arguments.begin(), arguments.end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      // A shape may depend on constants, but on no argument.
      if (sample.op->schema().shape_depends_on_values && !IsDifferentiable(inputs[i].dtype())) {
        inputs[i] = ToTensor(sample.inputs[i]);
      }
    }
    if (row.checked_through != nullptr) inputs[0] = row.checked_through(inputs[0]);
    return Execute(sample, std::move(inputs));
  }

  // The outputs, and then the gradients that they give when each is its own weight.
  absl::StatusOr<Tensors> WithGradients(Arguments arguments) const {
    Tensors sources;
    for (const size_t i : watched) sources.push_back(arguments[i]);
    GradientTape tape({.registry = &runtime.gradients()});
    tape.Watch(sources);
    BACKTAPE_ASSIGN_OR_RETURN(Tensors results, (*this)(arguments));
    BACKTAPE_ASSIGN_OR_RETURN(const Tensors gradients,
                              tape.Gradient(results, sources, {.output_gradients = results}));
    results.insert(results.end(), gradients.begin(), gradients.end());
    return results;
  }

  const Row& row;
  const Sample& sample;
  Runtime& runtime;
  std::vector<size_t> watched;
};

std::string WrongBits(const SampleFunction& function, const Tensors& inputs) {
  const absl::StatusOr<Tensors> eager = function.WithGradients(inputs);
  if (!eager.ok()) return eager.status().ToString();
  const TracedFunction traced([&](Arguments x) { return function.WithGradients(x); });
  // The second call finds in its buffers what the first has left.
  for (int call = 0; call < 2; ++call) {
    const absl::StatusOr<Tensors> results = traced(inputs);
    if (!results.ok()) return results.status().ToString();
    if (!std::ranges::equal(*results, *eager, {}, BytesOf, BytesOf)) {
      return "a trace of the op and its gradient differs from eager code";
    }
  }
  return "";
}

std::string WrongWhenTraced(const Row& row, const Case& call, const Sample& sample,
                            Runtime& runtime, int64_t& num_compared) {
  Tensors inputs = ToTensors(sample.inputs);
  WrapVariables(*sample.op, inputs);
  SampleFunction function{row, sample, runtime};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (IsDifferentiable(inputs[i].dtype()) && !call.inputs[i].is_discrete) {
      function.watched.push_back(i);
    }
  }
  const TracedFunction traced(function);
  const bool are_all_watched = function.watched.size() == inputs.size();
  if (sample.op->schema().shape_depends_on_values && are_all_watched) {
    // The shape depends on the very inputs that have gradients, as that of Range does.
    ++num_compared;
    const absl::Status status = traced(inputs).status();
    return absl::StrContains(status.message(), "depends on values") ? "" : "a trace accepts it";
  }

  const bool is_double = PartDType(inputs[function.watched[0]].dtype()) == DType::kFloat64;
  // The second order is slow on a simulated device, and a replay under tapes is the same on any.
  const bool on_host = &inputs[0].device() == &CpuDevice();
  const absl::StatusOr<GradientCheckReport> report = CheckGradients(
      [&](Arguments x) {
        absl::StatusOr<Tensors> outputs = traced(x);
        return outputs.ok() ? *std::move(outputs) : Tensors{Tensor(outputs.status())};
      },
      inputs,
      {.order = is_double && on_host ? 2 : 1,
       .watched_inputs = function.watched,
       .registry = &runtime.gradients()});
  if (!report.ok()) return report.status().ToString();
  num_compared += report->num_compared;
  if (report->passed != (!row.hides_gradient || report->num_compared == 0)) {
    return absl::StrCat("through a trace, the check ", report->ToString());
  }
  return WrongBits(function, inputs);
}

}  // namespace

Failures CheckTraced(const Row& row, const Targets& targets) {
  return CheckDifferentiableSamples(row, targets,
                                    [&](const Row& /*row*/, const Case& call, const Sample& sample,
                                        Runtime& runtime, int64_t& num_compared) {
                                      if (&runtime != targets.back().runtime.get())
                                        return std::string();
                                      return WrongWhenTraced(row, call, sample, runtime,
                                                             num_compared);
                                    });
}

}  // namespace backtape::internal::op_table
