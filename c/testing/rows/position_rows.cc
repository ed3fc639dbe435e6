// Rows for Range, OneHot and TopKV2, and for the ops on the diagonals of matrices.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Arrays RangeReference(const Arrays& in, Attributes /*attributes*/) {
  const double limit = in[1].values[0];
  const double delta = in[2].values[0];
  Array y = {in[0].dtype};
  // Sums of a few thousand floats are exact in long double.
  // NOLINTNEXTLINE(bugprone-float-loop-counter)
  for (long double at = in[0].values[0]; delta > 0 ? at < limit : at > limit; at += delta) {
    y.values.push_back(static_cast<double>(at));
  }
  y.shape = {std::ssize(y.values)};
  return {y};
}

Row RangeRow() {
  const auto range = [](double start, double limit, double delta) {
    return Call({Given({}, {start}), Given({}, {limit}), Given({}, {delta})});
  };
  const Case drawn =
      Call({In({}, Between(0.1, 0.2)), In({}, Between(3.6, 3.7)), In({}, Between(0.95, 1.05))});
  return {
      .op = "Range",
      .reference = RangeReference,
      .epsilons = 1,
      .cases = {range(2, 11, 3), range(5, -2, -3), range(4, 4, 1), range(0, 1, 5),
                range(-7, 70001, 1), For(kFloatTypes, drawn),
                For(kFloatTypes, range(0, 1e-30, 1e30)),
                For({DType::kInt32}, range(-0x1p31, 0x1p31 - 1, 0x1p30)),
                For({DType::kInt64}, range(0x1p62, -0x1p63, -0x1p63))},
      .bad_calls = {{range(0, 3, 0), "the step is 0"},
                    {range(3, 0, 1), "from `start` 3 to `limit` 0 by `delta` 1: the step leads"},
                    {For(kFloatTypes, range(0, kInf, 1)), "must be finite"},
                    {For(kFloatTypes, range(0, 1, kNan)), "must be finite"},
                    {For(kFloatTypes, range(0, 1e30, 1e-30)), "more than 2^58"},
                    {For({DType::kInt64}, range(-0x1p63, 0x1p62, 1)), "more than 2^58"},
                    {Call({In({}), In({1}), In({})}), "must have rank 0"}}};
}

Arrays OneHotReference(const Arrays& in, Attributes attributes) {
  const size_t rank = in[0].shape.size() + 1;
  const size_t axis = (attributes[1].AsInt() + rank) % rank;
  Shape shape = in[0].shape;
  shape.push_back(attributes[0].AsInt());
  std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());
  return {Generate(in[1].dtype, shape, [&](IntList i) {
    const auto position = static_cast<double>(i[axis]);
    std::rotate(i.begin() + axis, i.begin() + axis + 1, i.end());
    i.pop_back();
    return in[in[0].At(i) == position ? 1 : 2].values[0];
  })};
}

Row OneHotRow() {
  const auto one_hot = [](const Input& indices, int depth, int axis) {
    return Call({indices, In({}), In({})}, {depth, axis});
  };
  const Input mixed = Given({2, 2}, {0, 2, -1, 0x1p31 - 1});
  return {.op = "OneHot",
          .reference = OneHotReference,
          .cases = {one_hot(mixed, 3, -1), one_hot(mixed, 3, 0), one_hot(mixed, 0, 1),
                    one_hot(In({}, Below(3)), 3, 0), one_hot(In({0}), 2, -1),
                    one_hot(In({5, 7}, Below(20)), 19, 1),
                    For({DType::kInt32}, one_hot(In({33001}, Below(3)), 2, -1))},
          .bad_calls = {{one_hot(mixed, -1, 0), "`depth` -1 is negative"},
                        {one_hot(mixed, 3, 3), "`axis` 3 is out of range"},
                        {Call({mixed, In({1}), In({1})}, {3, 0}), "must have rank 0"},
                        {Call({mixed, In({}), In({1})}, {3, 0}), "must have the same shape"}}};
}

Arrays TopKReference(const Arrays& in, Attributes attributes) {
  const int64_t size = in[0].shape.back();
  const int64_t k = attributes[0].AsInt();
  Shape shape = in[0].shape;
  shape[shape.size() - 1] = k;
  Arrays out = {{in[0].dtype, shape}, {attributes[2].AsDType(), shape}};
  for (int64_t start = 0; start < std::ssize(in[0].values); start += size) {
    const double* row = &in[0].values[start];
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) {
      return std::isnan(row[i]) ? std::tuple(0, 0.0, i) : std::tuple(1, -row[i], i);
    });
    for (int64_t i = 0; i < k; ++i) {
      out[0].values.push_back(row[order[i]]);
      out[1].values.push_back(order[i]);
    }
  }
  return out;
}

Row TopKRow() {
  const auto top = [](const Input& input, int k, DType index_type = DType::kInt32) {
    return Call({input}, {k, true, index_type});
  };
  Input rising = In({1000});
  for (int i = 0; i < 1000; ++i) rising.values.push_back(i);
  return {
      .op = "TopKV2",
      .reference = TopKReference,
      .cases = {top(In({2, 5}), 3), top(In({4}), 4, DType::kInt64), top(In({2, 3}), 0),
                top(In({0, 3}), 2), top(In({2, 0}), 0), top(In(Rank16()), 1), top(rising, 9),
                For(kFloatTypes, top(Given({40}, {-0.0, 1, kNan, 0, -kInf, kInf, -kNan, -1}), 36)),
                For({DType::kInt64}, top(Given({4}, {0, -0x1p63, 0x1p62, -1}), 4)),
                top(In({3, 301}), 100), top(In({131, 301}), 5)},
      .bad_calls = {{top(In({3}), 4), "`k` 4 must be from 0 to the size of the last axis"},
                    {top(In({3}), -1), "`k` -1"},
                    {top(In({}), 0), "must have rank 1 or more"},
                    {top(In({3}), 1, DType::kFloat32), "`index_type` is float32"},
                    {top(In({0, int64_t{1} << 32}), 1), "int32 cannot hold the positions"}},
      .pinned_gradients = {{top(Given({4}, {1, 2, 2, 2}), 2), {{0, 3, 4, 0}}, {3, 4}}}};
}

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

}  // namespace

Rows PositionRows() {
  return {RangeRow(), OneHotRow(), TopKRow(), BandPartRow(), DiagRow(), DiagPartRow()};
}

}  // namespace backtape::internal::op_table
