// A recorded function: its ops, in the order in which it ran them, over numbered values. A traced
// function keeps one per signature, and a recomputed block one for its gradient.
//
//   Tanh(x * c)     values: 0 is the argument x, 1 is the captured c, 2 and 3 are computed
//                   nodes: Mul(0, 1) -> 2, Tanh(2) -> 3     results: 3

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_TRACE_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/device.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/origins.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

using ValueId = size_t;
inline constexpr ValueId kNoValue = ~ValueId{0};

struct TraceValue {
  size_t num_bytes() const { return NumElements(shape) * DTypeSize(dtype); }

  DType dtype = DType::kInvalid;
  Shape shape;
  const Device* device = nullptr;
  // A tensor or a variable that the function took from outside; or the output of a constant node,
  // if that is a result or a node which is not constant reads it.
  HandlePtr known;
  // Only a plan sets this. A node that takes such a value must go through the eager context.
  bool may_be_row_sparse = false;
};

// One run of a gradient rule while recording, so that a diagnosis can tell a replay's passes apart.
struct TracedRule {
  GradientStep step;
  // What it gave, by the position of the forward op's input.
  std::vector<std::pair<size_t, ValueId>> gradients;
};

struct Fusion;

struct TraceNode {
  const OpDef* op = nullptr;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Attribute> attributes;
  // Where it runs. For a constant node or a block, the device of its scope if it had one.
  const Device* device = nullptr;
  std::source_location place;
  // Its outputs follow from captured tensors alone. A tape may watch those, so the node stays.
  bool is_constant = false;
  // It was recorded under a `DeferMissingGradients`.
  bool defers_missing_gradient = false;
  // Set if it stands for several nodes, of which `op` is the first one's.
  std::shared_ptr<const Fusion> fusion;
  // The inputs and outputs that nothing needs after this node. `Prune` sets it.
  std::vector<ValueId> last_uses;
  // What a check for NaN inside the recording knew of its line. Null without one.
  OriginPtr origin;
  // Null unless a gradient rule ran it.
  std::shared_ptr<const TracedRule> rule;
};

// A handle from the recording that a block's gradient may use later, and the value it stands for.
struct HeldValue {
  uint64_t handle_id;
  ValueId value;
};

struct Trace {
  // The arguments come first.
  std::vector<TraceValue> values;
  std::vector<TraceNode> nodes;
  // kNoValue stands for a null tensor.
  std::vector<ValueId> results;
  std::vector<HeldValue> held;
};

// The user's line that made a call, as far as it is known.
std::source_location PlaceOf(const OpInputs& inputs);

// Whether a call of `trace` may take a tensor that another thread follows. The call must then go op
// by op, so that its results get their departures.
bool MayTakeFromAnotherThread(const Trace& trace, absl::Span<const Tensor> arguments);

// By `TraceValue::may_be_row_sparse`.
bool MayTakeSparseRows(const Trace& trace, const TraceNode& node);

// Whether any op carries a function, whose closure may hold any tensor of the recording.
bool CarriesFunctions(const Trace& trace);

// Drops the nodes and the known values that lead to no result, held value or effect, and finds the
// last uses.
void Prune(Trace& trace);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_TRACE_H_
