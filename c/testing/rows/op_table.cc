#include "c/testing/rows/op_table.h"

#include <utility>

namespace backtape::internal::op_table {

const Rows& AllRows() {
  static const Rows* const rows = [] {
    auto* all = new Rows;
    for (const auto family : {
             ActivationRows,    ArrayRows,         AttentionRows,   ComplexRows,
             ElementwiseRows,   FactorizationRows, GatherRows,      ImageRows,
             JoinRows,          LinalgRows,        NnRows,          NormalizationRows,
             PiecewiseRows,     PositionRows,      PowerRows,       RandomRows,
             ReductionRows,     ScanRows,          SliceRows,       SpecialRows,
             TrigonometricRows, VariableRows,      ConvolutionRows, PoolingRows,
         }) {
      for (Row& row : family()) all->push_back(std::move(row));
    }
    return all;
  }();
  return *rows;
}

}  // namespace backtape::internal::op_table
