#include "c/autodiff/linearity.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/eager/host_reads.h"
#include "c/eager/row_sparse_tensor.h"

namespace backtape::internal {
namespace {

// The marks below this one are positions of culprits.
constexpr NodeId kZero = kNoNode - 1;

template <typename Part>
bool HoldsOnlyZeros(const AbstractTensorHandle& tensor) {
  const HostReads ignored;
  PooledVector<Part> parts(tensor.num_bytes() / sizeof(Part));
  return tensor.CopyToHost(parts.data()).ok() &&
         std::ranges::all_of(parts, [](Part part) { return part == 0; });
}

// Such as a cast to int32 or to float16, whose result no tape follows.
bool AsksForDTypeWithoutGradients(Attributes attributes) {
  return std::ranges::any_of(attributes, [](const Attribute& attribute) {
    return attribute.kind() == AttributeKind::kDType &&
           kStoredTypes.Contains(attribute.AsDType()) && !IsDifferentiable(attribute.AsDType());
  });
}

}  // namespace

bool LinearityCheck::IsZero(const AbstractTensorHandle& tensor) const {
  if (tensor.num_elements() == 0 || marks_.Find(tensor.id()) == kZero) return true;
  if (const RowSparseTensor* sparse = RowSparseTensor::Of(&tensor)) {
    return sparse->num_entries() == 0 || IsZero(*sparse->values());
  }
  if (tensor.kind() != HandleKind::kDense || !IsDifferentiable(tensor.dtype())) return false;
  return PartDType(tensor.dtype()) == DType::kFloat32 ? HoldsOnlyZeros<float>(tensor)
                                                      : HoldsOnlyZeros<double>(tensor);
}

bool LinearityCheck::KeepsLinear(const OpDef& op, HandleSpan inputs, Attributes attributes) const {
  size_t num_linear = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || marks_.Find(inputs[i]->id()) < kZero) return false;
    if (!tape_.IsWatched(inputs[i])) continue;
    if (!op.IsLinearIn(i, inputs.size())) return false;
    ++num_linear;
  }
  if (num_linear == 0 || AsksForDTypeWithoutGradients(attributes)) return false;
  if (op.schema().linearity.in_each_alone) return num_linear == 1;
  // A constant among the terms would be an offset, as in g + 1.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (op.IsLinearIn(i, inputs.size()) && !tape_.IsWatched(inputs[i]) && !IsZero(*inputs[i])) {
      return false;
    }
  }
  return true;
}

// For a call on constants. An output that has a value can be looked at later, if the need arises,
// so the inputs of such a call are looked at only where that costs nothing.
bool LinearityCheck::GivesZeros(const OpDef& op, HandleSpan inputs, HandleSpan outputs) const {
  const bool is_traced = !outputs.empty() && !IsComputed(outputs[0]->kind());
  size_t num_terms = 0;
  size_t num_zeros = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!op.IsLinearIn(i, inputs.size())) continue;
    const AbstractTensorHandle& input = *inputs[i];
    const bool looks = is_traced || (input.rank() == 0 && &input.device() == &CpuDevice());
    ++num_terms;
    if (looks ? IsZero(input) : marks_.Find(input.id()) == kZero) ++num_zeros;
  }
  // A stateful op may bring in other terms, as a sum over ranks does.
  return num_zeros > 0 && !op.schema().stateful &&
         (op.schema().linearity.in_each_alone || num_zeros == num_terms);
}

NodeId LinearityCheck::MarkOf(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  // Zero is the only linear function that ignores its argument.
  if (op.schema().ignores_values) return op.IsLinearIn(0, inputs.size()) ? kZero : kNoNode;
  for (const AbstractTensorHandle* input : inputs) {
    if (const NodeId mark = marks_.Find(input->id()); mark < kZero) return mark;
  }
  const auto is_linear = [&](const AbstractTensorHandle* x) { return tape_.IsWatched(x); };
  if (std::ranges::none_of(inputs, is_linear)) {
    return GivesZeros(op, inputs, outputs) ? kZero : kNoNode;
  }
  if (!outputs.empty() && std::ranges::all_of(outputs, is_linear)) return kNoNode;
  culprits_.emplace_back(op.name());
  return culprits_.size() - 1;
}

void LinearityCheck::NoteCall(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  const NodeId mark = MarkOf(op, inputs, outputs);
  if (mark == kNoNode) return;
  for (const AbstractTensorHandle* output : outputs) marks_.Slot(output->id()) = mark;
  // What is assigned to a variable may come back with a later read.
  for (const AbstractTensorHandle* input : inputs) {
    if (mark < kZero && input->kind() == HandleKind::kVariable) marks_.Slot(input->id()) = mark;
  }
}

void LinearityCheck::NoteCopy(const AbstractTensorHandle& original,
                              const AbstractTensorHandle& copy) {
  const NodeId mark = marks_.Find(original.id());
  if (mark != kNoNode) marks_.Slot(copy.id()) = mark;
}

void LinearityCheck::NoteReadOnHost(const AbstractTensorHandle& tensor) {
  if (tape_.IsWatched(&tensor) || marks_.Find(tensor.id()) < kZero) read_upstream_on_host_ = true;
}

absl::Status LinearityCheck::Judge(const AbstractTensorHandle* gradient) const {
  const auto refuse = [](const auto&... reason) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the gradient is not a linear function of the upstream gradient in differentiable ops, "
        "since ",
        reason..., ", so no tangent follows from it; use reverse mode"));
  };
  if (read_upstream_on_host_) return refuse("it reads the upstream gradient on the host");
  if (gradient == nullptr || tape_.IsWatched(gradient)) return absl::OkStatus();
  if (const NodeId mark = marks_.Find(gradient->id()); mark < kZero) {
    return refuse("that goes through ", culprits_[mark],
                  " in a way that the op's schema does not declare linear");
  }
  return IsZero(*gradient) ? absl::OkStatus() : refuse("no op leads from one to the other");
}

}  // namespace backtape::internal
