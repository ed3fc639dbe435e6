#include "c/eager/tape_records.h"

#include <algorithm>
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

// Its first input is the variable that the output is the value of, if the tape watches that. The
// other inputs are the tensors and variables that have departed, one for each of `routes`.
class CutGradient final : public GradientFunction {
 public:
  explicit CutGradient(PooledVector<Route> routes) : routes_(std::move(routes)) {}

  absl::Status Compute(AbstractContext* /*ctx*/, HandleSpan grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    for (size_t i = 0; i < routes_.size(); ++i) {
      if (IsWanted(1 + i)) return CutDerivative(routes_[i]);
    }
    grad_inputs[0] = HandlePtr::Share(grad_outputs[0]).release();
    return absl::OkStatus();
  }

 private:
  const PooledVector<Route> routes_;
};

}  // namespace

void NodeIndex::TurnToPage(uint64_t key) {
  auto found = pages_.find(key);
  if (found == pages_.end()) {
    const auto lock = Lock();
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

bool NodeIndex::HasAny(uint64_t first, uint64_t last) const {
  for (const auto& [key, page] : pages_) {
    const uint64_t end = std::min(last + 1, (key + 1) * kPageSize);
    for (uint64_t id = std::max(first, key * kPageSize); id < end; ++id) {
      if (nodes_[page + id % kPageSize] != kNoNode) return true;
    }
  }
  return false;
}

bool NodeIndex::Has(uint64_t id) const {
  const auto found = pages_.find(id / kPageSize);
  return found != pages_.end() && nodes_[found->second + id % kPageSize] != kNoNode;
}

void TapeRecords::SetAnnounced(bool is_announced) {
  if (is_announced) {
    announcement_.Make();
  } else {
    announcement_.Withdraw();
  }
  index_.set_guard(is_announced ? &Announcement::Mutex() : nullptr);
}

[[gnu::always_inline]] inline NodeId TapeRecords::AddUnnamedNode(const AbstractTensorHandle& like) {
  const uint32_t first_size = Position(sizes_.size());
  for (int64_t size : like.shape()) sizes_.push_back(size);
  const NodeId node = Position(nodes_.size());
  nodes_.push_back({&like.device(), first_size, static_cast<uint8_t>(like.rank()), like.dtype()});
  return node;
}

void TapeRecords::Name(const AbstractTensorHandle& tensor, NodeId node) {
  NodeId& slot = index_.Slot(tensor.id());
  // Unlike an op's new output, this is a tensor that another thread may be asking about.
  const auto lock = index_.Lock();
  slot = node;
  Following::Mark(tensor, follower_.home());
}

NodeId TapeRecords::AddNode(const AbstractTensorHandle& tensor) {
  const NodeId node = AddUnnamedNode(tensor);
  if (IsDifferentiable(tensor.dtype())) {
    index_.Slot(tensor.id()) = node;
    Following::MarkNew(tensor, follower_.home());
  }
  return node;
}

DepartureList TapeRecords::OwnDepartures(const AbstractTensorHandle& tensor) const {
  if (!IsDifferentiable(tensor.dtype())) return {};
  DepartureList departures = follower_.DeparturesOf(tensor);
  std::erase_if(departures, [&](const Departure& departure) {
    return departure.is_merged() ? !index_.HasAny(departure.first_id, departure.last_id)
                                 : index_.Find(departure.first_id) == kNoNode;
  });
  return departures;
}

VariableReadList TapeRecords::OwnVariableReads(const AbstractTensorHandle& tensor) const {
  if (!IsDifferentiable(tensor.dtype())) return {};
  VariableReadList reads = follower_.VariableReadsOf(tensor);
  std::erase_if(reads, [&](const VariableRead& read) {
    return !(follows_variables_ && read.is_trainable) && index_.Find(read.variable_id) == kNoNode;
  });
  return reads;
}

// The variable itself may be gone, so a stand-in takes its type from `result`.
NodeId TapeRecords::NodeOfVariable(uint64_t id, const AbstractTensorHandle& result) {
  if (const NodeId watched = index_.Find(id); watched != kNoNode) return watched;
  if (stand_ins_ == nullptr) stand_ins_ = std::make_unique<NodeIndex>();
  NodeId& stand_in = stand_ins_->Slot(id);
  if (stand_in == kNoNode) stand_in = AddUnnamedNode(result);
  return stand_in;
}

NodeId TapeRecords::TieToDepartures(const AbstractTensorHandle& tensor) {
  // A variable's value changes, so each use of the variable gets a node of its own.
  const bool is_variable = tensor.kind() == HandleKind::kVariable;
  const NodeId known = Find(&tensor);
  if (known != kNoNode && !is_variable) return known;
  const DepartureList departures = OwnDepartures(tensor);
  const VariableReadList reads = OwnVariableReads(tensor);
  if (departures.empty() && reads.empty()) return known;

  const uint32_t first_input = Position(inputs_.size());
  inputs_.push_back(known);
  PooledVector<Route> routes;
  for (const Departure& departure : departures) {
    if (departure.is_merged() && any_source_ == kNoNode) any_source_ = AddUnnamedNode(tensor);
    inputs_.push_back(departure.is_merged() ? any_source_ : index_.Find(departure.first_id));
    routes.push_back(departure.route);
  }
  for (const VariableRead& read : reads) {
    inputs_.push_back(NodeOfVariable(read.variable_id, tensor));
    routes.push_back(Route::kThread);
  }
  const uint32_t num_inputs = Position(1 + routes.size());
  const NodeId node = AddUnnamedNode(tensor);
  records_.push_back({std::make_unique<CutGradient>(std::move(routes)),
                      is_variable ? "a variable" : "an unrecorded tensor", std::source_location(),
                      first_input, num_inputs, node, /*num_outputs=*/1,
                      /*broadcasts=*/false});
  if (!is_variable) Name(tensor, node);
  return node;
}

void TapeRecords::Watch(const AbstractTensorHandle& tensor) {
  const NodeId known = tensor.kind() == HandleKind::kVariable ? Find(&tensor) : Resolve(&tensor);
  if (known == kNoNode) Name(tensor, AddUnnamedNode(tensor));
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
