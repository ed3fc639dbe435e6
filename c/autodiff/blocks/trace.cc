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
namespace {

// Each plain number is a tensor of its own, so constants up to this size are told apart by value.
constexpr size_t kMaxComparedBytes = 64;

// Bytes that are equal exactly when what was added is. Floats go by their bits.
class Key {
 public:
  template <typename T>
  void Add(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));  // NOLINT(*-sizeof-expression)
  }

  template <typename List>
  void AddList(const List& list) {
    Add(list.size());
    for (const auto value : list) Add(value);
  }

  void AddAttribute(const Attribute& attribute) {
    if (attribute.kind() == AttributeKind::kFloat) return Add(attribute.AsFloat());
    AddList(attribute.ToString());
  }

  std::string Take() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

std::string KeyOf(const TraceNode& node) {
  Key key;
  key.Add(node.op);
  key.Add(node.device);
  key.AddList(node.inputs);
  for (const Attribute& attribute : node.attributes) key.AddAttribute(attribute);
  return std::move(key).Take();
}

// Gives each small host constant the id of the first with the same type and bytes.
void MergeEqualConstants(const std::vector<TraceValue>& values, std::vector<ValueId>& same_as) {
  std::unordered_map<std::string, ValueId> first;
  for (ValueId id = 0; id < values.size(); ++id) {
    const TraceValue& value = values[id];
    if (!value.known || value.known->kind() != HandleKind::kDense || value.device != &CpuDevice() ||
        value.num_bytes() > kMaxComparedBytes) {
      continue;
    }
    Key key;
    key.Add(value.dtype);
    key.AddList(value.shape);
    const void* data = static_cast<const DenseTensor&>(*value.known).data();
    key.AddList(absl::Span<const char>(static_cast<const char*>(data), value.num_bytes()));
    same_as[id] = first.try_emplace(std::move(key).Take(), id).first->second;
  }
}

// Whether each output is the input in its position.
bool IsIdentity(const TraceNode& node, const std::vector<TraceValue>& values) {
  constexpr absl::string_view kOps[] = {"BroadcastTo", "Cast",    "CopyToDevice", "Identity",
                                        "IdentityN",   "Reshape", "StopGradient"};
  return std::ranges::count(kOps, node.op->name()) > 0 &&
         std::ranges::equal(node.inputs, node.outputs, [&](ValueId input, ValueId output) {
           const TraceValue &from = values[input], &to = values[output];
           return from.dtype == to.dtype && from.shape == to.shape && from.device == to.device;
         });
}

}  // namespace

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

bool HasEffects(const OpDef& op) {
  return op.schema().stateful || op.takes_variables() || op.name() == "CheckNumerics";
}

bool IsStandard(const OpDef& op) {
  static const OpRegistry* const standard = [] {
    auto* registry = new OpRegistry;
    // An op that is left out for want of memory only runs more slowly.
    RegisterStandardOps(*registry).IgnoreError();
    return registry;
  }();
  return standard->Lookup(op.name()).value_or(nullptr) == &op;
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
    if (!HasEffects(*node.op) && std::ranges::none_of(node.outputs, is_needed)) {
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

Trace Simplify(const Trace& trace) {
  Trace simple{.values = trace.values, .results = trace.results};
  std::vector<ValueId> same_as(trace.values.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  MergeEqualConstants(trace.values, same_as);

  std::unordered_map<std::string, size_t> first;
  for (TraceNode node : trace.nodes) {
    if (node.is_constant) continue;
    for (ValueId& input : node.inputs) input = same_as[input];
    const ValueId* replacements = nullptr;
    if (node.op == &BlockOp()) {
      replacements = &node.inputs.back() - node.outputs.size();
      // A recomputation of the block repeats its work on purpose, so as to keep none of it.
      // `clear` would visit every bucket.
      first = decltype(first)();
    } else if (IsIdentity(node, trace.values)) {
      replacements = node.inputs.data();
    } else if (!HasEffects(*node.op)) {
      const auto [entry, is_new] = first.try_emplace(KeyOf(node), simple.nodes.size());
      if (!is_new) replacements = simple.nodes[entry->second].outputs.data();
    }
    if (replacements == nullptr) {
      simple.nodes.push_back(std::move(node));
      continue;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) same_as[node.outputs[i]] = replacements[i];
  }
  for (ValueId& result : simple.results) {
    if (result != kNoValue) result = same_as[result];
  }
  Prune(simple);
  return simple;
}

}  // namespace backtape::internal
