#include "c/eager/tape_records.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <source_location>
#include <utility>

namespace backtape::internal {
namespace {

// Positions are 32-bit to keep records small. A tape that outgrows them counts as out of memory.
uint32_t Position(size_t size) {
  if (size >= kNoNode) throw std::bad_alloc();
  return size;
}

}  // namespace

void NodeIndex::TurnToPage(uint64_t key) {
  auto found = pages_.find(key);
  if (found == pages_.end()) {
    const size_t page = nodes_.size();
    nodes_.resize(page + kPageSize, kNoNode);
    // Abseil's maps do not survive a failed allocation, so one that must grow is replaced whole.
    if (2 * (pages_.size() + 1) > pages_.capacity()) {
      decltype(pages_) larger(4 * (pages_.size() + 4));
      larger.insert(pages_.begin(), pages_.end());
      pages_.swap(larger);
    }
    found = pages_.emplace(key, page).first;
  }
  last_key_ = key;
  last_page_ = found->second;
}

NodeId TapeRecords::AddNode(const AbstractTensorHandle& tensor) {
  const uint32_t first_size = Position(sizes_.size());
  for (int64_t size : tensor.shape()) sizes_.push_back(size);
  const NodeId node = Position(nodes_.size());
  nodes_.push_back(
      {&tensor.device(), first_size, static_cast<uint8_t>(tensor.rank()), tensor.dtype()});
  if (IsDifferentiable(tensor.dtype())) index_.Slot(tensor.id()) = node;
  return node;
}

void TapeRecords::Watch(const AbstractTensorHandle& tensor) {
  if (Find(&tensor) == kNoNode) AddNode(tensor);
}

void TapeRecords::Append(const ForwardOperation& op, absl::Span<const NodeId> inputs,
                         std::unique_ptr<GradientFunction> function, std::source_location place) {
  if (Diagnosis::IsOn()) [[unlikely]] {
    origins_.resize(records_.size() + 1);
    origins_.back() = OpCallScope::origin();
  }
  const uint32_t first_input = Position(inputs_.size());
  for (NodeId input : inputs) inputs_.push_back(input);
  const NodeId first_output = Position(nodes_.size());
  for (const AbstractTensorHandle* output : op.outputs) AddNode(*output);
  records_.push_back({std::move(function), op.op_name, place, first_input, Position(inputs.size()),
                      first_output, Position(op.outputs.size()), op.broadcasts});
}

}  // namespace backtape::internal
