// Rows for attention and its backward op. The references take one query at a time.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

// One query of a call.
class Query {
 public:
  // `index` is that of the query's first element.
  Query(const Arrays& in, Attributes attributes, IntList index)
      : index_(std::move(index)), axis_(index_.size() - (attributes[2].AsBool() ? 3 : 2)) {
    IntList score_index;
    for (size_t axis = 0; axis + 1 < index_.size(); ++axis) {
      if (axis != axis_) score_index.push_back(index_[axis]);
    }
    score_index.append({index_[axis_], 0});
    const int64_t later_queries = in[0].shape[axis_] - 1 - index_[axis_];
    const int64_t position =
        attributes[3].AsString() == "END" ? in[1].shape[axis_] - 1 - later_queries : index_[axis_];
    double greatest = -kInf;
    for (int64_t key = 0; key < in[1].shape[axis_]; ++key) {
      score_index[score_index.size() - 1] = key;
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
    IntList index = index_;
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

  std::vector<double> weights;

 private:
  IntList index_;
  size_t axis_;
};

template <typename Visit>
void ForEachQuery(const Arrays& in, Attributes attributes, Visit visit) {
  Shape queries = in[0].shape;
  queries[queries.size() - 1] = 1;
  ForEachIndex(queries, [&](const IntList& index) { visit(Query(in, attributes, index)); });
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
    int64_t key = 0;
    for (double weight : query.weights) {
      AddRow(y, query.Own(y), in[2], query.OfKey(in[2], key++), weight, weight);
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
    double mean = 0;
    for (int64_t j = 0; j < keys; ++j) mean += query.weights[j] * query.Dot(dy, in[2], j);
    for (int64_t j = 0; j < keys; ++j) {
      const double weight = query.weights[j];
      const double of_dot = scale * weight * (query.Dot(dy, in[2], j) - mean);
      const double size = std::abs(scale) * weight * largest_dot;
      AddRow(dq, query.Own(dq), in[1], query.OfKey(dk, j), of_dot, size);
      AddRow(dk, query.OfKey(dk, j), in[0], query.Own(dq), of_dot, size);
      AddRow(dv, query.OfKey(dv, j), dy, query.Own(dy), weight, weight);
    }
  });
  return {dq, dk, dv};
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
};

Case CallOf(const AttentionProblem& problem, DType dtype, bool is_backward) {
  Shape key = problem.query;
  key[key.size() - (problem.positions_first ? 3 : 2)] = problem.keys;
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

}  // namespace

Rows AttentionRows() {
  return {AttentionRow("ScaledDotProductAttention", AttentionReference, /*is_backward=*/false),
          AttentionRow("ScaledDotProductAttentionGrad", AttentionGradReference, true)};
}

}  // namespace backtape::internal::op_table
