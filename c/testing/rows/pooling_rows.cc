// Rows for the poolings and their backward ops.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/window_reference.h"

namespace backtape::internal::op_table {
namespace {

// An adaptive one has its output's size in the place of the taps.
struct Pooling {
  Input input;
  Placement placement;
  bool count_include_pad = false;
};

// Calls `visit(offsets, divisor)` for each element of the output, in order, with the offsets of the
// inputs in its window. Returns the output's shape. `attributes` start with the sizes.
Shape ForEachWindow(const Shape& input, Attributes attributes,
                    const std::function<void(const std::vector<int64_t>&, double)>& visit) {
  const Windows windows =
      attributes.size() == 1
          ? PlaceAdaptiveWindows(input, attributes[0].AsIntList())
          : PlaceWindows(input, {attributes[0].AsIntList(), attributes[1].AsIntList(),
                                 attributes[2].AsString().c_str(), attributes[3].AsIntList(),
                                 attributes[5].AsIntList(), attributes[6].AsBool()});
  const bool counts_padding = attributes.size() == 8 && attributes[7].AsBool();
  const int64_t channels = input.back();
  std::vector<int64_t> offsets;
  for (const std::vector<int64_t>& pixels : windows.pixels) {
    const size_t padding = counts_padding ? std::ranges::count(pixels, Windows::kPadding) : 0;
    for (int64_t c = 0; c < channels; ++c) {
      offsets.clear();
      for (const int64_t pixel : pixels) {
        if (pixel >= 0) offsets.push_back(pixel * channels + c);
      }
      visit(offsets, static_cast<double>(offsets.size() + padding));
    }
  }
  return windows.Output(channels);
}

Array PlacesOfMaxima(const Array& x, Attributes attributes) {
  const auto is_less = [&](int64_t a, int64_t b) {
    return x.values[a] < x.values[b] || (std::isnan(x.values[b]) && !std::isnan(x.values[a]));
  };
  Array places = {x.dtype};
  places.shape = ForEachWindow(x.shape, attributes, [&](const auto& offsets, double /*divisor*/) {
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
  means.shape = ForEachWindow(in[0].shape, attributes, [&](const auto& offsets, double divisor) {
    Array sum = Zeros(in[0].dtype, {});
    for (const int64_t offset : offsets) AddTerm(sum, 0, in[0].values[offset]);
    means.values.push_back(sum.values[0] / divisor);
    means.magnitudes.push_back(sum.magnitudes[0] / divisor);
  });
  return {means};
}

Arrays AverageGradReference(const Arrays& in, Attributes attributes) {
  Array sums = Zeros(in[0].dtype, attributes[0].AsIntList());
  size_t next = 0;
  ForEachWindow(sums.shape, attributes.subspan(1), [&](const auto& offsets, double divisor) {
    const double share = in[0].values[next++] / divisor;
    for (const int64_t offset : offsets) AddTerm(sums, offset, share);
  });
  return {sums};
}

std::vector<Pooling> SlidingProblems() {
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
      // Dilation: with taps on padding, in two by two windows, and longer than the input.
      {In({1, 4, 3, 1}), {two, one, "SAME", {}, {1, 2, 1, 1}}, true},
      {In({1, 41, 13, 17}), {two, two, "VALID", {}, {1, 3, 2, 1}}},
      {In({1, 9, 8, 3}), {three, two, "EXPLICIT", {0, 0, 4, 1, 2, 3, 0, 0}, {1, 2, 3, 1}}, true},
      {In({1, 2, 3, 2}), {three, one, "SAME", {}, {1, 1000000, 5, 1}}},
      // Rounding up: a window that overhangs the padding, and one that would start on it.
      {In({1, 3, 3, 1}), {two, two, "VALID", {}, {}, true}, true},
      {In({1, 6, 4, 2}),
       {three, {1, 2, 5, 1}, "EXPLICIT", {0, 0, 1, 1, 1, 1, 0, 0}, {}, true},
       true},
      {In({1, 2, 6, 1}), {three, three, "VALID", {}, {1, 1, 2, 1}, true}},
      // Signals, of one band and of several.
      {In({2, 5, 1}), {{1, 3, 1}, {1, 2, 1}, "SAME"}, true},
      {In({1, 301, 17}), {{1, 2, 1}, {1, 2, 1}, "VALID", {}, {}, true}},
      {In({1, 299, 17}), {{1, 3, 1}, {1, 2, 1}, "SAME", {}, {1, 4, 1}}},
      // Volumes.
      {In({1, 3, 2, 2, 1}), {{1, 2, 2, 1, 1}, {1, 1, 1, 1, 1}, "SAME"}, true},
      {In({1, 0, 2, 2, 1}), {{1, 2, 2, 1, 1}, {1, 1, 1, 1, 1}, "SAME"}},
      {In({1, 7, 6, 8, 19}), {{1, 2, 2, 2, 1}, {1, 2, 2, 2, 1}, "VALID", {}, {}, true}},
      {In({1, 21, 5, 6, 17}),
       {{1, 2, 3, 2, 1},
        {1, 2, 1, 3, 1},
        "EXPLICIT",
        {0, 0, 1, 2, 0, 1, 1, 0, 0, 0},
        {1, 2, 1, 2, 1},
        true},
       true},
      // So many windows on one input, and rows in one window, that sums are wide.
      {In({1, 8, 9, 7, 1}), {{1, 8, 9, 5, 1}, {1, 1, 1, 1, 1}, "SAME"}, true},
  };
}

std::vector<Pooling> AdaptiveProblems() {
  return {
      {In({1, 5, 2}), {{3}}},
      {In({1, 3, 2, 1}), {{2, 3}}},
      {In({0, 3, 3, 2}), {{2, 2}}},
      {In({1, 3, 3, 2}), {{0, 2}}},
      {Given({1, 5, 4, 1}, {1, kNan, 3, 3, 3, -kInf, 3}), {{3, 2}}},
      {In({2, 7, 7, 19}), {{1, 1}}},
      {In({1, 43, 12, 17}), {{18, 4}}},
      {In({1, 1, 2, 3}), {{17, 41}}},
      {In({1, 290, 17}), {{67}}},
      {In({2, 7, 4, 9, 17}), {{5, 6, 2}}},
  };
}

// The inputs of an op's call, given the pooling's input and the shape of its output.
using MakeInputs = std::vector<Input> (*)(const Input& input, const Shape& output);

Case CaseOf(const std::string& op, const Pooling& p, const Shape& output, MakeInputs inputs) {
  const Placement& at = p.placement;
  Case call = {inputs(p.input, output), {at.taps}};
  if (!op.starts_with("Adaptive")) {
    call.attributes.insert(call.attributes.end(), {at.strides, at.padding, at.explicit_paddings,
                                                   "NHWC", at.dilations, at.ceil_mode});
    if (op.starts_with("Avg")) call.attributes.emplace_back(p.count_include_pad);
  }
  if (op.ends_with("AvgPoolGrad")) call.attributes.insert(call.attributes.begin(), p.input.shape);
  return call;
}

Row PoolingRow(const std::string& op, const Reference& reference, double epsilons,
               MakeInputs inputs) {
  Row row = {.op = op, .reference = reference, .epsilons = epsilons};
  const bool is_adaptive = op.starts_with("Adaptive");
  for (const Pooling& p : is_adaptive ? AdaptiveProblems() : SlidingProblems()) {
    const Shape& input = p.input.shape;
    const Windows windows = is_adaptive ? PlaceAdaptiveWindows(input, p.placement.taps)
                                        : PlaceWindows(input, p.placement);
    row.cases.push_back(CaseOf(op, p, windows.Output(input.back()), inputs));
  }
  const auto add = [&](const Pooling& p, const char* error) {
    row.bad_calls.push_back({CaseOf(op, p, {1, 1, 1, 1}, inputs), error});
  };
  const Input x = In({1, 3, 3, 1});
  const IntList two = is_adaptive ? IntList{2, 2} : IntList{1, 2, 2, 1};
  add({In({3, 3, 1}), {two}}, "must have 4 axes");
  if (op.ends_with("Grad")) add({x, {two}}, "the shape of the forward op's output");
  if (is_adaptive) {
    add({x, {}}, "`output_size` is []");
    add({x, {{1, 1, 1, 1}}}, "one to three sizes");
    add({x, {{2, -1}}}, "`output_size` is [2, -1]");
    add({In({1, 0, 2, 1}), {two}}, "too short to pool to 2");
    add({In({0, int64_t{1} << 44, 1}), {{1 << 30}}}, "too long to pool");
    return row;
  }
  add({x, {{1, 1}}}, "one to three sizes");
  add({x, {{1, 0, 2, 1}}}, "`ksize` is [1, 0, 2, 1]");
  add({x, {{1, 1, 1, 2}}}, "`ksize` is [1, 1, 1, 2]");
  add({x, {two, {1, -1, 1, 1}}}, "`strides` is [1, -1, 1, 1]");
  add({x, {two, {1, 1, 1}}}, "`strides` is [1, 1, 1]");
  add({x, {two, two, "VALID", {}, {1, 0, 1, 1}}}, "`dilations` is [1, 0, 1, 1]");
  add({x, {{1, 5, 2, 1}}}, "the window spans 5 rows");
  add({x, {two, two, "EXPLICIT", {0, 0, 0, 2, 0, 0, 0, 0}}}, "less than the window");
  add({In({1, 0, 2, 1}), {two, two, "EXPLICIT", {0, 0, 1, 1, 0, 0, 0, 0}}}, "padding alone");
  add({x, {two, {1, 1, 1, 1}, "SAME", {}, {1, 4, 1, 1}}}, "a window steps over");
  return row;
}

std::vector<Input> OnlyInput(const Input& input, const Shape& /*output*/) { return {input}; }

}  // namespace

Rows PoolingRows() {
  Rows rows;
  for (const std::string kind : {"", "Adaptive"}) {
    const auto one_window = [&](std::initializer_list<double> values) {
      const IntList sizes = kind.empty() ? IntList{1, 2, 2, 1} : IntList{1, 1};
      return CaseOf(kind + "MaxPool", {Given({1, 2, 2, 1}, values), {sizes}}, {}, OnlyInput);
    };
    rows.push_back(PoolingRow(kind + "MaxPool", MaxPoolReference, 0, OnlyInput)
                       .With({{one_window({1, 2, 2, 2}), {{0, 1, 0, 0}}},
                              {one_window({1, 2, kNan, kNan}), {{0, 0, 1, 0}}}}));
    rows.push_back(
        PoolingRow(kind + "MaxPoolGrad", MaxGradReference, 4,
                   [](const Input& x, const Shape& y) { return std::vector{x, In(y), In(y)}; }));
    rows.push_back(PoolingRow(
        kind + "MaxPoolGradGrad", MaxGradGradReference, 0,
        [](const Input& x, const Shape& y) { return std::vector{x, In(y), In(x.shape)}; }));
    rows.push_back(PoolingRow(kind + "AvgPool", AverageReference, 4, OnlyInput));
    rows.push_back(
        PoolingRow(kind + "AvgPoolGrad", AverageGradReference, 4,
                   [](const Input& /*x*/, const Shape& y) { return std::vector{In(y)}; }));
  }
  return rows;
}

}  // namespace backtape::internal::op_table
