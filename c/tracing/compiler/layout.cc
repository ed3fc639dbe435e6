#include "c/tracing/compiler/layout.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/tracing/compiler/fusion.h"
#include "c/tracing/compiler/kernel_choice.h"

namespace backtape::internal {
namespace {

constexpr size_t kNoBlock = TraceLayout::kNoBlock;

// Beyond these sizes the device's pool costs nothing next to the kernels, and unlike a trace it
// lets the rest of the program use the memory between calls.
constexpr size_t kMaxBlockBytes = size_t{256} << 10;
constexpr size_t kMaxPlannedBytes = size_t{16} << 20;

absl::StatusOr<TraceLayout::Step> Resolve(const Trace& trace, const TraceNode& node,
                                          const EagerContext& eager) {
  if (node.fusion) return TraceLayout::Step{.entry = &node.fusion->entry, .backend = &eager.cpu()};
  if (node.op->takes_variables() || MayTakeSparseRows(trace, node)) return TraceLayout::Step{};
  Backend* backend = &eager.cpu();
  if (node.device != &CpuDevice()) {
    BACKTAPE_ASSIGN_OR_RETURN(backend, eager.devices().BackendOf(*node.device));
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const bool needs_copy = trace.values[node.inputs[i]].device != node.device &&
                            (backend->HostScalars(*node.op) & InputBit(i)) == 0;
    if (needs_copy) return TraceLayout::Step{};
  }
  const KernelRegistry::Entry* entry = KernelFor(trace, node, *backend);
  // A user's kernel may keep its inputs, so it must get handles of their own.
  if (entry == nullptr || entry->author == KernelRegistry::Author::kUser)
    return TraceLayout::Step{};
  return TraceLayout::Step{.entry = entry, .backend = backend};
}

// Walks the nodes in order, as a run will, and hands out blocks and slots.
class Planner {
 public:
  Planner(const Trace& trace, TraceLayout& layout)
      : trace_(trace), layout_(layout), escapes_(trace.values.size()) {}

  void Run(size_t num_arguments) {
    FindEscapes();
    layout_.slot_of.resize(trace_.values.size());
    for (ValueId id = 0; id < num_arguments; ++id) Assign(id, kNoBlock);
    for (size_t n = 0; n < trace_.nodes.size(); ++n) {
      const TraceNode& node = trace_.nodes[n];
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        Assign(node.outputs[i], ChooseBlock(node, layout_.steps[n], i));
      }
      for (const ValueId id : node.last_uses) {
        const size_t block = BlockOf(id);
        if (block != kNoBlock && --blocks_[block].users == 0) FreeBlocksFor(id).push_back(block);
      }
    }
  }

 private:
  struct BlockState {
    // The live values in it: more than one if some are views.
    size_t users = 0;
    std::vector<size_t> slots;
  };

  // Marks the values whose memory someone else may hold on to.
  void FindEscapes() {
    for (const ValueId id : trace_.results) {
      if (id != kNoValue) escapes_[id] = true;
    }
    for (size_t n = trace_.nodes.size(); n-- > 0;) {
      const TraceNode& node = trace_.nodes[n];
      const KernelRegistry::Entry* entry = layout_.steps[n].entry;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (entry == nullptr || (entry->options.outputs_are_views && i < node.outputs.size() &&
                                 escapes_[node.outputs[i]])) {
          escapes_[node.inputs[i]] = true;
        }
      }
    }
  }

  size_t ChooseBlock(const TraceNode& node, TraceLayout::Step& step, size_t output) {
    if (step.entry == nullptr) return kNoBlock;
    if (step.entry->options.outputs_are_views) return BlockOf(node.inputs[output]);
    const ValueId id = node.outputs[output];
    InputMask allowed = output == 0 ? step.entry->options.may_overwrite : 0;
    if (node.fusion) allowed = node.fusion->may_overwrite[output];
    step.overwritable.push_back(0);
    for (size_t i = 0; allowed != 0 && i < node.inputs.size(); ++i) {
      if ((allowed & InputBit(i)) == 0 || !CanGiveItsMemory(node, i, id)) continue;
      const size_t block = BlockOf(node.inputs[i]);
      if (block == kNoBlock) {
        step.overwritable.back() |= InputBit(i);
      } else if (!escapes_[id] && blocks_[block].users == 1) {
        return block;
      }
    }
    return escapes_[id] ? kNoBlock : TakeBlock(id);
  }

  bool CanGiveItsMemory(const TraceNode& node, size_t i, ValueId to) const {
    const ValueId id = node.inputs[i];
    const TraceValue &input = trace_.values[id], &output = trace_.values[to];
    return !input.known && input.dtype == output.dtype && input.device == output.device &&
           input.num_bytes() == output.num_bytes() && std::ranges::count(node.last_uses, id) > 0 &&
           std::ranges::count(node.inputs, id) == 1;
  }

  // The block that was freed last is the likeliest to be in the cache.
  size_t TakeBlock(ValueId id) {
    if (std::vector<size_t>& free = FreeBlocksFor(id); !free.empty()) {
      const size_t block = free.back();
      free.pop_back();
      return block;
    }
    const size_t bytes = trace_.values[id].num_bytes();
    if (bytes > kMaxBlockBytes || planned_bytes_ + bytes > kMaxPlannedBytes) return kNoBlock;
    planned_bytes_ += bytes;
    layout_.blocks.push_back({id});
    blocks_.emplace_back();
    return blocks_.size() - 1;
  }

  void Assign(ValueId id, size_t block) {
    if (block != kNoBlock) {
      ++blocks_[block].users;
      const TraceValue& value = trace_.values[id];
      for (const size_t slot : blocks_[block].slots) {
        const TraceValue& other = trace_.values[layout_.slots[slot].first_user];
        if (other.dtype != value.dtype || other.shape != value.shape) continue;
        layout_.slot_of[id] = slot;
        return;
      }
      blocks_[block].slots.push_back(layout_.slots.size());
    }
    layout_.slot_of[id] = layout_.slots.size();
    layout_.slots.push_back({id, block});
  }

  size_t BlockOf(ValueId id) const {
    return trace_.values[id].known ? kNoBlock : layout_.slots[layout_.slot_of[id]].block;
  }

  std::vector<size_t>& FreeBlocksFor(ValueId id) {
    return free_blocks_[{trace_.values[id].device, trace_.values[id].num_bytes()}];
  }

  const Trace& trace_;
  TraceLayout& layout_;
  std::vector<bool> escapes_;
  std::vector<BlockState> blocks_;
  std::map<std::pair<const Device*, size_t>, std::vector<size_t>> free_blocks_;
  size_t planned_bytes_ = 0;
};

}  // namespace

absl::StatusOr<TraceLayout> LayOut(const Trace& trace, size_t num_arguments,
                                   const EagerContext& eager) {
  TraceLayout layout;
  for (const TraceNode& node : trace.nodes) {
    BACKTAPE_ASSIGN_OR_RETURN(layout.steps.emplace_back(), Resolve(trace, node, eager));
  }
  Planner(trace, layout).Run(num_arguments);
  return layout;
}

}  // namespace backtape::internal
