// What the rows of the cumulative ops and the segment ops share.

#ifndef BACKTAPE_C_TESTING_ROWS_SCAN_REFERENCES_H_
#define BACKTAPE_C_TESTING_ROWS_SCAN_REFERENCES_H_

#include <cstdint>
#include <map>
#include <vector>

#include "c/testing/rows/running_fold.h"

namespace backtape::internal::op_table {

// The offsets of the elements of each line along an axis, or of each segment's column, in order.
// The key is the run's offset in a result with one element per run.
using Runs = std::map<int64_t, std::vector<int64_t>>;

Runs Directed(Runs runs, bool reverse);

Array RunningResults(Fold fold, const Array& x, const Runs& runs, bool exclusive);

Array Recurrence(const Array& coefficients, const Array& terms, const Runs& runs);

// One reference serves real and complex dtypes.
Row StartRow(const char* op, const Reference& reference);

// A case for data of `shape`, followed by `others`.
void AddCases(Row& row, Fold fold, const Shape& shape, const std::vector<Input>& others,
              const std::vector<Attribute>& attributes);

// Keeps the recurrence stable, for complex coefficients too.
inline constexpr Domain kDecay = {.low = 0.25, .high = 0.6};

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_SCAN_REFERENCES_H_
