// An optimizer's variables and their state, in groups, and the one op that updates them all.

#ifndef BACKTAPE_C_NN_OPTIMIZER_GROUPS_H_
#define BACKTAPE_C_NN_OPTIMIZER_GROUPS_H_

#include <array>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/traced_setting.h"
#include "c/nn/optimizers.h"
#include "c/nn/schedules.h"
#include "c/ops/plans/optimizer_attributes.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// `Optimizer` describes the functions. They throw std::bad_alloc.
class OptimizerGroups {
 public:
  // Makes group 0. What fails here is reported by `Update`.
  OptimizerGroups(std::vector<Variable> variables, const UpdateOptions& options,
                  double learning_rate, Schedule schedule);

  absl::Status Add(const std::vector<Variable>& variables, const GroupOptions& options);

  const std::vector<Variable>& variables() const;
  size_t num_distinct() const { return members_.size(); }
  const Variable& learning_rate() const { return learning_rate_; }
  absl::Status SetLearningRate(size_t group, double learning_rate) const;
  NamedVariables State() const;

  // Takes a gradient for each of `variables()`. One that is listed twice has it in its first place.
  absl::Status Update(const std::vector<Tensor>& gradients) const;

 private:
  // The kinds of state, in the order of the lists of GroupedUpdate.
  static constexpr size_t kNumPieces = 4;

  // What a group has of its own. The rest is group 0's.
  struct GroupRate {
    Variable learning_rate;
    Schedule schedule;
  };

  // A distinct variable.
  struct Member {
    // Where `variables_` first lists it.
    size_t position;
    size_t group;
    // A piece that the group has no use for is empty, or else refers to nothing.
    std::array<Variable, kNumPieces> state;
  };

  bool NeedsGroupedOp() const;
  // Makes the pieces that `member` lacks. GroupedUpdate needs a variable in every list.
  static void MakeState(const Variable& variable, const UpdateOptions& options, bool for_grouped_op,
                        Member& member);

  // A scalar if all groups have one rate, or else a vector on `device`.
  Tensor CurrentRates(const Device& device) const;
  Tensor FactorOf(const Schedule& schedule) const;
  absl::Status Apply(absl::Span<const Operand> inputs, const IntList& groups) const;

  std::vector<Variable> variables_;
  std::vector<Member> members_;
  Variable learning_rate_;
  // These two have an entry for each group.
  std::vector<UpdateOptions> options_;
  std::vector<GroupRate> rates_;
  // Refers to nothing unless a group has a schedule.
  Variable schedule_step_;
  bool has_schedule_;
  // A step that was traced before a group was added would leave that out.
  TracedSetting num_groups_{1};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_OPTIMIZER_GROUPS_H_
