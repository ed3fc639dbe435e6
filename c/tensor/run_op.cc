#include "c/tensor/run_op.h"

#include <algorithm>
#include <cstddef>
#include <new>
#include <source_location>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/abstract_context.h"
#include "c/eager/origins.h"
#include "c/tensor/current_context.h"

namespace backtape {
namespace internal {
namespace {

// The first operand that holds an error, or null. This does not count as looking at the error.
const Tensor* FirstFailed(absl::Span<const Operand> inputs) {
  for (const Operand& input : inputs) {
    if (input.tensor().handle() == nullptr && !input.tensor().is_null()) return &input.tensor();
  }
  return nullptr;
}

}  // namespace

// Turns operands into handles for one call, and consumes those that were given up.
class OpCall {
 public:
  OpCall(const OpDef& op, absl::Span<const Operand> inputs) : op_(op), inputs_(inputs) {}
  OpCall(const OpCall&) = delete;
  OpCall& operator=(const OpCall&) = delete;

  // Releasing now, not when the caller's expression ends, lets the next op reuse the memory.
  ~OpCall() {
    for (const Operand& input : inputs_) std::move(input.owned_).TakeHandle();
  }

  // If an operand holds an error, the status only says that the call has failed.
  absl::Status Run(Attributes attributes, absl::Span<AbstractTensorHandle*> outputs) const {
    constexpr size_t kFewInputs = 8;
    if (inputs_.size() <= kFewInputs) [[likely]] {
      AbstractTensorHandle* handles[kFewInputs];
      return Run(handles, attributes, outputs);
    }
    return Run(PooledVector<AbstractTensorHandle*>(inputs_.size()).data(), attributes, outputs);
  }

 private:
  absl::Status Run(AbstractTensorHandle** handles, Attributes attributes,
                   absl::Span<AbstractTensorHandle*> outputs) const {
    InputMask donated = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Operand& input = inputs_[i];
      if (input.tensor().handle() == nullptr) [[unlikely]] {
        BACKTAPE_RETURN_IF_ERROR(Resolve(i));
      }
      handles[i] = input.tensor().handle();
      if (input.borrowed_ == nullptr) donated |= InputBit(i);
    }
    OpInputs inputs({handles, inputs_.size()}, donated);
    if (!inputs_.empty()) inputs.place = inputs_.front().place_;
    if (Diagnosis::IsOn()) [[unlikely]] {
      PreferUsersPlace(inputs.place);
    }
    return CurrentContext()->Execute(op_, inputs, attributes, outputs);
  }

  // The first operand may be the library's own, as in `x += y`.
  [[gnu::noinline]] void PreferUsersPlace(std::source_location& place) const {
    const auto users = std::ranges::find_if(inputs_, IsUsersPlace, &Operand::place);
    if (users != inputs_.end()) place = users->place();
  }

  // Makes a tensor of input `i` if it is a number, or else says why it has no value.
  [[gnu::noinline]] absl::Status Resolve(size_t i) const {
    // An earlier op's error goes first: a number's dtype may depend on the tensor that failed.
    if (FirstFailed(inputs_) != nullptr) return absl::CancelledError();
    const Operand& input = inputs_[i];
    const InputDef* argument = op_.ArgumentOf(i, inputs_.size());
    if (input.is_number()) input.owned_ = input.number_.ToScalar(DTypeForNumber(i, argument));
    if (input.tensor().ok()) return absl::OkStatus();
    const absl::Status error = input.tensor().status();
    input.owned_ = Tensor();
    return WithPrefix(absl::StrCat(op_.name(), ": `", argument ? argument->name : "input", "`"),
                      error);
  }

  // That of the first tensor whose argument takes the same dtypes as this one. Among numbers alone,
  // the widest of their own, or else float64 or complex128 if the argument does not take that.
  DType DTypeForNumber(size_t i, const InputDef* argument) const {
    DType widest = inputs_[i].number_.natural_dtype;
    if (argument == nullptr) return widest;
    for (size_t j = 0; j < inputs_.size(); ++j) {
      const InputDef* other = op_.ArgumentOf(j, inputs_.size());
      if (other == nullptr || other->dtypes != argument->dtypes) continue;
      if (inputs_[j].tensor().ok()) return inputs_[j].tensor().dtype();
      widest = std::max(widest, inputs_[j].number_.natural_dtype);
    }
    for (const DType dtype : {widest, DType::kFloat64, DType::kComplex128}) {
      if (argument->dtypes.Contains(dtype)) return dtype;
    }
    return widest;
  }

  const OpDef& op_;
  absl::Span<const Operand> inputs_;
};

std::vector<Tensor> CatchOutOfMemoryInList(size_t count,
                                           absl::FunctionRef<std::vector<Tensor>()> body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    try {
      return std::vector<Tensor>(count, Tensor(OutOfMemory()));
    } catch (const std::bad_alloc&) {
      return {};
    }
  }
}

}  // namespace internal

Tensor RunOp(const OpDef& op, absl::Span<const Operand> inputs, Attributes attributes) {
  AbstractTensorHandle* output = nullptr;
  absl::Status status = internal::CatchOutOfMemory(
      [&] { return internal::OpCall(op, inputs).Run(attributes, {&output, 1}); });
  if (!status.ok()) [[unlikely]] {
    const Tensor* const failed = internal::FirstFailed(inputs);
    return failed != nullptr ? *failed : Tensor(std::move(status));
  }
  return Tensor(HandlePtr::Adopt(output));
}

absl::Status RunOp(const OpDef& op, absl::Span<const Operand> inputs, Attributes attributes,
                   absl::Span<Tensor> outputs) {
  absl::Status status = internal::CatchOutOfMemory([&] {
    internal::PooledVector<AbstractTensorHandle*> handles(outputs.size());
    BACKTAPE_RETURN_IF_ERROR(internal::OpCall(op, inputs).Run(attributes, absl::MakeSpan(handles)));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Tensor(HandlePtr::Adopt(handles[i]));
    return absl::OkStatus();
  });
  if (status.ok()) return status;
  if (const Tensor* failed = internal::FirstFailed(inputs)) status = failed->status();
  if (!outputs.empty()) std::ranges::fill(outputs, Tensor(status));
  return status;
}

}  // namespace backtape
