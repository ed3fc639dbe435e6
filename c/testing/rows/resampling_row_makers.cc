#include "c/testing/rows/resampling_row_makers.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace backtape::internal::op_table {
namespace {

// A pixel that is read, along one axis or in a whole image.
struct Source {
  int64_t pixel;
  long double weight;
  // What the weight's rounding error follows.
  double size;
};
using Sources = std::vector<Source>;

// Gives `outer` one more axis, of `size` pixels, along which `inner` is read.
Sources Crossed(const Sources& outer, const Sources& inner, int64_t size) {
  Sources all;
  for (const Source& a : outer) {
    for (const Source& b : inner) {
      all.push_back({a.pixel * size + b.pixel, a.weight * b.weight, a.size * b.size});
    }
  }
  return all;
}

// Sums in long double, with the sizes of their terms.
class Totals {
 public:
  Totals(DType dtype, const Shape& shape)
      : array_{dtype, shape, {}, std::vector<double>(Count(shape))}, sums_(Count(shape)) {}

  void Add(int64_t offset, const Source& source, long double value) {
    if (source.weight != 0) sums_[offset] += source.weight * value;
    array_.magnitudes[offset] += source.size * std::abs(static_cast<double>(value));
  }

  // Adds to sample `row` what it reads of `from`, or as the adjoint, to what it reads.
  void Move(const Array& from, int64_t row, const Sources& sources, bool is_adjoint) {
    const int64_t channels = from.shape.back();
    for (const Source& source : sources) {
      for (int64_t c = 0; c < channels; ++c) {
        Add((is_adjoint ? source.pixel : row) * channels + c, source,
            from.values[(is_adjoint ? row : source.pixel) * channels + c]);
      }
    }
  }

  Arrays Finish() {
    array_.values.assign(sums_.begin(), sums_.end());
    return {array_};
  }

 private:
  Array array_;
  std::vector<long double> sums_;
};

double InDType(DType dtype, double x) {
  return dtype == DType::kFloat64 ? x : static_cast<float>(x);
}

Shape Around(const Shape& like, const IntList& sides) {
  Shape shape = {like[0]};
  for (const int64_t side : sides) shape.push_back(side);
  shape.push_back(like.back());
  return shape;
}

IntList SpatialSides(const Shape& shape) { return IntList(Sizes(shape, 1, shape.size() - 1)); }

// A derivative of the tent, or of Keys's cubic with the coefficient `a`, on the piece that starts
// at a whole distance.
long double FilterAt(long double distance, int64_t piece, double a, int64_t order) {
  std::vector<long double> powers = {1, -1};
  if (a != 0 && piece == 0) powers = {1, 0, -(a + 3), a + 2};
  if (a != 0 && piece == 1) powers = {-4 * a, 8 * a, -5 * a, a};
  if (piece > (a == 0 ? 0 : 1)) return 0;
  long double sum = 0;
  for (int64_t power = order; power < std::ssize(powers); ++power) {
    long double term = powers[power] * std::pow(distance, power - order);
    for (int64_t k = 0; k < order; ++k) term *= power - k;
    sum += term;
  }
  return sum;
}

Sources ResizeSources(DType dtype, int64_t position, int64_t size, int64_t new_size,
                      Attributes attributes, double scale) {
  const std::string& method = attributes[1].AsString();
  const bool corners = attributes[2].AsString() == "CORNERS";
  const bool antialias = attributes[3].AsBool();
  const double half = attributes[2].AsString() == "EDGES" ? 0.5 : 0;
  if (method == "NEAREST") dtype = DType::kFloat32;
  const double ends = corners && new_size > 1 ? 1 : 0;
  const double step = InDType(dtype, scale != 0 ? 1 / scale : (size - ends) / (new_size - ends));
  const double scaled = InDType(dtype, (position + half) * step);
  if (method == "NEAREST") {
    return {{std::min<int64_t>(corners ? std::llround(scaled) : scaled, size - 1), 1, 1}};
  }
  const bool repeats = method == "PYTORCH_CUBIC" && !antialias;
  const double a = method == "LINEAR" ? 0 : (repeats ? -0.75 : -0.5);
  const double width = antialias ? std::max(step, 1.0) : 1;
  const double place =
      std::min(InDType(dtype, scaled - half), repeats ? kInf : size - 1 + width / 2);
  Sources sources;
  long double total = 0;
  for (auto pixel = static_cast<int64_t>(place - 2 * width); pixel < place + 2 * width; ++pixel) {
    const long double distance = std::abs(pixel - static_cast<long double>(place)) / width;
    if (!repeats && (pixel < 0 || pixel >= size)) continue;
    const long double weight = FilterAt(distance, static_cast<int64_t>(distance), a, 0);
    sources.push_back({std::clamp<int64_t>(pixel, 0, size - 1), weight, 1 / width});
    total += weight;
  }
  for (Source& source : sources) source.weight /= total;
  return sources;
}

Arrays ResizeImagesReference(const Array& from, Attributes attributes, bool is_adjoint) {
  const Shape result = Around(from.shape, attributes[0].AsIntList());
  const Shape& images = is_adjoint ? result : from.shape;
  const Shape& resized = is_adjoint ? from.shape : result;
  const size_t last = images.size() - 2;
  std::vector<std::vector<Sources>> along(last + 1);
  for (size_t axis = 1; axis <= last; ++axis) {
    for (int64_t i = 0; i < resized[axis]; ++i) {
      along[axis].push_back(ResizeSources(from.dtype, i, images[axis], resized[axis], attributes,
                                          attributes[6 - (last - axis)].AsFloat()));
    }
  }
  Totals totals(from.dtype, result);
  int64_t row = 0;
  ForEachIndex(Shape(Sizes(resized, 0, last + 1)), [&](const IntList& i) {
    Sources sources = {{i[0], 1, 1}};
    for (size_t axis = 1; axis <= last; ++axis) {
      sources = Crossed(sources, along[axis][i[axis]], images[axis]);
    }
    totals.Move(from, row++, sources, is_adjoint);
  });
  return totals.Finish();
}

Row ResizeImagesRow(const char* op, bool is_adjoint) {
  const auto call = [&](const Shape& images, const IntList& size, const char* method,
                        const char* alignment = "EDGES", bool antialias = false,
                        std::vector<double> scales = {0, 0, 0}) {
    const Case result = Call({In(is_adjoint ? Around(images, size) : images)},
                             {is_adjoint ? SpatialSides(images) : size, method, alignment,
                              antialias, scales[0], scales[1], scales[2]});
    return std::string(method) == "NEAREST" ? result : For(kFloatTypes, result);
  };
  Row row = {.op = op,
             .reference =
                 [=](const Arrays& in, Attributes attributes) {
                   return ResizeImagesReference(in[0], attributes, is_adjoint);
                 },
             .epsilons = 4,
             .cases = {call({0, 2, 2, 1}, {3, 3}, "CUBIC"), call({1, 2, 0}, {3}, "NEAREST"),
                       // Enough for several threads, with a filter of many terms.
                       call({1, 700, 101}, {90}, "LINEAR", "EDGES", true)}};
  for (const char* method : {"NEAREST", "LINEAR", "CUBIC", "PYTORCH_CUBIC"}) {
    row.cases.push_back(call({1, 2, 5, 1}, {3, 2}, method, "EDGES", true));
    for (const char* alignment : {"EDGES", "CORNERS", "FIRST"}) {
      row.cases.push_back(call({2, 11, 3, 2}, {4, 10}, method, alignment));
      row.cases.push_back(call({1, 1, 9, 5, 1}, {3, 2, 1}, method, alignment, true));
    }
    // The last pixel's centre is beyond the edge on an axis whose size was rounded up.
    row.cases.push_back(call({2, 3, 4, 6, 1}, {4, 6, 4}, method, "EDGES", false, {1, 1.7, 0.5}));
    row.cases.push_back(call({1, 12, 2}, {4}, method, "EDGES", true, {0, 0, 0.25}));
  }

  const auto scaled = [&](const char* alignment, std::vector<double> scales) {
    return call({1, 4, 4, 1}, {8, 8}, "LINEAR", alignment, false, std::move(scales));
  };
  row.bad_calls = {{call({1, 2, 1}, {0}, "LINEAR"), "1 to 16777216"},
                   {call({0, 1 << 25, 1}, {1}, "LINEAR"), "1 to 16777216"},
                   {call({1, 1, 1, 1, 1, 1}, {1, 1, 1, 1}, "LINEAR"), "one to three"},
                   {call({1, 2, 2, 1}, {2}, "LINEAR"), "an entry for each spatial axis"},
                   {call({1, 2, 1}, {2}, "LANCZOS"), "`method` is \"LANCZOS\""},
                   {scaled("EDGES", {2, 0, 0}), "`depth_scale` is 2, but the images have no such"},
                   {scaled("CORNERS", {0, 2, 0}), "`height_scale` is 2, but aligned corners"},
                   {scaled("EDGES", {0, 0, 1}), "large enough to make 8 pixels of 4"},
                   {scaled("EDGES", {0, 0, -2}), "`width_scale` is -2"},
                   {scaled("EDGES", {0, 0, kNan}), "must be finite"}};
  if (!is_adjoint) {
    row.bad_calls.push_back({For({DType::kInt32}, call({1, 2, 1}, {3}, "CUBIC")), "for NEAREST"});
  }
  return row;
}

// What one coordinate reads, with its weights differentiated `order` times.
Sources GridSources(DType dtype, double x, int64_t size, Attributes attributes, int64_t order) {
  const std::string& interpolation = attributes[0].AsString();
  const std::string& padding = attributes[1].AsString();
  const bool corners = attributes[2].AsBool();
  if (std::isnan(x) || (std::isinf(x) && padding != "BORDER")) return {};
  const double span = (corners ? size - 1 : size) / 2.0;
  double slope = span;
  if (padding == "REFLECTION" && std::abs(x) > 1) {
    x = std::remainder(x, 4);
    if (std::abs(x) > 1) {
      x = std::copysign(2.0, x) - x;
      slope = -slope;
    }
  }
  x = std::clamp(x, -1e6, 1e6);
  double place = InDType(dtype, InDType(dtype, InDType(dtype, x + 1) * span) - (corners ? 0 : 0.5));
  const bool is_cubic = interpolation == "CUBIC";
  const double margin = is_cubic ? 1 : 0;
  if (padding != "ZEROS" && (place <= -margin || place >= size - 1 + margin)) {
    place = std::clamp(place, -margin, size - 1 + margin);
    slope = 0;
  }
  Sources sources;
  const auto low = static_cast<int64_t>(std::floor(place));
  for (int64_t tap = low - is_cubic; tap <= low + 1 + is_cubic; ++tap) {
    long double weight =
        FilterAt(std::abs(tap - static_cast<long double>(place)),
                 tap > low ? tap - low - 1 : low - tap, is_cubic ? -0.75 : 0, order) *
        std::pow(tap > low ? -slope : slope, order);
    if (interpolation == "NEAREST") weight = order == 0 && tap == std::llrint(place) ? 1 : 0;
    int64_t pixel = padding == "ZEROS" ? tap : std::clamp<int64_t>(tap, 0, size - 1);
    if (padding == "REFLECTION" && size > 1) {
      const int64_t period = corners ? 2 * size - 2 : 2 * size;
      pixel = (tap + 2 * period) % period;
      if (pixel >= size) pixel = period - pixel - (corners ? 0 : 1);
    }
    if (pixel >= 0 && pixel < size) sources.push_back({pixel, weight, std::pow(2 * span, order)});
  }
  return sources;
}

enum class GridForm : uint8_t { kSample, kSlope, kGrad, kGridGrad };

Arrays GridReference(const Arrays& in, Attributes attributes, GridForm form) {
  const Array& grid = in[1];
  const int64_t axes = grid.shape.back();
  const Shape images =
      form == GridForm::kGrad ? Around(in[0].shape, attributes[4].AsIntList()) : in[0].shape;
  const int64_t channels = images.back();
  const int64_t points = Count(grid.shape) / axes;
  // With one more derivative by the coordinate `steeper`.
  const auto sources_of = [&](int64_t point, int64_t steeper) {
    Sources sources = {{point / (points / images[0]), 1, 1}};
    for (int64_t k = axes - 1; k >= 0; --k) {
      const int64_t order = form == GridForm::kSample ? 0 : attributes[3].AsIntList()[k];
      sources = Crossed(sources,
                        GridSources(grid.dtype, grid.values[point * axes + k], images[axes - k],
                                    attributes, order + (k == steeper)),
                        images[axes - k]);
    }
    return sources;
  };
  Shape shape = form == GridForm::kGrad ? images : grid.shape;
  if (form != GridForm::kGridGrad) shape[shape.size() - 1] = channels;
  Totals totals(grid.dtype, shape);
  for (int64_t point = 0; point < points; ++point) {
    if (form != GridForm::kGridGrad) {
      totals.Move(in[0], point, sources_of(point, -1), form == GridForm::kGrad);
      continue;
    }
    for (int64_t k = 0; k < axes; ++k) {
      for (const Source& source : sources_of(point, k)) {
        for (int64_t c = 0; c < channels; ++c) {
          totals.Add(point * axes + k, source,
                     static_cast<long double>(in[0].values[source.pixel * channels + c]) *
                         in[2].values[point * channels + c]);
        }
      }
    }
  }
  return totals.Finish();
}

// Writes the calls of any of the four ops.
struct GridCalls {
  Case operator()(const Shape& images, const Input& grid, const char* interpolation = "LINEAR",
                  const char* padding = "ZEROS", bool corners = false, IntList orders = {}) const {
    Shape samples = grid.shape;
    samples[samples.size() - 1] = images.back();
    Case call = Call({In(form == GridForm::kGrad ? samples : images), grid},
                     {interpolation, padding, corners});
    if (orders.empty()) orders.resize(images.size() - 2, 0);
    if (form != GridForm::kSample) call.attributes.emplace_back(orders);
    if (form == GridForm::kGrad) call.attributes.emplace_back(SpatialSides(images));
    if (form == GridForm::kGridGrad) call.inputs.push_back(In(samples));
    return call;
  }

  GridForm form;
};

Row GridRow(const char* op, GridForm form) {
  const GridCalls call = {form};
  // Inside and outside an image, and for the checker, away from the centres of pixels.
  const auto points = [](const Shape& shape) { return In(shape, {.low = 0.07, .high = 1.43}); };
  Row row = {
      .op = op,
      .reference = [=](const Arrays& in,
                       Attributes attributes) { return GridReference(in, attributes, form); },
      .epsilons = 8,
      .cases = {call({2, 2, 2, 1}, points({2, 1, 1, 2})),
                // This slope jumps at -1 and 1, which four values of this domain keep clear of.
                call({1, 2, 2, 2}, In({1, 2, 2}, {.low = 0.1, .high = 1.3}), "LINEAR", "REFLECTION",
                     true, {1, 0}),
                call({1, 2, 2, 1}, points({1, 2}), "NEAREST", "BORDER"),
                call({1, 3, 2, 1}, points({1, 2, 2}), "CUBIC", "REFLECTION"),
                call({1, 4, 1}, points({1, 3, 1}), "CUBIC", "BORDER", true, {1}),
                call({1, 2, 2, 2, 1}, points({1, 1, 3})), call({0, 2, 2, 1}, points({0, 1, 2})),
                call({1, 2, 2, 1}, points({1, 0, 2})), call({1, 2, 2, 0}, points({1, 1, 2})),
                // Enough for several threads to share one image.
                call({1, 23, 19, 12}, points({1, 40, 37, 2})),
                call({2, 3, 4, 2, 21}, points({2, 9, 3}), "CUBIC", "ZEROS", true, {0, 3, 1})}};
  // Centres, ties and edges; mirror images; and coordinates that are huge or not finite.
  const Input edges =
      Given({2, 21, 2},
            {-1,     1,   0,    0.25, -0.75, 0.5, -0.5, 0.3, 1.25, -1.5, 2.5,   -2.75,  3.5, -5.25,
             1001.3, 0.1, -0.2, 3e38, -1e10, 0.6, kNan, 0.1, 0.2,  kInf, -kInf, -1e-30, 0.9});
  int turn = 0;
  for (const char* interpolation : {"NEAREST", "LINEAR", "CUBIC"}) {
    for (const char* padding : {"ZEROS", "BORDER", "REFLECTION"}) {
      for (const bool corners : {false, true}) {
        row.cases.push_back(call({2, 5, 4, 4}, edges, interpolation, padding, corners));
        ++turn;
        row.cases.push_back(
            call({2, 1, 2, 1}, edges, interpolation, padding, corners, {turn % 3, turn % 5 / 4}));
      }
    }
  }

  const Shape images = {1, 2, 2, 1};
  row.bad_calls = {{call(images, In({2, 1, 2})), "`grid`"},
                   {call(images, In({1, 1, 3})), "a coordinate for each of the images' 2 spatial"},
                   {call(images, In({2})), "must start with the batch"},
                   {call({1, 0, 2, 1}, In({1, 2})), "1 to 16777216"},
                   {call({1, 1, 1, 1, 1, 1}, In({1, 4})), "one to three"},
                   {call(images, In({1, 2}), "AREA"), "`interpolation` is \"AREA\""},
                   {call(images, In({1, 2}), "LINEAR", "WRAP"), "`padding` is \"WRAP\""}};
  const auto spoil = [&](const char* error) -> Case& {
    return row.bad_calls.emplace_back(BadCall{call(images, In({1, 2})), error}).call;
  };
  if (form == GridForm::kGrad) row.bad_calls.front().call.inputs[0].shape[0] = 1;
  Case& mixed = spoil("must have the same dtype");
  mixed.inputs[0].dtype = DType::kFloat32;
  mixed.inputs[1].dtype = DType::kFloat64;
  if (form != GridForm::kSample) {
    spoil("`orders` is [0]").attributes[3] = IntList{0};
    spoil("`orders` is [0, -1]").attributes[3] = IntList{0, -1};
  }
  if (form == GridForm::kGrad) spoil("the shape of the samples").inputs[0] = In({1, 2, 1});
  if (form == GridForm::kGridGrad) spoil("the shape of the samples").inputs[2] = In({1, 2});
  return row;
}

}  // namespace

Rows ResamplingRows() {
  return {ResizeImagesRow("ResizeImages", /*is_adjoint=*/false),
          ResizeImagesRow("ResizeImagesGrad", /*is_adjoint=*/true),
          GridRow("GridSample", GridForm::kSample),
          GridRow("GridSampleSlope", GridForm::kSlope),
          GridRow("GridSampleGrad", GridForm::kGrad),
          GridRow("GridSampleGridGrad", GridForm::kGridGrad)};
}

}  // namespace backtape::internal::op_table
