// Resizing and its adjoints. Along each axis a resize is a sparse matrix, which is made on the
// host. The adjoint applies the transpose of that very matrix, and so needs no scatter.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "c/core/host_allocator.h"
#include "c/kernels/math/unfused_product.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/image_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// One axis of a resize from `size` pixels to `new_size`.
struct Stretch {
  Stretch(ResizeAttributes attributes, int64_t size, int64_t new_size)
      : size(size),
        new_size(new_size),
        align_corners(attributes.align_corners),
        half_pixel_centers(attributes.half_pixel_centers) {}

  // How far into the old pixels the new one lies.
  template <typename T>
  T Scaled(int64_t position) const {
    const int64_t ends = align_corners && new_size > 1 ? 1 : 0;
    const T scale = static_cast<T>(size - ends) / static_cast<T>(new_size - ends);
    return UnfusedProduct(static_cast<T>(position) + (half_pixel_centers ? T{0.5} : 0), scale);
  }

  // In float32 for every dtype, which decides ties as TensorFlow does.
  int64_t Nearest(int64_t position) const {
    const auto place = Scaled<float>(position);
    return std::min(size - 1, static_cast<int64_t>(align_corners ? std::round(place) : place));
  }

  int64_t size, new_size;
  bool align_corners, half_pixel_centers;
};

// Pixel `to` of the result gets `weight` times pixel `from`.
template <typename T>
struct Term {
  int32_t to, from;
  T weight;
};

// In the order of `to`. No weight is 0.
template <typename T>
PooledVector<Term<T>> TermsOf(const Stretch& stretch, bool is_bilinear) {
  PooledVector<Term<T>> terms;
  terms.reserve(2 * stretch.new_size);
  for (int32_t to = 0; to < stretch.new_size; ++to) {
    if (!is_bilinear) {
      terms.push_back({to, static_cast<int32_t>(stretch.Nearest(to)), 1});
      continue;
    }
    const T place = std::clamp<T>(stretch.Scaled<T>(to) - (stretch.half_pixel_centers ? T{0.5} : 0),
                                  0, static_cast<T>(stretch.size - 1));
    const auto low = static_cast<int32_t>(place);
    const T fraction = place - static_cast<T>(low);
    terms.push_back({to, low, 1 - fraction});
    if (fraction != 0) terms.push_back({to, low + 1, fraction});
  }
  return terms;
}

// A matrix in the device's memory. Row i has the terms from `starts[i]` up to `starts[i + 1]`.
template <typename T>
struct SparseMatrix {
  const Term<T>* terms;
  const int32_t* starts;
  int64_t rows, columns;
};

template <typename T>
SparseMatrix<T> MatrixOf(DeviceCall& call, ResizeAttributes attributes, size_t axis,
                         bool is_bilinear, bool is_adjoint) {
  const int64_t columns = call.input(0).shape()[axis];
  const int64_t rows = call.output(0).shape()[axis];
  PooledVector<Term<T>> terms = TermsOf<T>(
      is_adjoint ? Stretch(attributes, rows, columns) : Stretch(attributes, columns, rows),
      is_bilinear);
  if (is_adjoint) {
    for (Term<T>& term : terms) term = {term.from, term.to, term.weight};
    std::sort(terms.begin(), terms.end(), [](const Term<T>& a, const Term<T>& b) {
      return a.to != b.to ? a.to < b.to : a.from < b.from;
    });
  }
  PooledVector<int32_t> starts(rows + 1);
  for (const Term<T>& term : terms) ++starts[term.to + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return {call.Upload(terms.data(), std::ssize(terms)), call.Upload(starts.data(), rows + 1), rows,
          columns};
}

// Multiplies the middle axis of [outer, columns, inner]. A task makes some rows of a strip.
template <typename T>
struct MultiplyBody {
  static constexpr int kLanes = 32 / sizeof(T);
  // Up to this many terms are summed in T.
  static constexpr int kFewTerms = 8;

  SparseMatrix<T> matrix;
  int64_t inner, strip_width, band_height;
  Divisor strips, bands;
  const T* input;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const auto [rest, strip] = strips.Divide(task);
    const auto [outer, band] = bands.Divide(rest);
    const int64_t begin = strip * strip_width;
    const int64_t end = begin + strip_width < inner ? begin + strip_width : inner;
    const T* from = input + outer * matrix.columns * inner;
    for (int64_t row = band * band_height; row < (band + 1) * band_height && row < matrix.rows;
         ++row) {
      T* to = output + (outer * matrix.rows + row) * inner;
      int64_t i = begin;
      for (; i + kLanes <= end; i += kLanes) SumTerms<kLanes>(row, from + i, to + i);
      for (; i + 3 <= end; i += 3) SumTerms<3>(row, from + i, to + i);
      for (; i < end; ++i) SumTerms<1>(row, from + i, to + i);
    }
  }

  // The compiler turns loops of fixed length into vector instructions.
  template <int kCount>
  BACKTAPE_HOST_DEVICE void SumTerms(int64_t row, const T* from, T* to) const {
    if (matrix.starts[row + 1] - matrix.starts[row] > kFewTerms) {
      return SumManyTerms<kCount>(row, from, to);
    }
    T sums[kCount] = {};
    for (int32_t i = matrix.starts[row]; i < matrix.starts[row + 1]; ++i) {
      const Term<T> term = matrix.terms[i];
      const T* values = from + term.from * inner;
#ifndef BACKTAPE_GPU_BUILD
#pragma GCC unroll 8
#endif
      for (int lane = 0; lane < kCount; ++lane) sums[lane] += term.weight * values[lane];
    }
    for (int lane = 0; lane < kCount; ++lane) to[lane] = sums[lane];
  }

  // For the adjoint of a great enlargement.
  template <int kCount>
  [[gnu::noinline]] BACKTAPE_HOST_DEVICE void SumManyTerms(int64_t row, const T* from,
                                                           T* to) const {
    WideSum<T> sums[kCount] = {};
    for (int32_t i = matrix.starts[row]; i < matrix.starts[row + 1]; ++i) {
      const Term<T> term = matrix.terms[i];
      const T* values = from + term.from * inner;
#ifndef BACKTAPE_GPU_BUILD
#pragma GCC unroll 8
#endif
      for (int lane = 0; lane < kCount; ++lane) sums[lane].Add(term.weight * values[lane]);
    }
    for (int lane = 0; lane < kCount; ++lane) to[lane] = static_cast<T>(sums[lane].Total());
  }
};

template <typename T>
void Multiply(DeviceCall& call, const SparseMatrix<T>& matrix, int64_t outer, int64_t inner,
              const T* input, T* output) {
  const int64_t width = std::min(inner, kUnitsPerTask);
  const int64_t height = std::min(matrix.rows, kUnitsPerTask / width);
  const Divisor strips(CeilDivide(inner, width));
  const Divisor bands(CeilDivide(matrix.rows, height));
  ForEach(call, outer * bands.value() * strips.value(),
          MultiplyBody<T>{matrix, inner, width, height, strips, bands, input, output},
          width * height);
}

template <bool kIsBilinear, bool kIsAdjoint>
void SeparableKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const ResizeAttributes attributes(call.attributes());
  const int64_t batch = call.input(0).shape()[0];
  const int64_t channels = call.input(0).shape()[3];
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const SparseMatrix<T> down = MatrixOf<T>(call, attributes, 1, kIsBilinear, kIsAdjoint);
    const SparseMatrix<T> across = MatrixOf<T>(call, attributes, 2, kIsBilinear, kIsAdjoint);
    const T* input = call.input_data<T>(0);
    T* output = call.output_data<T>(0);
    // The pass across has short runs, so it goes where there are fewer rows. What lies between the
    // passes is then no larger than the input or the output.
    if (down.rows < down.columns) {
      T* between = call.Temporary<T>(batch * down.rows * across.columns * channels);
      Multiply(call, down, batch, across.columns * channels, input, between);
      Multiply<T>(call, across, batch * down.rows, channels, between, output);
    } else {
      T* between = call.Temporary<T>(batch * down.columns * across.rows * channels);
      Multiply(call, across, batch * down.columns, channels, input, between);
      Multiply<T>(call, down, batch, across.rows * channels, between, output);
    }
  });
}

// A task copies a strip of the words of one row of the output.
template <typename Word>
struct CopyPixelsBody {
  // Per row of the output, and per word of such a row, the offset that it adds in the input.
  const int64_t* row_offsets;
  const int64_t* word_offsets;
  int64_t image_words, row_words, strip_width;
  Divisor strips, height;
  const Word* input;
  Word* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const auto [row, strip] = strips.Divide(task);
    const auto [image, y] = height.Divide(row);
    const Word* from = input + image * image_words + row_offsets[y];
    const int64_t begin = strip * strip_width;
    const int64_t end = begin + strip_width < row_words ? begin + strip_width : row_words;
    for (int64_t i = begin; i < end; ++i) output[row * row_words + i] = from[word_offsets[i]];
  }
};

// For each of the `run` words of each new position, `stride` times the old position and its own.
const int64_t* NearestOffsets(DeviceCall& call, ResizeAttributes attributes, size_t axis,
                              int64_t stride, int64_t run) {
  const Stretch stretch(attributes, call.input(0).shape()[axis], call.output(0).shape()[axis]);
  PooledVector<int64_t> offsets(stretch.new_size * run);
  for (int64_t i = 0; i < stretch.new_size; ++i) {
    std::iota(offsets.begin() + i * run, offsets.begin() + (i + 1) * run,
              stretch.Nearest(i) * stride);
  }
  return call.Upload(offsets.data(), std::ssize(offsets));
}

void NearestKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const ResizeAttributes attributes(call.attributes());
  const Shape& from = call.input(0).shape();
  const Shape& to = call.output(0).shape();
  const size_t pixel_bytes = from[3] * DTypeSize(call.input(0).dtype());
  const size_t word = WidestWord(pixel_bytes, call.input_data<void>(0), call.output_data<void>(0));
  const auto pixel_words = static_cast<int64_t>(pixel_bytes / word);
  const int64_t* row_offsets = NearestOffsets(call, attributes, 1, from[2] * pixel_words, 1);
  const int64_t* word_offsets = NearestOffsets(call, attributes, 2, pixel_words, pixel_words);
  const int64_t row_words = to[2] * pixel_words;
  const int64_t width = std::min(row_words, kUnitsPerTask);
  const Divisor strips(CeilDivide(row_words, width));
  DispatchWord(word, [&]<typename Word>() {
    ForEach(call, to[0] * to[1] * strips.value(),
            CopyPixelsBody<Word>{row_offsets, word_offsets, from[1] * from[2] * pixel_words,
                                 row_words, width, strips, Divisor(to[1]), call.input_data<Word>(0),
                                 call.output_data<Word>(0)},
            width);
  });
}

}  // namespace

void AddImageKernels(PortableKernelSet& kernels) {
  kernels.Add("ResizeBilinear", SeparableKernel</*kIsBilinear=*/true, /*kIsAdjoint=*/false>);
  kernels.Add("ResizeBilinearGrad", SeparableKernel</*kIsBilinear=*/true, /*kIsAdjoint=*/true>);
  kernels.Add("ResizeNearestNeighbor", NearestKernel);
  kernels.Add("ResizeNearestNeighborGrad",
              SeparableKernel</*kIsBilinear=*/false, /*kIsAdjoint=*/true>);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
