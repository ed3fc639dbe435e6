#include "c/autodiff/blocks/host_data.h"

#include <algorithm>

#include "c/eager/carried_function.h"

namespace backtape::internal {
namespace {

constexpr NodeId kFreeOfHostData = 0;
constexpr NodeId kHoldsHostData = 1;

}  // namespace

bool HostData::Includes(const AbstractTensorHandle* tensor) const {
  if (tensor == nullptr || !(kInexactTypes | kHalfTypes).Contains(tensor->dtype())) return false;
  const NodeId mark = marks_.Find(tensor->id());
  if (mark != kNoNode) return mark == kHoldsHostData;
  return tensor->id() > start_ && tensor->id() < end_;
}

bool HostData::Feeds(const OpDef& op, HandleSpan inputs, HandleSpan outputs) const {
  // The gradient of a block within this one speaks for that block's values.
  const HandleSpan operands = HandleParts(op, inputs, outputs.size()).arguments;
  return !op.schema().ignores_values &&
         std::ranges::any_of(operands, [&](const AbstractTensorHandle* x) { return Includes(x); });
}

void HostData::NoteCall(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  const bool is_fed = Feeds(op, inputs, outputs);
  for (const AbstractTensorHandle* output : outputs) {
    marks_.Slot(output->id()) = is_fed ? kHoldsHostData : kFreeOfHostData;
  }
  for (const AbstractTensorHandle* input : inputs) {
    if (is_fed && input->kind() == HandleKind::kVariable) marks_.Slot(input->id()) = kHoldsHostData;
  }
}

}  // namespace backtape::internal
