// Layer and RMS normalisation give each row a team. Batch normalisation reduces the columns, which
// leaves a map for each, and then maps every element. Group normalisation does that for each
// example, with a team for each group in between.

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

// A call as rows of the size of `scale`. `offset` is null in a backward op and in RMS
// normalisation, and `dy` is null in a forward op.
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
NormOperands<T> OperandsOf(const DeviceCall& call, bool is_backward, double epsilon) {
  const int64_t columns = call.input(1).num_elements();
  const T* third = call.num_inputs() > 2 ? call.input_data<T>(2) : nullptr;
  return {columns == 0 ? 0 : call.input(0).num_elements() / columns,
          columns,
          epsilon,
          call.input_data<T>(0),
          call.input_data<T>(1),
          is_backward ? nullptr : third,
          is_backward ? third : nullptr,
          call.output_data<T>(0),
          {call.num_outputs() > 1 ? call.output_data<T>(1) : nullptr,
           call.num_outputs() > 2 ? call.output_data<T>(2) : nullptr}};
}

template <typename T>
NormOperands<T> OperandsOf(const DeviceCall& call, bool is_backward) {
  return OperandsOf<T>(call, is_backward, NormalizationAttributes(call.attributes()).epsilon);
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
  bool is_centered;

  template <bool kIsSurvey, typename Team>
  BACKTAPE_HOST_DEVICE DeviationSums<> Sum(const Team& team, int64_t first, Frame<> frame) const {
    DeviationSums<> sums{};
    for (int64_t j = team.rank(); j < op.columns; j += team.size()) {
      const double d = frame.Deviation(op.x[first + j]);
      sums.Add<kIsSurvey>(d);
      if (!kIsSurvey && row_maps != nullptr) sums.AddGradient(d, Gradient(first, j));
    }
    return team.Reduce(is_centered ? sums : sums.Uncentered(), AddSums{});
  }

  BACKTAPE_HOST_DEVICE double Gradient(int64_t first, int64_t j) const {
    return static_cast<double>(op.dy[first + j]) * op.scale[j];
  }

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    const int64_t first = row * op.columns;
    Frame<> frame = FirstFrame(is_centered ? op.x[first] : T{0});
    if constexpr (kNeedsSurvey<T>) {
      frame = SurveyedFrame(frame, Sum<true>(team, first, frame), op.columns, op.epsilon);
    }
    const Moments moments(frame, Sum<false>(team, first, frame), op.columns, op.epsilon);
    const bool is_backward = row_maps != nullptr;
    if (is_backward && team.rank() == 0) row_maps[row] = moments.ForwardMap();
    const NormMap<> map = is_backward ? moments.BackwardMap() : moments.ForwardMap();
    for (int64_t j = team.rank(); j < op.columns; j += team.size()) {
      const double x = op.x[first + j];
      const double offset = op.offset == nullptr ? 0 : op.offset[j];
      op.result[first + j] = static_cast<T>(is_backward ? map.Backward(x, Gradient(first, j))
                                                        : map.Line(x) * op.scale[j] + offset);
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
    if (op.per_column[1] != nullptr) op.per_column[1][column] = static_cast<T>(sums.gradient);
  }
};

template <bool kIsBackward, bool kIsCentered>
void LayerNormKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const NormOperands<T> op = OperandsOf<T>(call, kIsBackward);
    if (op.columns == 0) return;
    NormMap<>* row_maps = kIsBackward ? call.Temporary<NormMap<>>(op.rows) : nullptr;
    ForEachRow(call, op.rows, op.columns, LayerNormBody<T>{op, row_maps, kIsCentered});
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
  // The rows come in sets of `set_rows`, each with `bands` bands and with maps of its own.
  Divisor columns, bands;
  int64_t set_rows;
  int band_rows;
  const NormMap<>* maps;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [rest, column] = columns.Divide(i);
    const auto [set, band] = bands.Divide(rest);
    const NormMap<> map = maps[set * op.columns + column];
    const int64_t top = set * set_rows + band * band_rows;
    const int rows = LanesAt(band * band_rows, set_rows, band_rows);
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

// `maps` is [sets, columns], for as many equal runs of the rows.
template <typename T>
void MapColumns(DeviceCall& call, const NormOperands<T>& op, const NormMap<>* maps,
                int64_t sets = 1) {
  using Body = MapColumnsBody<T>;
  // Bands grow only while the threads are still enough to fill a GPU.
  constexpr int64_t kAmpleThreads = int64_t{1} << 18;
  constexpr int64_t kMostBatches = 8;
  const int64_t batches =
      std::clamp<int64_t>(op.rows * op.columns / (Body::kBatch * kAmpleThreads), 1, kMostBatches);
  const auto band_rows = static_cast<int>(batches * Body::kBatch);
  const int64_t bands = CeilDivide(op.rows / sets, band_rows);
  ForEach(call, sets * bands * op.columns,
          Body{op, Divisor(op.columns), Divisor(bands), op.rows / sets, band_rows, maps});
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

// What the passes of a group normalisation share.
template <typename T>
struct GroupPasses {
  NormOperands<T> op;
  Divisor example_size, groups, group_size;
  // Per group of each example.
  Frame<>* frames;
  // Per column of each example.
  DeviationSums<>* sums;
  NormMap<>* maps;
  bool is_survey;
};

// Per group of each example.
template <typename T>
struct FirstFrameBody {
  GroupPasses<T> all;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [example, group] = all.groups.Divide(i);
    all.frames[i] =
        FirstFrame(all.op.x[example * all.example_size.value() + group * all.group_size.value()]);
  }
};

// Sums each column of each example.
template <typename T>
struct ExampleFold : SumsFold {
  GroupPasses<T> all;

  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t row) const {
    const auto [example, column] = all.example_size.Divide(offset - row * all.op.columns);
    const int64_t group = example * all.groups.value() + all.group_size.Divide(column).quotient;
    const double d = all.frames[group].Deviation(all.op.x[offset]);
    Accumulator sums{};
    if (all.is_survey) {
      sums.template Add<true>(d);
    } else {
      sums.template Add<false>(d);
      if (all.op.dy != nullptr) sums.AddGradient(d, all.op.dy[offset]);
    }
    return sums;
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t i, Accumulator sums) const { all.sums[i] = sums; }
};

// Adds up a group's columns. That gives its frame after the survey, and else its columns' maps. In
// a backward op, a column's `product` then becomes its share of the scale's gradient.
template <typename T>
struct GroupBody {
  GroupPasses<T> all;
  // The elements of a group.
  int64_t count;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t group) const {
    const NormOperands<T>& op = all.op;
    const int64_t size = all.group_size.value();
    const int64_t first_column = all.groups.Divide(group).remainder * size;
    const Frame<> frame = all.frames[group];
    DeviationSums<>* sums = all.sums + group * size;
    DeviationSums<> total{};
    for (int64_t j = team.rank(); j < size; j += team.size()) {
      total = total + sums[j].Weighted(op.scale[first_column + j]);
    }
    total = team.Reduce(total, AddSums{});
    if (all.is_survey) {
      if (team.rank() == 0) all.frames[group] = SurveyedFrame(frame, total, count, op.epsilon);
      return;
    }
    const Moments moments(frame, total, count, op.epsilon);
    for (int64_t j = team.rank(); j < size; j += team.size()) {
      const double scale = op.scale[first_column + j];
      if (op.dy == nullptr) {
        all.maps[group * size + j] = moments.ForwardMap(scale, op.offset[first_column + j]);
      } else {
        all.maps[group * size + j] = moments.BackwardMap(/*scale=*/1, /*weight=*/scale);
        sums[j].product = moments.Correlation(sums[j]);
      }
    }
  }
};

// Adds up the examples' shares of the gradients of the scale and the offset.
template <typename T>
struct GroupParameterFold : SumsFold {
  const DeviationSums<>* shares;
  T* dscale;
  T* doffset;

  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t /*example*/) const {
    return shares[offset];
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t column, Accumulator sums) const {
    dscale[column] = static_cast<T>(sums.product);
    doffset[column] = static_cast<T>(sums.gradient);
  }
};

template <bool kIsBackward>
void GroupNormKernel(DeviceCall& call) {
  const GroupNormAttributes attributes(call.attributes());
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const NormOperands<T> op = OperandsOf<T>(call, kIsBackward, attributes.epsilon);
    if (op.columns == 0) return;
    const int64_t examples = op.rows == 0 ? 0 : call.input(0).shape()[0];
    auto* sums = call.Temporary<DeviationSums<>>(examples * op.columns);
    if (examples > 0) {
      const int64_t rows = op.rows / examples;
      const int64_t groups = examples * attributes.groups;
      const int64_t size = op.columns / attributes.groups;
      GroupPasses<T> all = {op,
                            Divisor(rows * op.columns),
                            Divisor(attributes.groups),
                            Divisor(size),
                            call.Temporary<Frame<>>(groups),
                            sums,
                            call.Temporary<NormMap<>>(examples * op.columns),
                            false};
      ForEach(call, groups, FirstFrameBody<T>{all});
      for (const bool is_survey : {true, false}) {
        if (is_survey && !kNeedsSurvey<T>) continue;
        all.is_survey = is_survey;
        ReduceAxis(call, {examples, rows, op.columns}, ExampleFold<T>{{}, all});
        ForEachRow(call, groups, size, GroupBody<T>{all, rows * size});
      }
      MapColumns(call, op, all.maps, examples);
    }
    if (kIsBackward) {
      ReduceAxis(call, {1, examples, op.columns},
                 GroupParameterFold<T>{{}, sums, op.per_column[0], op.per_column[1]});
    }
  });
}

}  // namespace

void AddNormalizationGpuKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kOverX = {.may_overwrite = InputBit(0)};
  constexpr PortableOptions kOverDy = {.may_overwrite = InputBit(2)};
  kernels.Add("LayerNorm", LayerNormKernel</*kIsBackward=*/false, /*kIsCentered=*/true>, kOverX);
  kernels.Add("LayerNormGrad", LayerNormKernel</*kIsBackward=*/true, /*kIsCentered=*/true>);
  kernels.Add("RmsNorm", LayerNormKernel</*kIsBackward=*/false, /*kIsCentered=*/false>, kOverX);
  kernels.Add("RmsNormGrad", LayerNormKernel</*kIsBackward=*/true, /*kIsCentered=*/false>);
  kernels.Add("GroupNorm", GroupNormKernel</*kIsBackward=*/false>, kOverX);
  kernels.Add("GroupNormGrad", GroupNormKernel</*kIsBackward=*/true>, kOverDy);
  kernels.Add("BatchNorm", BatchNormKernel</*kIsBackward=*/false>, kOverX);
  kernels.Add("BatchNormGrad", BatchNormKernel</*kIsBackward=*/true>, kOverDy);
  kernels.Add("BatchNormInference", BatchNormInferenceKernel, kOverX);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
