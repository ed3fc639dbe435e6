// What the references of products, scans and segment ops share.

#ifndef BACKTAPE_C_TESTING_ROWS_RUNNING_FOLD_H_
#define BACKTAPE_C_TESTING_ROWS_RUNNING_FOLD_H_

#include <complex>
#include <cstdint>
#include <vector>

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

enum class Fold : uint8_t { kSum, kMean, kProd, kMin, kMax };

// Folds elements of `x` from left to right, in extended precision or in wrapping integers.
class RunningFold {
 public:
  RunningFold(Fold fold, const Array& x);

  void Take(int64_t offset);
  int64_t count() const { return count_; }

  // Sets an element of an array from `ZerosWithMagnitudes`. A minimum or maximum of nothing is 0.
  void WriteTo(Array& y, int64_t offset) const;

 private:
  Fold fold_;
  const Array* x_;
  int64_t count_ = 0;
  std::complex<long double> value_;
  uint64_t integer_;
  double sizes_ = 0;
};

Array ZerosWithMagnitudes(DType dtype, const Shape& shape);

// An input like `In(shape)` for each kind of dtype, whose products stay clear of zero and infinity.
struct Factors {
  DTypeSet dtypes;
  Input input;
};
std::vector<Factors> ModerateFactors(const Shape& shape);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_RUNNING_FOLD_H_
