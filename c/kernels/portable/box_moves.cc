#include "c/kernels/portable/box_moves.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/plans/box.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/words.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// One of the two innermost axes, cut into spans.
struct CutAxis {
  CutAxis(const MovePlan::Axis& whole, int64_t longest)
      : axis(whole), span(std::min(whole.size, longest)), spans(CeilDivide(whole.size, span)) {}

  // Moves the offsets on to span `i`, and gives its length.
  BACKTAPE_HOST_DEVICE int64_t Enter(int64_t i, int64_t* offsets) const {
    const int64_t first = i * span;
    offsets[0] += first * axis.from_stride;
    offsets[1] += first * axis.to_stride;
    return axis.size - first < span ? axis.size - first : span;
  }

  MovePlan::Axis axis;
  int64_t span;
  Divisor spans;
};

// A plan as tasks, each a block of rows, so that short rows share the index arithmetic.
struct Blocks {
  CutAxis columns, rows;
  StridedLayout<2> outer;
  int64_t count;
};

Blocks CutIntoBlocks(const MovePlan& plan, int64_t units_per_task) {
  const int first = plan.axes[0].size == 1 ? 1 : 0;
  const auto axis = [&](int i) {
    return first + i < plan.rank ? plan.axes[first + i] : MovePlan::Axis{1, 0, 0};
  };
  const CutAxis columns(axis(0), units_per_task);
  const CutAxis rows(axis(1), units_per_task / columns.span);
  Blocks blocks = {columns,
                   rows,
                   {.rank = std::max(1, plan.rank - first - 2)},
                   columns.spans.value() * rows.spans.value()};
  for (int i = 0; i < blocks.outer.rank; ++i) {
    const MovePlan::Axis outer = axis(i + 2);
    blocks.outer.axes[i] = {Divisor(outer.size), {outer.from_stride, outer.to_stride}};
    blocks.count *= outer.size;
  }
  return blocks;
}

template <typename Run>
struct BlockBody {
  const typename Run::Unit* from;
  typename Run::Unit* to;
  Blocks blocks;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const Divisor::Result column = blocks.columns.spans.Divide(task);
    const Divisor::Result row = blocks.rows.spans.Divide(column.quotient);
    int64_t offsets[2];
    blocks.outer.Locate(row.quotient, offsets);
    const int64_t width = blocks.columns.Enter(column.remainder, offsets);
    const int64_t height = blocks.rows.Enter(row.remainder, offsets);
    const MovePlan::Axis across = blocks.columns.axis;
    const MovePlan::Axis down = blocks.rows.axis;
    for (int64_t i = 0; i < height; ++i) {
      Run::Move(from + offsets[0] + i * down.from_stride, across.from_stride,
                to + offsets[1] + i * down.to_stride, across.to_stride, width);
    }
  }
};

template <typename Run>
void Move(DeviceCall& call, const MovePlan& plan, const void* from, void* to) {
  using Unit = typename Run::Unit;
  const BlockBody<Run> body = {static_cast<const Unit*>(from), static_cast<Unit*>(to),
                               CutIntoBlocks(plan, kUnitsPerTask)};
  ForEach(call, body.blocks.count, body, body.blocks.columns.span * body.blocks.rows.span);
}

int64_t BytesOf(DType dtype) { return static_cast<int64_t>(DTypeSize(dtype)); }

const void* Start(const void* array, const Box& box, DType dtype) {
  return static_cast<const std::byte*>(array) + box.offset * BytesOf(dtype);
}

void* Start(void* array, const Box& box, DType dtype) {
  return static_cast<std::byte*>(array) + box.offset * BytesOf(dtype);
}

// After a failure, an array may be null.
bool HasWork(const DeviceCall& call, const Box& box) {
  return call.ok() && NumElements(box.sizes) != 0;
}

// Changes a plan from bytes to the widest words that it and the addresses allow, and gives their
// size.
int64_t WidenToWords(MovePlan& plan, const void* from, const void* to) {
  const int64_t word =
      plan.WidestUnit(static_cast<int64_t>(WidestWord(sizeof(WideWord), from, to)));
  plan.Widen(word);
  return word;
}

void CopyWords(DeviceCall& call, const MovePlan& plan, int64_t word, const void* from, void* to) {
  DispatchWord(word, [&]<typename Word>() { Move<CopyRun<Word>>(call, plan, from, to); });
}

}  // namespace

void CopyBox(DeviceCall& call, DType dtype, const void* from, const Box& source, void* to,
             const Box& target) {
  if (!HasWork(call, target)) return;
  from = Start(from, source, dtype);
  to = Start(to, target, dtype);
  MovePlan plan(source, target, BytesOf(dtype));
  // The CPU's threads share a long run.
  constexpr int64_t kMaxBytesAtOnce = int64_t{1} << 18;
  if (plan.rank == 1 && (kIsGpuBuild || plan.axes[0].size <= kMaxBytesAtOnce)) {
    return call.Copy(from, plan.axes[0].size, to);
  }
  const int64_t word = WidenToWords(plan, from, to);
  CopyWords(call, plan, word, from, to);
}

void AddBox(DeviceCall& call, DType dtype, const void* from, const Box& source, void* to,
            const Box& target) {
  if (!HasWork(call, target)) return;
  const MovePlan plan(source, target, IsComplex(dtype) ? 2 : 1);
  Dispatch(RealTypes{}, PartDType(dtype), [&]<typename T>() {
    Move<AddRun<T>>(call, plan, Start(from, source, dtype), Start(to, target, dtype));
  });
}

void FillBox(DeviceCall& call, DType dtype, const void* value, void* to, const Box& target) {
  if (!HasWork(call, target)) return;
  if (value != nullptr) {
    Box repeated = {.sizes = target.sizes};
    repeated.strides.resize(target.sizes.size(), 0);
    return CopyBox(call, dtype, value, repeated, to, target);
  }
  // Zero is the same in words of any size.
  static constexpr WideWord kZero = {};
  const WideWord* zero = kIsGpuBuild ? call.Upload(&kZero, 1) : &kZero;
  to = Start(to, target, dtype);
  MovePlan plan(target, target, BytesOf(dtype));
  const int64_t word = WidenToWords(plan, nullptr, to);
  for (MovePlan::Axis& axis : plan.axes) axis.from_stride = 0;
  CopyWords(call, plan, word, zero, to);
}

void Extract(DeviceCall& call, const void* from, const Box& source, size_t output) {
  CopyBox(call, call.input(0).dtype(), from, source, call.output_data<void>(output),
          Box::Of(source.sizes));
}

void Insert(DeviceCall& call, const Box& target, size_t input) {
  CopyBox(call, call.input(0).dtype(), call.input_data<void>(input), Box::Of(target.sizes),
          call.output_data<void>(0), target);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
