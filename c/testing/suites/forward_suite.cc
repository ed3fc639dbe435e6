#include "c/testing/suites/forward_suite.h"

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/autodiff/forward_accumulator.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/device_scope.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {
namespace {

using Tensors = std::vector<Tensor>;

constexpr int64_t kMaxInputElements = 256;
// The two modes round the same terms in different orders.
constexpr double kEpsilons = 64;

// Distinct values of both signs, which `phase` makes differ from call to call.
Tensor Direction(const Tensor& like, double& phase) {
  return ToTensor(GenerateComplex(like.dtype(), like.shape(), [&](const IntList& /*index*/) {
    phase += 1;
    return ComplexValue(std::sin(2.4 * phase), std::cos(1.7 * phase));
  }));
}

// The real inner product of two lists of tensors, and the size that its rounding error follows.
struct InnerProduct {
  absl::Status Add(const Tensor& derivative, const Tensor& direction) {
    BACKTAPE_RETURN_IF_ERROR(derivative.status());
    if (derivative.dtype() != direction.dtype() || derivative.shape() != direction.shape()) {
      return InvalidArgument("a derivative is ", derivative.handle()->TypeString(), ", not ",
                             direction.handle()->TypeString());
    }
    BACKTAPE_ASSIGN_OR_RETURN(const auto a,
                              Cast(derivative, DType::kComplex128).ToVector<ComplexValue>());
    BACKTAPE_ASSIGN_OR_RETURN(const auto b,
                              Cast(direction, DType::kComplex128).ToVector<ComplexValue>());
    for (size_t i = 0; i < a.size(); ++i) {
      value += (a[i] * std::conj(b[i])).real();
      magnitude += std::abs(a[i]) + std::abs(b[i]);
    }
    is_single = is_single || PartDType(direction.dtype()) == DType::kFloat32;
    return absl::OkStatus();
  }

  double value = 0;
  double magnitude = 0;
  bool is_single = false;
};

// Returns how many outputs it compared.
absl::StatusOr<size_t> CompareModes(const Sample& sample, const std::vector<size_t>& positions,
                                    const GradientRegistry& registry) {
  Tensors inputs = ToTensors(sample.inputs);
  WrapVariables(*sample.op, inputs);
  double phase = 0;
  Tensors primals;
  Tensors v;
  for (size_t i : positions) v.push_back(Direction(primals.emplace_back(inputs[i]), phase));

  GradientTape tape({.watch_variables = false, .registry = &registry});
  tape.Watch(primals);
  ForwardAccumulator accumulator(primals, v, {&registry});
  BACKTAPE_ASSIGN_OR_RETURN(Tensors outputs, Execute(sample, inputs));
  accumulator.Stop();
  tape.Stop();
  std::erase_if(outputs, [](const Tensor& output) { return !IsDifferentiable(output.dtype()); });

  InnerProduct forward;
  Tensors u;
  for (const Tensor& output : outputs) {
    BACKTAPE_RETURN_IF_ERROR(forward.Add(accumulator.Jvp(output, UnconnectedGradients::kZero),
                                         u.emplace_back(Direction(output, phase))));
  }
  InnerProduct reverse;
  BACKTAPE_ASSIGN_OR_RETURN(const Tensors gradients,
                            tape.Gradient(outputs, primals, {u, UnconnectedGradients::kZero}));
  for (size_t i = 0; i < v.size(); ++i) BACKTAPE_RETURN_IF_ERROR(reverse.Add(gradients[i], v[i]));

  const double epsilon = forward.is_single || reverse.is_single
                             ? double{std::numeric_limits<float>::epsilon()}
                             : std::numeric_limits<double>::epsilon();
  const double allowed = kEpsilons * epsilon * (forward.magnitude + reverse.magnitude);
  if (std::isfinite(allowed) && std::abs(forward.value - reverse.value) <= allowed) {
    return outputs.size();
  }
  return InvalidArgument("<Jv, u> is ", forward.value, ", but <v, Jᵀu> is ", reverse.value);
}

// Each floating input alone, and all together. None if a value is given, as those at kinks and
// special values are.
std::vector<std::vector<size_t>> PrimalSets(const Case& call, const Sample& sample) {
  std::vector<std::vector<size_t>> sets;
  std::vector<size_t> all;
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    if (!IsDifferentiable(sample.inputs[i].dtype) || call.inputs[i].is_discrete) continue;
    if (!call.inputs[i].values.empty()) return {};
    sets.push_back({i});
    all.push_back(i);
  }
  if (all.size() > 1) sets.push_back(all);
  return sets;
}

}  // namespace

Failures CheckForwardMode(const Row& row, const Targets& targets) {
  if (targets.empty()) return {"no targets"};
  const Target& target = targets.back();
  const absl::StatusOr<const OpDef*> op = target.runtime->ops().Lookup(row.op);
  if (!op.ok()) return {op.status().ToString()};
  const GradientRegistry& registry = target.runtime->gradients();
  const GradientRegistry::Entry* gradient = registry.Find(**op);
  if (gradient == nullptr || gradient->options.constant_outputs) return {};

  // The same rule as a user's, which forward mode checks for linearity. It checks the library's own
  // inside a recomputed block or a custom gradient, so each must pass.
  GradientRegistry as_users = registry;
  const absl::Status replaced = as_users.Replace(
      row.op, [gradient](const ForwardOperation& call) { return gradient->registerer(call); },
      gradient->options);
  if (!replaced.ok()) return {replaced.ToString()};

  const ContextScope scope(target.runtime->context());
  const DeviceScope on_device(*target.device);
  Failures failures;
  size_t num_compared = 0;
  for (const Case& call : row.cases) {
    int64_t count = 0;
    for (const Input& input : call.inputs) count += Count(input.shape);
    if (count > kMaxInputElements) continue;
    ForEachSample(**op, call, [&](const Sample& sample) {
      for (const std::vector<size_t>& primals : PrimalSets(call, sample)) {
        absl::StatusOr<size_t> compared = CompareModes(sample, primals, registry);
        if (compared.ok()) compared = CompareModes(sample, primals, as_users);
        num_compared += compared.value_or(0);
        if (compared.ok()) continue;
        failures.push_back(absl::StrCat(sample.ToString(), " on ", target.name, " with primals ",
                                        absl::StrJoin(primals, ", "), ": ",
                                        compared.status().message()));
      }
    });
  }
  if (num_compared == 0 && failures.empty()) return {row.op + ": no case suits forward mode"};
  return failures;
}

}  // namespace backtape::internal::op_table
