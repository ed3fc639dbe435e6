#include "c/tracing/compiler/fusion.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "c/kernels/cpu/fused_map.h"
#include "c/tracing/compiler/kernel_choice.h"

namespace backtape::internal {
namespace {

// Nothing unless the node is elementwise, and gets the library's CPU kernel for a formula.
std::optional<Formula> FormulaOfNode(const Trace& trace, const TraceNode& node, Backend& cpu) {
  if (node.device != &CpuDevice() || !node.op->schema().elementwise ||
      MayTakeSparseRows(trace, node)) {
    return std::nullopt;
  }
  const KernelRegistry::Entry* entry = KernelFor(trace, node, cpu);
  return entry != nullptr ? FormulaOf(entry->kernel) : std::nullopt;
}

// Whether an elementwise `node` can be in a run whose results are like `like`.
bool Fits(const Trace& trace, const TraceNode& node, const TraceValue& like) {
  const int64_t count = NumElements(like.shape);
  const TraceValue& output = trace.values[node.outputs[0]];
  return count > 0 && kFloatTypes.Contains(like.dtype) && output.dtype == like.dtype &&
         NumElements(output.shape) == count && std::ranges::all_of(node.inputs, [&](ValueId id) {
           const TraceValue& input = trace.values[id];
           const int64_t size = NumElements(input.shape);
           return input.dtype == like.dtype && (size == count || size == 1);
         });
}

TraceNode Fuse(absl::Span<const TraceNode> run, const std::vector<Formula>& formulas) {
  // The values that nothing needs after the run.
  std::unordered_set<ValueId> deaths;
  for (const TraceNode& node : run) deaths.insert(node.last_uses.begin(), node.last_uses.end());
  TraceNode fused{.op = run[0].op, .device = run[0].device};
  std::unordered_map<ValueId, size_t> operands;
  for (const TraceNode& node : run) {
    for (const ValueId id : node.inputs) {
      if (operands.try_emplace(id, fused.inputs.size()).second) fused.inputs.push_back(id);
    }
    operands[node.outputs[0]] = 0;
    if (!deaths.contains(node.outputs[0])) fused.outputs.push_back(node.outputs[0]);
  }

  auto fusion = std::make_shared<Fusion>();
  const size_t first_temporary = fused.inputs.size() + fused.outputs.size();
  size_t num_operands = first_temporary;
  std::vector<size_t> free_temporaries;
  InputMask dead_inputs = 0;
  std::vector<FusedStep> steps;
  for (const TraceNode& node : run) {
    FusedStep& step = steps.emplace_back(FusedStep{.formula = formulas[steps.size()]});
    for (const ValueId id : node.inputs) step.inputs.push_back(operands[id]);
    for (const ValueId id : node.last_uses) {
      const size_t operand = operands[id];
      if (operand >= first_temporary) free_temporaries.push_back(operand);
      if (operand < fused.inputs.size()) dead_inputs |= InputBit(operand);
    }
    if (!deaths.contains(node.outputs[0])) {
      step.output = fused.inputs.size() + fusion->may_overwrite.size();
      fusion->may_overwrite.push_back(dead_inputs);
    } else if (free_temporaries.empty()) {
      step.output = num_operands++;
    } else {
      step.output = free_temporaries.back();
      free_temporaries.pop_back();
    }
    operands[node.outputs[0]] = step.output;
  }
  fusion->entry = {.op = fused.op, .kernel = FusedMapKernel(steps, num_operands)};
  fused.fusion = std::move(fusion);
  return fused;
}

}  // namespace

void FuseElementwise(Trace& trace, Backend& cpu) {
  std::vector<TraceNode> nodes;
  for (absl::Span<TraceNode> rest = absl::MakeSpan(trace.nodes); !rest.empty();) {
    std::vector<Formula> formulas;
    for (const TraceNode& node : rest.subspan(0, kMaxFusedSteps)) {
      const std::optional<Formula> formula = FormulaOfNode(trace, node, cpu);
      if (!formula || !Fits(trace, node, trace.values[rest[0].outputs[0]])) break;
      formulas.push_back(*formula);
    }
    const size_t length = formulas.size();
    nodes.push_back(length > 1 ? Fuse(rest.first(length), formulas) : std::move(rest[0]));
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  trace.nodes = std::move(nodes);
  Prune(trace);
}

}  // namespace backtape::internal
