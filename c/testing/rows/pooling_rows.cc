// Rows for the poolings and their backward ops.

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/window_reference.h"

namespace backtape::internal::op_table {
namespace {

struct Pooling {
  Input input;
  Placement placement;
};

// Calls `visit(offsets)` for each element of the output, in order, with the offsets of the inputs
// in its window. Returns the output's shape.
Shape ForEachWindow(const Shape& input, Attributes attributes,
                    const std::function<void(const std::vector<int64_t>&)>& visit) {
  const Attributes last = attributes.last(5);
  const Windows windows = PlaceWindows(input, {last[0].AsIntList(), last[1].AsIntList(),
                                               last[2].AsString().c_str(), last[3].AsIntList()});
  std::vector<int64_t> offsets;
  for (const std::vector<int64_t>& pixels : windows.pixels) {
    for (int64_t c = 0; c < input[3]; ++c) {
      offsets.clear();
      for (const int64_t pixel : pixels) {
        if (pixel >= 0) offsets.push_back(pixel * input[3] + c);
      }
      visit(offsets);
    }
  }
  return windows.Output(input[3]);
}

Array PlacesOfMaxima(const Array& x, Attributes attributes) {
  const auto is_less = [&](int64_t a, int64_t b) {
    return x.values[a] < x.values[b] || (std::isnan(x.values[b]) && !std::isnan(x.values[a]));
  };
  Array places = {x.dtype};
  places.shape = ForEachWindow(x.shape, attributes, [&](const std::vector<int64_t>& offsets) {
    places.values.push_back(*std::ranges::max_element(offsets, is_less));
  });
  return places;
}

Array Zeros(DType dtype, const Shape& shape) {
  const std::vector<double> zeros(Count(shape));
  return {dtype, shape, zeros, zeros};
}

void AddTerm(Array& sums, size_t i, double term) {
  sums.values[i] += term;
  sums.magnitudes[i] += std::abs(term);
}

Arrays MaxPoolReference(const Arrays& in, Attributes attributes) {
  return {Read(in[0], PlacesOfMaxima(in[0], attributes))};
}

Arrays MaxGradReference(const Arrays& in, Attributes attributes) {
  const std::vector<double> places = PlacesOfMaxima(in[0], attributes).values;
  Array sums = Zeros(in[0].dtype, in[0].shape);
  for (size_t i = 0; i < places.size(); ++i) {
    AddTerm(sums, static_cast<size_t>(places[i]), in[2].values[i]);
  }
  return {sums};
}

Arrays MaxGradGradReference(const Arrays& in, Attributes attributes) {
  return {Read(in[2], PlacesOfMaxima(in[0], attributes))};
}

Arrays AverageReference(const Arrays& in, Attributes attributes) {
  Array means = {in[0].dtype};
  means.shape = ForEachWindow(in[0].shape, attributes, [&](const std::vector<int64_t>& offsets) {
    Array sum = Zeros(in[0].dtype, {});
    for (const int64_t offset : offsets) AddTerm(sum, 0, in[0].values[offset]);
    means.values.push_back(sum.values[0] / static_cast<double>(offsets.size()));
    means.magnitudes.push_back(sum.magnitudes[0] / static_cast<double>(offsets.size()));
  });
  return {means};
}

Arrays AverageGradReference(const Arrays& in, Attributes attributes) {
  Array sums = Zeros(in[0].dtype, attributes[0].AsIntList());
  size_t next = 0;
  ForEachWindow(sums.shape, attributes, [&](const std::vector<int64_t>& offsets) {
    const double share = in[0].values[next++] / static_cast<double>(offsets.size());
    for (const int64_t offset : offsets) AddTerm(sums, offset, share);
  });
  return {sums};
}

std::vector<Pooling> Problems() {
  const IntList two = {1, 2, 2, 1};
  const IntList three = {1, 3, 3, 1};
  const IntList one = {1, 1, 1, 1};
  return {
      {In({1, 3, 3, 1}), {two, one}},
      {In({1, 3, 2, 2}), {two, two, "SAME"}},
      {In({0, 4, 4, 2}), {two, two}},
      {In({1, 4, 4, 0}), {two, two}},
      {In({1, 1, 4, 2}), {two, two}},
      {In({1, 0, 2, 1}), {two, one, "SAME"}},
      {Given({2, 5, 5, 3}, {1, 2, 2, 1, 2, -kInf, 2}), {three, one, "SAME"}},
      {Given({1, 4, 6, 1}, {1, kNan, 3, kNan, -kInf}), {two, one}},
      {Given({1, 4, 6, 1}, {1, kNan, 3, 3, 3, 1, kNan}), {two, two}},
      {Given({1, 2, 2, 1}, {-kInf}), {two, two}},
      {In({5, 14, 14, 48}), {two, two}},
      {In({2, 7, 9, 19}), {two, two}},
      {In({1, 45, 23, 37}), {three, two, "SAME"}},
      {In({1, 37, 29, 35}), {{1, 2, 1, 1}, {1, 3, 2, 1}}},
      {In({2, 6, 7, 5}), {{1, 3, 4, 1}, {1, 1, 2, 1}, "EXPLICIT", {0, 0, 2, 1, 0, 3, 0, 0}}},
      {In({2, 7, 7, 67}), {{1, 7, 7, 1}, one}},
      {In({1, 3, 3, 2}), {{1, 9, 8, 1}, {1, 2000000000, 1, 1}, "SAME"}},
  };
}

// The inputs of an op's call, given the pooling's input and the shape of its output.
using MakeInputs = std::vector<Input> (*)(const Input& input, const Shape& output);

Case CaseOf(const Pooling& p, const Shape& output, MakeInputs inputs, bool takes_shape) {
  const Placement& at = p.placement;
  Case call = {inputs(p.input, output),
               {at.taps, at.strides, at.padding, at.explicit_paddings, "NHWC"}};
  if (takes_shape) call.attributes.insert(call.attributes.begin(), p.input.shape);
  return call;
}

Row PoolingRow(const char* op, const Reference& reference, double epsilons, MakeInputs inputs) {
  Row row = {.op = op, .reference = reference, .epsilons = epsilons};
  const bool takes_shape = row.op == "AvgPoolGrad";
  for (const Pooling& p : Problems()) {
    const Shape output = PlaceWindows(p.input.shape, p.placement).Output(p.input.shape[3]);
    row.cases.push_back(CaseOf(p, output, inputs, takes_shape));
  }
  const auto add = [&](const Pooling& p, const char* error) {
    row.bad_calls.push_back({CaseOf(p, {1, 1, 1, 1}, inputs, takes_shape), error});
  };
  const Input x = In({1, 3, 3, 1});
  const IntList two = {1, 2, 2, 1};
  add({In({3, 3, 1}), {two}}, "must have 4 axes");
  add({x, {{1, 0, 2, 1}}}, "`ksize` is [1, 0, 2, 1]");
  add({x, {{1, 1, 1, 2}}}, "`ksize` is [1, 1, 1, 2]");
  add({x, {two, {1, -1, 1, 1}}}, "`strides` is [1, -1, 1, 1]");
  add({x, {{1, 5, 2, 1}}}, "the window spans 5 rows");
  add({x, {two, two, "EXPLICIT", {0, 0, 0, 2, 0, 0, 0, 0}}}, "less than the window");
  add({In({1, 0, 2, 1}), {two, two, "EXPLICIT", {0, 0, 1, 1, 0, 0, 0, 0}}}, "padding alone");
  if (row.op.ends_with("Grad")) add({x, {two}}, "the shape of the forward op's output");
  return row;
}

std::vector<Input> OnlyInput(const Input& input, const Shape& /*output*/) { return {input}; }

}  // namespace

Rows PoolingRows() {
  const auto one_window = [](std::initializer_list<double> values) {
    return Call({Given({1, 2, 2, 1}, values)},
                {IntList{1, 2, 2, 1}, IntList{1, 2, 2, 1}, "VALID", IntList(), "NHWC"});
  };
  return {
      PoolingRow("MaxPool", MaxPoolReference, 0, OnlyInput)
          .With({{one_window({1, 2, 2, 2}), {{0, 1, 0, 0}}},
                 {one_window({1, 2, kNan, kNan}), {{0, 0, 1, 0}}}}),
      PoolingRow("MaxPoolGrad", MaxGradReference, 4,
                 [](const Input& x, const Shape& y) { return std::vector{x, In(y), In(y)}; }),
      PoolingRow("MaxPoolGradGrad", MaxGradGradReference, 0,
                 [](const Input& x, const Shape& y) { return std::vector{x, In(y), In(x.shape)}; }),
      PoolingRow("AvgPool", AverageReference, 4, OnlyInput),
      PoolingRow("AvgPoolGrad", AverageGradReference, 4,
                 [](const Input& /*x*/, const Shape& y) { return std::vector{In(y)}; }),
  };
}

}  // namespace backtape::internal::op_table
