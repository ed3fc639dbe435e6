// Layer and batch normalisation. Threads share out whole rows. Where rows are summed, each chunk
// has sums of its own, and those are added in order.

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype.h"
#include "c/core/host_allocator.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/moments.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/ops/plans/normalization_attributes.h"

namespace backtape::internal {
namespace {

constexpr int64_t kNormalizationChunk = int64_t{1} << 14;
constexpr int64_t kMostChunks = 256;
// A chunk that has numbers of its own for each column needs this many rows to repay them.
constexpr int64_t kLeastRowsOfLayerGrad = 16;
constexpr int64_t kLeastRowsOfBatch = 128;

// A call whose `scale` is not empty, as rows of that size.
template <typename T>
class NormCall {
 public:
  NormCall(const KernelCall& call, const T* dy, int64_t least_rows)
      : loops(std::get<NormalizationLoops<T>>(CpuBackend::Of(call).simd().normalization)),
        columns(call.input(1).num_elements()),
        rows(call.input(0).num_elements() / columns),
        scale(call.input_data<T>(1)),
        epsilon(NormalizationAttributes(call.attributes()).epsilon),
        pool_(CpuBackend::Of(call).pool()),
        all_{rows, columns, call.input_data<T>(0), dy, call.output_data<T>(0)},
        chunk_rows_(
            std::max({least_rows, kNormalizationChunk / columns, CeilDivide(rows, kMostChunks)})) {}

  int64_t chunks() const { return CeilDivide(rows, chunk_rows_); }

  // Calls `body(chunk, its rows)`.
  template <typename Body>
  void ForEachChunk(Body body) const {
    pool_.ForChunks(rows, chunk_rows_, [&](int64_t begin, int64_t end) {
      body(begin / chunk_rows_, all_.Part(begin, end));
    });
  }

  // Maps each column by `map_of(column)`.
  template <typename MapOf>
  void MapColumns(MapOf map_of) const {
    const Scratch<NormMap<>> maps(columns);
    for (int64_t j = 0; j < columns; ++j) maps.data()[j] = map_of(j);
    ForEachChunk([&](int64_t, const NormRows<T>& part) { loops.map_columns(part, maps.data()); });
  }

  // Likewise by `map_of(column, its sums, its moments)`.
  template <typename MapOf>
  void NormalizeColumns(MapOf map_of) const {
    PooledVector<Frame<>> frames(columns);
    for (int64_t j = 0; j < columns; ++j) frames[j] = FirstFrame(rows == 0 ? 0 : all_.x[j]);
    if constexpr (kNeedsSurvey<T>) {
      const PooledVector<DeviationSums<>> survey = SumColumns(frames.data(), /*is_survey=*/true);
      for (int64_t j = 0; j < columns; ++j) {
        frames[j] = SurveyedFrame(frames[j], survey[j], rows, epsilon);
      }
    }
    const PooledVector<DeviationSums<>> sums = SumColumns(frames.data(), /*is_survey=*/false);
    MapColumns(
        [&](int64_t j) { return map_of(j, sums[j], Moments(frames[j], sums[j], rows, epsilon)); });
  }

  const NormalizationLoops<T>& loops;
  const int64_t columns, rows;
  const T* const scale;
  const double epsilon;

 private:
  PooledVector<DeviationSums<>> SumColumns(const Frame<>* frames, bool is_survey) const {
    const Scratch<DeviationSums<>> parts(chunks() * columns);
    ForEachChunk([&](int64_t chunk, const NormRows<T>& part) {
      loops.sum_columns(part, frames, is_survey, parts.data() + chunk * columns);
    });
    PooledVector<DeviationSums<>> sums(columns);
    for (int64_t chunk = 0; chunk < chunks(); ++chunk) {
      for (int64_t j = 0; j < columns; ++j) sums[j] = sums[j] + parts.data()[chunk * columns + j];
    }
    return sums;
  }

  ThreadPool& pool_;
  const NormRows<T> all_;
  const int64_t chunk_rows_;
};

template <typename T>
void LayerNorm(const KernelCall& call) {
  const NormCall<T> norm(call, nullptr, 1);
  norm.ForEachChunk([&](int64_t, const NormRows<T>& part) {
    norm.loops.layer_norm(part, norm.scale, call.input_data<T>(2), norm.epsilon);
  });
}

template <typename T>
void LayerNormGrad(const KernelCall& call) {
  const NormCall<T> norm(call, call.input_data<T>(2), kLeastRowsOfLayerGrad);
  // Per chunk, the gradients of the scale and then of the offset.
  const int64_t width = 2 * norm.columns;
  const Scratch<double> parts(norm.chunks() * width);
  norm.ForEachChunk([&](int64_t chunk, const NormRows<T>& part) {
    double* sums = parts.data() + chunk * width;
    std::fill_n(sums, width, 0);
    norm.loops.layer_norm_grad(part, norm.scale, norm.epsilon, sums, sums + norm.columns);
  });
  PooledVector<double> sums(width);
  for (int64_t chunk = 0; chunk < norm.chunks(); ++chunk) {
    for (int64_t j = 0; j < width; ++j) sums[j] += parts.data()[chunk * width + j];
  }
  std::copy_n(sums.data(), norm.columns, call.output_data<T>(1));
  std::copy_n(sums.data() + norm.columns, norm.columns, call.output_data<T>(2));
}

template <typename T>
void BatchNorm(const KernelCall& call) {
  const NormCall<T> norm(call, nullptr, kLeastRowsOfBatch);
  norm.NormalizeColumns([&](int64_t j, const DeviationSums<>& /*sums*/, const Moments& moments) {
    call.output_data<T>(1)[j] = static_cast<T>(moments.mean());
    call.output_data<T>(2)[j] = static_cast<T>(moments.variance());
    return moments.ForwardMap(norm.scale[j], call.input_data<T>(2)[j]);
  });
}

template <typename T>
void BatchNormGrad(const KernelCall& call) {
  const NormCall<T> norm(call, call.input_data<T>(2), kLeastRowsOfBatch);
  norm.NormalizeColumns([&](int64_t j, const DeviationSums<>& sums, const Moments& moments) {
    call.output_data<T>(1)[j] = static_cast<T>(norm.rows == 0 ? 0 : moments.Correlation());
    call.output_data<T>(2)[j] = static_cast<T>(sums.gradient);
    return moments.BackwardMap(norm.scale[j]);
  });
}

template <typename T>
void BatchNormInference(const KernelCall& call) {
  const NormCall<T> norm(call, nullptr, kLeastRowsOfBatch);
  norm.MapColumns([&](int64_t j) {
    return InferenceMap(norm.scale[j], call.input_data<T>(2)[j], call.input_data<T>(3)[j],
                        call.input_data<T>(4)[j], norm.epsilon);
  });
}

template <void (*kForFloats)(const KernelCall&), void (*kForDoubles)(const KernelCall&)>
absl::Status NormKernel(const KernelCall& call) {
  // Without columns, every output is empty.
  if (call.input(1).num_elements() != 0) {
    (call.input(0).dtype() == DType::kFloat32 ? kForFloats : kForDoubles)(call);
  }
  return absl::OkStatus();
}

}  // namespace

void AddNormalizationCpuKernels(KernelSet& kernels) {
  constexpr KernelOptions kOverX = {.may_overwrite = InputBit(0)};
  constexpr KernelOptions kOverDy = {.may_overwrite = InputBit(2)};
  kernels.Add("LayerNorm", NormKernel<LayerNorm<float>, LayerNorm<double>>, kOverX);
  kernels.Add("LayerNormGrad", NormKernel<LayerNormGrad<float>, LayerNormGrad<double>>, kOverDy);
  kernels.Add("BatchNorm", NormKernel<BatchNorm<float>, BatchNorm<double>>, kOverX);
  kernels.Add("BatchNormGrad", NormKernel<BatchNormGrad<float>, BatchNormGrad<double>>, kOverDy);
  kernels.Add("BatchNormInference",
              NormKernel<BatchNormInference<float>, BatchNormInference<double>>, kOverX);
}

}  // namespace backtape::internal
