#include "c/runtime/known_answers.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "c/core/status_macros.h"
#include "c/eager/eager_context.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/softmax_ops.h"
#include "c/ops/standard_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/runtime/gpus.h"
#include "c/runtime/standard_row_rules.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

// Whole numbers below `base`, in no short cycle. Their sums are exact in any order.
template <typename T = float>
Tensor Digits(const Shape& shape, size_t base = 11) {
  std::vector<T> values(NumElements(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>((7 * i + i / 13) % base);
  return Constant(values, shape);
}

struct Question {
  const char* topic;
  Tensor (*ask)();
  // Relative to the CPU's answer.
  float tolerance = 0;
};

constexpr Question kQuestions[] = {
    {"elementwise work", [] { return Digits({3, 50}) - Digits({50}); }},
    // 4097 is exact in float32 and not in TensorFloat-32.
    {"a matrix product", [] { return MatMul(Digits({2, 3}) + 4097, Digits({3, 4})); }},
    {"sums of columns", [] { return Sum(Digits({100, 40}), {0}); }},
    {"short rows", [] { return Softmax(Digits({40, 5})); }, 1e-4F},
    {"long rows", [] { return Softmax(Digits({2, 1000})); }, 1e-4F},
    {"a transposition", [] { return Transpose(Digits({40, 70})); }},
    {"a sorted scatter",
     [] { return AxisScatterAdd(Digits({2, 3}), Digits<int32_t>({300}, 2), Digits({300, 3})); }},
};

absl::StatusOr<std::vector<float>> AnswerOn(const Device& device, const Question& question) {
  const DeviceScope scope(device);
  return question.ask().ToVector<float>();
}

absl::Status CheckAnswer(const GpuDevice& device, const Question& question) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<float> expected, AnswerOn(CpuDevice(), question));
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<float> got, AnswerOn(device, question));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(got[i] - expected[i]) <= question.tolerance * std::abs(expected[i])) continue;
    return absl::InternalError(absl::StrFormat("in %s it computed %.9g where the answer is %.9g",
                                               question.topic, got[i], expected[i]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckKnownAnswers(const GpuDevice& device) {
  OpRegistry ops;
  BACKTAPE_RETURN_IF_ERROR(RegisterStandardOps(ops));
  BACKTAPE_ASSIGN_OR_RETURN(const std::unique_ptr<CpuBackend> cpu, CpuBackend::Create(ops));
  GpuBackends gpus(ops);
  EagerContext context(*cpu, gpus, MakeRowSparseRules(ops));
  const ContextScope in_context(&context);
  for (const Question& question : kQuestions) {
    BACKTAPE_RETURN_IF_ERROR(CheckAnswer(device, question));
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
