// Layer normalisation gives each row a team. Batch normalisation reduces the columns, which leaves
// a map for each, and then maps every element.

#include <algorithm>
#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/moments.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/reduce.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/normalization_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A call as rows of the size of `scale`. `offset` is null in a backward op, and `dy` in the others.
template <typename T>
struct NormOperands {
  int64_t rows, columns;
  double epsilon;
  const T* x;
  const T* scale;
  const T* offset;
  const T* dy;
  T* result;
  // The second and third outputs, which have an element per column, if there are such.
  T* per_column[2];
};

template <typename T>
NormOperands<T> OperandsOf(const DeviceCall& call, bool is_backward) {
  const int64_t columns = call.input(1).num_elements();
  const T* third = call.input_data<T>(2);
  const bool has_more = call.num_outputs() == 3;
  return {
      columns == 0 ? 0 : call.input(0).num_elements() / columns,
      columns,
      NormalizationAttributes(call.attributes()).epsilon,
      call.input_data<T>(0),
      call.input_data<T>(1),
      is_backward ? nullptr : third,
      is_backward ? third : nullptr,
      call.output_data<T>(0),
      {has_more ? call.output_data<T>(1) : nullptr, has_more ? call.output_data<T>(2) : nullptr}};
}

struct AddSums {
  BACKTAPE_HOST_DEVICE DeviationSums<> operator()(DeviationSums<> a, DeviationSums<> b) const {
    return a + b;
  }
};

// What the folds over columns have in common.
struct SumsFold {
  using Accumulator = DeviationSums<>;

  BACKTAPE_HOST_DEVICE static Accumulator Identity() { return {}; }
  BACKTAPE_HOST_DEVICE static Accumulator Combine(Accumulator a, Accumulator b) { return a + b; }
};

template <typename T>
struct LayerNormBody {
  NormOperands<T> op;
  // In the backward op, gets each row's forward map.
  NormMap<>* row_maps;

  template <bool kIsSurvey, typename Team>
  BACKTAPE_HOST_DEVICE DeviationSums<> Sum(const Team& team, int64_t first, Frame<> frame) const {
    DeviationSums<> sums{};
    for (int64_t j = team.rank(); j < op.columns; j += team.size()) {
      const double d = frame.Deviation(op.x[first + j]);
      sums.Add<kIsSurvey>(d);
      if (!kIsSurvey && row_maps != nullptr) sums.AddGradient(d, Gradient(first, j));
    }
    return team.Reduce(sums, AddSums{});
  }

  BACKTAPE_HOST_DEVICE double Gradient(int64_t first, int64_t j) const {
    return static_cast<double>(op.dy[first + j]) * op.scale[j];
  }

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    const int64_t first = row * op.columns;
    Frame<> frame = FirstFrame(op.x[first]);
    if constexpr (kNeedsSurvey<T>) {
      frame = SurveyedFrame(frame, Sum<true>(team, first, frame), op.columns, op.epsilon);
    }
    const Moments moments(frame, Sum<false>(team, first, frame), op.columns, op.epsilon);
    const bool is_backward = row_maps != nullptr;
    if (is_backward && team.rank() == 0) row_maps[row] = moments.ForwardMap();
    const NormMap<> map = is_backward ? moments.BackwardMap() : moments.ForwardMap();
    for (int64_t j = team.rank(); j < op.columns; j += team.size()) {
      const double x = op.x[first + j];
      op.result[first + j] = static_cast<T>(is_backward ? map.Backward(x, Gradient(first, j))
                                                        : map.Line(x) * op.scale[j] + op.offset[j]);
    }
  }
};

// The gradients of a layer's scale and offset.
template <typename T>
struct LayerParameterFold : SumsFold {
  NormOperands<T> op;
  const NormMap<>* row_maps;

  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t row) const {
    Accumulator sums{};
    sums.AddGradient(row_maps[row].Line(op.x[offset]), op.dy[offset]);
    return sums;
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t column, Accumulator sums) const {
    op.per_column[0][column] = static_cast<T>(sums.product);
    op.per_column[1][column] = static_cast<T>(sums.gradient);
  }
};

template <bool kIsBackward>
void LayerNormKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const NormOperands<T> op = OperandsOf<T>(call, kIsBackward);
    if (op.columns == 0) return;
    NormMap<>* row_maps = kIsBackward ? call.Temporary<NormMap<>>(op.rows) : nullptr;
    ForEachRow(call, op.rows, op.columns, LayerNormBody<T>{op, row_maps});
    if (kIsBackward) {
      ReduceAxis(call, {1, op.rows, op.columns}, LayerParameterFold<T>{{}, op, row_maps});
    }
  });
}

// The survey leaves each column's frame in `surveyed`, and the other pass its map in `maps`.
template <typename T, bool kIsSurvey>
struct BatchFold : SumsFold {
  NormOperands<T> op;
  bool is_backward;
  Frame<>* surveyed;
  NormMap<>* maps;

  BACKTAPE_HOST_DEVICE Frame<> FrameOf(int64_t column) const {
    if (kNeedsSurvey<T> && !kIsSurvey) return surveyed[column];
    return FirstFrame(op.rows == 0 ? T{0} : op.x[column]);
  }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t row) const {
    const double d = FrameOf(offset - row * op.columns).Deviation(op.x[offset]);
    Accumulator sums{};
    sums.template Add<kIsSurvey>(d);
    if (!kIsSurvey && is_backward) sums.AddGradient(d, op.dy[offset]);
    return sums;
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t j, Accumulator sums) const {
    if constexpr (kIsSurvey) {
      surveyed[j] = SurveyedFrame(FrameOf(j), sums, op.rows, op.epsilon);
    } else if (const Moments moments(FrameOf(j), sums, op.rows, op.epsilon); is_backward) {
      op.per_column[0][j] = static_cast<T>(op.rows == 0 ? 0 : moments.Correlation());
      op.per_column[1][j] = static_cast<T>(sums.gradient);
      maps[j] = moments.BackwardMap(op.scale[j]);
    } else {
      op.per_column[0][j] = static_cast<T>(moments.mean());
      op.per_column[1][j] = static_cast<T>(moments.variance());
      maps[j] = moments.ForwardMap(op.scale[j], op.offset[j]);
    }
  }
};

// A thread takes a band of rows of one column, since a map is twelve times the size of a float.
template <typename T>
struct MapColumnsBody {
  // The rows whose loads are in flight at once.
  static constexpr int kBatch = 8;

  NormOperands<T> op;
  Divisor columns;
  int band_rows;
  const NormMap<>* maps;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [band, column] = columns.Divide(i);
    const NormMap<> map = maps[column];
    const int64_t top = band * band_rows;
    const int rows = LanesAt(top, op.rows, band_rows);
    for (int row = 0; row < rows; row += kBatch) {
      MapBatch(map, (top + row) * op.columns + column, rows - row);
    }
  }

  BACKTAPE_HOST_DEVICE void MapBatch(const NormMap<>& map, int64_t first, int rows) const {
    // The result may overwrite an input, so the loads overlap only if they all come first.
    T x[kBatch] = {};
    T dy[kBatch] = {};
    for (int k = 0; k < kBatch; ++k) {
      if (k < rows) x[k] = op.x[first + k * op.columns];
      if (k < rows && op.dy != nullptr) dy[k] = op.dy[first + k * op.columns];
    }
    for (int k = 0; k < kBatch; ++k) {
      const double y = op.dy == nullptr ? map.Forward(x[k]) : map.Backward(x[k], dy[k]);
      if (k < rows) op.result[first + k * op.columns] = static_cast<T>(y);
    }
  }
};

template <typename T>
void MapColumns(DeviceCall& call, const NormOperands<T>& op, const NormMap<>* maps) {
  using Body = MapColumnsBody<T>;
  // Bands grow only while the threads are still enough to fill a GPU.
  constexpr int64_t kAmpleThreads = int64_t{1} << 18;
  constexpr int64_t kMostBatches = 8;
  const int64_t batches =
      std::clamp<int64_t>(op.rows * op.columns / (Body::kBatch * kAmpleThreads), 1, kMostBatches);
  const auto band_rows = static_cast<int>(batches * Body::kBatch);
  ForEach(call, CeilDivide(op.rows, band_rows) * op.columns,
          Body{op, Divisor(op.columns), band_rows, maps});
}

template <bool kIsBackward>
void BatchNormKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const NormOperands<T> op = OperandsOf<T>(call, kIsBackward);
    if (op.columns == 0) return;
    const ReductionPass pass = {1, op.rows, op.columns};
    Frame<>* surveyed = nullptr;
    if constexpr (kNeedsSurvey<T>) {
      surveyed = call.Temporary<Frame<>>(op.columns);
      ReduceAxis(call, pass, BatchFold<T, true>{{}, op, kIsBackward, surveyed, nullptr});
    }
    NormMap<>* maps = call.Temporary<NormMap<>>(op.columns);
    ReduceAxis(call, pass, BatchFold<T, false>{{}, op, kIsBackward, surveyed, maps});
    MapColumns(call, op, maps);
  });
}

template <typename T>
struct InferenceMapBody {
  NormOperands<T> op;
  const T* mean;
  const T* variance;
  NormMap<>* maps;

  BACKTAPE_HOST_DEVICE void operator()(int64_t j) const {
    maps[j] = InferenceMap(op.scale[j], op.offset[j], mean[j], variance[j], op.epsilon);
  }
};

void BatchNormInferenceKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const NormOperands<T> op = OperandsOf<T>(call, /*is_backward=*/false);
    NormMap<>* maps = call.Temporary<NormMap<>>(op.columns);
    ForEach(call, op.columns,
            InferenceMapBody<T>{op, call.input_data<T>(3), call.input_data<T>(4), maps});
    MapColumns(call, op, maps);
  });
}

}  // namespace

void AddNormalizationGpuKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kOverX = {.may_overwrite = InputBit(0)};
  kernels.Add("LayerNorm", LayerNormKernel</*kIsBackward=*/false>, kOverX);
  kernels.Add("LayerNormGrad", LayerNormKernel</*kIsBackward=*/true>);
  kernels.Add("BatchNorm", BatchNormKernel</*kIsBackward=*/false>, kOverX);
  kernels.Add("BatchNormGrad", BatchNormKernel</*kIsBackward=*/true>,
              {.may_overwrite = InputBit(2)});
  kernels.Add("BatchNormInference", BatchNormInferenceKernel, kOverX);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
