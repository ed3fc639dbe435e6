// The normalisations. Threads share out whole rows. Where rows are summed, each chunk has sums of
// its own, and those are added in order.
//
// Layer and RMS normalisation take each row by itself. The others first sum each column, and then
// map it: batch normalisation over the whole batch, and group normalisation over one example at a
// time, which the second pass may then find in the cache.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"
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
// A pass over columns has more to set up for each chunk.
constexpr int64_t kColumnPassChunk = 4 * kNormalizationChunk;

// A call whose `scale` is not empty, as rows of that size.
template <typename T>
NormRows<T> NormRowsOf(const KernelCall& call, bool is_backward) {
  const int64_t columns = call.input(1).num_elements();
  return {call.input(0).num_elements() / columns, columns, call.input_data<T>(0),
          is_backward ? call.input_data<T>(2) : nullptr, call.output_data<T>(0)};
}

template <typename T>
const NormalizationLoops<T>& NormLoopsOf(const KernelCall& call) {
  return std::get<NormalizationLoops<T>>(CpuBackend::Of(call).simd().normalization);
}

// Cuts `count` items, such as rows, into chunks for the threads.
struct NormChunks {
  NormChunks(int64_t count, int64_t item_size, int64_t least_items)
      : count(count),
        size(std::max(
            {least_items, kNormalizationChunk / item_size, CeilDivide(count, kMostChunks)})) {}

  int64_t chunks() const { return CeilDivide(count, size); }

  int64_t count, size;
};

// The gradients of the scale, and of the offset if there is one, as sums for each chunk.
class ParameterSums {
 public:
  ParameterSums(int64_t chunks, int64_t columns)
      : chunks_(chunks), columns_(columns), parts_(chunks * 2 * columns) {}

  // Zeros for the scale's gradient, which those for the offset's follow.
  double* Start(int64_t chunk) const {
    double* sums = parts_.data() + chunk * 2 * columns_;
    std::fill_n(sums, 2 * columns_, 0);
    return sums;
  }

  // Sets the outputs after the first.
  template <typename T>
  void Finish(const KernelCall& call) const {
    const int64_t width = 2 * columns_;
    PooledVector<double> sums(width);
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      for (int64_t j = 0; j < width; ++j) sums[j] += parts_.data()[chunk * width + j];
    }
    for (size_t i = 1; i < call.num_outputs(); ++i) {
      std::copy_n(sums.data() + (i - 1) * columns_, columns_, call.output_data<T>(i));
    }
  }

 private:
  const int64_t chunks_, columns_;
  const Scratch<double> parts_;
};

// RMS normalisation too, which has no offset.
template <typename T>
void LayerNorm(const KernelCall& call) {
  const NormRows<T> all = NormRowsOf<T>(call, /*is_backward=*/false);
  const T* offset = call.num_inputs() == 3 ? call.input_data<T>(2) : nullptr;
  const double epsilon = NormalizationAttributes(call.attributes()).epsilon;
  const NormChunks cut(all.rows, all.columns, 1);
  CpuBackend::Of(call).pool().ForChunks(cut.count, cut.size, [&](int64_t begin, int64_t end) {
    NormLoopsOf<T>(call).layer_norm(all.Part(begin, end), call.input_data<T>(1), offset, epsilon);
  });
}

template <typename T>
void LayerNormGrad(const KernelCall& call) {
  const NormRows<T> all = NormRowsOf<T>(call, /*is_backward=*/true);
  const double epsilon = NormalizationAttributes(call.attributes()).epsilon;
  const NormChunks cut(all.rows, all.columns, kLeastRowsOfLayerGrad);
  const ParameterSums parameters(cut.chunks(), all.columns);
  CpuBackend::Of(call).pool().ForChunks(cut.count, cut.size, [&](int64_t begin, int64_t end) {
    double* sums = parameters.Start(begin / cut.size);
    NormLoopsOf<T>(call).layer_norm_grad(all.Part(begin, end), call.input_data<T>(1), epsilon, sums,
                                         call.num_outputs() == 3 ? sums + all.columns : nullptr);
  });
  parameters.Finish<T>(call);
}

// The passes over rows whose columns each have numbers of their own.
template <typename T>
class ColumnPasses {
 public:
  using MapOf = absl::FunctionRef<NormMap<>(int64_t column, const DeviationSums<>& its_sums,
                                            const Moments& of_its_group)>;

  ColumnPasses(const KernelCall& call, const NormRows<T>& rows)
      : loops_(NormLoopsOf<T>(call)),
        pool_(CpuBackend::Of(call).pool()),
        rows_(rows),
        joined_(Joined(rows)),
        cut_(joined_.rows, joined_.columns,
             std::max(kLeastRowsOfBatch, kColumnPassChunk / joined_.columns)) {}

  // Takes a map for each column.
  void Map(PooledVector<NormMap<>> maps) const {
    RepeatForJoinedRows(maps);
    pool_.ForChunks(cut_.count, cut_.size, [&](int64_t begin, int64_t end) {
      loops_.map_columns(joined_.Part(begin, end), maps.data());
    });
  }

  // Each run of `group_size` columns shares its moments. In those, a column's gradients count
  // `weights[column]` times, unless that array is null.
  void Normalize(int64_t group_size, const T* weights, double epsilon, MapOf map_of) const {
    const int64_t count = rows_.rows * group_size;
    const auto total = [&](const PooledVector<DeviationSums<>>& sums, int64_t first) {
      DeviationSums<> group{};
      for (int64_t j = first; j < first + group_size; ++j) {
        group = group + (weights == nullptr ? sums[j] : sums[j].Weighted(weights[j]));
      }
      return group;
    };
    PooledVector<Frame<>> frames(rows_.columns);
    for (int64_t first = 0; first < rows_.columns; first += group_size) {
      std::fill_n(&frames[first], group_size, FirstFrame(count == 0 ? 0 : rows_.x[first]));
    }
    if constexpr (kNeedsSurvey<T>) {
      const PooledVector<DeviationSums<>> survey = Sum(frames, /*is_survey=*/true);
      for (int64_t first = 0; first < rows_.columns; first += group_size) {
        std::fill_n(&frames[first], group_size,
                    SurveyedFrame(frames[first], total(survey, first), count, epsilon));
      }
    }
    const PooledVector<DeviationSums<>> sums = Sum(frames, /*is_survey=*/false);
    PooledVector<NormMap<>> maps(rows_.columns);
    for (int64_t first = 0; first < rows_.columns; first += group_size) {
      const Moments moments(frames[first], total(sums, first), count, epsilon);
      for (int64_t j = first; j < first + group_size; ++j) maps[j] = map_of(j, sums[j], moments);
    }
    Map(std::move(maps));
  }

 private:
  // Short rows, such as those of three colours, are joined end to end so that they fill vectors.
  static NormRows<T> Joined(NormRows<T> rows) {
    constexpr int64_t kWidestVector = 8;
    constexpr int64_t kLongRow = 64;
    while (rows.columns % kWidestVector != 0 && rows.columns < kLongRow && rows.rows % 2 == 0) {
      rows.rows /= 2;
      rows.columns *= 2;
    }
    return rows;
  }

  template <typename PerColumn>
  void RepeatForJoinedRows(PooledVector<PerColumn>& items) const {
    items.resize(joined_.columns);
    for (int64_t j = rows_.columns; j < joined_.columns; ++j) items[j] = items[j - rows_.columns];
  }

  PooledVector<DeviationSums<>> Sum(PooledVector<Frame<>> frames, bool is_survey) const {
    RepeatForJoinedRows(frames);
    const int64_t count = cut_.chunks() * joined_.columns;
    const Scratch<DeviationSums<>> parts(count);
    pool_.ForChunks(cut_.count, cut_.size, [&](int64_t begin, int64_t end) {
      loops_.sum_columns(joined_.Part(begin, end), frames.data(), is_survey,
                         parts.data() + begin / cut_.size * joined_.columns);
    });
    PooledVector<DeviationSums<>> sums(rows_.columns);
    for (int64_t first = 0; first < count; first += rows_.columns) {
      for (int64_t j = 0; j < rows_.columns; ++j) sums[j] = sums[j] + parts.data()[first + j];
    }
    return sums;
  }

  const NormalizationLoops<T>& loops_;
  ThreadPool& pool_;
  const NormRows<T> rows_, joined_;
  const NormChunks cut_;
};

// Cuts a batch into chunks of whole examples.
NormChunks ChunksOfExamples(const KernelCall& call) {
  const int64_t elements = call.input(0).num_elements();
  const int64_t examples = elements == 0 ? 0 : call.input(0).shape()[0];
  return {examples, elements == 0 ? 1 : elements / examples, 1};
}

// Calls `body(begin, end)` for each chunk. Where chunks are too few to occupy the threads, they go
// one by one, and the threads share the rows of each example. The results are the same either way.
void ForChunksOfExamples(const KernelCall& call, const NormChunks& cut,
                         absl::FunctionRef<void(int64_t, int64_t)> body) {
  ThreadPool& pool = CpuBackend::Of(call).pool();
  if (cut.size > 1 || cut.chunks() >= pool.num_threads()) {
    return pool.ForChunks(cut.count, cut.size, body);
  }
  for (int64_t example = 0; example < cut.count; ++example) body(example, example + 1);
}

template <typename T>
void GroupNorm(const KernelCall& call) {
  const GroupNormAttributes attributes(call.attributes());
  const NormRows<T> all = NormRowsOf<T>(call, /*is_backward=*/false);
  const T* scale = call.input_data<T>(1);
  const T* offset = call.input_data<T>(2);
  const NormChunks cut = ChunksOfExamples(call);
  ForChunksOfExamples(call, cut, [&](int64_t begin, int64_t end) {
    const int64_t rows = all.rows / cut.count;
    for (int64_t example = begin; example < end; ++example) {
      ColumnPasses<T>(call, all.Part(example * rows, (example + 1) * rows))
          .Normalize(all.columns / attributes.groups, nullptr, attributes.epsilon,
                     [&](int64_t j, const DeviationSums<>& /*sums*/, const Moments& moments) {
                       return moments.ForwardMap(scale[j], offset[j]);
                     });
    }
  });
}

template <typename T>
void GroupNormGrad(const KernelCall& call) {
  const GroupNormAttributes attributes(call.attributes());
  const NormRows<T> all = NormRowsOf<T>(call, /*is_backward=*/true);
  const T* scale = call.input_data<T>(1);
  const NormChunks cut = ChunksOfExamples(call);
  const ParameterSums parameters(cut.chunks(), all.columns);
  ForChunksOfExamples(call, cut, [&](int64_t begin, int64_t end) {
    const int64_t rows = all.rows / cut.count;
    double* dscale = parameters.Start(begin / cut.size);
    double* doffset = dscale + all.columns;
    for (int64_t example = begin; example < end; ++example) {
      ColumnPasses<T>(call, all.Part(example * rows, (example + 1) * rows))
          .Normalize(all.columns / attributes.groups, scale, attributes.epsilon,
                     [&](int64_t j, const DeviationSums<>& sums, const Moments& moments) {
                       dscale[j] += moments.Correlation(sums);
                       doffset[j] += sums.gradient;
                       return moments.BackwardMap(/*scale=*/1, /*weight=*/scale[j]);
                     });
    }
  });
  parameters.Finish<T>(call);
}

template <typename T>
void BatchNorm(const KernelCall& call) {
  ColumnPasses<T>(call, NormRowsOf<T>(call, /*is_backward=*/false))
      .Normalize(1, nullptr, NormalizationAttributes(call.attributes()).epsilon,
                 [&](int64_t j, const DeviationSums<>& /*sums*/, const Moments& moments) {
                   call.output_data<T>(1)[j] = static_cast<T>(moments.mean());
                   call.output_data<T>(2)[j] = static_cast<T>(moments.variance());
                   return moments.ForwardMap(call.input_data<T>(1)[j], call.input_data<T>(2)[j]);
                 });
}

template <typename T>
void BatchNormGrad(const KernelCall& call) {
  const NormRows<T> all = NormRowsOf<T>(call, /*is_backward=*/true);
  ColumnPasses<T>(call, all).Normalize(
      1, nullptr, NormalizationAttributes(call.attributes()).epsilon,
      [&](int64_t j, const DeviationSums<>& sums, const Moments& moments) {
        call.output_data<T>(1)[j] = static_cast<T>(all.rows == 0 ? 0 : moments.Correlation());
        call.output_data<T>(2)[j] = static_cast<T>(sums.gradient);
        return moments.BackwardMap(call.input_data<T>(1)[j]);
      });
}

template <typename T>
void BatchNormInference(const KernelCall& call) {
  const NormRows<T> all = NormRowsOf<T>(call, /*is_backward=*/false);
  const double epsilon = NormalizationAttributes(call.attributes()).epsilon;
  PooledVector<NormMap<>> maps(all.columns);
  for (int64_t j = 0; j < all.columns; ++j) {
    maps[j] = InferenceMap(call.input_data<T>(1)[j], call.input_data<T>(2)[j],
                           call.input_data<T>(3)[j], call.input_data<T>(4)[j], epsilon);
  }
  ColumnPasses<T>(call, all).Map(std::move(maps));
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
  kernels.Add("RmsNorm", NormKernel<LayerNorm<float>, LayerNorm<double>>, kOverX);
  kernels.Add("RmsNormGrad", NormKernel<LayerNormGrad<float>, LayerNormGrad<double>>, kOverDy);
  kernels.Add("GroupNorm", NormKernel<GroupNorm<float>, GroupNorm<double>>, kOverX);
  kernels.Add("GroupNormGrad", NormKernel<GroupNormGrad<float>, GroupNormGrad<double>>, kOverDy);
  kernels.Add("BatchNorm", NormKernel<BatchNorm<float>, BatchNorm<double>>, kOverX);
  kernels.Add("BatchNormGrad", NormKernel<BatchNormGrad<float>, BatchNormGrad<double>>, kOverDy);
  kernels.Add("BatchNormInference",
              NormKernel<BatchNormInference<float>, BatchNormInference<double>>, kOverX);
}

}  // namespace backtape::internal
