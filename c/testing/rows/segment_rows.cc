// Rows for the segment ops.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/running_fold.h"
#include "c/testing/rows/scan_references.h"

namespace backtape::internal::op_table {
namespace {

Shape WithRowShape(Shape leading, const Array& x, size_t row_axes) {
  leading.append(Sizes(x.shape, row_axes));
  return leading;
}

Runs InSegments(const Array& x, const Array& ids) {
  const int64_t inner = Count(WithRowShape({}, x, ids.shape.size()));
  Runs runs;
  for (int64_t offset = 0; offset < Count(x.shape); ++offset) {
    const auto id = static_cast<int64_t>(ids.values[offset / inner]);
    if (id >= 0) runs[id * inner + offset % inner].push_back(offset);
  }
  return runs;
}

double Highest(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return std::numeric_limits<float>::max();
    case DType::kFloat64:
      return std::numeric_limits<double>::max();
    case DType::kInt32:
      return 0x1p31 - 1;
    case DType::kInt64:
      return 0x1p63;
    default:
      return 255;
  }
}

double Lowest(DType dtype) {
  return dtype == DType::kUInt8 ? 0 : dtype == DType::kInt32 ? -0x1p31 : -Highest(dtype);
}

// Sorted ops have no attributes.
Reference SegmentReference(Fold fold) {
  return [fold](const Arrays& in, Attributes attributes) -> Arrays {
    const Array& x = in[0];
    const std::vector<double>& ids = in[1].values;
    const bool is_sorted = attributes.empty();
    const int64_t sorted_count = ids.empty() ? 0 : static_cast<int64_t>(ids.back()) + 1;
    const int64_t count = is_sorted ? sorted_count : attributes[0].AsInt();
    Array y = ZerosWithMagnitudes(x.dtype, WithRowShape({count}, x, in[1].shape.size()));
    Runs runs = InSegments(x, in[1]);
    for (int64_t i = 0; i < Count(y.shape); ++i) {
      RunningFold total(fold, x);
      for (int64_t offset : runs[i]) total.Take(offset);
      total.WriteTo(y, i);
      if (is_sorted || total.count() > 0) continue;
      if (fold == Fold::kMin) y.values[i] = Highest(x.dtype);
      if (fold == Fold::kMax) y.values[i] = Lowest(x.dtype);
    }
    return {y};
  };
}

Arrays SpreadReference(const Arrays& in, Attributes /*attributes*/) {
  Array y = {in[0].dtype, WithRowShape(in[1].shape, in[0], 1)};
  y.values.resize(Count(y.shape));
  for (const auto& [source, run] : InSegments(y, in[1])) {
    for (int64_t offset : run) y.values[offset] = in[0].values[source];
  }
  return {y};
}

struct Segmented {
  Shape data;
  Input ids;
  int64_t count;
};

// Segments of 1, 3, 5 and more rows, with a gap after each. One is longer than a thread's chunk.
Input GrowingIds(int64_t rows) {
  Input ids = {.shape = {rows}};
  for (int64_t row = 0; row < rows; ++row) {
    ids.values.push_back(2 * std::min(std::floor(std::sqrt(row)), 40.0) +
                         (row == rows - 1 ? 2 : 0));
  }
  return ids;
}

std::vector<Segmented> SortedIds() {
  return {{{5}, Given({5}, {0, 0, 0, 2, 2})}, {{3, 2}, Given({3}, {1, 1, 2})},
          {Rank16(), Given({2}, {0})},        {{0, 2}, In({0})},
          {{2, 0}, Given({2}, {0, 3})},       {{35001}, GrowingIds(35001)},
          {{150, 261}, GrowingIds(150)}};
}

std::vector<Segmented> UnsortedIds() {
  const auto below = [](int64_t count) { return Domain{.integer_low = -2, .integer_high = count}; };
  return {{{6}, Given({6}, {2, 0, -1, 2, 0, 2}), 4},
          {{2, 2, 2}, Given({2, 2}, {1, 0, 1, 1}), 2},
          {{3}, Given({}, {1}), 2},
          {Rank16(), Given({2}, {0}), 1},
          {{0, 2}, In({0}), 2},
          {{2, 0}, Given({2}, {0, 1}), 2},
          {{2}, Given({2}, {-1, -0x1p31}), 0},
          {{3001}, In({3001}, below(2)), 2},
          {{7, 1000}, In({7, 1000}, below(3000)), 3000},
          {{40, 261}, In({40}, below(9)), 9}};
}

Case NonFiniteSegments(const std::vector<Attribute>& attributes) {
  return {{Given({6}, {1, kNan, -kInf, -kInf, kInf, 2}), Given({6}, {0, 0, 1, 1, 2, 2})},
          attributes,
          kFloatTypes};
}

Row SortedRow(const char* op, Fold fold) {
  Row row = StartRow(op, SegmentReference(fold));
  for (const Segmented& input : SortedIds()) AddCases(row, fold, input.data, {input.ids}, {});
  row.cases.push_back(NonFiniteSegments({}));
  const auto last_id = [](DType dtype, double id) {
    return Call({In({1}), {.shape = {1}, .values = {id}, .dtype = dtype}});
  };
  row.bad_calls = {{Call({In({3}), Given({3}, {0, 2, 1})}), "holds 1 at [2], so it is not sorted"},
                   {Call({In({2}), Given({2}, {-1, 0})}), "holds -1 at [0], which is negative"},
                   {Call({In({3}), Given({2}, {0})}), "must start with that of `segment_ids`"},
                   {Call({In({}), Given({1}, {0})}), "must start with that of `segment_ids`"},
                   {Call({In({2, 2}), Given({2, 2}, {0})}), "rank"},
                   {last_id(DType::kInt32, 0x1p31 - 1), "more segments than its dtype can count"},
                   {last_id(DType::kInt64, 0x1p63), "more segments than its dtype can count"},
                   {last_id(DType::kInt64, 0x1p62), "elements"}};
  return row;
}

// `attributes` are those after `num_segments`.
std::vector<BadCall> BadUnsortedCalls(int data_inputs, const std::vector<Attribute>& attributes) {
  const auto call = [&](const Shape& data, const Input& ids, int64_t count) {
    Case result = {std::vector<Input>(data_inputs, In(data)), attributes};
    result.inputs.push_back(ids);
    result.attributes.insert(result.attributes.begin(), count);
    return result;
  };
  return {{call({2}, Given({2}, {0, 2}), 2), "holds 2 at [1], which is outside [0, 2)"},
          {call({2, 0}, Given({2}, {0x1p31 - 1, 0}), 2), "holds 2147483647 at [0]"},
          {call({2}, Given({2}, {0}), -1), "`num_segments` -1 is negative"},
          {call({2, 3}, Given({3}, {0}), 1), "must start with that of `segment_ids`"}};
}

Row UnsortedRow(const char* op, Fold fold) {
  Row row = StartRow(op, SegmentReference(fold));
  for (const auto& [data, ids, count] : UnsortedIds()) AddCases(row, fold, data, {ids}, {count});
  row.cases.push_back(NonFiniteSegments({4}));
  row.bad_calls = BadUnsortedCalls(1, {});
  row.bad_calls.push_back({Call({In(Rank16()), Given({}, {0})}, {1}), "rank"});
  return row;
}

Row SpreadRow() {
  Row row = {.op = "SegmentSpread", .reference = SpreadReference};
  for (const auto& [data, ids, count] : UnsortedIds()) {
    row.cases.push_back(Call({In(WithRowShape({count}, {.shape = data}, ids.shape.size())), ids}));
  }
  row.bad_calls = {{Call({In({2, 0}), Given({1}, {2})}), "holds 2 at [0], which is outside [0, 2)"},
                   {Call({In({}), Given({1}, {0})}), "rank"}};
  return row;
}

Row PrefixProdRow() {
  Row row = StartRow("SegmentPrefixProd", [](const Arrays& in, Attributes attributes) -> Arrays {
    const Runs runs = Directed(InSegments(in[0], in[1]), attributes[1].AsBool());
    return {RunningResults(Fold::kProd, in[0], runs, /*exclusive=*/true)};
  });
  for (const auto& [data, ids, count] : UnsortedIds()) {
    for (bool reverse : {false, true}) AddCases(row, Fold::kProd, data, {ids}, {count, reverse});
  }
  row.bad_calls = BadUnsortedCalls(1, {false});
  return row;
}

Row SegmentRecurrenceRow() {
  Row row = StartRow("SegmentRecurrence", [](const Arrays& in, Attributes attributes) -> Arrays {
    return {Recurrence(in[0], in[1], Directed(InSegments(in[0], in[2]), attributes[1].AsBool()))};
  });
  for (const auto& [data, ids, count] : UnsortedIds()) {
    for (bool reverse : {false, true}) {
      row.cases.push_back(Call({In(data, kDecay), In(data), ids}, {count, reverse}));
    }
  }
  row.bad_calls = BadUnsortedCalls(2, {false});
  row.bad_calls.push_back(
      {Call({In({2}), In({3}), Given({2}, {0})}, {1, false}), "must have the same"});
  return row;
}

// A tie, a NaN and an empty segment. `sign` is 1 for a maximum and -1 for a minimum.
PinnedGradient SharedByTies(double sign, const std::vector<Attribute>& attributes) {
  return {{{Given({5}, {sign, 0, sign, kNan, 1}), Given({5}, {0, 0, 0, 2, 2})}, attributes},
          {{3, 0, 3, kNan, kNan}},
          {6}};
}

Arrays DistinctIndicesReference(const Arrays& in, Attributes attributes) {
  const std::set<double> seen(in[0].values.begin(), in[0].values.end());
  const int64_t count = std::min(attributes[0].AsInt(), Count(in[0].shape));
  Array distinct = {DType::kInt64, {count}, {seen.begin(), seen.end()}};
  if (count > 0) distinct.values.resize(count, *seen.rbegin());
  Array positions = {DType::kInt64, in[0].shape, {}};
  for (const double index : in[0].values) {
    positions.values.push_back(std::ranges::lower_bound(distinct.values, index) -
                               distinct.values.begin());
  }
  return {distinct, positions};
}

Row DistinctIndicesRow() {
  const auto call = [](const Shape& shape, int64_t size) {
    return Call({In(shape, Below(size))}, {size});
  };
  return {.op = "DistinctIndices",
          .reference = DistinctIndicesReference,
          .cases = {call({}, 5), call({2, 3}, 4), call({2, 0}, 3), call({600}, 7), call({512}, 700),
                    call({700}, 5'000'000), Call({Given({3}, {2})}, {9}), Call({In({0})}, {0})},
          .bad_calls = {{Call({Given({2}, {0, 3})}, {3}), "holds 3 at [1]"},
                        {Call({Given({2}, {-1, 0})}, {3}), "holds -1 at [0]"},
                        {Call({Given({1}, {0})}, {0}), "holds 0 at [0]"},
                        {Call({Given({1}, {0})}, {-1}), "`size` -1 is negative"}}};
}

}  // namespace

Rows SegmentRows() {
  // The products before the zero are too large for float32.
  const Input large = Given({4}, {0x1p100, 0x1p100, 0, 0});
  return {
      SortedRow("SegmentSum", Fold::kSum),
      SortedRow("SegmentMean", Fold::kMean),
      SortedRow("SegmentMin", Fold::kMin).With({SharedByTies(-1, {})}),
      SortedRow("SegmentMax", Fold::kMax).With({SharedByTies(1, {})}),
      SortedRow("SegmentProd", Fold::kProd)
          .With({{Call({large, Given({4}, {0})}), {{0, 0, 0, 0}}}}),
      UnsortedRow("UnsortedSegmentSum", Fold::kSum),
      UnsortedRow("UnsortedSegmentMin", Fold::kMin).With({SharedByTies(-1, {3})}),
      UnsortedRow("UnsortedSegmentMax", Fold::kMax).With({SharedByTies(1, {3})}),
      UnsortedRow("UnsortedSegmentProd", Fold::kProd)
          .With({{Call({Given({4}, {2, kNan, 0, 3}), Given({4}, {0, -1, 0, 0})}, {1}),
                  {{0, 0, 6, 0}}}}),
      SpreadRow(),
      PrefixProdRow(),
      SegmentRecurrenceRow(),
      DistinctIndicesRow(),
  };
}

}  // namespace backtape::internal::op_table
