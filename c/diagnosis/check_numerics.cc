#include "c/diagnosis/check_numerics.h"

#include <cstddef>
#include <memory>
#include <mutex>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/core/status_macros.h"
#include "c/diagnosis/non_finite.h"
#include "c/eager/deferred_value.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/owned_handles.h"

namespace backtape::internal {
namespace {

constexpr absl::string_view kUnknownPlace = "at an unknown line";

std::string Describe(absl::string_view preposition, const std::source_location& place) {
  return absl::StrCat(preposition, " ", place.file_name(), ":", place.line());
}

std::string Describe(absl::string_view op_name, const Origin& origin) {
  if (origin.gradient_of.empty()) return absl::StrCat(op_name, " ran ", origin.place);
  return absl::StrCat(op_name, " ran in the gradient of ", origin.gradient_of, ", which ran ",
                      origin.place);
}

// Null unless a tape is computing the gradient of an op.
GradientStep* CurrentStep() {
  GradientStep* step = BackwardScope::CurrentStep();
  return step != nullptr && !step->op_name.empty() ? step : nullptr;
}

// The inputs of a call as they were before it: each variable that it writes is a snapshot here,
// which has the update go to a copy.
class FormerInputs {
 public:
  explicit FormerInputs(HandleSpan inputs)
      : inputs_(inputs), handles_(inputs.begin(), inputs.end()) {}

  absl::Status TakeSnapshots(const OpDef& op, bool has_outputs) {
    for (size_t i = 0; op.takes_variables() && i < inputs_.size(); ++i) {
      const InputDef* argument = op.ArgumentOf(i, inputs_.size());
      if (argument == nullptr || inputs_[i] == nullptr ||
          inputs_[i]->kind() != HandleKind::kVariable ||
          (argument->kind != InputKind::kUpdatedVariable && has_outputs)) {
        continue;
      }
      const VariableHandle& variable = VariableAt(i);
      const auto lock = LockValue(variable);
      if (!lock.ok()) return WithPrefix(op.name(), lock.status());
      auto value = RefPtr<DenseTensor>::Adopt(new DenseTensor(
          variable.dtype(), variable.shape(), variable.device(), variable.buffer()));
      handles_[i] = value.get();
      snapshots_.push_back({i, std::move(value)});
    }
    return absl::OkStatus();
  }

  struct Snapshot {
    size_t input;
    RefPtr<DenseTensor> value;
  };

  HandleSpan handles() const { return handles_; }
  const std::vector<Snapshot>& snapshots() const { return snapshots_; }

  void Restore() const {
    for (const Snapshot& snapshot : snapshots_) {
      VariableHandle& variable = VariableAt(snapshot.input);
      const std::scoped_lock lock(variable.mutex());
      variable.set_buffer(snapshot.value->buffer());
    }
  }

 private:
  VariableHandle& VariableAt(size_t i) const { return static_cast<VariableHandle&>(*inputs_[i]); }

  HandleSpan inputs_;
  std::vector<AbstractTensorHandle*> handles_;
  std::vector<Snapshot> snapshots_;
};

// What is wrong with the results of a call that has run, or an empty string.
absl::StatusOr<std::string> Inspect(const OpDef& op, HandleSpan inputs, const FormerInputs& former,
                                    Attributes attributes, HandleSpan outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    BACKTAPE_ASSIGN_OR_RETURN(const std::string fault,
                              FindFault(op, former.handles(), attributes, *outputs[i]));
    if (fault.empty()) continue;
    return outputs.size() == 1 ? absl::StrCat("the result ", fault)
                               : absl::StrCat("output ", i, " ", fault);
  }
  for (const auto& [i, value] : former.snapshots()) {
    BACKTAPE_ASSIGN_OR_RETURN(const std::string fault,
                              FindFault(op, former.handles(), attributes, *inputs[i]));
    if (!fault.empty()) return absl::StrCat("the new value of input ", i, " ", fault);
  }
  return "";
}

}  // namespace

absl::Status NumericsContext::Execute(const OpDef& op, const OpInputs& inputs,
                                      Attributes attributes,
                                      absl::Span<AbstractTensorHandle*> outputs) {
  SetAllNull(outputs);
  return CatchOutOfMemory([&] {
    const OpCallScope call;
    if (OpCallScope::origin() == nullptr) {
      absl::StatusOr<OriginPtr> origin = OriginOfCall(inputs.place);
      if (!origin.ok()) return WithPrefix(op.name(), origin.status());
      OpCallScope::set_origin(*std::move(origin));
    }
    FormerInputs former(inputs.handles);
    BACKTAPE_RETURN_IF_ERROR(former.TakeSnapshots(op, !outputs.empty()));
    // The inputs are read again if a result is not finite.
    OpInputs kept = inputs;
    kept.donated = 0;
    BACKTAPE_RETURN_IF_ERROR(parent()->Execute(op, kept, attributes, outputs));
    // A read has no line of its own in C++, so its NaN is left for the op that uses it to report.
    if (op.reads_variable()) return absl::OkStatus();

    absl::Status status = CatchOutOfMemory([&] {
      BACKTAPE_ASSIGN_OR_RETURN(const std::string fault,
                                Inspect(op, inputs.handles, former, attributes, outputs));
      return fault.empty() ? absl::OkStatus() : Blame(op, fault, former.snapshots().empty());
    });
    if (!status.ok()) {
      ReleaseAll(outputs);
      former.Restore();
    }
    return status;
  });
}

absl::StatusOr<OriginPtr> NumericsContext::OriginOfCall(const std::source_location& place) {
  const std::source_location users = IsUsersPlace(place) ? place : CallerScope::Current();
  const GradientStep* step = CurrentStep();
  Origin origin;
  if (users.line() != 0) {
    last_place_ = users;
    origin.place = Describe("at", users);
  } else if (step != nullptr && (place.line() != 0 || !locator_)) {
    // An op without any line comes from a callback, whose own line the locator knows.
    BACKTAPE_ASSIGN_OR_RETURN(origin, OriginOfStep(*step));
    if (origin.gradient_of.empty()) origin.gradient_of = std::string(step->op_name);
  } else {
    BACKTAPE_ASSIGN_OR_RETURN(origin.place, Locate());
  }
  return std::make_shared<const Origin>(std::move(origin));
}

absl::StatusOr<Origin> NumericsContext::OriginOfStep(const GradientStep& step) const {
  if (step.origin != nullptr) return *step.origin;
  if (IsUsersPlace(step.place)) return Origin{Describe("at", step.place)};
  BACKTAPE_ASSIGN_OR_RETURN(const std::string place, Locate());
  return Origin{absl::StrCat("unchecked, and was differentiated ", place)};
}

absl::StatusOr<std::string> NumericsContext::Locate() const {
  if (locator_) {
    BACKTAPE_ASSIGN_OR_RETURN(const std::string place, locator_());
    if (!place.empty()) return absl::StrCat("at ", place);
  }
  return last_place_.line() != 0 ? Describe("next after", last_place_) : std::string(kUnknownPlace);
}

absl::Status NumericsContext::Blame(const OpDef& op, const std::string& fault,
                                    bool may_wait) const {
  const OriginPtr origin = OpCallScope::origin();
  GradientStep* step = CurrentStep();
  if (step == nullptr || !step->in_rule || !may_wait) {
    return InvalidArgument(op.name(), ": ", fault, "; ", Describe(op.name(), *origin));
  }
  // A rule may compute a branch that it then discards, so only its results can condemn it.
  if (step->judge) return absl::OkStatus();
  BACKTAPE_ASSIGN_OR_RETURN(const Origin forward, OriginOfStep(*step));
  std::string cause = absl::StrCat(", first from ", op.name());
  if (origin->place != forward.place) absl::StrAppend(&cause, " ", origin->place);
  absl::StrAppend(&cause, "; ", Describe(step->op_name, forward));
  step->judge = [name = step->op_name, cause = std::move(cause)](
                    size_t input, const AbstractTensorHandle& gradient) {
    BACKTAPE_ASSIGN_OR_RETURN(const std::string found, FindNonFinite(gradient));
    if (found.empty()) return absl::OkStatus();
    return InvalidArgument("gradient of ", name, ": the gradient of input ", input, " ", found,
                           cause);
  };
  return absl::OkStatus();
}

}  // namespace backtape::internal
