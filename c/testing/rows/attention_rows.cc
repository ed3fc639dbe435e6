// Rows for attention and the ops around it. Attention's references take one query at a time.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

// The index of the score of a query's first key. `index` is that of the query's first element.
IntList ScoreIndex(const IntList& index, size_t position_axis) {
  IntList score_index;
  for (size_t axis = 0; axis + 1 < index.size(); ++axis) {
    if (axis != position_axis) score_index.push_back(index[axis]);
  }
  score_index.append({index[position_axis], 0});
  return score_index;
}

// What dropout multiplies each weight by, from the reference of KeyedDropout. 1 for other ops.
Array DropoutGains(const Arrays& in, Attributes attributes, size_t position_axis) {
  if (attributes.size() == 4) return {DType::kFloat64, {}, {1}};
  Shape shape = ScoreIndex(in[0].shape, position_axis);
  shape[shape.size() - 1] = in[1].shape[position_axis];
  static const Rows* const random_rows = new Rows(RandomRows());
  const Row& dropout = *std::ranges::find(*random_rows, "KeyedDropout", &Row::op);
  const Array ones = {DType::kFloat64, shape, std::vector<double>(Count(shape), 1)};
  return dropout.reference({ones, in.back()}, attributes.subspan(4))[0];
}

// One query of a call.
class Query {
 public:
  // `index` is that of the query's first element.
  Query(const Arrays& in, Attributes attributes, const Array& all_gains, IntList index)
      : index_(std::move(index)),
        key_index_(index_),
        axis_(index_.size() - (attributes[2].AsBool() ? 3 : 2)) {
    for (size_t axis = 0; axis + 1 < index_.size(); ++axis) {
      key_index_[axis] = index_[axis] * in[1].shape[axis] / in[0].shape[axis];
    }
    IntList score_index = ScoreIndex(index_, axis_);
    const int64_t later_queries = in[0].shape[axis_] - 1 - index_[axis_];
    const int64_t position =
        attributes[3].AsString() == "END" ? in[1].shape[axis_] - 1 - later_queries : index_[axis_];
    double greatest = -kInf;
    for (int64_t key = 0; key < in[1].shape[axis_]; ++key) {
      score_index[score_index.size() - 1] = key;
      gains.push_back(all_gains.At(score_index));
      double bias = in[3].At(score_index);
      if (in[3].dtype == DType::kBool) bias = bias != 0 ? 0 : -kInf;
      if (attributes[1].AsBool() && key > position) bias = -kInf;
      weights.push_back(Dot(in[0], in[1], key) * attributes[0].AsFloat() + bias);
      greatest = std::max(greatest, weights.back());
    }
    for (double& weight : weights) weight = weight == -kInf ? 0 : std::exp(weight - greatest);
    const double total = PairwiseSum(weights);
    for (double& weight : weights) weight = total == 0 ? 0 : weight / total;
  }

  // Where the query's row starts in `array`, and a key's.
  int64_t Own(const Array& array) const { return array.Offset(index_); }
  int64_t OfKey(const Array& array, int64_t key) const {
    IntList index = key_index_;
    index[axis_] = key;
    return array.Offset(index);
  }

  double Dot(const Array& per_query, const Array& per_key, int64_t key) const {
    const int64_t own = Own(per_query);
    const int64_t other = OfKey(per_key, key);
    double sum = 0;
    for (int64_t i = 0; i < per_key.shape.back(); ++i) {
      sum += per_query.values[own + i] * per_key.values[other + i];
    }
    return sum;
  }

  // The weights are those before dropout.
  std::vector<double> weights, gains;

 private:
  IntList index_, key_index_;
  size_t axis_;
};

template <typename Visit>
void ForEachQuery(const Arrays& in, Attributes attributes, Visit visit) {
  Shape queries = in[0].shape;
  queries[queries.size() - 1] = 1;
  const Array gains =
      DropoutGains(in, attributes, queries.size() - (attributes[2].AsBool() ? 3 : 2));
  ForEachIndex(queries, [&](const IntList& index) { visit(Query(in, attributes, gains, index)); });
}

Array Blank(DType dtype, const Shape& shape) {
  const std::vector<double> zeros(Count(shape));
  return {dtype, shape, zeros, zeros};
}

// Adds a row of `from`, times `factor`, to a row of `to`. The factor's error follows `size`.
void AddRow(Array& to, int64_t to_start, const Array& from, int64_t from_start, double factor,
            double size) {
  for (int64_t i = 0; i < to.shape.back(); ++i) {
    to.values[to_start + i] += factor * from.values[from_start + i];
    to.magnitudes[to_start + i] += size * std::abs(from.values[from_start + i]);
  }
}

Arrays AttentionReference(const Arrays& in, Attributes attributes) {
  Shape shape = in[0].shape;
  shape[shape.size() - 1] = in[2].shape.back();
  Array y = Blank(in[0].dtype, shape);
  ForEachQuery(in, attributes, [&](const Query& query) {
    for (int64_t j = 0; j < std::ssize(query.weights); ++j) {
      const double weight = query.weights[j] * query.gains[j];
      AddRow(y, query.Own(y), in[2], query.OfKey(in[2], j), weight, weight);
    }
  });
  return {y};
}

Arrays AttentionGradReference(const Arrays& in, Attributes attributes) {
  const double scale = attributes[0].AsFloat();
  Array dq = Blank(in[0].dtype, in[0].shape);
  Array dk = Blank(in[0].dtype, in[1].shape);
  Array dv = Blank(in[0].dtype, in[2].shape);
  const Array& dy = in[4];
  // No product of a row of `dy` and one of `value` is larger.
  const double largest_dot = 4 * static_cast<double>(dy.shape.back());
  ForEachQuery(in, attributes, [&](const Query& query) {
    const auto keys = static_cast<int64_t>(query.weights.size());
    const auto of_weight = [&](int64_t j) { return query.gains[j] * query.Dot(dy, in[2], j); };
    double mean = 0;
    for (int64_t j = 0; j < keys; ++j) mean += query.weights[j] * of_weight(j);
    for (int64_t j = 0; j < keys; ++j) {
      const double weight = query.weights[j];
      const double of_dot = scale * weight * (of_weight(j) - mean);
      const double size = std::abs(scale) * weight * largest_dot;
      AddRow(dq, query.Own(dq), in[1], query.OfKey(dk, j), of_dot, size);
      AddRow(dk, query.OfKey(dk, j), in[0], query.Own(dq), of_dot, size);
      AddRow(dv, query.OfKey(dv, j), dy, query.Own(dy), weight * query.gains[j],
             weight * query.gains[j]);
    }
  });
  return {dq, dk, dv};
}

Arrays PrefixAttentionReference(Arrays in, Attributes attributes) {
  const auto length = static_cast<int64_t>(in[4].values[0]);
  for (Array* array : {&in[1], &in[2]}) {
    Shape shape = array->shape;
    shape[shape.size() - (attributes[2].AsBool() ? 3 : 2)] = length;
    *array = Generate(array->dtype, shape, [&](const IntList& index) { return array->At(index); });
  }
  return AttentionReference(in, attributes);
}

Input Bools(Input mask) {
  mask.dtype = DType::kBool;
  return mask;
}

struct AttentionProblem {
  Shape query;
  int64_t keys, value_depth;
  // Without a dtype, it takes the query's.
  Input mask = Bools(Given({}, {1}));
  bool causal = false;
  bool positions_first = false;
  const char* causal_alignment = "";
  // How many heads of queries share one of keys.
  int64_t group = 1;
};

Case CallOf(const AttentionProblem& problem, DType dtype, bool is_backward) {
  Shape key = problem.query;
  key[key.size() - (problem.positions_first ? 3 : 2)] = problem.keys;
  if (problem.group > 1) key[key.size() - (problem.positions_first ? 2 : 3)] /= problem.group;
  Shape value = key;
  Shape result = problem.query;
  value[key.size() - 1] = result[key.size() - 1] = problem.value_depth;
  Case call = Call({In(problem.query), In(key), In(value), problem.mask},
                   {0.25, problem.causal, problem.positions_first, problem.causal_alignment});
  call.inputs[3].dtype = problem.mask.dtype.value_or(dtype);
  if (is_backward) call.inputs.push_back(In(result));
  return For({dtype}, call);
}

Row AttentionRow(const char* op, const Reference& reference, bool is_backward) {
  const AttentionProblem problems[] = {
      {.query = {2, 2}, .keys = 3, .value_depth = 1, .mask = In({3})},
      {.query = {3, 1}, .keys = 2, .value_depth = 2, .causal = true},
      {.query = {2, 2}, .keys = 3, .value_depth = 1, .causal = true, .causal_alignment = "START"},
      {.query = {2, 2}, .keys = 3, .value_depth = 1, .causal = true, .causal_alignment = "END"},
      {.query = {3, 1}, .keys = 2, .value_depth = 2, .causal = true, .causal_alignment = "END"},
      {{2, 2, 1}, 2, 1, Bools(Given({2, 2, 2}, {1, 1, 0, 0, 0, 1, 1, 1})), false, true},
      {.query = {2, 2}, .keys = 3, .value_depth = 2, .mask = Bools(Given({}, {0}))},
      {.query = {2, 2}, .keys = 3, .value_depth = 2, .mask = Given({}, {1.5})},
      {{3, 2}, 2, 2, Given({3, 2}, {-kInf, -kInf, 1, -kInf, -1e30, -1e30})},
      {.query = {0, 2, 3}, .keys = 2, .value_depth = 3},
      {.query = {0, 3}, .keys = 2, .value_depth = 3},
      {.query = {2, 3}, .keys = 0, .value_depth = 3},
      {.query = {2, 0}, .keys = 2, .value_depth = 3},
      {.query = {2, 3}, .keys = 2, .value_depth = 0},
      {.query = Rank16(), .keys = 2, .value_depth = 1},
      {.query = {3, 1, 8}, .keys = 70, .value_depth = 5},
      // Several blocks of queries; in the last, more than the device takes at once.
      {{2, 3, 37, 5}, 67, 17, Bools(In({2, 1, 37, 67}))},
      {{2, 45, 3, 4}, 21, 3, In({3, 1, 21}), true, true},
      {{3, 33, 2, 3}, 40, 16, Bools(In({3, 1, 33, 1})), true, true, "START"},
      {{2, 35, 2, 4}, 77, 8, In({77}), true, true, "END"},
      {.query = {2, 75, 3}, .keys = 5, .value_depth = 2, .causal = true, .causal_alignment = "END"},
      {.query = {263, 4}, .keys = 261, .value_depth = 3, .causal = true},
      // Groups of heads.
      {.query = {2, 2, 1}, .keys = 2, .value_depth = 2, .mask = In({2, 1, 2}), .group = 2},
      {{1, 4, 1}, 2, 1, Bools(Given({4, 1, 2}, {1, 1, 0, 0, 0, 1, 1, 1})), false, true, "", 2},
      {{2, 35, 6, 3}, 37, 4, Bools(In({6, 35, 37})), true, true, "END", 3},
      {{2, 9, 2, 3}, 7, 4, In({7}), false, true, "", 2},
      {.query = {2, 260, 2}, .keys = 9, .value_depth = 1, .causal = true, .group = 2},
      // Single queries, with more heads in a group than the CPU takes at once.
      {{2, 14, 1, 5}, 19, 3, Bools(In({14, 1, 19})), true, false, "END", 7},
      {{1, 2, 1}, 3, 2, In({3}), true, true, "START"},
  };
  Row row = {.op = op, .reference = reference, .epsilons = 16};
  for (const AttentionProblem& problem : problems) {
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      row.cases.push_back(CallOf(problem, dtype, is_backward));
    }
  }

  const Case good = CallOf({{2, 3, 4}, 5, 6}, DType::kFloat32, is_backward);
  const auto refuse = [&](size_t i, const Input& input, const char* error) {
    row.bad_calls.push_back({good, error});
    row.bad_calls.back().call.inputs[i] = input;
  };
  refuse(0, In({4}), "must have rank 2 or more");
  refuse(1, In({2, 5, 3}), "may differ only in axis 1");
  refuse(1, In({5, 4}), "may differ only in axis 1");
  refuse(1, In({3, 5, 4}), "in axis 0, where the key's heads must divide the query's");
  refuse(1, In({0, 5, 4}), "must divide");
  refuse(2, In({2, 4, 6}), "may differ only in the last axis");
  refuse(2, Typed(DType::kFloat64, {2, 5, 6}), "must have the same dtype");
  refuse(3, Typed(DType::kFloat64, {5}), "must have the same dtype");
  refuse(3, Bools(In({5, 3})), "does not broadcast to the scores' shape [2, 3, 5]");
  if (is_backward) refuse(4, In({2, 3, 4}), "must have the result's shape [2, 3, 6]");
  row.bad_calls.push_back({good, "`scale` is inf"});
  row.bad_calls.back().call.attributes[0] = kInf;
  row.bad_calls.push_back({good, "fewer queries (3) than keys (5)"});
  row.bad_calls.back().call.attributes[1] = true;
  row.bad_calls.push_back({good, "must be one of START, END"});
  row.bad_calls.back().call.attributes[3] = "MIDDLE";
  return row;
}

Row DropoutAttentionRow(const char* op, const Reference& reference, bool is_backward) {
  const auto with_dropout = [&](const AttentionProblem& problem, DType dtype, double rate) {
    Case call = CallOf(problem, dtype, is_backward);
    call.inputs.push_back(Given({}, {-0x1.23456789abcdep60}));
    call.attributes.emplace_back(rate);
    return call;
  };
  const AttentionProblem small = {.query = {2, 2}, .keys = 3, .value_depth = 1, .mask = In({3})};
  const std::pair<AttentionProblem, double> problems[] = {
      {small, 0.5},
      {{{2, 2, 1}, 3, 1, Bools(Given({}, {1})), true, true, "END", 2}, 0.25},
      {{.query = {7, 3}, .keys = 6, .value_depth = 2}, 0},
      {{.query = {7, 3}, .keys = 6, .value_depth = 2}, 1},
      {{.query = {2, 3}, .keys = 0, .value_depth = 3}, 0.5},
      {{.query = {3, 1, 4}, .keys = 21, .value_depth = 3}, 0.25},
      {{{2, 35, 4, 3}, 37, 4, Bools(In({4, 35, 37})), true, true, "END", 2}, 0.25},
      {{.query = {2, 259, 2}, .keys = 11, .value_depth = 1, .causal = true}, 0.1},
  };
  Row row = {.op = op, .reference = reference, .epsilons = 16};
  for (const auto& [problem, rate] : problems) {
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      row.cases.push_back(with_dropout(problem, dtype, rate));
    }
  }
  for (const double rate : {-0.1, 1.5, kNan}) {
    row.bad_calls.push_back({with_dropout(small, DType::kFloat32, rate), "must be from 0 to 1"});
  }
  row.bad_calls.push_back({row.cases[0], "must have rank 0"});
  row.bad_calls.back().call.inputs.back() = In({1});
  return row;
}

Row PrefixAttentionRow() {
  const auto up_to = [](const AttentionProblem& problem, DType dtype, double length) {
    Case call = CallOf(problem, dtype, /*is_backward=*/false);
    call.inputs.push_back(Given({}, {length}));
    return call;
  };
  const Input all = Bools(Given({}, {1}));
  const AttentionProblem short_mask = {
      .query = {2, 1}, .keys = 4, .value_depth = 1, .mask = In({3})};
  const std::pair<AttentionProblem, double> problems[] = {
      {short_mask, 2},
      {{{2, 2, 1}, 4, 1, all, true, false, "END", 2}, 3},
      {{{2, 1}, 3, 1, Bools(Given({2}, {1, 0})), true, false, "START"}, 2},
      {{{3, 1}, 3, 1, In({3, 1}), true, false, "END"}, 2},
      {{.query = {2, 3}, .keys = 2, .value_depth = 3}, 0},
      {{{2, 6, 1, 8}, 40, 5, all, true, false, "END", 3}, 23},
      {{{2, 35, 2, 4}, 77, 8, In({2, 35, 77}), true, true, "END"}, 50},
      {{.query = {2, 3, 4}, .keys = 9, .value_depth = 3}, 9},
      // More keys than the CPU takes at once for a single query.
      {{.query = {2, 1, 128}, .keys = 270, .value_depth = 2, .group = 2}, 260},
  };
  Row row = {.op = "PrefixAttention", .reference = PrefixAttentionReference, .epsilons = 16};
  for (const auto& [problem, length] : problems) {
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      row.cases.push_back(up_to(problem, dtype, length));
    }
  }
  row.bad_calls = {{up_to(short_mask, DType::kFloat32, -1), "`length` is -1"},
                   {up_to(short_mask, DType::kFloat32, 5), "must be from 0 to the 4 keys"},
                   {up_to(short_mask, DType::kFloat32, 4), "`mask` covers 3 keys, but there are 4"},
                   {up_to({{2, 1}, 4, 1, In({5})}, DType::kFloat32, 2), "does not broadcast"}};
  return row;
}

Arrays WriteToCacheReference(const Arrays& in, Attributes /*attributes*/) {
  Array cache = in[0];
  ForEachIndex(in[1].shape, [&](const IntList& index) {
    IntList place = index;
    place[place.size() - 2] += static_cast<int64_t>(in[2].values[0]);
    cache.values[cache.Offset(place)] = in[1].At(index);
  });
  return {cache};
}

Row WriteToCacheRow() {
  const auto write = [](const Shape& cache, const Shape& rows, double start) {
    return Call({In(cache), In(rows), Given({}, {start})});
  };
  return {
      .op = "WriteToCache",
      .reference = WriteToCacheReference,
      .cases = {write({4, 2}, {2, 2}, 1), write({2, 3, 9, 37}, {2, 3, 4, 37}, 5),
                write({3, 2}, {0, 2}, 3), write({3, 0}, {1, 0}, 0), write(Rank16(), Rank16(), 0)},
      .bad_calls = {{write({4, 2}, {2, 2}, 3), "no room for 2 from position 3 on"},
                    {write({4, 2}, {2, 2}, 0x1p63), "no room for 2"},
                    {write({4, 2}, {2, 2}, -1), "the position -1 is negative"},
                    {write({4, 2}, {2, 3}, 0), "may differ only in axis 0"},
                    {write({4, 2}, {2}, 0), "may differ only in axis 0"},
                    {write({4}, {2}, 0), "must have rank 2 or more"}}};
}

Arrays RotaryReference(const Arrays& in, Attributes attributes) {
  const Array& x = in[0];
  const Array& positions = in[1];
  const Array& factors = in[2];
  const size_t last = x.shape.size() - 1;
  const size_t axis = last - (attributes[3].AsBool() ? 2 : 1);
  int64_t width = attributes[1].AsInt();
  if (width < 0) width = factors.shape.empty() ? x.shape[last] : 2 * factors.shape[0];
  const bool interleaved = attributes[2].AsBool();
  Array y = x;
  y.magnitudes.resize(y.values.size());
  ForEachIndex(x.shape, [&](const IntList& index) {
    if (index[last] >= width) return;
    const int64_t pair = interleaved ? index[last] / 2 : index[last] % (width / 2);
    const bool is_second = interleaved ? index[last] % 2 == 1 : index[last] >= width / 2;
    IntList other = index;
    other[last] += (is_second ? -1 : 1) * (interleaved ? 1 : width / 2);
    long double position = positions.values[0] + static_cast<double>(index[axis]);
    if (!positions.shape.empty()) {
      IntList place = Sizes(index, 0, positions.shape.size() - 1);
      place.push_back(index[axis]);
      position = positions.At(place);
    }
    const long double angle =
        position * factors.At({pair}) * std::pow(attributes[0].AsFloat(), -2.0L * pair / width);
    y.values[y.Offset(index)] = static_cast<double>(
        x.At(index) * std::cos(angle) + (is_second ? 1 : -1) * x.At(other) * std::sin(angle));
    y.magnitudes[y.Offset(index)] = std::abs(x.At(index)) + std::abs(x.At(other));
  });
  return {y};
}

Row RotaryRow() {
  const auto rotate = [](const Shape& x, const Input& positions, const Input& factors,
                         int64_t width = -1, bool interleaved = false,
                         bool positions_first = false) {
    return Call({In(x), positions, factors}, {100.0, width, interleaved, positions_first});
  };
  const Input one = Given({}, {1});
  const Input zero = Given({}, {0});
  const Domain slow = Between(0.1, 0.5);
  const Input doubles = {.shape = {3}, .domain = slow, .dtype = DType::kFloat64};
  Row row = {.op = "RotaryEmbedding",
             .reference = RotaryReference,
             .epsilons = 8,
             .cases = {rotate({2, 4}, Given({}, {-3}), In({}, slow)),
                       rotate({2, 1, 5}, Given({2, 1}, {3, 1}), In({2}, slow), -1, true),
                       rotate({2, 2, 3}, Given({2}, {2, 5}), In({1}, slow), 2, false, true),
                       rotate({2, 3}, zero, one, 0), rotate({0, 4}, zero, one),
                       rotate({3, 0}, zero, one), rotate(Rank16(), Given({}, {1}), one, 0),
                       rotate({2, 3, 19, 8}, In({2, 19}, Below(9)), doubles),
                       rotate({2, 19, 3, 70}, In({1, 19}, Below(9)), one, 68, true, true),
                       // Angles in float32 would be wrong in the first digit here.
                       For({DType::kFloat32}, rotate({2, 35, 16}, Given({}, {2e7}), one))},
             .bad_calls = {{rotate({4}, zero, one), "must have rank 2 or more"},
                           {rotate({2, 4}, zero, one, -1, false, true), "must have rank 3 or more"},
                           {rotate({2, 3}, zero, one), "the `width` that turns is 3"},
                           {rotate({2, 4}, zero, one, 6), "the `width` that turns is 6"},
                           {rotate({2, 4}, zero, one, -2), "the `width` that turns is -2"},
                           {rotate({2, 4}, zero, In({1}), 4), "a frequency for each of 2 pairs"},
                           {rotate({2, 4}, In({3}), one), "have the 2 positions"},
                           {rotate({2, 4}, In({1, 2}), one), "have the 2 positions"},
                           {rotate({2, 3, 5, 4}, In({3, 5}), one), "have the 5 positions"}}};
  for (const double base : {0.0, kInf, kNan}) {
    row.bad_calls.push_back({row.cases[0], "must be positive and finite"});
    row.bad_calls.back().call.attributes[0] = base;
  }
  return row;
}

}  // namespace

Rows AttentionRows() {
  return {AttentionRow("ScaledDotProductAttention", AttentionReference, /*is_backward=*/false),
          AttentionRow("ScaledDotProductAttentionGrad", AttentionGradReference, true),
          DropoutAttentionRow("KeyedDropoutAttention", AttentionReference, false),
          DropoutAttentionRow("KeyedDropoutAttentionGrad", AttentionGradReference, true),
          PrefixAttentionRow(),
          WriteToCacheRow(),
          RotaryRow()};
}

}  // namespace backtape::internal::op_table
