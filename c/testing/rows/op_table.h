// The op table: a row for each of the library's ops, by family.

#ifndef BACKTAPE_C_TESTING_ROWS_OP_TABLE_H_
#define BACKTAPE_C_TESTING_ROWS_OP_TABLE_H_

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

const Rows& AllRows();

Rows ActivationRows();
Rows ArrayRows();
Rows AttentionRows();
Rows ComplexRows();
Rows ConvolutionRows();
Rows ElementwiseRows();
Rows FactorizationRows();
Rows GatherRows();
Rows ImageRows();
Rows JoinRows();
Rows LinalgRows();
Rows NnRows();
Rows NormalizationRows();
Rows PiecewiseRows();
Rows PoolingRows();
Rows PositionRows();
Rows PowerRows();
Rows RandomRows();
Rows ReductionRows();
Rows ScanRows();
Rows SliceRows();
Rows SpecialRows();
Rows TrigonometricRows();
Rows VariableRows();

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_OP_TABLE_H_
