// Tells tied weights apart from the rest.

#ifndef BACKTAPE_C_NN_DISTINCT_VARIABLES_H_
#define BACKTAPE_C_NN_DISTINCT_VARIABLES_H_

#include <cstddef>
#include <unordered_set>
#include <vector>

#include "absl/types/span.h"
#include "c/runtime/variable.h"

namespace backtape::internal {

// The position at which each variable is first listed. Failed ones all count as distinct.
inline std::vector<size_t> DistinctPositions(absl::Span<const Variable> variables) {
  std::unordered_set<const AbstractTensorHandle*> seen;
  std::vector<size_t> positions;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!variables[i].ok() || seen.insert(variables[i].resource().handle()).second) {
      positions.push_back(i);
    }
  }
  return positions;
}

inline std::vector<Variable> DistinctVariables(absl::Span<const Variable> variables) {
  std::vector<Variable> distinct;
  for (size_t i : DistinctPositions(variables)) distinct.push_back(variables[i]);
  return distinct;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_DISTINCT_VARIABLES_H_
