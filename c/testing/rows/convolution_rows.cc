// Rows for the convolutions and their backward ops. Each problem gives a case of all three.

#include <cmath>
#include <string>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/window_reference.h"

namespace backtape::internal::op_table {
namespace {

// The tensors of a convolution. An op gives one of them from the other two.
enum Part : uint8_t { kInput, kFilter, kOutput };

struct Convolution {
  Shape input, filter;
  IntList strides = {1, 1, 1, 1};
  const char* padding = "SAME";
  IntList explicit_paddings;
  IntList dilations = {1, 1, 1, 1};
  const char* data_format = "NHWC";
};

Windows WindowsOf(const Convolution& p) {
  return PlaceWindows(
      p.input,
      {{1, p.filter[0], p.filter[1], 1}, p.strides, p.padding, p.explicit_paddings, p.dilations});
}

int64_t OutputChannels(const Convolution& p, bool depthwise) {
  return depthwise ? p.filter[2] * p.filter[3] : p.filter[3];
}

Case CaseOf(const Convolution& p, Part part, const Shape& output) {
  Case call =
      Call({In(part == kInput ? p.filter : p.input), In(part == kOutput ? p.filter : output)},
           {p.strides, p.padding, p.explicit_paddings, p.data_format, p.dilations});
  if (part != kOutput) {
    call.attributes.insert(call.attributes.begin(), part == kInput ? p.input : p.filter);
  }
  return call;
}

// Visits every product of the convolution, and adds the two known factors' to the third's place.
Array ConvolutionReference(Part part, bool depthwise, const Arrays& in, Attributes attributes) {
  const Attributes last = attributes.last(5);
  const Convolution p = {
      part == kInput ? attributes[0].AsIntList() : in[0].shape,
      part == kFilter ? attributes[0].AsIntList() : in[part == kInput ? 0 : 1].shape,
      last[0].AsIntList(),
      last[1].AsString().c_str(),
      last[2].AsIntList(),
      last[4].AsIntList()};
  const Windows windows = WindowsOf(p);
  const int64_t inputs = p.input[3];
  const int64_t outputs = OutputChannels(p, depthwise);
  const int64_t depth = depthwise ? 1 : p.filter[2];
  const Shape shapes[] = {p.input, p.filter, windows.Output(outputs)};
  std::vector<long double> sums(Count(shapes[part]));
  Array result = {in[0].dtype, shapes[part], {}, std::vector<double>(sums.size())};
  const double* first = in[0].values.data();
  const double* second = in[1].values.data();
  long double* sum = sums.data();
  double* magnitude = result.magnitudes.data();
  for (int64_t pixel = 0; pixel < std::ssize(windows.pixels) && depth > 0; ++pixel) {
    for (int64_t tap = 0; tap < p.filter[0] * p.filter[1]; ++tap) {
      const int64_t under = windows.pixels[pixel][tap];
      for (int64_t o = 0; o < outputs && under >= 0; ++o) {
        const int64_t group = o / (outputs / (inputs / depth));
        for (int64_t c = 0; c < depth; ++c) {
          const int64_t at[] = {under * inputs + group * depth + c, (tap * depth + c) * outputs + o,
                                pixel * outputs + o};
          const double term = first[at[part == kInput ? kFilter : kInput]] *
                              second[at[part == kOutput ? kFilter : kOutput]];
          sum[at[part]] += term;
          magnitude[at[part]] += std::fabs(term);
        }
      }
    }
  }
  result.values.assign(sums.begin(), sums.end());
  return result;
}

std::vector<Convolution> PlainProblems() {
  return {
      // Small enough for the gradient checker.
      {{1, 3, 2, 2}, {2, 2, 2, 1}},
      {{2, 3, 3, 1}, {2, 2, 1, 2}, {1, 2, 1, 1}, "VALID"},
      {{1, 3, 2, 1},
       {2, 2, 1, 2},
       {1, 2, 1, 1},
       "EXPLICIT",
       {0, 0, 2, 1, 0, 1, 0, 0},
       {1, 1, 2, 1}},
      {{1, 2, 2, 4}, {2, 1, 2, 2}},
      // Empty.
      {{0, 3, 3, 2}, {3, 3, 2, 2}},
      {{1, 3, 3, 0}, {3, 3, 0, 2}},
      {{1, 3, 3, 2}, {3, 3, 2, 0}},
      {{1, 2, 3, 2}, {3, 3, 2, 2}, {1, 1, 1, 1}, "VALID"},
      {{1, 0, 3, 2}, {2, 1, 2, 2}, {1, 1, 1, 1}, "EXPLICIT", {0, 0, 1, 2, 0, 0, 0, 0}},
      // First layers, and blocks of images, of rows and of parts of a row.
      {{7, 19, 21, 1}, {3, 3, 1, 32}},
      {{1, 83, 61, 3}, {5, 5, 3, 7}, {1, 2, 2, 1}},
      {{1, 2, 2311, 2}, {1, 3, 2, 3}},
      // Too few channels on one side to fill a vector.
      {{2, 5, 7, 16}, {3, 3, 16, 7}},
      {{1, 9, 7, 2}, {5, 3, 2, 32}, {1, 2, 1, 1}},
      {{1, 4, 5, 32}, {2, 3, 16, 2}},
      // Across tiles, runs and threads; and pixels that would crowd the cache.
      {{2, 5, 6, 37}, {3, 3, 37, 83}},
      {{1, 3, 4, 256}, {1, 1, 256, 80}},
      {{2, 9, 8, 16}, {3, 2, 16, 16}, {1, 1, 1, 1}, "VALID"},
      // Inputs that no tap reaches, and strides that share a factor with dilations.
      {{2, 9, 10, 5}, {1, 1, 5, 18}, {1, 2, 3, 1}},
      {{1, 17, 19, 3}, {4, 5, 3, 4}, {1, 4, 3, 1}, "SAME", {}, {1, 2, 2, 1}},
      {{2, 12, 9, 3}, {4, 3, 3, 5}, {1, 4, 3, 1}, "VALID"},
      // Padding that dwarfs the image.
      {{1, 3, 4, 2}, {3, 3, 2, 3}, {1, 1, 1, 1}, "SAME", {}, {1, 2000000000, 1000000, 1}},
      {{1, 3, 4, 2}, {2, 2, 2, 3}, {1, 1000000, 1, 1}, "EXPLICIT", {0, 0, 2000000, 0, 5, 6, 0, 0}},
      // Groups.
      {{2, 6, 5, 12}, {3, 3, 4, 9}, {1, 2, 1, 1}},
      {{1, 9, 9, 30}, {3, 3, 10, 150}},
      {{2, 4, 5, 18}, {1, 1, 6, 21}},
      {{2, 4, 5, 6}, {2, 3, 1, 12}},
  };
}

std::vector<Convolution> DepthwiseProblems() {
  return {
      {{1, 3, 2, 2}, {2, 2, 2, 1}},
      {{1, 3, 2, 2}, {2, 1, 2, 2}, {1, 2, 1, 1}},
      {{0, 3, 3, 2}, {3, 3, 2, 2}},
      {{1, 3, 3, 0}, {3, 3, 0, 2}},
      {{1, 3, 3, 2}, {3, 3, 2, 0}},
      {{1, 5, 4, 1}, {3, 3, 1, 3}},
      {{3, 17, 15, 32}, {3, 3, 32, 1}},
      {{2, 9, 11, 149}, {3, 3, 149, 1}, {1, 2, 2, 1}},
      {{1, 6, 5, 67}, {2, 3, 67, 3}, {1, 1, 2, 1}, "VALID"},
      {{1, 5, 5, 32}, {3, 3, 32, 8}},
      {{1, 41, 37, 3},
       {5, 5, 3, 1},
       {1, 1, 1, 1},
       "EXPLICIT",
       {0, 0, 0, 3, 4, 1, 0, 0},
       {1, 2, 1, 1}},
  };
}

std::vector<BadCall> BadCalls(Part part, bool depthwise) {
  const Shape x = {1, 3, 3, 2};
  const Shape w = {2, 2, 2, 1};
  const Shape y = {1, 3, 3, depthwise ? 2 : 1};
  std::vector<BadCall> calls;
  const auto add = [&](const Convolution& p, const char* error) {
    calls.push_back({CaseOf(p, part, y), error});
  };
  add({{3, 3, 2}, w}, "([3, 3, 2]) must have 4 axes");
  add({x, {2, 2, 2}}, "([2, 2, 2]) must have 4 axes");
  add({x, {0, 2, 2, 1}}, "must have a height and a width from 1");
  add({{1, 3, 3, 3}, w}, "has 3 channels, but");
  add({{1, 3, 3, 0}, w}, "has 0 channels, but");
  add({{1, 3, 3, 4}, w}, depthwise ? "has 4 channels, but" : "into 2 groups");
  add({x, w, {1, 0, 1, 1}}, "`strides` is [1, 0, 1, 1]");
  add({x, w, {2, 1, 1, 1}}, "`strides` is [2, 1, 1, 1]");
  add({x, w, {1, 1}}, "`strides` is [1, 1]");
  add({.input = x, .filter = w, .dilations = {1, int64_t{1} << 62, 1, 1}}, "`dilations` is");
  add({.input = x, .filter = w, .padding = "same"}, "must be one of VALID, SAME, EXPLICIT");
  add({.input = x, .filter = w, .padding = "EXPLICIT"}, "`explicit_paddings` is []");
  add({x, w, {1, 1, 1, 1}, "EXPLICIT", {0, 0, -1, 0, 0, 0, 0, 0}}, "each from 0 to");
  add({x, w, {1, 1, 1, 1}, "SAME", {0, 0, 1, 0, 0, 0, 0, 0}}, "must be empty");
  add({.input = x, .filter = w, .data_format = "NCHW"}, "must be NHWC");
  add({.input = x, .filter = {2, 5, 2, 1}, .padding = "VALID"}, "the window spans 5 columns");
  if (part != kOutput) {
    add({.input = x, .filter = w, .padding = "VALID"}, "the shape of the forward op's output");
    add(part == kInput ? Convolution{{1, -3, 3, 2}, w} : Convolution{x, {2, 2, 2, -1}},
        "_sizes`: ");
  }
  return calls;
}

Row ConvolutionRow(Part part, bool depthwise) {
  const char* const suffixes[] = {"BackpropInput", "BackpropFilter", ""};
  Row row = {.op = std::string(depthwise ? "DepthwiseConv2dNative" : "Conv2D") + suffixes[part],
             .reference = [=](const Arrays& in, Attributes attributes) -> Arrays {
               return {ConvolutionReference(part, depthwise, in, attributes)};
             },
             .epsilons = 4,
             .bad_calls = BadCalls(part, depthwise)};
  for (const Convolution& p : depthwise ? DepthwiseProblems() : PlainProblems()) {
    row.cases.push_back(CaseOf(p, part, WindowsOf(p).Output(OutputChannels(p, depthwise))));
  }
  return row;
}

}  // namespace

Rows ConvolutionRows() {
  Rows rows;
  for (const bool depthwise : {false, true}) {
    for (const Part part : {kOutput, kInput, kFilter}) {
      rows.push_back(ConvolutionRow(part, depthwise));
    }
  }
  return rows;
}

}  // namespace backtape::internal::op_table
