#include "c/testing/suites/op_suites.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/base/config.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/autodiff/gradient_checker.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/tensor/device_scope.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {
namespace {

using Tensors = std::vector<Tensor>;

// The most elements, inputs and outputs together, of a case whose whole Jacobian is checked.
constexpr int64_t kMaxJacobianElements = 48;
// Pinned gradients come from a few roundings.
constexpr double kPinnedEpsilons = 4;

// Under a sanitizer, a subset of the inputs is checked to first order only, to save time.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

// One suite's pass over one row. Checks return what is wrong, or nothing.
class Suite {
 public:
  Suite(const Row& row, const Targets& targets) : targets_(targets) {
    const absl::StatusOr<const OpDef*> op = targets.empty()
                                                ? absl::FailedPreconditionError("no targets")
                                                : targets[0].runtime->ops().Lookup(row.op);
    if (!op.ok()) Fail(op.status().ToString());
    op_ = op.value_or(nullptr);
  }

  void ForSamples(const Case& call, const std::function<void(Sample)>& visit) const {
    if (op_ != nullptr) ForEachSample(*op_, call, visit);
  }

  void OnTargets(const Sample& sample, const std::function<std::string(Runtime&)>& check) {
    for (const Target& target : targets_) {
      const ContextScope scope(target.runtime->context());
      const DeviceScope on_device(*target.device);
      const std::string problem = check(*target.runtime);
      if (!problem.empty())
        Fail(absl::StrCat(sample.ToString(), " on ", target.name, ": ", problem));
    }
  }

  void Fail(std::string failure) { failures_.push_back(std::move(failure)); }
  // Null if there is no such op, which is a failure.
  const OpDef* op() const { return op_; }
  const Failures& failures() const { return failures_; }

 private:
  const Targets& targets_;
  const OpDef* op_;
  Failures failures_;
};

std::string Differences(const absl::StatusOr<Tensors>& actual, const Arrays& expected,
                        double epsilons) {
  if (!actual.ok()) return actual.status().ToString();
  if (actual->size() != expected.size()) {
    return absl::StrCat("gives ", actual->size(), " results, not ", expected.size());
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string difference = Difference((*actual)[i], expected[i], epsilons);
    if (!difference.empty()) return absl::StrCat("result ", i, " ", difference);
  }
  return "";
}

std::vector<std::string> Snapshot(const absl::StatusOr<Tensors>& tensors) {
  if (!tensors.ok()) return {tensors.status().ToString()};
  std::vector<std::string> bytes(tensors->size());
  std::ranges::transform(*tensors, bytes.begin(), BytesOf);
  return bytes;
}

std::string Unrepeatable(const Sample& sample, const Tensors& inputs, Runtime& runtime) {
  const std::vector<std::string> before = Snapshot(inputs);
  std::vector<std::string> first;
  for (int threads : {1, 2, 7}) {
    if (absl::Status set = runtime.SetNumThreads(threads); !set.ok()) return set.ToString();
    const absl::StatusOr<Tensors> results = Evaluate(sample, inputs);
    if (!results.ok()) return results.status().ToString();
    if (threads == 1) {
      first = Snapshot(results);
    } else if (Snapshot(results) != first) {
      return absl::StrCat("differs with ", threads, " threads");
    }
  }
  // Each input alone, and then all.
  for (size_t donated = 0; donated <= inputs.size(); ++donated) {
    const bool all = donated == inputs.size();
    Tensors given = inputs;
    for (size_t i = 0; i < given.size(); ++i) {
      if (all || i == donated) given[i] = Duplicate(given[i]);
    }
    if (Snapshot(Evaluate(sample, std::move(given))) != first) {
      return all ? "differs with all inputs donated"
                 : absl::StrCat("differs with input ", donated, " donated");
    }
  }
  return Snapshot(inputs) == before ? "" : "changes an input that was not donated";
}

std::string WrongError(const absl::Status& status, const OpDef& op, absl::string_view text) {
  const std::string prefix = absl::StrCat(op.name(), ": ");
  if (absl::IsInvalidArgument(status) && absl::StartsWith(status.message(), prefix) &&
      absl::StrContains(status.message(), text)) {
    return "";
  }
  return absl::StrCat("gives ", status.ToString(), ", not INVALID_ARGUMENT: ", prefix, "...", text);
}

std::vector<BadCall> RefusedDTypes(const OpDef& op, const Case& good) {
  std::vector<BadCall> calls;
  for (size_t i = 0; i < good.inputs.size(); ++i) {
    const InputDef* argument = op.ArgumentOf(i, good.inputs.size());
    for (DType dtype : StorableDTypes()) {
      if (argument == nullptr || argument->dtypes.Contains(dtype)) continue;
      calls.push_back({good, absl::StrCat("`", argument->name, "` is ", DTypeName(dtype))});
      for (Input& input : calls.back().call.inputs) input = In({});
      calls.back().call.inputs[i].dtype = dtype;
    }
  }
  return calls;
}

std::vector<size_t> FloatingPositions(const Arrays& arrays) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (IsDifferentiable(arrays[i].dtype)) positions.push_back(i);
  }
  return positions;
}

bool IsSmall(const Case& call) {
  int64_t count = 0;
  for (const Input& input : call.inputs) count += Count(input.shape);
  return count <= kMaxJacobianElements;
}

// The outputs that the reference gives, if an input and an output are floating; else nothing.
Arrays DifferentiableOutputs(const Row& row, const Sample& sample) {
  if (FloatingPositions(sample.inputs).empty()) return {};
  Arrays outputs = row.Expected(sample.inputs, sample.attributes);
  outputs.resize(sample.op->CountOutputs(sample.inputs.size(), sample.attributes).value_or(0));
  return FloatingPositions(outputs).empty() ? Arrays() : outputs;
}

bool SuitsChecker(const Case& call, const Sample& sample, const Arrays& outputs) {
  int64_t count = 0;
  for (const Arrays* arrays : {&sample.inputs, &outputs}) {
    for (const Array& array : *arrays) count += Count(array.shape);
  }
  return count <= kMaxJacobianElements &&
         std::ranges::all_of(FloatingPositions(sample.inputs), [&](size_t i) {
           return call.inputs[i].values.empty() || call.inputs[i].is_discrete;
         });
}

std::string WrongJacobian(const Row& row, const Case& call, const Sample& sample, Runtime& runtime,
                          int64_t& num_compared) {
  const auto function = [&](absl::Span<const Tensor> x) {
    Tensors inputs(x.begin(), x.end());
    if (row.checked_through != nullptr) inputs[0] = row.checked_through(inputs[0]);
    absl::StatusOr<Tensors> outputs = Execute(sample, std::move(inputs));
    return outputs.ok() ? *std::move(outputs) : Tensors{Tensor(outputs.status())};
  };
  std::vector<size_t> floating = FloatingPositions(sample.inputs);
  std::erase_if(floating, [&](size_t i) { return call.inputs[i].is_discrete; });
  Tensors inputs = ToTensors(sample.inputs);
  WrapVariables(*sample.op, inputs);
  const bool is_double = PartDType(inputs[floating[0]].dtype()) == DType::kFloat64;
  const size_t all = (size_t{1} << floating.size()) - 1;
  // Which rules run for a subset does not depend on the device.
  const bool on_host = &inputs[0].device() == &CpuDevice();
  for (size_t subset = on_host ? 1 : all; subset <= all; ++subset) {
    const bool goes_deep = is_double && (subset == all || !kIsSanitized);
    GradientCheckOptions options = {.order = goes_deep ? 2 : 1, .registry = &runtime.gradients()};
    for (size_t i = 0; i < floating.size(); ++i) {
      if ((subset >> i & 1) != 0) options.watched_inputs.push_back(floating[i]);
    }
    const absl::StatusOr<GradientCheckReport> report = CheckGradients(function, inputs, options);
    if (!report.ok()) return report.status().ToString();
    num_compared += report->num_compared;
    if (report->passed != (!row.hides_gradient || report->num_compared == 0)) {
      return absl::StrCat("watching ", absl::StrJoin(options.watched_inputs, ", "), ", the check ",
                          report->ToString());
    }
  }
  return "";
}

std::string WrongPinnedGradient(const PinnedGradient& pinned, const Sample& sample,
                                Runtime& runtime) {
  Tensors inputs = ToTensors(sample.inputs);
  WrapVariables(*sample.op, inputs);
  Tensors sources;
  Arrays expected;
  for (size_t i = 0; i < pinned.gradients.size(); ++i) {
    if (pinned.gradients[i].empty()) continue;
    sources.push_back(inputs[i]);
    Array& gradient = expected.emplace_back(Array{inputs[i].dtype(), inputs[i].shape()});
    gradient.values = pinned.gradients[i];
    if (i < pinned.imag_gradients.size()) gradient.imag = pinned.imag_gradients[i];
    for (size_t j = 0; j < gradient.values.size(); ++j) {
      gradient.magnitudes.push_back(std::abs(gradient.ComplexAtOffset(j)));
    }
  }
  GradientTape tape({.registry = &runtime.gradients()});
  tape.Watch(sources);
  const absl::StatusOr<Tensors> outputs = Execute(sample, inputs);
  if (!outputs.ok()) return outputs.status().ToString();
  const Tensor& target = outputs->front();
  size_t next = 0;
  const Array upstream = Generate(target.dtype(), target.shape(), [&](const IntList& /*index*/) {
    return pinned.upstream[next++ % pinned.upstream.size()];
  });
  const absl::StatusOr<Tensors> gradients = tape.Gradient(
      target, sources,
      {.output_gradients = {ToTensor(upstream)}, .unconnected = UnconnectedGradients::kZero});
  if (pinned.error.empty()) return Differences(gradients, expected, kPinnedEpsilons);
  if (absl::StrContains(gradients.status().message(), pinned.error)) return "";
  return absl::StrCat("the gradient gives ", gradients.status().ToString(), ", not ", pinned.error);
}

// `row` is the op's only one.
std::string MissingPart(const OpDef& op, const Row& row, Runtime& runtime) {
  bool has_sample = false;
  bool has_kernel = true;
  bool needs_gradient = false;
  for (const Case& call : row.cases) {
    if (!IsSmall(call)) continue;
    ForEachSample(op, call, [&](const Sample& sample) {
      if (!has_sample) {
        has_kernel = !absl::IsUnimplemented(Evaluate(sample, ToTensors(sample.inputs)).status());
      }
      has_sample = true;
      needs_gradient = needs_gradient || !DifferentiableOutputs(row, sample).empty();
    });
  }
  if (!has_sample) return "has no small case in its row";
  if (!has_kernel) return "has no kernel";
  const GradientRegistry::Entry* gradient = runtime.gradients().Find(op);
  if (gradient == nullptr) return "has neither a gradient nor an opt-out";
  const bool opts_out = gradient->options.constant_outputs;
  if (opts_out && needs_gradient && row.opt_out_reason.empty()) {
    return "has a floating input and output, and opts out of a gradient without a reason";
  }
  if (!opts_out && !row.opt_out_reason.empty()) return "has a gradient, and a reason to have none";
  return "";
}

}  // namespace

absl::StatusOr<Targets> CpuTargets(const std::vector<InstructionSet>& instruction_sets) {
  Targets targets;
  for (InstructionSet instruction_set : instruction_sets) {
    BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<Runtime> runtime,
                              Runtime::Create({.instruction_set = instruction_set}));
    targets.push_back({std::string(InstructionSetName(instruction_set)), std::move(runtime)});
  }
  return targets;
}

absl::StatusOr<Target> GpuTarget(const Device& gpu) {
  BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<Runtime> runtime, Runtime::Create());
  return Target{std::string(gpu.name()), std::move(runtime), &gpu};
}

Failures CheckValues(const Row& row, const Targets& targets) {
  Suite suite(row, targets);
  for (const Case& call : row.cases) {
    suite.ForSamples(call, [&](const Sample& sample) {
      const Arrays expected = row.Expected(sample.inputs, sample.attributes);
      suite.OnTargets(sample, [&](Runtime& /*runtime*/) {
        const Tensors inputs = ToTensors(sample.inputs);
        return Differences(Evaluate(sample, inputs), expected, row.EpsilonsFor(sample.inputs));
      });
    });
  }
  return suite.failures();
}

Failures CheckRepeatability(const Row& row, const Targets& targets) {
  Suite suite(row, targets);
  for (const Case& call : row.cases) {
    suite.ForSamples(call, [&](const Sample& sample) {
      suite.OnTargets(sample, [&](Runtime& runtime) {
        return Unrepeatable(sample, ToTensors(sample.inputs), runtime);
      });
    });
  }
  return suite.failures();
}

Failures CheckErrors(const Row& row, const Targets& targets) {
  Suite suite(row, targets);
  std::vector<BadCall> calls = row.bad_calls;
  if (suite.op() != nullptr && !row.cases.empty()) {
    for (BadCall& bad : RefusedDTypes(*suite.op(), row.cases[0])) calls.push_back(std::move(bad));
  }
  for (const BadCall& bad : calls) {
    suite.ForSamples(bad.call, [&](const Sample& sample) {
      suite.OnTargets(sample, [&](Runtime& /*runtime*/) {
        return WrongError(Evaluate(sample, ToTensors(sample.inputs)).status(), *sample.op,
                          bad.error);
      });
    });
  }
  return suite.failures();
}

Failures CheckDifferentiableSamples(const Row& row, const Targets& targets, JacobianCheck check) {
  Suite suite(row, targets);
  bool needs_check = false;
  int64_t num_compared = 0;
  for (const Case& call : row.cases) {
    if (!IsSmall(call)) continue;
    suite.ForSamples(call, [&](const Sample& sample) {
      const Arrays outputs = DifferentiableOutputs(row, sample);
      if (outputs.empty()) return;
      needs_check = true;
      if (!SuitsChecker(call, sample, outputs)) return;
      suite.OnTargets(sample, [&](Runtime& runtime) {
        return check(row, call, sample, runtime, num_compared);
      });
    });
  }
  if (needs_check && num_compared == 0) suite.Fail(row.op + ": no case suits the checker");
  return suite.failures();
}

Failures CheckJacobians(const Row& row, const Targets& targets) {
  return CheckDifferentiableSamples(row, targets, WrongJacobian);
}

Failures CheckPinnedGradients(const Row& row, const Targets& targets) {
  Suite suite(row, targets);
  for (const PinnedGradient& pinned : row.pinned_gradients) {
    bool ran = false;
    suite.ForSamples(pinned.call, [&](const Sample& sample) {
      if (FloatingPositions(sample.inputs).empty()) return;
      ran = true;
      suite.OnTargets(
          sample, [&](Runtime& runtime) { return WrongPinnedGradient(pinned, sample, runtime); });
    });
    if (!ran) suite.Fail(row.op + ": a pinned gradient has no floating input");
  }
  return suite.failures();
}

Failures CheckCoverage(const Rows& rows, const Targets& targets) {
  Failures failures;
  for (const Target& target : targets) {
    const ContextScope scope(target.runtime->context());
    const DeviceScope on_device(*target.device);
    const auto fail = [&](absl::string_view op, absl::string_view problem) {
      if (!problem.empty()) failures.push_back(absl::StrCat(op, " on ", target.name, " ", problem));
    };
    for (const OpDef* op : target.runtime->ops().List()) {
      const auto is_its = [&](const Row& row) { return row.op == op->name(); };
      const int64_t count = std::ranges::count_if(rows, is_its);
      fail(op->name(),
           count != 1 ? absl::StrCat("has ", count, " rows")
                      : MissingPart(*op, *std::ranges::find_if(rows, is_its), *target.runtime));
    }
    for (const Row& row : rows) {
      if (!target.runtime->ops().Lookup(row.op).ok()) fail(row.op, "is not registered");
    }
  }
  return failures;
}

}  // namespace backtape::internal::op_table
