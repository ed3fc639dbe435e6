// Rows for the ops that count positions and mark them.

#include <algorithm>
#include <cmath>
#include <cstddef>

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

Arrays LinSpaceReference(const Arrays& in, Attributes attributes) {
  const int64_t last = attributes[0].AsInt() - 1;
  Shape shape = BroadcastShape(in);
  shape.push_back(last + 1);
  const size_t axis = (attributes[1].AsInt() + shape.size()) % shape.size();
  std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());
  std::vector<double> magnitudes;
  Array y = Generate(in[0].dtype, shape, [&](IntList i) {
    const int64_t position = i[axis];
    std::rotate(i.begin() + axis, i.begin() + axis + 1, i.end());
    i.pop_back();
    if (position == 0 || position == last) {
      // The ends are exact.
      magnitudes.push_back(0);
      return in[position == 0 ? 0 : 1].At(i);
    }
    const long double from_start = in[0].At(i) * static_cast<long double>(last - position) / last;
    const long double from_stop = in[1].At(i) * static_cast<long double>(position) / last;
    magnitudes.push_back(static_cast<double>(std::abs(from_start) + std::abs(from_stop)));
    return static_cast<double>(from_start + from_stop);
  });
  y.magnitudes = magnitudes;
  return {y};
}

Row LinSpaceRow() {
  const auto space = [](const Input& start, const Input& stop, int num, int axis = 0) {
    return Call({start, stop}, {num, axis});
  };
  return {.op = "LinSpace",
          .reference = LinSpaceReference,
          .epsilons = 2,
          .cases = {space(In({}), In({}), 5), space(In({}), In({}), 1), space(In({2}), In({}), 0),
                    space(In({2, 1}), In({2}), 3, 1), space(In({}), In({2}), 4, -1),
                    space(In({0}), In({1}), 3), space(In({3, 1}), In({5}), 2203, -1),
                    space(Given({2}, {0.1, 1e30}), Given({2}, {0, 1e-30}), 50),
                    For({DType::kFloat64}, space(Given({}, {-1.7e308}), Given({}, {1.7e308}), 8)),
                    space(Given({3}, {0, kInf, kNan}), Given({3}, {kInf, kInf, 1}), 4)},
          .bad_calls = {{space(In({}), In({}), -1), "`num` -1 is negative"},
                        {space(In({2}), In({3}), 2), "do not broadcast"},
                        {space(In({}), In({2}), 2, 2), "`axis` 2 is out of range"}}};
}

Arrays WhereReference(const Arrays& in, Attributes /*attributes*/) {
  Array y = {DType::kInt64, {0, std::ssize(in[0].shape)}};
  ForEachIndex(in[0].shape, [&](const IntList& i) {
    if (in[0].At(i) == 0) return;
    ++y.shape[0];
    y.values.insert(y.values.end(), i.begin(), i.end());
  });
  return {y};
}

Row WhereRow() {
  return {.op = "Where",
          .reference = WhereReference,
          .cases = {Call({In({3, 4})}), Call({Given({}, {1})}), Call({Given({}, {0})}),
                    Call({Given({5}, {0})}), Call({Given({5}, {1})}), Call({In({2, 0, 3})}),
                    Call({In(Rank16())}), Call({In({3, 131, 101})})}};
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

}  // namespace

Rows PositionRows() {
  return {
      RangeRow(),
      LinSpaceRow(),
      WhereRow(),
      OneHotRow(),
  };
}

}  // namespace backtape::internal::op_table
