// Rows for the ops that join and cut tensors.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/unit_axes.h"

namespace backtape::internal::op_table {
namespace {

Arrays ConcatReference(const Arrays& in, Attributes attributes) {
  const size_t axis = AxisAmong(in[0].shape.size(), attributes[0]);
  Shape shape = in[0].shape;
  for (size_t part = 1; part < in.size(); ++part) shape[axis] += in[part].shape[axis];
  return {Generate(in[0].dtype, shape, [&](IntList i) {
    const Array* part = in.data();
    for (; i[axis] >= part->shape[axis]; ++part) i[axis] -= part->shape[axis];
    return part->At(i);
  })};
}

Row ConcatRow() {
  const Input vast = In({0, int64_t{1} << 58});
  return {.op = "ConcatV2",
          .reference = ConcatReference,
          .cases = {Call({In({2, 1}), In({2, 0}), In({2, 3})}, {-1}), Call({In({3})}, {0}),
                    Call({In({2, 2}), In({1, 2})}, {0}), Call({In({0, 2}), In({0, 1})}, {1}),
                    Call({In(Rank16()), In(Rank16())}, {7}),
                    Call({In({3, 5, 16}), In({3, 2, 16})}, {1}),
                    Call({In({259, 131}), In({259, 3})}, {1})},
          .bad_calls = {{Call({In({2, 1}), In({3, 1})}, {1}), "may differ only along axis 1"},
                        {Call({In({2, 1}), In({2})}, {1}), "and `values[1]`"},
                        {Call({In({}), In({})}, {0}), "`axis` 0 is out of range"},
                        {Call({vast, vast}, {1}), "more than 2^58 elements"},
                        {For(kFloatTypes, Call({In({1}), Typed(DType::kInt32, {1})}, {0})),
                         "must have the same dtype"}}};
}

Arrays PackReference(const Arrays& in, Attributes attributes) {
  Arrays parts;
  for (const Array& x : in) parts.push_back(ExpandDimsReference({x}, attributes)[0]);
  return ConcatReference(parts, attributes);
}

Row PackRow() {
  return {.op = "Pack",
          .reference = PackReference,
          .cases = {Call({In({2, 3}), In({2, 3})}, {1}), Call({In({}), In({}), In({})}, {-1}),
                    Call({In({2})}, {0}), Call({In({0}), In({0})}, {1}),
                    Call({In({33001}), In({33001})}, {-1})},
          .bad_calls = {{Call({In({2}), In({3})}, {0}), "must have the same shape"},
                        {Call({In({2})}, {2}), "`axis` 2 is out of range for a new axis"},
                        {Call({In(Rank16())}, {0}), "rank 17 is above the limit"}}};
}

// For Split and SplitV.
Arrays SplitReference(const Arrays& in, Attributes attributes) {
  const size_t axis = AxisAmong(in[0].shape.size(), attributes[0]);
  const int64_t count = attributes[1].AsInt();
  const int64_t length = in[0].shape[axis];
  IntList sizes;
  if (count > 0) sizes.resize(count, length / count);
  if (attributes.size() > 2) sizes = attributes[2].AsIntList();
  std::ranges::replace(sizes, -1, length - 1 - std::reduce(sizes.begin(), sizes.end()));
  Arrays parts;
  int64_t begin = 0;
  for (int64_t size : sizes) {
    Shape shape = in[0].shape;
    shape[axis] = size;
    parts.push_back(Generate(in[0].dtype, shape, [&](IntList i) {
      i[axis] += begin;
      return in[0].At(i);
    }));
    begin += size;
  }
  return parts;
}

Row SplitRow() {
  return {
      .op = "Split",
      .reference = SplitReference,
      .cases = {Call({In({2, 6})}, {-1, 3}), Call({In({3})}, {0, 1}), Call({In({0, 2})}, {0, 2}),
                Call({In(Rank16())}, {15, 3}), Call({In({259, 262})}, {1, 2})},
      .bad_calls = {{Call({In({5})}, {0, 2}), "`num_split` 2 does not divide axis 0"},
                    {Call({In({4})}, {0, 0}), "`num_split` 0 does not divide"},
                    {Call({In({4})}, {0, -1}), "cannot make -1 outputs"},
                    {Call({In({})}, {0, 1}), "`axis` 0 is out of range"}},
      .pinned_gradients = {{Call({In({2, 2})}, {1, 2}), {{3, 0, 4, 0}}, {3, 4}}}};
}

Row SplitVRow() {
  const auto split = [](const Shape& shape, int axis, const IntList& sizes) {
    return Call({In(shape)}, {axis, static_cast<int64_t>(sizes.size()), sizes});
  };
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  return {.op = "SplitV",
          .reference = SplitReference,
          .cases = {split({2, 6}, 1, {1, -1, 2}), split({3}, -1, {0, 3, 0}), split({0}, 0, {-1}),
                    split({3, 40, 5}, 1, {32, 8})},
          .bad_calls = {{split({4}, 0, {1, 2}), "`size_splits` [1, 2] must add up to axis 0"},
                        {split({4}, 0, {-1, -1}), "at most one -1"},
                        {split({4}, 0, {6, -2}), "must add up"},
                        {split({4}, 0, {kMost, kMost, 6}), "must add up"},
                        {Call({In({4})}, {0, 1, IntList{2, 2}}), "`num_split` (1) entries"}}};
}

Arrays UnpackReference(const Arrays& in, Attributes attributes) {
  Arrays parts = SplitReference(in, attributes);
  for (Array& part : parts) part = SqueezeReference({part}, {IntList{attributes[0].AsInt()}})[0];
  return parts;
}

Row UnpackRow() {
  return {.op = "Unpack",
          .reference = UnpackReference,
          .cases = {Call({In({2, 3, 2})}, {-2, 3}), Call({In({2})}, {0, 2}),
                    Call({In({0, 2})}, {0, 0}), Call({In({0, 2})}, {1, 2}),
                    Call({In(Rank16())}, {15, 3}), Call({In({33001, 2})}, {1, 2})},
          .bad_calls = {{Call({In({3})}, {0, 2}), "`num` 2 is not the size of axis 0"},
                        {Call({In({})}, {0, 1}), "`axis` 0 is out of range"}},
          .pinned_gradients = {{Call({In({2, 2})}, {1, 2}), {{3, 0, 4, 0}}, {3, 4}}}};
}

Arrays RollReference(const Arrays& in, Attributes attributes) {
  const IntList& shifts = attributes[0].AsIntList();
  const IntList& axes = attributes[1].AsIntList();
  const Shape& shape = in[0].shape;
  return {Generate(in[0].dtype, shape, [&](IntList i) {
    for (size_t k = 0; k < axes.size(); ++k) {
      const size_t axis = (axes[k] + shape.size()) % shape.size();
      i[axis] = (i[axis] - shifts[k] % shape[axis] + shape[axis]) % shape[axis];
    }
    return in[0].At(i);
  })};
}

Row RollRow() {
  const auto roll = [](const Shape& shape, const IntList& shift, const IntList& axis) {
    return Call({In(shape)}, {shift, axis});
  };
  using Limits = std::numeric_limits<int64_t>;
  return {.op = "Roll",
          .reference = RollReference,
          .cases = {roll({2, 3}, {1}, {-1}), roll({3, 4}, {-1, 6}, {0, 1}), roll({}, {}, {}),
                    roll({5}, {Limits::min(), Limits::min(), Limits::max()}, {0, -1, 0}),
                    roll({0, 2}, {1, 1}, {0, 1}), roll(Rank16(), {1, 3, 2}, {0, 1, 15}),
                    roll({3, 37, 41}, {3, -5, 17}, {0, 1, 2})},
          .bad_calls = {{roll({2, 3}, {1, 1}, {0}), "must have the same length"},
                        {roll({2}, {1}, {1}), "`axis` 1 is out of range"}}};
}

}  // namespace

Rows JoinRows() {
  return {
      ConcatRow(), PackRow(), SplitRow(), SplitVRow(), UnpackRow(), RollRow(),
  };
}

}  // namespace backtape::internal::op_table
