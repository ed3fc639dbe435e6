#include "c/testing/rows/scan_references.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "c/testing/rows/running_fold.h"

namespace backtape::internal::op_table {

Runs Directed(Runs runs, bool reverse) {
  if (!reverse) return runs;
  for (auto& [key, run] : runs) std::ranges::reverse(run);
  return runs;
}

Array RunningResults(Fold fold, const Array& x, const Runs& runs, bool exclusive) {
  Array y = ZerosWithMagnitudes(x.dtype, x.shape);
  for (const auto& [key, run] : runs) {
    RunningFold running(fold, x);
    for (int64_t offset : run) {
      if (exclusive) running.WriteTo(y, offset);
      running.Take(offset);
      if (!exclusive) running.WriteTo(y, offset);
    }
  }
  return y;
}

Array Recurrence(const Array& coefficients, const Array& terms, const Runs& runs) {
  Array y = ZerosWithMagnitudes(terms.dtype, terms.shape);
  for (const auto& [key, run] : runs) {
    ComplexValue value = 0;
    double size = 0;
    for (int64_t offset : run) {
      y.values[offset] = value.real();
      if (IsComplex(y.dtype)) y.imag[offset] = value.imag();
      y.magnitudes[offset] = size;
      value = coefficients.ComplexAtOffset(offset) * value + terms.ComplexAtOffset(offset);
      size = std::abs(coefficients.ComplexAtOffset(offset)) * size +
             std::abs(terms.ComplexAtOffset(offset));
    }
  }
  return y;
}

Row StartRow(const char* op, const Reference& reference) {
  return {.op = op, .reference = reference, .epsilons = 4, .complex_reference = reference};
}

void AddCases(Row& row, Fold fold, const Shape& shape, const std::vector<Input>& others,
              const std::vector<Attribute>& attributes) {
  const std::vector<Factors> plain = {{kNumberTypes, In(shape)}};
  for (const auto& [dtypes, data] : fold == Fold::kProd ? ModerateFactors(shape) : plain) {
    row.cases.push_back({{data}, attributes, dtypes});
    for (const Input& other : others) row.cases.back().inputs.push_back(other);
  }
}

}  // namespace backtape::internal::op_table
