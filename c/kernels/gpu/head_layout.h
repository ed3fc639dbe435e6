// Attention's tensors as one evenly spaced matrix per head, which is what a batched product takes.

#ifndef BACKTAPE_C_KERNELS_GPU_HEAD_LAYOUT_H_
#define BACKTAPE_C_KERNELS_GPU_HEAD_LAYOUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/device/launch.h"
#include "c/kernels/plans/attention_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"

namespace backtape::internal::BACKTAPE_BUILD {

template <typename T>
struct HeadMatrices {
  BACKTAPE_HOST_DEVICE T* Row(int64_t head, int64_t row) const {
    return data + head * head_stride + row * row_stride;
  }
  HeadMatrices From(int64_t row) const { return {Row(0, row), row_stride, head_stride, op}; }
  HeadMatrices Transposed() const { return {data, row_stride, head_stride, MatrixOp::kTranspose}; }

  // Member `i` of each group of `size` heads.
  HeadMatrices Members(int64_t i, int64_t size) const {
    return {Row(i, 0), row_stride, head_stride * size, op};
  }

  // Whether the first `rows` rows of all heads are evenly spaced. If so, `Stacked` has one matrix
  // for each group of `size` heads.
  bool CanStack(int64_t rows) const { return rows == 1 || head_stride == rows * row_stride; }
  HeadMatrices Stacked(int64_t rows, int64_t size) const {
    return {data, head_stride / rows, head_stride * size, op};
  }

  T* data;
  int64_t row_stride, head_stride;
  MatrixOp op = MatrixOp::kNone;
};

// Copies several arrays from [any, first, second, row] to [any, second, first, row], in one launch.
class AxisSwaps {
 public:
  void Add(const void* from, void* to, int64_t bytes, int64_t first, int64_t second,
           int64_t row_bytes) {
    if (bytes == 0) return;
    word_bytes_ = std::min(word_bytes_, WidestWord(row_bytes, from, to));
    swaps_[size_++] = {from, to, bytes, Divisor(row_bytes), Divisor(first), Divisor(second)};
  }

  void Run(DeviceCall& call) const {
    DispatchWord(word_bytes_, [&]<typename Word>() {
      constexpr auto kBytes = static_cast<int64_t>(sizeof(Word));
      Body<Word> body{};
      int64_t words = 0;
      for (int i = 0; i < size_; ++i) {
        body.swaps[i] = swaps_[i];
        body.swaps[i].length /= kBytes;
        body.swaps[i].row = Divisor(swaps_[i].row.value() / kBytes);
        words += body.swaps[i].length;
      }
      ForEach(call, words, body);
    });
  }

  static constexpr int kCapacity = 4;

  // `length` and `row` count bytes here, and words in the body.
  struct Swap {
    const void* from;
    void* to;
    int64_t length;
    Divisor row, first, second;
  };

  template <typename Word>
  struct Body {
    Swap swaps[kCapacity];

    BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
      const Swap* swap = swaps;
      for (; i >= swap->length; ++swap) i -= swap->length;
      const auto [row, word] = swap->row.Divide(i);
      const auto [matrix, a] = swap->first.Divide(row);
      const auto [outer, b] = swap->second.Divide(matrix);
      const int64_t source = (outer * swap->first.value() + a) * swap->second.value() + b;
      static_cast<Word*>(swap->to)[i] =
          static_cast<const Word*>(swap->from)[source * swap->row.value() + word];
    }
  };

 private:
  Swap swaps_[kCapacity] = {};
  int size_ = 0;
  size_t word_bytes_ = sizeof(WideWord);
};

// A tensor is [outer, positions, inner, depth]. If `outer` or `inner` is 1, its heads are evenly
// spaced and it is used in place. Otherwise it goes through a temporary that has the heads first.
template <typename T>
class HeadLayout {
 public:
  HeadLayout(DeviceCall& call, const AttentionPlan& plan) : call_(call), plan_(plan) {}

  // Valid after `CopyInputs`.
  HeadMatrices<const T> Input(size_t i, HeadSpacing spacing) {
    const AbstractTensorHandle& input = call_.input(i);
    const int64_t depth = input.shape().back();
    if (!NeedsCopies(spacing)) return InPlace(call_.input_data<T>(i), spacing, depth);
    T* copy = call_.Temporary<T>(input.num_elements());
    inputs_.Add(call_.input_data<T>(i), copy, BytesOf(input.num_elements()), spacing.positions,
                spacing.inner, BytesOf(depth));
    return {copy, depth, spacing.positions * depth};
  }

  // What is written there reaches the output with `CopyOutputs`.
  HeadMatrices<T> Output(size_t i, HeadSpacing spacing) {
    const AbstractTensorHandle& output = call_.output(i);
    const int64_t depth = output.shape().back();
    if (!NeedsCopies(spacing)) return InPlace(call_.output_data<T>(i), spacing, depth);
    T* copy = call_.Temporary<T>(output.num_elements());
    outputs_.Add(copy, call_.output_data<T>(i), BytesOf(output.num_elements()), spacing.inner,
                 spacing.positions, BytesOf(depth));
    return {copy, depth, spacing.positions * depth};
  }

  void CopyInputs() const { inputs_.Run(call_); }
  void CopyOutputs() const { outputs_.Run(call_); }

 private:
  static int64_t BytesOf(int64_t elements) { return elements * static_cast<int64_t>(sizeof(T)); }

  bool NeedsCopies(HeadSpacing spacing) const { return plan_.outer > 1 && spacing.inner > 1; }

  template <typename Element>
  static HeadMatrices<Element> InPlace(Element* tensor, HeadSpacing spacing, int64_t depth) {
    return {tensor, spacing.RowStride(depth), spacing.Start(1, depth)};
  }

  DeviceCall& call_;
  const AttentionPlan& plan_;
  AxisSwaps inputs_, outputs_;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_HEAD_LAYOUT_H_
