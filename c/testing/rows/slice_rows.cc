// Rows for the ops that slice, pad, tile, repeat and reverse.

#include <algorithm>
#include <limits>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

// For each axis, the input's position at each of the output's; -1 where there is none.
using Positions = std::vector<std::vector<int64_t>>;

// Per element of the output, its offset in a tensor of `shape`, or -1.
Array Offsets(const Shape& shape, const Positions& positions) {
  Shape sizes;
  for (const std::vector<int64_t>& along : positions) sizes.push_back(std::ssize(along));
  return Generate(DType::kInt64, sizes, [&](const IntList& i) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (positions[axis][i[axis]] < 0) return -1.0;
      offset = offset * shape[axis] + positions[axis][i[axis]];
    }
    return static_cast<double>(offset);
  });
}

// `rule(axis, size, i)` gives the position for each i up to `length(axis, size)`.
Array OffsetsBy(const Shape& shape, const std::function<int64_t(size_t, int64_t)>& length,
                const std::function<int64_t(size_t, int64_t, int64_t)>& rule) {
  Positions positions(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t i = 0; i < length(axis, shape[axis]); ++i) {
      positions[axis].push_back(rule(axis, shape[axis], i));
    }
  }
  return Offsets(shape, positions);
}

Arrays SliceReference(const Arrays& in, Attributes attributes) {
  const IntList& begin = attributes[0].AsIntList();
  const IntList& size = attributes[1].AsIntList();
  return {Read(in[0], OffsetsBy(
                          in[0].shape,
                          [&](size_t axis, int64_t n) {
                            return size[axis] < 0 ? n - begin[axis] : size[axis];
                          },
                          [&](size_t axis, int64_t /*n*/, int64_t i) { return begin[axis] + i; }))};
}

Row SliceRow() {
  const auto slice = [](const Shape& shape, const IntList& begin, const IntList& size) {
    return Call({In(shape)}, {begin, size});
  };
  return {
      .op = "Slice",
      .reference = SliceReference,
      .cases = {slice({3, 4}, {1, 1}, {2, -1}), slice({}, {}, {}), slice({3}, {3}, {0}),
                slice({0, 2}, {0, 1}, {-1, 1}),
                slice(Rank16(), std::vector<int64_t>(16, 0), std::vector<int64_t>(16, 1)),
                slice({5, 6, 32}, {1, 2, 16}, {3, 3, 16}), slice({70001}, {1}, {-1}),
                slice({2, 35003}, {0, 1}, {2, 35001})},
      .bad_calls = {{slice({3}, {2}, {2}), "`begin` [2] and `size` [2] do not lie within axis 0"},
                    {slice({3}, {2}, {kMost}), "do not lie within"},
                    {slice({3}, {-1}, {1}), "do not lie within"},
                    {slice({3}, {4}, {-1}), "do not lie within"},
                    {slice({3}, {0}, {-2}), "do not lie within"},
                    {slice({3, 2}, {0}, {1, 1}), "an entry for each axis of the shape [3, 2]"}}};
}

// Walks along the axis in the step's direction, and takes every so many between the bounds.
std::vector<int64_t> Walk(int64_t size, std::optional<int64_t> start = {},
                          std::optional<int64_t> stop = {}, int64_t step = 1) {
  const auto reaches = [&](int64_t at, int64_t bound) {
    if (bound < 0) bound += size;
    return step > 0 ? at >= bound : at <= bound;
  };
  std::vector<int64_t> taken;
  for (int64_t i = 0, seen = 0; i < size; ++i) {
    const int64_t at = step > 0 ? i : size - 1 - i;
    if ((start && !reaches(at, *start)) || (stop && reaches(at, *stop))) continue;
    if (seen++ % step == 0) taken.push_back(at);
  }
  return taken;
}

Array StridedOffsets(const Shape& shape, Attributes attributes) {
  enum Mask : uint8_t { kBegin = 3, kEnd, kEllipsis, kNewAxis, kShrink };
  const IntList& begin = attributes[0].AsIntList();
  const auto marks = [&](Mask mask, size_t i) { return (attributes[mask].AsInt() >> i & 1) != 0; };
  Positions positions;
  Shape result;
  const auto take = [&](std::vector<int64_t> along) {
    result.push_back(std::ssize(along));
    positions.push_back(std::move(along));
  };
  const auto leave = [&](size_t axes) {
    while (positions.size() + axes < shape.size()) take(Walk(shape[positions.size()]));
  };
  for (size_t i = 0; i < begin.size(); ++i) {
    const auto bound = [&](Mask mask, size_t attribute) {
      return marks(mask, i) ? std::nullopt : std::optional(attributes[attribute].AsIntList()[i]);
    };
    if (marks(kEllipsis, i)) {
      size_t later = 0;
      for (size_t j = i + 1; j < begin.size(); ++j) later += marks(kNewAxis, j) ? 0 : 1;
      leave(later);
    } else if (marks(kNewAxis, i)) {
      result.push_back(1);
    } else if (const int64_t size = shape[positions.size()]; marks(kShrink, i)) {
      positions.push_back({(begin[i] + size) % size});
    } else {
      take(Walk(size, bound(kBegin, 0), bound(kEnd, 1), attributes[2].AsIntList()[i]));
    }
  }
  leave(0);
  Array offsets = Offsets(shape, positions);
  offsets.shape = result;
  return offsets;
}

// The two ops take the same calls, to which the second adds a value of the slice's shape.
void AddStridedRows(Rows& rows) {
  Row read = {.op = "StridedSlice", .reference = [](const Arrays& in, Attributes attributes) {
                return Arrays{Read(in[0], StridedOffsets(in[0].shape, attributes))};
              }};
  Row add = {.op = "TensorStridedSliceAdd",
             .reference =
                 [](const Arrays& in, Attributes attributes) {
                   return Arrays{AddAt(in[0], StridedOffsets(in[0].shape, attributes), in[1])};
                 },
             .epsilons = 1};
  const auto both = [&](const Shape& shape, std::initializer_list<IntList> lists, IntList masks,
                        const char* error = nullptr) {
    Case call = {{In(shape)}, std::vector<Attribute>(lists.begin(), lists.end())};
    masks.resize(5);
    call.attributes.insert(call.attributes.end(), masks.begin(), masks.end());
    for (Row* row : {&read, &add}) {
      if (row == &add) {
        call.inputs.push_back(In(error ? Shape{} : StridedOffsets(shape, call.attributes).shape));
      }
      if (error == nullptr) {
        row->cases.push_back(call);
      } else {
        row->bad_calls.push_back({call, error});
      }
    }
  };
  both({4, 3}, {{0, 2}, {4, -9}, {3, -1}}, {});
  both({}, {{}, {}, {}}, {});
  both({}, {{0, 0}, {0, 0}, {1, 1}}, {0, 0, 1, 2});
  both({3, 4}, {{-1, 0}, {0, 0}, {1, -2}}, {2, 2, 0, 0, 1});
  both({2, 3, 2}, {{0, 0, 0, 1}, {1, 0, 0, 0}, {1, 1, 1, 1}}, {0, 0, 2, 4, 8});
  both({4}, {{3}, {1}, {1}}, {});
  both({0, 2}, {{0}, {0}, {-1}}, {1, 1});
  both({3, 3}, {{kLeast, kMost}, {kMost, kLeast}, {kMost, kLeast}}, {});
  both(Rank16(), {{0, 0}, {0, 0}, {1, -1}}, {2, 2, 1});
  both({5, 4, 6, 7, 3}, {{4, 1, 0, 5, 0}, {0, 4, 6, 0, 2}, {-2, 2, 4, -3, 1}}, {});
  both({7, 67}, {{1, 1}, {6, 66}, {2, 1}}, {});
  both({259, 259}, {{0, 0}, {0, 0}, {-1, 2}}, {3, 3});
  both({3}, {{0}, {3}, {0}}, {}, "`strides` [0] must not hold 0");
  both({3}, {{0}, {3, 3}, {1}}, {}, "must have the same length");
  both({3}, {{0, 0}, {3, 3}, {1, 1}}, {}, "indexes 2 axes, but the shape is [3]");
  both({3}, {{0, 0}, {0, 0}, {1, 1}}, {0, 0, 3}, "more than one ellipsis");
  both({3}, {{-4}, {0}, {1}}, {0, 0, 0, 0, 1}, "index -4 in `begin` is out of range for axis 0");
  both({3}, {{3}, {0}, {1}}, {0, 0, 0, 0, 1}, "index 3 in `begin`");
  add.bad_calls.push_back(
      {{{In({4, 3}), In({3, 2})}, add.cases[0].attributes}, "the shape [2, 3]"});
  rows.insert(rows.end(), {read, add});
}

// Outside the input, `outside(size, position)` says where an element comes from.
Array PadOffsets(const Shape& shape, const IntList& paddings,
                 const std::function<int64_t(int64_t, int64_t)>& outside) {
  return OffsetsBy(
      shape,
      [&](size_t axis, int64_t n) { return paddings[2 * axis] + n + paddings[2 * axis + 1]; },
      [&](size_t axis, int64_t n, int64_t i) {
        const int64_t at = i - paddings[2 * axis];
        return at >= 0 && at < n ? at : outside(n, at);
      });
}

Arrays PadReference(const Arrays& in, Attributes attributes) {
  const Array offsets = PadOffsets(in[0].shape, attributes[0].AsIntList(),
                                   [](int64_t /*n*/, int64_t /*at*/) { return -1; });
  return {Read(in[0], offsets, in.size() > 1 ? in[1].values[0] : 0)};
}

IntList Rank16Paddings() {
  IntList paddings;
  paddings.resize(32);
  paddings[31] = 1;
  return paddings;
}

Row PadRow(const char* op, bool takes_value) {
  const auto pad = [&](const Shape& shape, const IntList& paddings) {
    return takes_value ? Call({In(shape), In({})}, {paddings}) : Call({In(shape)}, {paddings});
  };
  Row row = {.op = op,
             .reference = PadReference,
             .cases = {pad({2, 3}, {1, 1, 0, 2}), pad({}, {}), pad({0, 2}, {2, 1, 1, 0}),
                       pad({0}, {0, 0}), pad(Rank16(), Rank16Paddings()),
                       pad({3, 4, 16}, {2, 1, 0, 3, 16, 35}), pad({3, 129}, {1, 300, 2, 0})},
             .bad_calls = {{pad({3}, {-1, 0}), "`paddings` [-1, 0] must be from 0"},
                           {pad({3}, {kMost, kMost}), "must be from 0 to 2^58"},
                           {pad({3, 3}, {1 << 30, 0, 1 << 30, 0}), "more than 2^58 elements"},
                           {pad({3, 2}, {1, 1}), "two entries for each axis"}}};
  if (takes_value) row.bad_calls.push_back({Call({In({2}), In({1})}, {IntList{1, 1}}), "rank 0"});
  return row;
}

Array MirrorOffsets(const Shape& shape, Attributes attributes) {
  const bool reflects = attributes[1].AsString() == "REFLECT";
  return PadOffsets(shape, attributes[0].AsIntList(), [&](int64_t n, int64_t at) {
    if (at < 0) return reflects ? -at : -at - 1;
    return reflects ? 2 * n - 2 - at : 2 * n - 1 - at;
  });
}

Arrays MirrorPadGradReference(const Arrays& in, Attributes attributes) {
  Shape shape = in[0].shape;
  for (size_t i = 0; i < 2 * shape.size(); ++i) shape[i / 2] -= attributes[0].AsIntList()[i];
  const Array zeros = {in[0].dtype, shape, std::vector<double>(Count(shape))};
  return {AddAt(zeros, MirrorOffsets(shape, attributes), in[0])};
}

void AddMirrorRows(Rows& rows) {
  Row pad = {.op = "MirrorPad", .reference = [](const Arrays& in, Attributes attributes) {
               return Arrays{Read(in[0], MirrorOffsets(in[0].shape, attributes))};
             }};
  Row fold = {.op = "MirrorPadGrad", .reference = MirrorPadGradReference, .epsilons = 4};
  const auto both = [&](const Shape& shape, const IntList& paddings, const char* mode) {
    pad.cases.push_back(Call({In(shape)}, {paddings, mode}));
    const std::vector<Attribute>& attributes = pad.cases.back().attributes;
    fold.cases.push_back({{In(MirrorOffsets(shape, attributes).shape)}, attributes});
  };
  both({2, 3}, {1, 0, 2, 2}, "REFLECT");
  both({2, 2}, {2, 1, 0, 2}, "SYMMETRIC");
  both({}, {}, "REFLECT");
  both({0, 2}, {0, 0, 1, 1}, "REFLECT");
  both(Rank16(), Rank16Paddings(), "SYMMETRIC");
  both({3, 4, 5}, {2, 1, 3, 3, 1, 4}, "REFLECT");
  both({101, 131}, {101, 7, 5, 60}, "SYMMETRIC");
  pad.bad_calls = {{Call({In({3})}, {IntList{3, 0}, "REFLECT"}), "wider than a REFLECT image"},
                   {Call({In({3})}, {IntList{0, 4}, "SYMMETRIC"}), "wider than a SYMMETRIC image"},
                   {Call({In({3})}, {IntList{1, 1}, "WRAP"}), "`mode` is \"WRAP\""}};
  fold.bad_calls = {{Call({In({4})}, {IntList{2, 0}, "REFLECT"}), "wider than a REFLECT image"},
                    {Call({In({2})}, {IntList{2, 2}, "SYMMETRIC"}), "wider than"}};
  rows.insert(rows.end(), {pad, fold});
}

Arrays TileReference(const Arrays& in, Attributes attributes) {
  return {Read(
      in[0],
      OffsetsBy(
          in[0].shape, [&](size_t axis, int64_t n) { return n * attributes[0].AsIntList()[axis]; },
          [](size_t /*axis*/, int64_t n, int64_t i) { return i % n; }))};
}

Row TileRow() {
  const auto tile = [](const Shape& shape, const IntList& by) { return Call({In(shape)}, {by}); };
  const IntList twos = std::vector<int64_t>(16, 2);
  IntList ends = std::vector<int64_t>(16, 1);
  IntList last = ends;
  last[15] = ends[0] = 2;
  return {.op = "Tile",
          .reference = TileReference,
          .cases = {tile({2, 3}, {2, 3}), tile({}, {}), tile({2, 3}, {0, 2}), tile({0, 2}, {3, 2}),
                    tile(Rank16(), ends), For({DType::kUInt8}, tile(twos, last)),
                    tile({3, 1, 5}, {2, 19, 4}), tile({7, 3}, {41, 43})},
          .bad_calls = {{tile({2, 3}, {2}), "an entry for each axis"},
                        {tile({2}, {-1}), "`multiples` [-1] has a negative entry"},
                        {tile({2}, {kMost}), "more than 2^58 elements"}}};
}

Arrays RepeatReference(const Arrays& in, Attributes attributes) {
  Shape shape = in[0].shape;
  const size_t axis = (attributes[0].AsInt() + shape.size()) % shape.size();
  std::vector<int64_t> sources;
  for (int64_t i = 0; i < shape[axis]; ++i) {
    sources.insert(sources.end(), static_cast<size_t>(in[1].At({i})), i);
  }
  shape[axis] = std::ssize(sources);
  return {Generate(in[0].dtype, shape, [&](IntList i) {
    i[axis] = sources[i[axis]];
    return in[0].At(i);
  })};
}

Row RepeatRow() {
  const auto repeat = [](const Shape& shape, const Input& repeats, int axis) {
    return Call({In(shape), repeats}, {axis});
  };
  Input vast = Given({2}, {0x1p62});
  vast.dtype = DType::kInt64;
  return {
      .op = "Repeat",
      .reference = RepeatReference,
      .cases = {repeat({2, 3}, Given({}, {2}), -1), repeat({2, 2}, Given({1}, {3}), 0),
                repeat({2, 3, 2}, Given({3}, {2, 0, 1}), 1), repeat({2}, Given({}, {0}), 0),
                repeat({0, 2}, In({0}), 0), repeat({2, 0}, Given({2}, {1, 2}), 0),
                repeat(Rank16(), Given({3}, {1, 0, 2}), 15), repeat({5, 67}, In({67}, Below(4)), 1),
                For({DType::kFloat32}, repeat({2, 16411}, Given({2}, {2, 1}), 0))},
      .bad_calls = {{repeat({2}, Given({2}, {1, -1}), 0), "holds -1, which is negative"},
                    {repeat({3}, Given({2}, {1}), 0), "one for each position along axis 0"},
                    {repeat({1}, Given({1, 1}, {1}), 0), "must have one count"},
                    {repeat({2}, vast, 0), "more than 2^58 elements"},
                    {repeat({}, Given({}, {1}), 0), "`axis` 0 is out of range"}}};
}

Arrays ReverseReference(const Arrays& in, Attributes attributes) {
  const auto is_listed = [&](int64_t axis) {
    return std::ranges::any_of(attributes[0].AsIntList(), [&](int64_t listed) {
      return listed == axis || listed + std::ssize(in[0].shape) == axis;
    });
  };
  return {Read(in[0], OffsetsBy(
                          in[0].shape, [](size_t /*axis*/, int64_t n) { return n; },
                          [&](size_t axis, int64_t n, int64_t i) {
                            return is_listed(static_cast<int64_t>(axis)) ? n - 1 - i : i;
                          }))};
}

Row ReverseRow() {
  const auto reverse = [](const Shape& shape, const IntList& axes) {
    return Call({In(shape)}, {axes});
  };
  // No two of these axes merge.
  const Case alternating = reverse(std::vector<int64_t>(16, 2), {1, 3, 5, 7, 9, 11, 13, 15});
  return {.op = "ReverseV2",
          .reference = ReverseReference,
          .cases = {reverse({2, 3, 2}, {-1, 0}), reverse({}, {}), reverse({2, 3}, {}),
                    reverse({0, 2}, {0, 1}), reverse(Rank16(), {0, 15}), reverse({5, 48}, {0}),
                    For({DType::kFloat32}, alternating), reverse({3, 16411}, {0, 1})},
          .bad_calls = {{reverse({2, 3}, {1, -1}), "repeats an axis"},
                        {reverse({2}, {1}), "`axis` 1 is out of range"}}};
}

}  // namespace

Rows SliceRows() {
  Rows rows = {SliceRow(), PadRow("Pad", false), PadRow("PadV2", true),
               TileRow(),  RepeatRow(),          ReverseRow()};
  AddStridedRows(rows);
  AddMirrorRows(rows);
  return rows;
}

}  // namespace backtape::internal::op_table
