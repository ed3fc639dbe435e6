// A tape's storage: flat arrays, so that recording is appending and teardown is a loop.

#ifndef BACKTAPE_C_EAGER_TAPE_RECORDS_H_
#define BACKTAPE_C_EAGER_TAPE_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <source_location>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/fork.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/announcement.h"
#include "c/eager/following.h"
#include "c/eager/gradients.h"
#include "c/eager/origins.h"

namespace backtape::internal {

// A tensor's position on a tape. A record's outputs come after all of its inputs.
using NodeId = uint32_t;
inline constexpr NodeId kNoNode = ~NodeId{0};

// Maps tensor ids to nodes. The ids of one computation are nearly consecutive, so they are kept in
// pages, and most lookups hit the page of the last insertion without hashing.
class NodeIndex {
 public:
  NodeId Find(uint64_t id) const {
    size_t page = last_page_;
    if (id / kPageSize != last_key_) {
      const auto found = pages_.find(id / kPageSize);
      if (found == pages_.end()) return kNoNode;
      page = found->second;
    }
    return nodes_[page + id % kPageSize];
  }

  // The place for the node of `id`, valid until the next call.
  NodeId& Slot(uint64_t id) {
    if (id / kPageSize != last_key_) TurnToPage(id / kPageSize);
    return nodes_[last_page_ + id % kPageSize];
  }

  // Whether an id from `first` to `last` has a node.
  bool HasAny(uint64_t first, uint64_t last) const;

  // Whether `id` has a node. Another thread may ask while it holds the guard.
  bool Has(uint64_t id) const;

  // The index holds `guard`, which may be null, while it grows.
  void set_guard(ForkSafeMutex* guard) { guard_ = guard; }
  std::unique_lock<ForkSafeMutex> Lock() const {
    return guard_ != nullptr ? std::unique_lock(*guard_) : std::unique_lock<ForkSafeMutex>();
  }

 private:
  static constexpr uint64_t kPageSize = 64;
  struct Hash {
    size_t operator()(uint64_t key) const {
      const uint64_t mixed = key * 0x9E3779B97F4A7C15;
      return mixed ^ (mixed >> 32);
    }
  };

  void TurnToPage(uint64_t key);

  absl::flat_hash_map<uint64_t, size_t, Hash, std::equal_to<>,
                      PoolAllocator<std::pair<const uint64_t, size_t>>>
      pages_;
  PooledVector<NodeId> nodes_;
  uint64_t last_key_ = ~uint64_t{0};
  size_t last_page_ = 0;
  ForkSafeMutex* guard_ = nullptr;
};

class TapeRecords final : public Pooled, private Announcement::Index {
 public:
  // What a gradient is checked against.
  struct Node {
    const Device* device;
    uint32_t first_size;
    uint8_t rank;
    DType dtype;
  };

  struct Record {
    // Null once a one-shot tape has passed it.
    std::unique_ptr<GradientFunction> function;
    // The text must outlive the tape.
    absl::string_view op_name;
    std::source_location place;
    uint32_t first_input;
    uint32_t num_inputs;
    NodeId first_output;
    uint32_t num_outputs;
    bool broadcasts;
  };

  // `home` is the number of the tape's home thread.
  explicit TapeRecords(uint32_t home) : follower_(home) {}

  void set_home(uint32_t home) { follower_.set_home(home); }

  // Has a trainable variable count as watched when another thread reads it.
  void FollowVariables() { follows_variables_ = true; }

  // See announcement.h.
  void SetAnnounced(bool is_announced);

  // Whether something could not be noted for want of memory, so that no gradient can be trusted.
  bool is_incomplete() const { return is_incomplete_; }
  void set_is_incomplete() { is_incomplete_ = true; }

  // kNoNode for null, and for a tensor that is not watched.
  NodeId Find(const AbstractTensorHandle* tensor) const {
    return tensor == nullptr ? kNoNode : index_.Find(tensor->id());
  }

  // Whether `tensor` has come from this tape's tensors by a way that the tape did not see.
  bool HasReturned(const AbstractTensorHandle& tensor) const {
    return Following::HasDepartures(tensor) &&
           !(OwnDepartures(tensor).empty() && OwnVariableReads(tensor).empty());
  }

  // The functions that add throw std::bad_alloc, and then leave the tape valid.
  void Watch(const AbstractTensorHandle& tensor);

  // As `Find`, but gives a tensor that has returned a node, whose gradient fails if it is needed.
  [[gnu::always_inline]] NodeId Resolve(const AbstractTensorHandle* tensor) {
    if (tensor == nullptr) return kNoNode;
    if (Following::HasDepartures(*tensor)) [[unlikely]] {
      return TieToDepartures(*tensor);
    }
    return index_.Find(tensor->id());
  }

  // A node that counts as depending on every source, or kNoNode. Merged departures are tied to it.
  NodeId any_source() const { return any_source_; }

  // The node that stands for a variable which another thread read before the tape watched it, or
  // kNoNode. No gradient ever reaches one.
  NodeId StandInFor(const AbstractTensorHandle& variable) const {
    return stand_ins_ != nullptr ? stand_ins_->Find(variable.id()) : kNoNode;
  }

  // `inputs` are the nodes of `op.inputs`. The record also gets the origin of the current call.
  void Append(const ForwardOperation& op, absl::Span<const NodeId> inputs,
              std::unique_ptr<GradientFunction> function, std::source_location place = {});

  size_t num_nodes() const { return nodes_.size(); }
  size_t num_records() const { return records_.size(); }

  // What these return dangles once anything is added, as a backward pass may do to its own tape.
  Record& record(size_t i) { return records_[i]; }
  absl::Span<const NodeId> inputs(const Record& record) const {
    return {inputs_.data() + record.first_input, record.num_inputs};
  }
  absl::Span<const int64_t> shape(NodeId node) const {
    return {sizes_.data() + nodes_[node].first_size, nodes_[node].rank};
  }

  // Null unless a diagnosis saw the op run.
  OriginPtr origin(size_t record) const {
    return record < origins_.size() ? origins_[record] : nullptr;
  }

  DType dtype(NodeId node) const { return nodes_[node].dtype; }
  const Device& device(NodeId node) const { return *nodes_[node].device; }

 private:
  NodeId AddUnnamedNode(const AbstractTensorHandle& like);
  void Name(const AbstractTensorHandle& tensor, NodeId node);
  NodeId AddNode(const AbstractTensorHandle& tensor);
  DepartureList OwnDepartures(const AbstractTensorHandle& tensor) const;
  VariableReadList OwnVariableReads(const AbstractTensorHandle& tensor) const;
  NodeId NodeOfVariable(uint64_t id, const AbstractTensorHandle& result);
  NodeId TieToDepartures(const AbstractTensorHandle& tensor);
  bool Holds(uint64_t id) const override { return index_.Has(id); }

  Follower follower_;
  bool is_incomplete_ = false;
  bool follows_variables_ = false;
  NodeId any_source_ = kNoNode;
  NodeIndex index_;
  std::unique_ptr<NodeIndex> stand_ins_;
  PooledVector<Node> nodes_;
  PooledVector<int64_t> sizes_;
  PooledVector<Record> records_;
  PooledVector<NodeId> inputs_;
  // Per record, up to the last that has one.
  PooledVector<OriginPtr> origins_;
  // Last, so that it is withdrawn before the index goes.
  Announcement announcement_{*this};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_TAPE_RECORDS_H_
