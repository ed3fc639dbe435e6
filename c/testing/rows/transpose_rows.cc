// The row for Transpose.

#include <cstddef>
#include <cstdint>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Arrays TransposeReference(const Arrays& in, Attributes attributes) {
  IntList perm = attributes[0].AsIntList();
  Shape shape;
  for (int64_t& axis : perm) {
    if (axis < 0) axis += static_cast<int64_t>(perm.size());
    shape.push_back(in[0].shape[axis]);
  }
  IntList source = perm;
  return {Generate(in[0].dtype, shape, [&](const IntList& i) {
    for (size_t axis = 0; axis < perm.size(); ++axis) source[perm[axis]] = i[axis];
    return in[0].At(source);
  })};
}

Row TransposeRow() {
  const IntList reversed = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  return {.op = "Transpose",
          .reference = TransposeReference,
          .cases = {Call({In({})}, {IntList{}}), Call({In({2, 3})}, {IntList{0, 1}}),
                    Call({In({2, 3, 2})}, {IntList{1, -1, 0}}), Call({In({0, 3})}, {IntList{1, 0}}),
                    Call({In(Rank16())}, {reversed}), Call({In({17, 33})}, {IntList{1, 0}}),
                    Call({In({3, 5, 7, 9})}, {IntList{2, 0, 3, 1}}),
                    Call({In({515, 257})}, {IntList{1, 0}}),
                    Call({In({67, 61, 17})}, {IntList{1, 0, 2}})},
          .bad_calls = {{Call({In({2, 3})}, {IntList{0}}), "must list each axis"},
                        {Call({In({2, 3})}, {IntList{1, -1}}), "repeats an axis"},
                        {Call({In({2, 3})}, {IntList{0, 2}}), "`perm` 2 is out of range"}}};
}

}  // namespace

Rows TransposeRows() {
  return {
      TransposeRow(),
  };
}

}  // namespace backtape::internal::op_table
