// Resizing and its adjoints, which multiply one axis at a time by a matrix from resize_plan.h.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "c/core/host_allocator.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/resize_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/grid_sampling.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/image_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A matrix in the device's memory. Row i has the terms from `starts[i]` up to `starts[i + 1]`.
template <typename T>
struct SparseMatrix {
  const ResizeTerm<T>* terms;
  const int32_t* starts;
  int64_t rows, columns;
};

template <typename T>
SparseMatrix<T> MatrixOf(DeviceCall& call, const ResizePlan& plan, size_t axis) {
  const ResizeMatrix matrix = plan.MatrixOf(axis);
  PooledVector<ResizeTerm<T>> terms(matrix.terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    terms[i] = {matrix.terms[i].from, static_cast<T>(matrix.terms[i].weight)};
  }
  return {call.Upload(terms.data(), std::ssize(terms)),
          call.Upload(matrix.starts.data(), std::ssize(matrix.starts)),
          call.output(0).shape()[axis], call.input(0).shape()[axis]};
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
      const ResizeTerm<T> term = matrix.terms[i];
      const T* values = from + term.from * inner;
#ifndef BACKTAPE_GPU_BUILD
#pragma GCC unroll 8
#endif
      for (int lane = 0; lane < kCount; ++lane) sums[lane] += term.weight * values[lane];
    }
    for (int lane = 0; lane < kCount; ++lane) to[lane] = sums[lane];
  }

  // For a wide filter, and for the adjoint of a great enlargement.
  template <int kCount>
  [[gnu::noinline]] BACKTAPE_HOST_DEVICE void SumManyTerms(int64_t row, const T* from,
                                                           T* to) const {
    WideSum<T> sums[kCount] = {};
    for (int32_t i = matrix.starts[row]; i < matrix.starts[row + 1]; ++i) {
      const ResizeTerm<T> term = matrix.terms[i];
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

// The spatial axes in the order of their passes. Those that shrink come first, so that nothing
// between the passes is larger than the input or the output. A pass along an inner axis has short
// runs, so it goes where there are fewer rows.
IntList OrderOfPasses(const Shape& from, const Shape& to) {
  const int64_t last = std::ssize(from) - 2;
  IntList axes;
  for (int64_t axis = 1; axis <= last; ++axis) {
    if (to[axis] < from[axis]) axes.push_back(axis);
  }
  for (int64_t axis = last; axis >= 1; --axis) {
    if (to[axis] >= from[axis]) axes.push_back(axis);
  }
  return axes;
}

void MultiplyAxes(DeviceCall& call, const ResizePlan& plan) {
  const Shape& to = call.output(0).shape();
  Shape shape = call.input(0).shape();
  const IntList axes = OrderOfPasses(shape, to);
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const T* input = call.input_data<T>(0);
    for (const int64_t axis : axes) {
      shape[axis] = to[axis];
      T* output =
          axis == axes.back() ? call.output_data<T>(0) : call.Temporary<T>(NumElements(shape));
      Multiply(call, MatrixOf<T>(call, plan, axis), NumElements(Sizes(shape, 0, axis)),
               NumElements(Sizes(shape, axis + 1)), input, output);
      input = output;
    }
  });
}

// A task copies a strip of the words of one row of the output, which runs along its last spatial
// axis.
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

// For each new position on the axes from `begin` up to `end`, the offsets of `run` neighbouring
// words at the old position. A step along the last of those axes is `stride` words.
const int64_t* NearestOffsets(DeviceCall& call, const ResizePlan& plan, size_t begin, size_t end,
                              int64_t stride, int64_t run) {
  const Shape& to = call.output(0).shape();
  PooledVector<int64_t> offsets(NumElements(Sizes(to, begin, end)) * run);
  std::iota(offsets.begin(), offsets.begin() + run, 0);
  for (size_t axis = end; axis-- > begin;) {
    // The first `run` offsets are those of the inner axes, and so change last.
    for (int64_t i = to[axis] - 1; i >= 0; --i) {
      const int64_t start = plan.Nearest(axis, i) * stride;
      for (int64_t j = 0; j < run; ++j) offsets[i * run + j] = start + offsets[j];
    }
    run *= to[axis];
    stride *= call.input(0).shape()[axis];
  }
  return call.Upload(offsets.data(), std::ssize(offsets));
}

void CopyNearest(DeviceCall& call, const ResizePlan& plan) {
  const Shape& from = call.input(0).shape();
  const Shape& to = call.output(0).shape();
  const size_t across = from.size() - 2;
  const size_t pixel_bytes = from.back() * DTypeSize(call.input(0).dtype());
  const size_t word = WidestWord(pixel_bytes, call.input_data<void>(0), call.output_data<void>(0));
  const auto pixel_words = static_cast<int64_t>(pixel_bytes / word);
  const int64_t* row_offsets = NearestOffsets(call, plan, 1, across, from[across] * pixel_words, 1);
  const int64_t* word_offsets =
      NearestOffsets(call, plan, across, across + 1, pixel_words, pixel_words);
  const int64_t image_words = NumElements(Sizes(from, 1, across + 1)) * pixel_words;
  const int64_t rows = NumElements(Sizes(to, 1, across));
  const int64_t row_words = to[across] * pixel_words;
  const int64_t width = std::min(row_words, kUnitsPerTask);
  const Divisor strips(CeilDivide(row_words, width));
  DispatchWord(word, [&]<typename Word>() {
    ForEach(
        call, to[0] * rows * strips.value(),
        CopyPixelsBody<Word>{row_offsets, word_offsets, image_words, row_words, width, strips,
                             Divisor(rows), call.input_data<Word>(0), call.output_data<Word>(0)},
        width);
  });
}

void ResizeBy(DeviceCall& call, const Resampling& how, bool is_adjoint) {
  if (call.output(0).num_elements() == 0) return;
  const ResizePlan plan(call, how, is_adjoint);
  if (how.method == ResizeMethod::kNearest && !is_adjoint) return CopyNearest(call, plan);
  MultiplyAxes(call, plan);
}

template <ResizeMethod kMethod, bool kIsAdjoint>
void ResizeKernel(DeviceCall& call) {
  ResizeBy(call, {kMethod, ResizeAttributes(call.attributes()).alignment()}, kIsAdjoint);
}

template <bool kIsAdjoint>
void ResizeImagesKernel(DeviceCall& call) {
  ResizeBy(call, ResamplingAttributes(call.attributes()).how, kIsAdjoint);
}

}  // namespace

void AddImageKernels(PortableKernelSet& kernels) {
  kernels.Add("GridSample", GridSampleKernel);
  kernels.Add("GridSampleGridGrad", GridSampleGridGradKernel);
  kernels.Add("GridSampleSlope", GridSampleKernel);
  kernels.Add("ResizeBilinear", ResizeKernel<ResizeMethod::kLinear, /*kIsAdjoint=*/false>);
  kernels.Add("ResizeBilinearGrad", ResizeKernel<ResizeMethod::kLinear, /*kIsAdjoint=*/true>);
  kernels.Add("ResizeImages", ResizeImagesKernel</*kIsAdjoint=*/false>);
  kernels.Add("ResizeImagesGrad", ResizeImagesKernel</*kIsAdjoint=*/true>);
  kernels.Add("ResizeNearestNeighbor", ResizeKernel<ResizeMethod::kNearest, /*kIsAdjoint=*/false>);
  kernels.Add("ResizeNearestNeighborGrad",
              ResizeKernel<ResizeMethod::kNearest, /*kIsAdjoint=*/true>);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
