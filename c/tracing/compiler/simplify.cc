#include "c/tracing/compiler/simplify.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <source_location>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "c/autodiff/blocks/trace.h"
#include "c/eager/block_call.h"
#include "c/eager/carried_function.h"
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
  const OpSchema& schema = node.op->schema();
  return (schema.identity || schema.is_view) && !node.op->has_effects() &&
         std::ranges::equal(node.inputs, node.outputs, [&](ValueId input, ValueId output) {
           const TraceValue &from = values[input], &to = values[output];
           return from.dtype == to.dtype && from.shape == to.shape && from.device == to.device;
         });
}

}  // namespace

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
    if (node.op->schema().function_role == FunctionRole::kGradient) {
      replacements = CallParts<ValueId>(*node.op, node.inputs, node.outputs.size()).values.data();
      // A recomputation of the block repeats its work on purpose, so as to keep none of it.
      // `clear` would visit every bucket.
      first = decltype(first)();
    } else if (IsIdentity(node, trace.values)) {
      replacements = node.inputs.data();
    } else if (!node.op->has_effects()) {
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
