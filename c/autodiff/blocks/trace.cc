#include "c/autodiff/blocks/trace.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <source_location>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "c/eager/block_call.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/following.h"
#include "c/eager/op_registry.h"
#include "c/ops/standard_ops.h"

namespace backtape::internal {

std::source_location PlaceOf(const OpInputs& inputs) {
  return IsUsersPlace(inputs.place) ? inputs.place : CallerScope::Current();
}

bool MayTakeFromAnotherThread(const Trace& trace, absl::Span<const Tensor> arguments) {
  if (!Following::HasFollowers()) return false;
  const bool follows_reads = Following::HasFollowersElsewhere();
  const auto is_away = [&](const AbstractTensorHandle* handle) {
    return handle != nullptr && (Following::MayBeAway(*handle) ||
                                 (follows_reads && handle->kind() == HandleKind::kVariable));
  };
  return std::ranges::any_of(arguments, is_away, &Tensor::handle) ||
         std::ranges::any_of(trace.values, is_away,
                             [](const TraceValue& value) { return value.known.get(); });
}

bool MayTakeSparseRows(const Trace& trace, const TraceNode& node) {
  return std::ranges::any_of(node.inputs,
                             [&](ValueId id) { return trace.values[id].may_be_row_sparse; });
}

bool CarriesFunctions(const Trace& trace) {
  return std::ranges::any_of(trace.nodes, &OpDef::carries_function, &TraceNode::op);
}

void Prune(Trace& trace) {
  std::vector<bool> needed(trace.values.size());
  for (const ValueId result : trace.results) {
    if (result != kNoValue) needed[result] = true;
  }
  for (const HeldValue& held : trace.held) needed[held.value] = true;
  const auto is_needed = [&](ValueId id) -> bool { return needed[id]; };
  for (size_t i = trace.nodes.size(); i-- > 0;) {
    TraceNode& node = trace.nodes[i];
    if (!node.op->has_effects() && std::ranges::none_of(node.outputs, is_needed)) {
      node.op = nullptr;
      continue;
    }
    node.last_uses.clear();
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (!needed[id]) node.last_uses.push_back(id);
        needed[id] = true;
      }
    }
  }
  std::erase_if(trace.nodes, [](const TraceNode& node) { return node.op == nullptr; });
  for (ValueId id = 0; id < needed.size(); ++id) {
    if (!needed[id]) trace.values[id].known = nullptr;
  }
}

}  // namespace backtape::internal
