// Norms through the C API.

#include <cmath>
#include <cstdint>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(CNorms, RunInTheGivenContext) {
  const Owned<BT_Context> context = NewContext();
  const Owned<BT_Tensor> x = NewVariable({3, -4, 0});
  const Owned<BT_Tape> tape = Watching(context, x);
  const int64_t last = -1;
  Owned<BT_Tensor> norm;
  EXPECT_OK(BT_VectorNorm(BT_TapeContext(tape), x, 1, &last, 1, BT_NORM_KEEP_DIMS, norm.out()));
  EXPECT_EQ(BT_TensorRank(norm), 1);
  EXPECT_EQ(Read(norm), Values{7});
  EXPECT_EQ(Read(Gradient(tape, context, norm, x)), (Values{1, -1, 0}));
}

TEST(CNorms, MeasureMatrices) {
  const Owned<BT_Context> context = NewContext();
  const int64_t shape[] = {2, 2};
  const double values[] = {1, -2, 3, 4};
  Owned<BT_Tensor> matrix, by_columns, by_rows, refused;
  EXPECT_OK(BT_NewTensor(BT_FLOAT64, shape, 2, values, sizeof(values), matrix.out()));
  EXPECT_OK(BT_MatrixNorm(context, matrix, 1, 0, 1, 0, by_columns.out()));
  EXPECT_OK(BT_MatrixNorm(context, matrix, INFINITY, 0, 1, 0, by_rows.out()));
  EXPECT_EQ(Read(by_columns), Values{6});
  EXPECT_EQ(Read(by_rows), Values{7});
  EXPECT_TRUE(Fails(BT_MatrixNorm(context, matrix, 2, 0, 1, 0, refused.out()), BT_UNIMPLEMENTED,
                    "singular value"));
  EXPECT_INVALID(BT_MatrixNorm(context, matrix, 1, 0, 1, 2, refused.out()), "flags");
  EXPECT_INVALID(BT_VectorNorm(context, matrix, 1, nullptr, 1, 0, refused.out()), "axes");
}

}  // namespace
}  // namespace backtape
