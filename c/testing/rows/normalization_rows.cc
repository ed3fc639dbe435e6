// Rows for the normalisations. The references work in long double, whose range holds the square
// of any double.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using Wide = long double;

enum class Norm : uint8_t { kLayer, kRms, kGroup, kBatch };

// The elements of `x` that share their statistics.
struct Group {
  Wide Standardized(double x) const { return (x - first - shift) * inverse_deviation; }

  std::vector<size_t> members;
  // The mean is the first member plus the shift.
  Wide first = 0, shift = 0, variance = 0, inverse_deviation = 0;
};

std::vector<Group> GroupsOf(const Arrays& in, Norm norm, Attributes attributes) {
  const std::vector<double>& x = in[0].values;
  const size_t columns = in[1].values.size();
  const double epsilon = attributes.back().AsFloat();
  const auto group_of = [&](size_t i) {
    if (norm != Norm::kGroup) return norm == Norm::kBatch ? i % columns : i / columns;
    const auto per_example = static_cast<size_t>(attributes[0].AsInt());
    return i / (x.size() / in[0].shape[0]) * per_example + i % columns / (columns / per_example);
  };
  std::vector<Group> groups(norm == Norm::kBatch ? columns : 0);
  for (size_t i = 0; i < x.size(); ++i) {
    if (group_of(i) == groups.size()) groups.emplace_back();
    groups[group_of(i)].members.push_back(i);
  }
  for (Group& group : groups) {
    const auto count = static_cast<Wide>(group.members.size());
    if (norm != Norm::kRms) {
      if (count > 0) group.first = x[group.members[0]];
      for (size_t i : group.members) group.shift += x[i] - group.first;
      group.shift /= count;
    }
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

template <Norm kNorm>
Arrays NormReference(const Arrays& in, Attributes attributes) {
  const size_t columns = in[1].values.size();
  const std::vector<Group> groups = GroupsOf(in, kNorm, attributes);
  Array y = Blank(in[0]);
  for (const Group& group : groups) {
    for (size_t i : group.members) {
      const Wide z = group.Standardized(in[0].values[i]);
      const double scale = in[1].values[i % columns];
      const double offset = kNorm == Norm::kRms ? 0 : in[2].values[i % columns];
      Set(y, i, z * scale + offset, (std::abs(z) + 1) * std::abs(scale) + std::abs(offset));
    }
  }
  if (kNorm != Norm::kBatch) return {y};
  Array mean = Blank(in[1]);
  Array variance = mean;
  for (size_t j = 0; j < columns; ++j) {
    const Wide center = groups[j].first + groups[j].shift;
    Set(mean, j, center, std::abs(center) + std::sqrt(groups[j].variance));
    Set(variance, j, groups[j].variance, groups[j].variance);
  }
  return {y, mean, variance};
}

template <Norm kNorm>
Arrays NormGradReference(const Arrays& in, Attributes attributes) {
  const size_t columns = in[1].values.size();
  const std::vector<double>& dy = in[2].values;
  const auto weighted = [&](size_t i) { return Wide{dy[i]} * in[1].values[i % columns]; };
  Array dx = Blank(in[0]);
  std::vector<Wide> products(columns), sums(columns), sizes(columns);
  for (const Group& group : GroupsOf(in, kNorm, attributes)) {
    const auto z = [&](size_t i) { return group.Standardized(in[0].values[i]); };
    const auto count = static_cast<Wide>(group.members.size());
    Wide mean = 0, slope = 0, size = 0;
    for (size_t i : group.members) {
      if (kNorm != Norm::kRms) mean += weighted(i) / count;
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
  if (kNorm == Norm::kRms) return {dx, dscale};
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

// A large mean, constant groups, and squares beyond either end of the range.
template <typename CallOf>
void AddExtremes(Row& row, CallOf call_of) {
  const auto add = [&](DType dtype, const Domain& x, double epsilon) {
    row.cases.push_back(For({dtype}, call_of(x, epsilon)));
  };
  add(DType::kFloat32, Between(1e6, 1e6 + 1), 1e-5);
  add(DType::kFloat32, Between(3e38, 3e38), 1e-5);
  add(DType::kFloat32, {.low = 1e38, .high = 3e38}, 1e-5);
  add(DType::kFloat32, {.low = 1e-30, .high = 3e-30}, 0);
  add(DType::kFloat64, Between(1e14, 1e14 + 1), 1e-5);
  add(DType::kFloat64, Between(1e308, 1e308), 1e-5);
  add(DType::kFloat64, {.low = 1e307, .high = 1.2e308}, 1e-5);
  add(DType::kFloat64, {.low = 1e-300, .high = 3e-300}, 0);
}

template <Norm kNorm>
Row NormRow(const char* op, bool is_backward) {
  const bool has_third = is_backward || kNorm != Norm::kRms;
  const auto call = [&](const Input& x, const Shape& scale, double epsilon) {
    Case result = Call({x, In(scale)}, {epsilon});
    if (has_third) result.inputs.push_back(In(is_backward ? x.shape : scale));
    return result;
  };
  Row row = {.op = op,
             .reference = is_backward ? NormGradReference<kNorm> : NormReference<kNorm>,
             .epsilons = 16};
  for (const Shape& shape :
       {Shape{3, 3}, {4}, {3, 1}, {2, 0}, Rank16(), {3, 7, 16}, {1051, 67}, {3, 2059}}) {
    row.cases.push_back(call(In(shape), {shape.back()}, 0.125));
  }
  // Given values keep the checker from an empty batch, whose statistics are NaN.
  row.cases.push_back(call(Given({0, 3}, {1}), {3}, 0.125));
  if (kNorm != Norm::kBatch) row.cases.push_back(call(In({2, 2, 2}), {2, 2}, 0.125));
  AddExtremes(
      row, [&](const Domain& x, double epsilon) { return call(In({19, 21}, x), {21}, epsilon); });

  const Input single = Typed(DType::kFloat32, {2});
  row.bad_calls = {{call(In({2, 3}), {2}, 1), "must have the shape of the last axis of `x`"},
                   {call(In({}), {1}, 1), "must have the shape of the last axis of `x`"},
                   {call(In({2}), {}, 1), "must have rank 1"},
                   {call(In({2}), {2}, -1), "`epsilon` is -1"},
                   {call(In({2}), {2}, kNan), "must be finite"},
                   {call(single, {2}, 1), "must have the same dtype"}};
  std::vector<Input>& mixed = row.bad_calls.back().call.inputs;
  std::ranges::fill(mixed, single);
  mixed[1].dtype = DType::kFloat64;
  if (has_third) {
    row.bad_calls.push_back(
        {Call({In({2}), In({2}), In({1, 2})}, {1.0}), "must have the same shape"});
  }
  return row;
}

Row GroupNormRow(const char* op, bool is_backward) {
  const auto call = [&](const Input& x, int64_t groups, double epsilon = 0.125) {
    const Shape channels = {x.shape.back()};
    return Call({x, In(channels), In(is_backward ? x.shape : channels)}, {groups, epsilon});
  };
  Row row = {
      .op = op,
      .reference = is_backward ? NormGradReference<Norm::kGroup> : NormReference<Norm::kGroup>,
      .epsilons = 16,
      .cases = {call(In({1, 2, 4}), 2), call(In({2, 3, 2}), 2), call(In({2, 3}), 1),
                call(In({2, 1}), 1), call(In(Rank16()), 1), call(In({0, 2, 2}), 2),
                call(In({2, 0, 2}), 1), call(In({2, 2, 0}), 3), call(In({3, 2, 3, 4, 3}), 3),
                // Chunks of several examples; several chunks of one example; and wide groups.
                call(In({150, 9, 24}), 4), call(In({2, 1051, 66}), 6), call(In({2, 2, 2058}), 2)},
      .bad_calls = {{call(In({4}), 2), "must have an axis for the batch"},
                    {call(In({2, 4}), 3), "`groups` is 3, but must be positive and divide the 4"},
                    {call(In({2, 4}), 0), "`groups` is 0"},
                    {call(In({2, 4}), -2), "`groups` is -2"},
                    {call(In({2, 4}), 2, -1), "`epsilon` is -1"},
                    {Call({In({2, 4}), In({2}), In({2})}, {2, 1.0}), "the last axis of `x`"},
                    {Call({In({2, 2}), In({2}), In({1, 2})}, {2, 1.0}), "the same shape"}}};
  // A scale of 0 in a group whose other channel has a gradient.
  row.cases.push_back(call(In({2, 5, 4}), 2));
  row.cases.back().inputs[1] = Given({4}, {0, 2, 0, 0});
  AddExtremes(row,
              [&](const Domain& x, double epsilon) { return call(In({3, 6, 21}, x), 3, epsilon); });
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
                call({3, 349, 67}, 67),
                For({DType::kFloat64}, Call({Given({1}, {1e308}), In({1}), In({1}),
                                             Given({1}, {-1e308}), Given({1}, {1e300})},
                                            {0.0}))},
      .bad_calls = {{call({2, 3}, 2), "must have the shape of the last axis of `x`"},
                    {Call({In({2}), In({2}), In({2}), In({2}), In({1})}, {1.0}), "`variance`"}}};
}

}  // namespace

Rows NormalizationRows() {
  return {NormRow<Norm::kLayer>("LayerNorm", /*is_backward=*/false),
          NormRow<Norm::kLayer>("LayerNormGrad", /*is_backward=*/true),
          NormRow<Norm::kRms>("RmsNorm", /*is_backward=*/false),
          NormRow<Norm::kRms>("RmsNormGrad", /*is_backward=*/true),
          GroupNormRow("GroupNorm", /*is_backward=*/false),
          GroupNormRow("GroupNormGrad", /*is_backward=*/true),
          NormRow<Norm::kBatch>("BatchNorm", /*is_backward=*/false),
          NormRow<Norm::kBatch>("BatchNormGrad", /*is_backward=*/true),
          InferenceRow()};
}

}  // namespace backtape::internal::op_table
