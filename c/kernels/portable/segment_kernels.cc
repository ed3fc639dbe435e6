// The segment ops, as scans over rows that are grouped by id.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/map.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/scan.h"
#include "c/kernels/portable/scan_folds.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/segment_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A sum of doubles can overflow where their mean fits, so a scaled one is kept beside it.
struct DoubleMeanScan {
  struct State {
    double sum, scaled;
  };

  static constexpr bool kTotalsInPairs = true;

  const double* input;
  double* output;

  BACKTAPE_HOST_DEVICE static State Identity() { return {0, 0}; }
  BACKTAPE_HOST_DEVICE State Load(int64_t offset) const {
    return {input[offset], ScaledSumReducer::Map(input[offset])};
  }
  BACKTAPE_HOST_DEVICE static State Combine(State earlier, State later) {
    return {earlier.sum + later.sum, earlier.scaled + later.scaled};
  }
  BACKTAPE_HOST_DEVICE static State Average(State total, double rows) {
    const bool fits = math::Abs(total.sum) <= math::kHighest<double>;
    return {fits ? total.sum / rows : total.scaled / ScaledSumReducer::Map(rows), 0};
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, State state) const { output[offset] = state.sum; }
};

template <typename T>
struct ExtremeScan {
  using State = T;

  const T* input;
  T* output;
  Orientation<T> orient;

  BACKTAPE_HOST_DEVICE static T Identity() { return MaxReducer<T>::Identity(); }
  BACKTAPE_HOST_DEVICE T Load(int64_t offset) const { return orient(input[offset]); }
  BACKTAPE_HOST_DEVICE static T Combine(T earlier, T later) {
    return MaxReducer<T>::Combine(earlier, later);
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, T state) const { output[offset] = orient(state); }
};

// Reads ids that may be in any order. A negative one drops its row, and so does a bad one, which is
// reported.
struct UnsortedIds {
  IndexInput ids;
  ValueCheck check;

  BACKTAPE_HOST_DEVICE int64_t dropped() const { return check.input.size; }
  BACKTAPE_HOST_DEVICE int64_t operator[](int64_t row) const {
    const int64_t id = ids[row];
    return id >= 0 && check.Accepts(row, id) ? id : dropped();
  }
};

struct SegmentKeyBody {
  UnsortedIds ids;
  uint64_t* keys;

  BACKTAPE_HOST_DEVICE void operator()(int64_t row) const {
    keys[row] = static_cast<uint64_t>(ids[row]);
  }
};

enum class IdOrder : uint8_t { kSorted, kUnsorted };

// The shape rule has checked sorted ids.
Segments ReadSortedSegments(const DeviceCall& call, size_t input) {
  const int64_t count = call.output(0).shape()[0];
  return call.input(input).dtype() == DType::kInt32
             ? Segments{.narrow_ids = call.input_data<int32_t>(input), .count = count}
             : Segments{.wide_ids = call.input_data<int64_t>(input), .count = count};
}

Segments SortIntoSegments(DeviceCall& call, size_t input, int64_t count) {
  const int64_t rows = call.input(input).num_elements();
  auto* keys = call.Temporary<uint64_t>(rows);
  auto* sorted_keys = call.Temporary<uint64_t>(rows);
  auto* sorted_rows = call.Temporary<int64_t>(rows);
  ForEach(call, rows,
          SegmentKeyBody{{IndexInput(call, input), call.CheckIndices(input, count)}, keys});
  const auto key_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count) | 1));
  SortKeys(call, keys, rows, key_bits, sorted_keys, sorted_rows);
  return {.wide_ids = reinterpret_cast<int64_t*>(sorted_keys), .rows = sorted_rows, .count = count};
}

// The ids are the last input.
ScanPlan PlanSegments(DeviceCall& call, IdOrder order, ScanResult result) {
  const size_t input = call.num_inputs() - 1;
  const AbstractTensorHandle& ids = call.input(input);
  ScanPlan plan = {
      .shape = {1, ids.num_elements(), NumElements(Sizes(call.input(0).shape(), ids.rank()))},
      .result = result};
  if (order == IdOrder::kSorted) {
    plan.segments = ReadSortedSegments(call, input);
  } else if (result == ScanResult::kExclusive) {
    const SegmentScanAttributes attributes(call.attributes());
    plan.reverse = attributes.reverse;
    plan.segments = SortIntoSegments(call, input, attributes.num_segments);
  } else {
    const UnsortedSegmentAttributes attributes(call.attributes());
    plan.segments = SortIntoSegments(call, input, attributes.num_segments);
  }
  return plan;
}

template <template <typename> typename Reducer, IdOrder kOrder,
          ScanResult kResult = ScanResult::kTotals>
void SegmentKernel(DeviceCall& call) {
  ScanBy<Reducer>(call, PlanSegments(call, kOrder, kResult));
}

void SegmentMeanKernel(DeviceCall& call) {
  ScanPlan plan = PlanSegments(call, IdOrder::kSorted, ScanResult::kAverages);
  const DType dtype = call.input(0).dtype();
  if (PartDType(dtype) != DType::kFloat64) return ScanBy<SumReducer>(call, plan);
  // Complex numbers are averaged part by part.
  plan.shape.inner *= PartsPerElement(dtype);
  double* output = call.output_data<double>(0);
  ForEach(call, call.output(0).num_elements() * PartsPerElement(dtype),
          FillBody<double>{output, 0});
  RunScan(call, plan, DoubleMeanScan{call.input_data<double>(0), output});
}

template <Extreme kExtreme, IdOrder kOrder>
void SegmentExtremeKernel(DeviceCall& call) {
  const ScanPlan plan = PlanSegments(call, kOrder, ScanResult::kTotals);
  Dispatch(RealTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const Orientation<T> orient = Orientation<T>::Toward(kExtreme);
    FillGaps(call, plan, kOrder == IdOrder::kSorted ? T{0} : orient(math::kLowest<T>));
    RunScan(call, plan, ExtremeScan<T>{call.input_data<T>(0), call.output_data<T>(0), orient});
  });
}

void SegmentRecurrenceKernel(DeviceCall& call) {
  ScanRecurrence(call, PlanSegments(call, IdOrder::kUnsorted, ScanResult::kExclusive));
}

// Runs over [rows, strips].
template <typename Word>
struct SpreadBody {
  const Word* values;
  Word* output;
  UnsortedIds ids;
  int64_t inner;
  Divisor strips;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const Divisor::Result at = strips.Divide(task);
    const int64_t id = ids[at.quotient];
    const int64_t begin = at.remainder * kStripColumns;
    const int64_t end = inner - begin < kStripColumns ? inner : begin + kStripColumns;
    Word* const row = output + at.quotient * inner;
    if (id != ids.dropped()) {
      return CopyRun<Word>::Move(values + id * inner + begin, 1, row + begin, 1, end - begin);
    }
    for (int64_t j = begin; j < end; ++j) row[j] = Word{};
  }
};

void SegmentSpreadKernel(DeviceCall& call) {
  const AbstractTensorHandle& values = call.input(0);
  const UnsortedIds ids = {IndexInput(call, 1), call.CheckIndices(1, values.shape()[0])};
  const size_t row_bytes = NumElements(Sizes(values.shape(), 1)) * DTypeSize(values.dtype());
  const size_t word_size =
      WidestWord(row_bytes, call.input_data<void>(0), call.output_data<void>(0));
  const auto inner = static_cast<int64_t>(row_bytes / word_size);
  // Empty rows still have their ids checked.
  const int64_t strips = std::max<int64_t>(1, CeilDivide(inner, kStripColumns));
  DispatchWord(word_size, [&]<typename Word>() {
    ForEach(call, call.input(1).num_elements() * strips,
            SpreadBody<Word>{call.input_data<Word>(0), call.output_data<Word>(0), ids, inner,
                             Divisor(strips)},
            inner / strips);
  });
}

// Numbers the distinct keys of sorted indices, in passes over blocks of them.
struct KeyNumbering {
  static constexpr int64_t kBlock = 256;

  BACKTAPE_HOST_DEVICE int64_t End(int64_t block) const {
    return block + 1 < num_blocks ? (block + 1) * kBlock : sorted.count;
  }

  IndexGroups sorted;
  int64_t num_blocks;
  // At first, how many keys start in each block. Then, how many start before it, and last the
  // total.
  int64_t* starts;
  int64_t* distinct;
};

struct CountKeysBody : KeyNumbering {
  BACKTAPE_HOST_DEVICE void operator()(int64_t block) const {
    int64_t count = 0;
    for (int64_t i = block * kBlock; i < End(block); ++i) count += sorted.Starts(i) ? 1 : 0;
    starts[block] = count;
  }
};

struct CountEarlierKeysBody : KeyNumbering {
  BACKTAPE_HOST_DEVICE void operator()(int64_t /*task*/) const {
    int64_t total = 0;
    for (int64_t block = 0; block < num_blocks; ++block) {
      const int64_t count = starts[block];
      starts[block] = total;
      total += count;
    }
    starts[num_blocks] = total;
  }
};

struct NumberKeysBody : KeyNumbering {
  int64_t* positions;

  BACKTAPE_HOST_DEVICE void operator()(int64_t block) const {
    int64_t number = starts[block] - 1;
    for (int64_t i = block * kBlock; i < End(block); ++i) {
      if (sorted.Starts(i)) distinct[++number] = static_cast<int64_t>(sorted.keys[i]);
      positions[sorted.positions[i]] = sorted.keys[i] != sorted.no_key ? number : 0;
    }
  }
};

// A bad index has been reported, but still must not lead a later kernel out of range.
struct PadKeysBody : KeyNumbering {
  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t total = starts[num_blocks];
    if (i >= total) distinct[i] = total > 0 ? distinct[total - 1] : 0;
  }
};

#ifndef BACKTAPE_GPU_BUILD
// Where the indices are many for their range, the CPU marks those that occur instead of sorting.
struct MarkIndicesBody {
  static constexpr int64_t kMaxRangePerIndex = 4;

  IndexInput indices;
  ValueCheck check;
  int64_t count;
  // For each index in the range: at first whether it occurs, and then its position.
  int64_t* numbers;
  int64_t* distinct;
  int64_t* positions;

  void operator()(int64_t /*task*/) const {
    const int64_t size = check.input.size;
    std::fill_n(numbers, size, 0);
    for (int64_t i = 0; i < count; ++i) {
      if (!check.Accepts(i, indices[i])) return;
      numbers[indices[i]] = 1;
    }
    int64_t total = 0;
    for (int64_t index = 0; index < size; ++index) {
      if (numbers[index] == 0) continue;
      distinct[total] = index;
      numbers[index] = total++;
    }
    std::fill(distinct + total, distinct + std::min(size, count), distinct[total - 1]);
    for (int64_t i = 0; i < count; ++i) positions[i] = numbers[indices[i]];
  }
};
#endif

void DistinctIndicesKernel(DeviceCall& call) {
  const int64_t count = call.input(0).num_elements();
  if (count == 0) return;
  const int64_t size = DistinctIndicesAttributes(call.attributes()).size;
#ifndef BACKTAPE_GPU_BUILD
  if (size / MarkIndicesBody::kMaxRangePerIndex <= count) {
    return ForEach(call, 1,
                   MarkIndicesBody{IndexInput(call, 0), call.CheckIndices(0, size), count,
                                   call.Temporary<int64_t>(size), call.output_data<int64_t>(0),
                                   call.output_data<int64_t>(1)});
  }
#endif
  const int64_t num_blocks = CeilDivide(count, KeyNumbering::kBlock);
  const KeyNumbering numbering = {GroupIndices(call, 0, size, count), num_blocks,
                                  call.Temporary<int64_t>(num_blocks + 1),
                                  call.output_data<int64_t>(0)};
  ForEach(call, num_blocks, CountKeysBody{numbering}, KeyNumbering::kBlock);
  ForEach(call, 1, CountEarlierKeysBody{numbering});
  ForEach(call, num_blocks, NumberKeysBody{numbering, call.output_data<int64_t>(1)},
          KeyNumbering::kBlock);
  ForEach(call, call.output(0).num_elements(), PadKeysBody{numbering});
}

}  // namespace

void AddSegmentKernels(PortableKernelSet& kernels) {
  constexpr IdOrder kSorted = IdOrder::kSorted;
  constexpr IdOrder kUnsorted = IdOrder::kUnsorted;
  kernels.Add("SegmentSum", SegmentKernel<SumReducer, kSorted>);
  kernels.Add("SegmentMean", SegmentMeanKernel);
  kernels.Add("SegmentMin", SegmentExtremeKernel<Extreme::kMinimum, kSorted>);
  kernels.Add("SegmentMax", SegmentExtremeKernel<Extreme::kMaximum, kSorted>);
  kernels.Add("SegmentProd", SegmentKernel<RunningProdReducer, kSorted>);
  kernels.Add("UnsortedSegmentSum", SegmentKernel<SumReducer, kUnsorted>);
  kernels.Add("UnsortedSegmentMin", SegmentExtremeKernel<Extreme::kMinimum, kUnsorted>);
  kernels.Add("UnsortedSegmentMax", SegmentExtremeKernel<Extreme::kMaximum, kUnsorted>);
  kernels.Add("UnsortedSegmentProd", SegmentKernel<RunningProdReducer, kUnsorted>);
  kernels.Add("SegmentPrefixProd",
              SegmentKernel<RunningProdReducer, kUnsorted, ScanResult::kExclusive>);
  kernels.Add("SegmentRecurrence", SegmentRecurrenceKernel);
  kernels.Add("SegmentSpread", SegmentSpreadKernel);
  kernels.Add("DistinctIndices", DistinctIndicesKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
