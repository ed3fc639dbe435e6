// Tests the tests: breaks each registered gradient in turn, and expects its row to notice.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "c/backtape.h"
#include "c/core/status_macros.h"
#include "c/testing/rows/op_table.h"
#include "c/testing/suites/op_suites.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

// All but the last apply to the gradient of an input. That drops the term of an output.
enum class Fault : uint8_t { kFlippedSign, kDoubled, kDropped, kOutputIgnored };

struct Breakage {
  Fault fault;
  size_t position;
  // A gradient that is always zero, or that the op does not have, cannot be broken.
  bool has_changed_something = false;
};

bool IsNonzero(const Tensor& gradient) {
  const ContextScope unrecorded(Runtime::Default().context());
  return gradient.ok() && Any(NotEqual(gradient, 0)).Item<bool>().value();
}

class BrokenGradient : public GradientFunction {
 public:
  BrokenGradient(GradientFunction* sound, Breakage& breakage)
      : sound_(sound), breakage_(breakage) {}

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    const ContextScope scope(ctx);
    const size_t i = breakage_.position;
    if (breakage_.fault == Fault::kOutputIgnored) {
      if (grad_outputs.size() == 1 || i >= grad_outputs.size() || grad_outputs[i] == nullptr) {
        return sound_->Compute(ctx, grad_outputs, grad_inputs);
      }
      std::vector<AbstractTensorHandle*> upstream(grad_outputs.begin(), grad_outputs.end());
      const Tensor zeros = ZerosLike(Tensor(HandlePtr::Share(upstream[i])));
      upstream[i] = zeros.handle();
      breakage_.has_changed_something = true;
      return sound_->Compute(ctx, upstream, grad_inputs);
    }
    BACKTAPE_RETURN_IF_ERROR(sound_->Compute(ctx, grad_outputs, grad_inputs));
    if (i >= grad_inputs.size() || grad_inputs[i] == nullptr) return absl::OkStatus();
    const Tensor gradient(HandlePtr::Adopt(std::exchange(grad_inputs[i], nullptr)));
    breakage_.has_changed_something |= IsNonzero(gradient);
    if (breakage_.fault != Fault::kDropped) {
      grad_inputs[i] =
          (gradient * (breakage_.fault == Fault::kDoubled ? 2 : -1)).TakeHandle().release();
    }
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<GradientFunction> sound_;
  Breakage& breakage_;
};

// Whether a Jacobian or a pinned gradient of the row is found wrong. It stops at the first.
bool FindsAWrongGradient(const Row& row, const Targets& targets) {
  Row single = row;
  for (const Case& call : row.cases) {
    single.cases = {call};
    for (const std::string& failure : CheckJacobians(single, targets)) {
      if (absl::StrContains(failure, "the check failed")) return true;
    }
  }
  return !CheckPinnedGradients(row, targets).empty();
}

class BrokenRuleTest : public testing::TestWithParam<size_t> {};

TEST_P(BrokenRuleTest, IsNoticed) {
  const Row& row = AllRows()[GetParam()];
  const Targets targets = CpuTargets({InstructionSet::kBest}).value();
  GradientRegistry& registry = targets[0].runtime->gradients();
  const OpDef& op = *targets[0].runtime->ops().Lookup(row.op).value();
  const GradientRegistry::Entry sound = *registry.Find(op);
  size_t positions = op.schema().outputs.size();
  for (const Case& call : row.cases) positions = std::max(positions, call.inputs.size());

  Breakage breakage = {Fault::kDoubled, SIZE_MAX};
  const auto registerer = [&](const ForwardOperation& forward) {
    return new BrokenGradient(sound.registerer(forward), breakage);
  };
  ASSERT_OK(registry.Replace(row.op, registerer, sound.options));
  ASSERT_FALSE(FindsAWrongGradient(row, targets)) << "with nothing broken";

  int noticed = 0;
  for (size_t position = 0; position < positions; ++position) {
    for (const Fault fault :
         {Fault::kOutputIgnored, Fault::kFlippedSign, Fault::kDoubled, Fault::kDropped}) {
      if (fault == Fault::kOutputIgnored && op.schema().outputs.size() == 1) continue;
      breakage = {fault, position};
      if (FindsAWrongGradient(row, targets)) {
        ++noticed;
        continue;
      }
      EXPECT_FALSE(breakage.has_changed_something)
          << "fault " << static_cast<int>(fault) << " at position " << position;
      if (fault == Fault::kFlippedSign) break;
    }
  }
  RecordProperty("noticed", noticed);
}

std::vector<size_t> RowsWithGradients() {
  Runtime& runtime = Runtime::Default();
  std::vector<size_t> rows;
  for (size_t i = 0; i < AllRows().size(); ++i) {
    const OpDef& op = *runtime.ops().Lookup(AllRows()[i].op).value();
    if (!runtime.gradients().Find(op)->options.constant_outputs) rows.push_back(i);
  }
  return rows;
}

INSTANTIATE_TEST_SUITE_P(Table, BrokenRuleTest, testing::ValuesIn(RowsWithGradients()),
                         [](const auto& test) { return AllRows()[test.param].op; });

}  // namespace
}  // namespace backtape::internal::op_table
