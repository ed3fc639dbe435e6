// The references of the ops that add and drop axes of size 1, on which those of Pack and Unpack
// build.

#ifndef BACKTAPE_C_TESTING_ROWS_UNIT_AXES_H_
#define BACKTAPE_C_TESTING_ROWS_UNIT_AXES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

inline size_t AxisAmong(size_t rank, const Attribute& axis) { return (axis.AsInt() + rank) % rank; }

inline Array WithUnitAxis(Array x, size_t axis) {
  x.shape.push_back(1);
  std::rotate(x.shape.begin() + axis, x.shape.end() - 1, x.shape.end());
  return x;
}

inline Arrays ExpandDimsReference(const Arrays& in, Attributes attributes) {
  return {WithUnitAxis(in[0], AxisAmong(in[0].shape.size() + 1, attributes[0]))};
}

inline Arrays SqueezeReference(const Arrays& in, Attributes attributes) {
  const IntList& axes = attributes[0].AsIntList();
  std::vector<int64_t> sizes(in[0].shape.begin(), in[0].shape.end());
  for (int64_t axis : axes) sizes[AxisAmong(sizes.size(), axis)] = -1;
  std::erase(sizes, axes.empty() ? 1 : -1);
  return {{in[0].dtype, sizes, in[0].values}};
}

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_UNIT_AXES_H_
