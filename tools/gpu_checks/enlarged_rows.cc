#include "tools/gpu_checks/enlarged_rows.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "c/ops/array_ops.h"
#include "c/ops/complex_ops.h"
#include "c/tensor/device_scope.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {
namespace {

// Inputs and outputs together.
constexpr int64_t kMostElements = int64_t{1} << 20;
constexpr size_t kMostCases = 6;

struct Growth {
  const Case* call;
  int64_t size;
};

Case Resized(Case call, int64_t from, int64_t to) {
  for (Input& input : call.inputs) std::replace(input.shape.begin(), input.shape.end(), from, to);
  return call;
}

// Which parts of a complex product are infinite or NaN after an overflow depends on the order of
// multiplication, so such a result has no reference.
bool IsOverflownComplex(const Tensor& x) {
  return kComplexTypes.Contains(x.dtype()) && !CheckNumerics(ComplexAbs(x), "").ok();
}

// In the first of its dtypes: the elements of the inputs and outputs, or nothing if the call fails
// or has no reference.
std::optional<int64_t> ElementsOf(const OpDef& op, const Case& call) {
  std::optional<int64_t> elements;
  bool first = true;
  bool overflows = false;
  ForEachSample(op, call, [&](const Sample& sample) {
    const bool counts = std::exchange(first, false);
    if (!counts && sample.inputs[0].dtype != DType::kComplex64) return;
    const absl::StatusOr<std::vector<Tensor>> outputs = Evaluate(sample, ToTensors(sample.inputs));
    if (!outputs.ok()) return;
    overflows |= std::ranges::any_of(*outputs, IsOverflownComplex);
    if (!counts) return;
    elements = 0;
    for (const Input& input : call.inputs) *elements += Count(input.shape);
    for (const Tensor& output : *outputs) *elements += Count(output.shape());
  });
  return overflows ? std::nullopt : elements;
}

// Sizes that occur at most once in each input, since the reference of a square matrix is slow.
std::vector<Growth> PossibleGrowths(const Row& row) {
  std::vector<Growth> growths;
  for (const Case& call : row.cases) {
    std::set<int64_t> sizes;
    for (const Input& input : call.inputs) sizes.insert(input.shape.begin(), input.shape.end());
    for (const int64_t size : sizes) {
      const auto suits = [&](const Input& input) {
        return input.values.empty() && Count(input.shape) > 0 && input.shape.size() <= 6 &&
               std::count(input.shape.begin(), input.shape.end(), size) <= 1;
      };
      if (size > 1 && std::ranges::all_of(call.inputs, suits)) growths.push_back({&call, size});
    }
  }
  return growths;
}

std::optional<Case> Grown(const OpDef& op, const Growth& growth) {
  Case call = *growth.call;
  if (!call.dtypes && !call.inputs[0].dtype &&
      op.ArgumentOf(0, call.inputs.size())->dtypes.Contains(DType::kFloat32)) {
    call.dtypes = {DType::kFloat32};
  }
  std::optional<Case> largest;
  // Odd sizes end within a vector and a block.
  for (int64_t size = 4 * growth.size + 1;; size = 4 * size + 1) {
    const Case larger = Resized(call, growth.size, size);
    const std::optional<int64_t> elements = ElementsOf(op, larger);
    if (!elements || *elements > kMostElements) return largest;
    largest = larger;
    if (4 * *elements > kMostElements) return largest;
  }
}

}  // namespace

Row Enlarged(const Row& row, Runtime& cpu) {
  const ContextScope scope(cpu.context());
  const DeviceScope on_cpu(CpuDevice());
  const OpDef* op = cpu.ops().Lookup(row.op).value_or(nullptr);
  const std::vector<Growth> growths = op == nullptr ? std::vector<Growth>() : PossibleGrowths(row);
  Row enlarged = row;
  enlarged.cases.clear();
  const size_t step = (growths.size() + kMostCases - 1) / kMostCases;
  for (size_t i = 0; i < growths.size(); i += step) {
    if (std::optional<Case> call = Grown(*op, growths[i]))
      enlarged.cases.push_back(*std::move(call));
  }
  return enlarged;
}

}  // namespace backtape::internal::op_table
