// Rows for the projective transform, resizing, and their adjoints.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/resampling_row_makers.h"

namespace backtape::internal::op_table {
namespace {

// A pixel along one axis, which may be outside the image.
struct Tap {
  double position, weight;
};
using Taps = std::vector<Tap>;

// The taps of an output pixel down and across the image.
struct Reading {
  Taps down, across;
};
using Reader = std::function<Reading(int64_t image, int64_t y, int64_t x)>;

// Applies the linear map that `read` describes, from `images` to `resampled` or as its adjoint the
// other way. Of those two, the result needs only a dtype and a shape.
Array Resample(Array images, Array resampled, const Reader& read, double fill, bool is_adjoint) {
  Array& result = is_adjoint ? images : resampled;
  result.values.assign(Count(result.shape), 0);
  result.magnitudes = result.values;
  const auto add = [&](int64_t offset, double weight, double value) {
    result.values[offset] += weight * value;
    result.magnitudes[offset] += std::abs(value);
  };
  const Shape& shape = images.shape;
  int64_t to = 0;
  ForEachIndex({shape[0], resampled.shape[1], resampled.shape[2]}, [&](const IntList& i) {
    const Reading reading = read(i[0], i[1], i[2]);
    for (const auto [y, y_weight] : reading.down) {
      for (const auto [x, x_weight] : reading.across) {
        const double weight = y_weight * x_weight;
        const bool is_inside = y >= 0 && y < shape[1] && x >= 0 && x < shape[2];
        const auto pixel =
            static_cast<int64_t>(is_inside ? (i[0] * shape[1] + y) * shape[2] + x : 0);
        for (int64_t c = 0; c < shape[3] && weight != 0; ++c) {
          const int64_t from = pixel * shape[3] + c;
          if (!is_adjoint) add(to + c, weight, is_inside ? images.values[from] : fill);
          if (is_adjoint && is_inside) add(from, weight, resampled.values[to + c]);
        }
      }
    }
    to += shape[3];
  });
  return result;
}

Array Resized(const Array& like, int64_t height, int64_t width) {
  return {like.dtype, {like.shape[0], height, width, like.shape[3]}};
}

// `result` is the exact one of an operation on numbers of `dtype`, or its rounding to double.
double Rounded(DType dtype, double result) {
  return dtype == DType::kFloat32 ? static_cast<float>(result) : result;
}

Taps TransformTaps(DType dtype, double v, double n, Attributes attributes, bool is_slope) {
  const std::string& mode = attributes[2].AsString();
  double slope = 1;
  if (mode != "CONSTANT" && n > 0) {
    if (mode == "REFLECT") {
      v = std::fmod(v, 2 * n);
      if (v < 0) v = Rounded(dtype, v + 2 * n);
      if (v >= n) {
        v = 2 * n - 1 - v;
        slope = -1;
      }
    } else if (mode == "WRAP" && n > 1 && (v < 0 || v > n - 1)) {
      const double turns = std::trunc(Rounded(dtype, std::abs(v) / (n - 1)));
      v = Rounded(dtype, v + Rounded(dtype, n * (v < 0 ? Rounded(dtype, turns + 1) : -turns)));
    }
    if (v < 0 || v >= n - 1) slope = 0;
    v = std::clamp(v, 0.0, n - 1);
  }
  if (attributes[1].AsString() == "NEAREST") return {{std::round(v), is_slope ? 0.0 : 1.0}};
  const double low = std::floor(v);
  if (is_slope) return {{low, -slope}, {low + 1, slope}};
  return {{low, 1 - (v - low)}, {low + 1, v - low}};
}

Reader TransformReader(const Array& transforms, const Shape& images, Attributes attributes) {
  return [=, &transforms](int64_t image, int64_t y, int64_t x) -> Reading {
    const bool by_x = attributes.size() > 3 && attributes[3].AsBool();
    const bool by_y = attributes.size() > 3 && attributes[4].AsBool();
    const DType dtype = transforms.dtype;
    const double* t = &transforms.values[transforms.shape[0] == 1 ? 0 : 8 * image];
    const auto affine = [&](double a, double b, double c) {
      return Rounded(dtype, Rounded(dtype, Rounded(dtype, a * x) + Rounded(dtype, b * y)) + c);
    };
    const double k = affine(t[6], t[7], 1);
    const double u = Rounded(dtype, affine(t[0], t[1], t[2]) / k);
    const double v = Rounded(dtype, affine(t[3], t[4], t[5]) / k);
    if (!std::isfinite(u) || !std::isfinite(v))
      return {{{-1, 1}}, {{-1, by_x || by_y ? 0.0 : 1.0}}};
    return {TransformTaps(dtype, v, images[1], attributes, by_y),
            TransformTaps(dtype, u, images[2], attributes, by_x)};
  };
}

Arrays SampleReference(const Arrays& in, Attributes attributes) {
  const IntList& sides = attributes[0].AsIntList();
  return {Resample(in[0], Resized(in[0], sides[0], sides[1]),
                   TransformReader(in[1], in[0].shape, attributes),
                   in.size() > 2 ? in[2].values[0] : 0, /*is_adjoint=*/false)};
}

Arrays ScatterReference(const Arrays& in, Attributes attributes) {
  const IntList& sides = attributes[0].AsIntList();
  const Array images = Resized(in[0], sides[0], sides[1]);
  return {Resample(images, in[0], TransformReader(in[1], images.shape, attributes), 0,
                   /*is_adjoint=*/true)};
}

// Writes the calls of any of the transform's four ops.
struct TransformForm {
  Case operator()(const Shape& images, const Input& transforms, const IntList& output,
                  const char* interpolation = "BILINEAR", const char* mode = "CONSTANT",
                  int slopes = 1) const {
    Case call = Call({In(images), transforms}, {output, interpolation, mode});
    if (is_adjoint) {
      call.inputs[0].shape = {images[0], output[0], output[1], images[3]};
      call.attributes[0] = IntList{images[1], images[2]};
    }
    if (has_fill_value) call.inputs.push_back(In({}));
    if (has_slopes) {
      call.attributes.insert(call.attributes.end(), {(slopes & 1) != 0, (slopes & 2) != 0});
    }
    return call;
  }

  bool has_fill_value = false;
  bool has_slopes = false;
  bool is_adjoint = false;
};

Row TransformRow(const char* op, const TransformForm& call) {
  const Input row = In({1, 8});
  Row result = {
      .op = op,
      .reference = call.is_adjoint ? ScatterReference : SampleReference,
      .epsilons = 8,
      .cases = {call({1, 2, 2, 1}, In({1, 8}, Between(0.1, 0.9)), {2, 2}),
                call({2, 2, 2, 1}, In({1, 8}, Between(0.1, 0.9)), {1, 2}),
                call({2, 1, 2, 2}, In({2, 8}, Between(0.1, 0.9)), {2, 1}),
                call({1, 2, 2, 1}, row, {2, 2}, "NEAREST"), call({0, 2, 2, 1}, row, {1, 2}),
                call({0, 2, 2, 1}, In({0, 8}), {1, 2}), call({1, 2, 2, 0}, row, {1, 2}),
                call({1, 0, 2, 1}, row, {1, 2}, "BILINEAR", "REFLECT")}};
  // Whole, halfway and far coordinates; a horizon; and some that are huge or not finite.
  const Input edges = Given({8, 8}, {1,    0,   0,      0,    1,     0,      0,     0,     //
                                     0.5,  0,   -2.5,   0,    1.5,   -1.5,   0,     0,     //
                                     7.3,  -5,  -9,     4.1,  -8.7,  3,      0,     0,     //
                                     1,    0.2, 0.4,    -0.3, 1,     0.6,    -0.25, -0.5,  //
                                     3e37, 0,   -1e9,   0,    -1e30, 0x1p31, 0,     0,     //
                                     1,    0,   kNan,   0,    1,     0,      0,     0,     //
                                     1,    0,   0.5,    0,    kInf,  0,      0,     0,     //
                                     1,    0,   -1e-30, 0,    1,     0.5,    0,     1e30});
  const Input turn = Given({1, 8}, {0.9, -0.35, 3.1, 0.3, 1.1, -20.7, 0.001, -0.002});
  int slopes = 0;
  for (const char* mode : {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}) {
    // Near a horizon, the checker's steps in float32 would cross from pixel to pixel.
    result.cases.push_back(
        For({DType::kFloat64}, call({1, 3, 3, 1}, row, {3, 3}, "BILINEAR", mode, ++slopes)));
    for (const char* interpolation : {"NEAREST", "BILINEAR"}) {
      for (const int64_t channels : {1, 3, 31}) {
        result.cases.push_back(call({8, 4, 5, channels}, edges, {5, channels == 1 ? 19 : 6},
                                    interpolation, mode, ++slopes));
      }
      result.cases.push_back(call({8, 1, 1, 2}, edges, {3, 4}, interpolation, mode, 0));
    }
  }
  // Large enough for several threads to share one image, with rows of more than one run.
  result.cases.push_back(call({1, 90, 140, 3}, turn, {100, 131}, "BILINEAR", "CONSTANT", 0));
  Case mixed = call({2, 9, 7, 2}, turn, {5, 21}, "BILINEAR", "REFLECT", 0);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    for (size_t i = 1; i < mixed.inputs.size(); ++i) mixed.inputs[i].dtype = dtype;
    result.cases.push_back(mixed);
  }

  const Shape images = {2, 2, 2, 1};
  result.bad_calls = {
      {call(images, In({3, 8}), {2, 2}), "must be one row of 8, or one for each image"},
      {call(images, In({8}), {2, 2}), "must be one row of 8"},
      {call(images, In({1, 9}), {2, 2}), "must be one row of 8"},
      {call(images, row, {0, 2}), "a height and a width from 1 to 16777216"},
      {call({0, 1, 1 << 25, 1}, row, {2, 2}), "a height and a width from 0 to 16777216"},
      {call(images, row, {2, 2}, "CUBIC"), "`interpolation` is \"CUBIC\""},
      {call(images, row, {2, 2}, "NEAREST", "MIRROR"), "`fill_mode` is \"MIRROR\""}};
  const auto spoil = [&](const char* error) -> Case& {
    return result.bad_calls.emplace_back(BadCall{call(images, row, {2, 2}), error}).call;
  };
  spoil("must have rank 4").inputs[0] = In({2, 2, 1});
  spoil("is [2], but must be a height and a width").attributes[0] = IntList{2};
  if (call.has_fill_value) spoil("must have rank 0").inputs[2] = In({1});
  return result;
}

Row TransformV3Row() {
  const Input images = Given({1, 1, 3, 1}, {1, 3, 7});
  const auto call = [&](const Input& transforms, const char* mode) {
    return Call({images, transforms, Given({}, {15})}, {IntList{1, 3}, "BILINEAR", mode});
  };
  const Input identity = Given({1, 8}, {1, 0, 0, 0, 1, 0, 0, 0});
  // Pixel 0 reads pixel 0, pixel 1 is on the horizon, and pixel 2 reads far to the left.
  const Input horizon = Given({1, 8}, {1e30, 0, 0, 0, 1, 0, -1, 0});
  return TransformRow("ImageProjectiveTransformV3", {.has_fill_value = true})
      .With({{call(identity, "CONSTANT"), {{1, 1, 1}, {20, 0, 14, 28, 0, 34, -36, 0}, {0}}},
             {call(identity, "NEAREST"), {{1, 1, 1}, {4, 0, 6, 0, 0, 0, -4, 0}, {0}}},
             {call(horizon, "NEAREST"), {{2, 0, 0}, {0, 0, 2, 0, 0, 0, 0, 0}, {1}}}});
}

// `flags` are align_corners and half_pixel_centers. Places are rounded to `dtype`.
Taps ResizeTaps(DType dtype, double position, double size, double new_size, Attributes flags,
                bool is_bilinear) {
  const bool aligns = flags[0].AsBool();
  const double half = flags[1].AsBool() ? 0.5 : 0;
  const double scale = aligns && new_size > 1 ? (size - 1) / (new_size - 1) : size / new_size;
  const double place = Rounded(dtype, (position + half) * Rounded(dtype, scale));
  if (!is_bilinear)
    return {{std::min(aligns ? std::round(place) : std::floor(place), size - 1), 1}};
  const double centre = Rounded(dtype, place - half);
  const double low = std::floor(centre);
  return {{std::clamp(low, 0.0, size - 1), 1 - (centre - low)},
          {std::min(low + 1, size - 1), centre - low}};
}

Row ResizeRow(const char* op, bool is_bilinear, bool is_adjoint) {
  const bool takes_original = is_bilinear && is_adjoint;
  const auto reference = [=](const Arrays& in, Attributes attributes) -> Arrays {
    const IntList sides =
        takes_original ? IntList{in[1].shape[1], in[1].shape[2]} : attributes[0].AsIntList();
    const Array result = Resized(in[0], sides[0], sides[1]);
    const Array& images = is_adjoint ? result : in[0];
    const Array& resized = is_adjoint ? in[0] : result;
    const auto taps = [&](int64_t position, size_t axis) {
      return ResizeTaps(is_bilinear ? in[0].dtype : DType::kFloat32, position, images.shape[axis],
                        resized.shape[axis], attributes.last(2), is_bilinear);
    };
    const Reader read = [&](int64_t /*image*/, int64_t y, int64_t x) {
      return Reading{taps(y, 1), taps(x, 2)};
    };
    return {Resample(images, resized, read, 0, is_adjoint)};
  };
  const auto call = [&](const Shape& input, const IntList& size, bool aligns, bool halves) {
    return takes_original ? Call({In(input), In({0, size[0], size[1], 0})}, {aligns, halves})
                          : Call({In(input)}, {size, aligns, halves});
  };
  Row row = {.op = op,
             .reference = reference,
             .epsilons = is_bilinear || is_adjoint ? 4.0 : 0.0,
             .bad_calls = {{call({2, 2, 1}, {2, 2}, false, false), "must have rank 4"},
                           {call({1, 0, 2, 1}, {2, 2}, false, false), "a width from 1 to"},
                           {call({1, 2, 2, 1}, {2, 0}, false, false), "a width from 1 to"},
                           {call({1, 2, 2, 1}, {2, 2}, true, true), "cannot both be true"}}};
  for (int flags = 0; flags < 3; ++flags) {
    const auto add = [&](const Shape& input, const IntList& size) {
      row.cases.push_back(call(input, size, flags == 1, flags == 2));
    };
    add({1, 2, 5, 1}, {5, 3});
    add({2, 3, 1, 2}, {1, 3});
    add({0, 2, 2, 1}, {3, 3});
    add({1, 2, 2, 0}, {3, 3});
    add({2, 14, 9, 13}, {6, 21});
  }
  row.cases.push_back(call({1, 3, 3001, 7}, {4, 2500}, false, true));
  return row;
}

}  // namespace

Rows ImageRows() {
  Rows rows = {
      TransformRow("ImageProjectiveTransformV2", {}),
      TransformV3Row(),
      TransformRow("ImageProjectiveTransformSlope", {.has_fill_value = true, .has_slopes = true}),
      TransformRow("ImageProjectiveTransformGrad", {.has_slopes = true, .is_adjoint = true}),
      ResizeRow("ResizeBilinear", /*is_bilinear=*/true, /*is_adjoint=*/false),
      ResizeRow("ResizeBilinearGrad", /*is_bilinear=*/true, /*is_adjoint=*/true),
      ResizeRow("ResizeNearestNeighbor", /*is_bilinear=*/false, /*is_adjoint=*/false),
      ResizeRow("ResizeNearestNeighborGrad", /*is_bilinear=*/false, /*is_adjoint=*/true),
  };
  for (const Row& row : ResamplingRows()) rows.push_back(row);
  return rows;
}

}  // namespace backtape::internal::op_table
