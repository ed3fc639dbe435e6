// Rows for the ops on the diagonals of matrices.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Arrays BandPartReference(const Arrays& in, Attributes attributes) {
  const int64_t lower = attributes[0].AsInt();
  const int64_t upper = attributes[1].AsInt();
  return {Generate(in[0].dtype, in[0].shape, [&](const IntList& i) {
    const int64_t above = i.back() - i[i.size() - 2];
    const int64_t reach = above > 0 ? upper : lower;
    return reach < 0 || std::abs(above) <= reach ? in[0].At(i) : 0;
  })};
}

Row BandPartRow() {
  return {.op = "MatrixBandPart",
          .reference = BandPartReference,
          .cases = {Call({In({2, 3, 4})}, {-1, 0}), Call({In({4, 3})}, {1, -1}),
                    Call({In({2, 3})}, {5, 7}), Call({In({3, 0})}, {0, 0}),
                    Call({In(Rank16())}, {0, 1}), Call({In({3, 131, 101})}, {17, 3})},
          .bad_calls = {{Call({In({3})}, {0, 0}), "must have rank 2 or more"}}};
}

Arrays DiagReference(const Arrays& in, Attributes /*attributes*/) {
  Shape shape = in[0].shape;
  shape.push_back(shape.back());
  return {Generate(in[0].dtype, shape, [&](IntList i) {
    const int64_t column = i.back();
    i.pop_back();
    return i.back() == column ? in[0].At(i) : 0;
  })};
}

Row DiagRow() {
  return {.op = "MatrixDiag",
          .reference = DiagReference,
          .cases = {Call({In({2, 3})}), Call({In({1})}), Call({In({2, 0})}), Call({In({3, 131})})},
          .bad_calls = {{Call({In({})}), "must have rank 1 or more"},
                        {Call({In(Rank16())}), "rank 17 is above the limit"}}};
}

Arrays DiagPartReference(const Arrays& in, Attributes /*attributes*/) {
  Shape shape = in[0].shape;
  shape.pop_back();
  shape[shape.size() - 1] = std::min(shape.back(), in[0].shape.back());
  return {Generate(in[0].dtype, shape, [&](IntList i) {
    i.push_back(i.back());
    return in[0].At(i);
  })};
}

Row DiagPartRow() {
  return {.op = "MatrixDiagPart",
          .reference = DiagPartReference,
          .cases = {Call({In({2, 3, 3})}), Call({In({2, 4})}), Call({In({2, 3, 2})}),
                    Call({In({3, 0})}), Call({In(Rank16())}), Call({In({5, 33, 35})})},
          .bad_calls = {{Call({In({3})}), "must have rank 2 or more"}}};
}

Arrays EyeReference(const Arrays& in, Attributes attributes) {
  return {Generate(in[0].dtype, attributes[0].AsIntList(), [&](const IntList& i) {
    return i.back() == i[i.size() - 2] ? in[0].values[0] : 0;
  })};
}

Row EyeRow() {
  const auto eye = [](const Shape& shape) { return Call({In({})}, {shape}); };
  return {.op = "Eye",
          .reference = EyeReference,
          .cases = {eye({3, 3}), eye({2, 2, 3}), eye({4, 1}), eye({0, 2}), eye(Rank16()),
                    eye({3, 35, 33})},
          .bad_calls = {{eye({3}), "`shape` [3] must have 2 or more sizes"},
                        {eye({2, -1}), "negative size"},
                        {Call({In({1})}, {Shape{2, 2}}), "must have rank 0"}}};
}

}  // namespace

Rows BandRows() {
  return {
      BandPartRow(),
      DiagRow(),
      DiagPartRow(),
      EyeRow(),
  };
}

}  // namespace backtape::internal::op_table
