// Rows for layer and batch normalisation. The references work in long double, whose range holds
// the square of any double.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using Wide = long double;

// The elements of `x` that share their statistics.
struct Group {
  Wide Standardized(double x) const { return (x - first - shift) * inverse_deviation; }

  std::vector<size_t> members;
  // The mean is the first member plus the shift.
  Wide first = 0, shift = 0, variance = 0, inverse_deviation = 0;
};

std::vector<Group> GroupsOf(const Arrays& in, bool per_channel, double epsilon) {
  const std::vector<double>& x = in[0].values;
  const size_t columns = in[1].values.size();
  std::vector<Group> groups(per_channel || columns == 0 ? columns : x.size() / columns);
  for (size_t i = 0; i < x.size(); ++i) {
    groups[per_channel ? i % columns : i / columns].members.push_back(i);
  }
  for (Group& group : groups) {
    const auto count = static_cast<Wide>(group.members.size());
    if (count > 0) group.first = x[group.members[0]];
    for (size_t i : group.members) group.shift += x[i] - group.first;
    group.shift /= count;
    for (size_t i : group.members) group.variance += std::pow(x[i] - group.first - group.shift, 2);
    group.variance /= count;
    group.inverse_deviation = 1 / std::sqrt(group.variance + epsilon);
  }
  return groups;
}

Array Blank(const Array& like) {
  const std::vector<double> zeros(like.values.size());
  return {like.dtype, like.shape, zeros, zeros};
}

void Set(Array& array, size_t i, Wide value, Wide magnitude) {
  array.values[i] = static_cast<double>(value);
  array.magnitudes[i] = static_cast<double>(magnitude);
}

template <bool kPerChannel>
Arrays NormReference(const Arrays& in, Attributes attributes) {
  const size_t columns = in[1].values.size();
  const std::vector<Group> groups = GroupsOf(in, kPerChannel, attributes[0].AsFloat());
  Array y = Blank(in[0]);
  for (const Group& group : groups) {
    for (size_t i : group.members) {
      const Wide z = group.Standardized(in[0].values[i]);
      const double scale = in[1].values[i % columns];
      const double offset = in[2].values[i % columns];
      Set(y, i, z * scale + offset, (std::abs(z) + 1) * std::abs(scale) + std::abs(offset));
    }
  }
  if (!kPerChannel) return {y};
  Array mean = Blank(in[1]);
  Array variance = mean;
  for (size_t j = 0; j < columns; ++j) {
    const Wide center = groups[j].first + groups[j].shift;
    Set(mean, j, center, std::abs(center) + std::sqrt(groups[j].variance));
    Set(variance, j, groups[j].variance, groups[j].variance);
  }
  return {y, mean, variance};
}

template <bool kPerChannel>
Arrays NormGradReference(const Arrays& in, Attributes attributes) {
  const size_t columns = in[1].values.size();
  const std::vector<double>& dy = in[2].values;
  const auto weighted = [&](size_t i) { return Wide{dy[i]} * in[1].values[i % columns]; };
  Array dx = Blank(in[0]);
  std::vector<Wide> products(columns), sums(columns), sizes(columns);
  for (const Group& group : GroupsOf(in, kPerChannel, attributes[0].AsFloat())) {
    const auto z = [&](size_t i) { return group.Standardized(in[0].values[i]); };
    const auto count = static_cast<Wide>(group.members.size());
    Wide mean = 0, slope = 0, size = 0;
    for (size_t i : group.members) {
      mean += weighted(i) / count;
      slope += weighted(i) * z(i) / count;
      size += std::abs(weighted(i)) / count;
      products[i % columns] += dy[i] * z(i);
      sums[i % columns] += dy[i];
      sizes[i % columns] += std::abs(dy[i]) * (1 + std::abs(z(i)));
    }
    for (size_t i : group.members) {
      Set(dx, i, (weighted(i) - mean - z(i) * slope) * group.inverse_deviation,
          (std::abs(weighted(i)) + size * (1 + std::abs(z(i)))) * group.inverse_deviation);
    }
  }
  Array dscale = Blank(in[1]);
  Array doffset = dscale;
  for (size_t j = 0; j < columns; ++j) {
    Set(dscale, j, products[j], sizes[j]);
    Set(doffset, j, sums[j], sizes[j]);
  }
  return {dx, dscale, doffset};
}

Arrays InferenceReference(const Arrays& in, Attributes attributes) {
  Array y = Blank(in[0]);
  for (size_t i = 0; i < y.values.size(); ++i) {
    const auto at = [&](size_t k) { return Wide{in[k].values[i % in[k].values.size()]}; };
    const Wide scaled = (at(0) - at(3)) / std::sqrt(at(4) + attributes[0].AsFloat()) * at(1);
    Set(y, i, scaled + at(2), std::abs(scaled) + std::abs(at(2)));
  }
  return {y};
}

Row NormRow(const char* op, const Reference& reference, bool per_channel, bool is_backward) {
  const auto call = [&](const Input& x, const Shape& scale, double epsilon) {
    return Call({x, In(scale), In(is_backward ? x.shape : scale)}, {epsilon});
  };
  Row row = {.op = op, .reference = reference, .epsilons = 16};
  for (const Shape& shape :
       {Shape{3, 3}, {4}, {3, 1}, {2, 0}, Rank16(), {3, 7, 16}, {523, 67}, {3, 2059}}) {
    row.cases.push_back(call(In(shape), {shape.back()}, 0.125));
  }
  // Given values keep the checker from an empty batch, whose statistics are NaN.
  row.cases.push_back(call(Given({0, 3}, {1}), {3}, 0.125));
  if (!per_channel) row.cases.push_back(call(In({2, 2, 2}), {2, 2}, 0.125));

  // A large mean, constant groups, and squares beyond either end of the range.
  const auto add_extreme = [&](DType dtype, const Domain& x, double epsilon) {
    row.cases.push_back(For({dtype}, call(In({19, 21}, x), {21}, epsilon)));
  };
  add_extreme(DType::kFloat32, Between(1e6, 1e6 + 1), 1e-5);
  add_extreme(DType::kFloat32, Between(3e38, 3e38), 1e-5);
  add_extreme(DType::kFloat32, {.low = 1e38, .high = 3e38}, 1e-5);
  add_extreme(DType::kFloat32, {.low = 1e-30, .high = 3e-30}, 0);
  add_extreme(DType::kFloat64, Between(1e14, 1e14 + 1), 1e-5);
  add_extreme(DType::kFloat64, Between(1e308, 1e308), 1e-5);
  add_extreme(DType::kFloat64, {.low = 1e307, .high = 1.2e308}, 1e-5);
  add_extreme(DType::kFloat64, {.low = 1e-300, .high = 3e-300}, 0);

  const Input single = Typed(DType::kFloat32, {2});
  row.bad_calls = {
      {call(In({2, 3}), {2}, 1), "must have the shape of the last axis of `x`"},
      {call(In({}), {1}, 1), "must have the shape of the last axis of `x`"},
      {call(In({2}), {}, 1), "must have rank 1"},
      {call(In({2}), {2}, -1), "`epsilon` is -1"},
      {call(In({2}), {2}, kNan), "must be finite"},
      {Call({In({2}), In({2}), In({1, 2})}, {1.0}), "must have the same shape"},
      {Call({single, Typed(DType::kFloat64, {2}), single}, {1.0}), "must have the same dtype"}};
  return row;
}

Row InferenceRow() {
  const auto call = [](const Shape& x, int64_t channels) {
    const Input vector = In({channels});
    return Call({In(x), vector, vector, vector, In({channels}, kPositive)}, {0.125});
  };
  return {
      .op = "BatchNormInference",
      .reference = InferenceReference,
      .epsilons = 4,
      .cases = {call({3, 2}, 2), call({2}, 2), call({0, 2}, 2), call({2, 0}, 0),
                call({3, 173, 67}, 67),
                For({DType::kFloat64}, Call({Given({1}, {1e308}), In({1}), In({1}),
                                             Given({1}, {-1e308}), Given({1}, {1e300})},
                                            {0.0}))},
      .bad_calls = {{call({2, 3}, 2), "must have the shape of the last axis of `x`"},
                    {Call({In({2}), In({2}), In({2}), In({2}), In({1})}, {1.0}), "`variance`"}}};
}

}  // namespace

Rows NormalizationRows() {
  return {NormRow("LayerNorm", NormReference<false>, /*per_channel=*/false, /*is_backward=*/false),
          NormRow("LayerNormGrad", NormGradReference<false>, false, true),
          NormRow("BatchNorm", NormReference<true>, true, false),
          NormRow("BatchNormGrad", NormGradReference<true>, true, true), InferenceRow()};
}

}  // namespace backtape::internal::op_table
