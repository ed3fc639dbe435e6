// Rows for the convolutions and their backward ops. Each problem gives a case of all three.

#include <cmath>
#include <iterator>
#include <string>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/window_reference.h"

namespace backtape::internal::op_table {
namespace {

// The tensors of a convolution. An op gives one of them from the other two.
enum Part : uint8_t { kInput, kFilter, kOutput };

// A convolution's three ops.
struct ConvolutionKind {
  const char* name;
  size_t rank;
  const char* data_format;
  bool depthwise = false;
};

// `filter` has its taps first, and a call's has them last if `outputs_first`.
struct Convolution {
  Shape input, filter;
  IntList strides = {1, 1, 1, 1};
  const char* padding = "SAME";
  IntList explicit_paddings;
  IntList dilations;
  const char* data_format = nullptr;
  bool outputs_first = false;
};

Windows WindowsOf(const Convolution& p) {
  IntList taps = {1};
  taps.append(Sizes(p.filter, 0, p.filter.size() - 2));
  taps.push_back(1);
  return PlaceWindows(p.input, {taps, p.strides, p.padding, p.explicit_paddings, p.dilations});
}

int64_t OutputChannels(const Convolution& p, bool depthwise) {
  return depthwise ? p.filter[2] * p.filter[3] : p.filter.back();
}

Shape FilterInCall(const Convolution& p) {
  if (!p.outputs_first) return p.filter;
  const size_t rank = p.filter.size() - 2;
  Shape shape = {p.filter[rank + 1], p.filter[rank]};
  shape.append(Sizes(p.filter, 0, rank));
  return shape;
}

Case CaseOf(const Convolution& p, const ConvolutionKind& kind, Part part, const Shape& output) {
  const Shape filter = FilterInCall(p);
  Case call = Call({In(part == kInput ? filter : p.input), In(part == kOutput ? filter : output)},
                   {p.strides, p.padding, p.explicit_paddings,
                    p.data_format != nullptr ? p.data_format : kind.data_format, p.dilations});
  if (part != kOutput) {
    call.attributes.insert(call.attributes.begin(), part == kInput ? p.input : filter);
  }
  if (!kind.depthwise)
    call.attributes.emplace_back(p.outputs_first ? "OUTPUTS_FIRST" : "TAPS_FIRST");
  return call;
}

// The inverse of `CaseOf`.
Convolution ProblemOf(Part part, bool depthwise, const Arrays& in, Attributes attributes) {
  const Attributes own = attributes.subspan(part == kOutput ? 0 : 1);
  Convolution p = {part == kInput ? attributes[0].AsIntList() : in[0].shape,
                   part == kFilter ? attributes[0].AsIntList() : in[part == kInput ? 0 : 1].shape,
                   own[0].AsIntList(),
                   own[1].AsString().c_str(),
                   own[2].AsIntList(),
                   own[4].AsIntList()};
  p.outputs_first = !depthwise && own[5].AsString() == "OUTPUTS_FIRST";
  if (p.outputs_first) {
    Shape filter = Sizes(p.filter, 2);
    filter.append({p.filter[1], p.filter[0]});
    p.filter = filter;
  }
  return p;
}

// Visits every product of the convolution, and adds the two known factors' to the third's place.
Array ConvolutionReference(Part part, bool depthwise, const Arrays& in, Attributes attributes) {
  const Convolution p = ProblemOf(part, depthwise, in, attributes);
  const Windows windows = WindowsOf(p);
  const size_t rank = p.filter.size() - 2;
  const int64_t taps = Count(Sizes(p.filter, 0, rank));
  const int64_t inputs = p.input.back();
  const int64_t outputs = OutputChannels(p, depthwise);
  const int64_t depth = depthwise ? 1 : p.filter[rank];
  const Shape shapes[] = {p.input, FilterInCall(p), windows.Output(outputs)};
  std::vector<long double> sums(Count(shapes[part]));
  Array result = {in[0].dtype, shapes[part], {}, std::vector<double>(sums.size())};
  const double* first = in[0].values.data();
  const double* second = in[1].values.data();
  long double* sum = sums.data();
  double* magnitude = result.magnitudes.data();
  for (int64_t pixel = 0; pixel < std::ssize(windows.pixels) && depth > 0; ++pixel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t under = windows.pixels[pixel][tap];
      for (int64_t o = 0; o < outputs && under >= 0; ++o) {
        const int64_t group = o / (outputs / (inputs / depth));
        for (int64_t c = 0; c < depth; ++c) {
          const int64_t at[] = {
              under * inputs + group * depth + c,
              p.outputs_first ? (o * depth + c) * taps + tap : (tap * depth + c) * outputs + o,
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

Convolution OutputsFirst(Convolution p) {
  p.outputs_first = true;
  return p;
}

std::vector<Convolution> SignalProblems() {
  return {
      {{1, 4, 2}, {2, 2, 1}, {1, 1, 1}},
      OutputsFirst({{1, 5, 2}, {2, 1, 2}, {1, 2, 1}, "EXPLICIT", {0, 0, 2, 1, 0, 0}, {1, 2, 1}}),
      {{2, 0, 2}, {3, 2, 2}, {1, 1, 1}},
      {{2, 1100, 2}, {5, 2, 3}, {1, 1, 1}, "VALID"},
      OutputsFirst({{3, 41, 6}, {4, 3, 20}, {1, 3, 1}}),
  };
}

std::vector<Convolution> VolumeProblems() {
  const IntList ones = {1, 1, 1, 1, 1};
  return {
      {{1, 3, 2, 2, 1}, {2, 1, 2, 1, 1}, ones},
      OutputsFirst({{1, 3, 2, 1, 2}, {2, 2, 1, 2, 1}, {1, 2, 1, 1, 1}, "VALID"}),
      {{1, 0, 2, 2, 1}, {1, 1, 2, 1, 1}, ones},
      // Blocks of planes, with and without padding, and of rows within a plane.
      {{2, 9, 12, 13, 1}, {2, 2, 2, 1, 2}, ones},
      {{1, 12, 11, 12, 1}, {3, 1, 2, 1, 2}, ones, "VALID"},
      {{1, 2, 35, 31, 1}, {2, 2, 1, 1, 2}, ones},
      // Each axis with sizes of its own, and planes that no tap reaches.
      OutputsFirst({{2, 8, 6, 7, 3},
                    {2, 3, 4, 3, 18},
                    {1, 3, 1, 2, 1},
                    "EXPLICIT",
                    {0, 0, 1, 0, 2, 1, 0, 3, 0, 0},
                    {1, 3, 2, 1, 1}}),
      // Groups, wide and narrow.
      {{1, 4, 3, 4, 10}, {3, 2, 2, 5, 8}, {1, 2, 1, 1, 1}},
      {{2, 4, 3, 5, 3}, {3, 3, 3, 1, 6}, {1, 1, 2, 1, 1}},
      // One tap, which along the planes alone is not a plain product.
      {{1, 5, 2, 3, 4}, {1, 1, 1, 4, 3}, {1, 2, 1, 1, 1}},
  };
}

std::vector<Convolution> ImageProblems() {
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
      // The other order of the filter, in each kind of product.
      OutputsFirst({{1, 3, 2, 2}, {2, 1, 2, 2}}),
      OutputsFirst({{1, 3, 3, 0}, {3, 3, 0, 2}}),
      OutputsFirst({{1, 4, 5, 37}, {3, 3, 37, 83}, {1, 2, 1, 1}}),
      OutputsFirst({{1, 3, 3, 256}, {2, 1, 256, 17}, {1, 1, 1, 1}, "VALID"}),
      OutputsFirst({{1, 3, 4, 70}, {1, 1, 70, 80}}),
      OutputsFirst({{1, 4, 5, 32}, {2, 3, 16, 2}}),
      OutputsFirst({{1, 6, 5, 2}, {3, 2, 2, 32}}),
      OutputsFirst({{1, 9, 10, 1}, {9, 8, 1, 3}}),
      OutputsFirst({{2, 6, 5, 12}, {3, 3, 4, 9}, {1, 2, 1, 1}}),
      OutputsFirst({{1, 4, 3, 70}, {2, 3, 1, 140}, {1, 1, 2, 1}}),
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

// What depends on the rank.
std::vector<BadCall> BadRanks(const ConvolutionKind& kind, Part part) {
  const auto filled = [&](int64_t value) { return Shape(std::vector(kind.rank + 2, value)); };
  const Shape ones = filled(1);
  std::vector<BadCall> calls;
  const auto add = [&](const Convolution& p, const char* error) {
    calls.push_back({CaseOf(p, kind, part, ones), error});
  };
  add({{1, 1, 1, 1}, ones, ones}, "axes: batch, ");
  add(OutputsFirst({ones, {1, 1, 1, 1}, ones}), "axes: output channels, input channels, ");
  add({ones, ones}, "`strides` is [1, 1, 1, 1]");
  add({ones, ones, ones, "SAME", {}, {1, 1, 1, 1}}, "`dilations` is [1, 1, 1, 1]");
  add({ones, ones, ones, "EXPLICIT", {0, 0, 0, 0, 0, 0, 0, 0}}, "left, right, 0, 0]");
  add({ones, filled(0), ones}, "a width from 1");
  add({ones, filled(3), ones, "VALID"}, kind.rank == 1 ? "spans 3 columns" : "spans 3 planes");
  return calls;
}

std::vector<BadCall> BadImageCalls(const ConvolutionKind& kind, Part part) {
  const bool depthwise = kind.depthwise;
  const Shape x = {1, 3, 3, 2};
  const Shape w = {2, 2, 2, 1};
  const Shape y = {1, 3, 3, depthwise ? 2 : 1};
  std::vector<BadCall> calls;
  const auto add = [&](const Convolution& p, const char* error) {
    calls.push_back({CaseOf(p, kind, part, y), error});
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

void AddConvolutionRows(const ConvolutionKind& kind, const std::vector<Convolution>& problems,
                        Rows& rows) {
  const char* const suffixes[] = {"BackpropInput", "BackpropFilter", ""};
  for (const Part part : {kOutput, kInput, kFilter}) {
    Row row = {.op = std::string(kind.name) + suffixes[part],
               .reference = [=](const Arrays& in, Attributes attributes) -> Arrays {
                 return {ConvolutionReference(part, kind.depthwise, in, attributes)};
               },
               .epsilons = 4,
               .bad_calls = kind.rank == 2 ? BadImageCalls(kind, part) : BadRanks(kind, part)};
    for (const Convolution& p : problems) {
      const Shape output = WindowsOf(p).Output(OutputChannels(p, kind.depthwise));
      row.cases.push_back(CaseOf(p, kind, part, output));
    }
    rows.push_back(row);
  }
}

}  // namespace

Rows ConvolutionRows() {
  Rows rows;
  AddConvolutionRows({"Conv1D", 1, "NWC"}, SignalProblems(), rows);
  AddConvolutionRows({"Conv2D", 2, "NHWC"}, ImageProblems(), rows);
  AddConvolutionRows({"Conv3D", 3, "NDHWC"}, VolumeProblems(), rows);
  AddConvolutionRows({"DepthwiseConv2dNative", 2, "NHWC", true}, DepthwiseProblems(), rows);
  return rows;
}

}  // namespace backtape::internal::op_table
