#include "c/kernels/cpu/broadcast.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/signed_of_size.h"

namespace backtape::internal {
namespace {

// Shorter rows do not repay a call to a leaf loop each. Their inputs are written out in full, a
// tile at a time, and the loop then runs over the tile.
constexpr int64_t kShortestDirectRow = 48;
constexpr int64_t kTileBytes = 4096;

// Consecutive elements of the result: part of one row, or several whole rows.
struct Block {
  int64_t start;
  int64_t rows;
  int64_t columns;
  // Where each input's share starts.
  int64_t offsets[kMaxBroadcastInputs];
};

// Covers the result's elements from `begin` up to `end` with blocks, in order.
template <typename Visitor>
void ForEachBlock(const BroadcastPlan& plan, int64_t begin, int64_t end, Visitor visit) {
  Block block{.start = begin};
  int64_t index[kMaxRank];
  std::fill_n(index, plan.rank, 0);
  const auto advance = [&](int axis, int64_t steps) {
    index[axis] += steps;
    for (int i = 0; i < kMaxBroadcastInputs; ++i) {
      block.offsets[i] += steps * plan.axes[axis].strides[i];
    }
  };
  for (int axis = 0; begin != 0; begin /= plan.axes[axis++].size) {
    advance(axis, begin % plan.axes[axis].size);
  }

  const int64_t width = plan.axes[0].size;
  while (true) {
    const int64_t left = end - block.start;
    const bool whole_rows = index[0] == 0 && left >= width;
    block.columns = std::min(width - index[0], left);
    block.rows = whole_rows ? plan.axes[1].size - index[1] : 1;
    if (block.rows * block.columns > left) block.rows = left / width;
    visit(block);
    block.start += block.rows * block.columns;
    if (block.start == end) return;

    int axis = whole_rows ? 1 : 0;
    advance(axis, whole_rows ? block.rows : block.columns);
    while (index[axis] == plan.axes[axis].size) {
      advance(axis, -index[axis]);
      advance(++axis, 1);
    }
  }
}

// Sixteen bytes of copies of an element.
template <typename Element>
auto CopiesOf(const Element& element) {
  if constexpr (sizeof(Element) == 16) {
    return element;
  } else {
    using Word = SignedOfSize<sizeof(Element)>;
    using Words [[gnu::vector_size(16)]] = Word;
    Word word;
    std::memcpy(&word, &element, sizeof(word));
    return Words{} + word;
  }
}

// Writes `count` copies of `element`, and may spill more of them, up to `limit`.
template <typename Element>
[[gnu::always_inline]] inline void Repeat(const Element& element, int64_t count, Element* to,
                                          const Element* limit) {
  const auto copies = CopiesOf(element);
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the widest element has one copy.
  constexpr int64_t kStep = sizeof(copies) / sizeof(Element);
  const int64_t wide = std::min(count, limit - to - kStep + 1);
  int64_t i = 0;
  for (; i < wide; i += kStep) std::memcpy(to + i, &copies, sizeof(copies));
  for (; i < count; ++i) to[i] = element;
}

// Writes to `to` what input number `input` holds for the result's elements `begin` up to `end`.
template <typename Element>
void ExpandElements(const BroadcastPlan& plan, int input, const Element* data, int64_t begin,
                    int64_t end, Element* to) {
  const bool columns_repeat = plan.axes[0].strides[input] == 0;
  const bool rows_repeat = plan.axes[1].strides[input] == 0;
  const Element* limit = to + (end - begin);
  ForEachBlock(plan, begin, end, [&](const Block& block) {
    const Element* from = data + block.offsets[input];
    Element* next = to + (block.start - begin);
    const int64_t columns = block.columns;
    const int64_t count = block.rows * columns;
    if (columns_repeat && rows_repeat) {
      Repeat(*from, count, next, limit);
    } else if (columns_repeat) {
      for (const Element* last = from + block.rows; from != last; ++from, next += columns) {
        Repeat(*from, columns, next, limit);
      }
    } else if (rows_repeat) {
      std::memcpy(next, from, columns * sizeof(Element));
      for (int64_t done = columns; done < count; done *= 2) {
        std::memcpy(next + done, next, std::min(done, count - done) * sizeof(Element));
      }
    } else {
      std::memcpy(next, from, count * sizeof(Element));
    }
  });
}

void Expand(const BroadcastPlan& plan, int input, DType dtype, const void* data, int64_t begin,
            int64_t end, void* to) {
  DispatchBySize(dtype, [&]<typename Element>() {
    ExpandElements(plan, input, static_cast<const Element*>(data), begin, end,
                   static_cast<Element*>(to));
  });
}

// One call of `MapInputsByPlan`. Neither way of running it allocates, so neither can fail.
struct Mapping {
  const KernelCall& call;
  const BroadcastPlan& plan;
  ElementwiseLoop loop;
  const AbstractTensorHandle& result;
  std::byte* output;

  const std::byte* InputAt(size_t i, int64_t offset) const {
    return call.input_data<std::byte>(i) + offset * DTypeSize(call.input(i).dtype());
  }

  void RunRows(int64_t begin, int64_t end) const {
    const size_t element_size = DTypeSize(result.dtype());
    ForEachBlock(plan, begin, end, [&](const Block& block) {
      LoopInput inputs[kMaxBroadcastInputs] = {};
      int64_t row_bytes[kMaxBroadcastInputs] = {};
      for (size_t i = 0; i < call.num_inputs(); ++i) {
        inputs[i] = {InputAt(i, block.offsets[i]), plan.axes[0].strides[i] == 0};
        row_bytes[i] = plan.axes[1].strides[i] * DTypeSize(call.input(i).dtype());
      }
      for (int64_t row = 0; row < block.rows; ++row) {
        loop(inputs, output + (block.start + row * block.columns) * element_size, block.columns);
        for (size_t i = 0; i < call.num_inputs(); ++i) {
          inputs[i].data = static_cast<const std::byte*>(inputs[i].data) + row_bytes[i];
        }
      }
    });
  }

  void RunTiles(int64_t begin, int64_t end) const {
    alignas(kHostAlignment) std::byte tiles[kMaxBroadcastInputs][kTileBytes];
    // The last input is the widest: only a condition may have another dtype.
    const int64_t room = kTileBytes / DTypeSize(call.input(call.num_inputs() - 1).dtype());
    // With whole rows' worth in a tile, an input of one row is the same in every tile.
    const int64_t width = plan.axes[0].size;
    const int64_t tile_size = room / width * width;
    for (bool is_first = true; begin < end; begin += tile_size, is_first = false) {
      const int64_t count = std::min(tile_size, end - begin);
      LoopInput inputs[kMaxBroadcastInputs];
      for (size_t i = 0; i < call.num_inputs(); ++i) {
        const AbstractTensorHandle& input = call.input(i);
        if (input.num_elements() == result.num_elements()) {
          inputs[i] = {.data = InputAt(i, begin), .repeats = false};
        } else if (input.num_elements() == 1) {
          inputs[i] = {.data = InputAt(i, 0), .repeats = true};
        } else {
          const bool is_one_row = input.num_elements() == width && plan.axes[0].strides[i] != 0;
          if (is_first || !is_one_row) {
            Expand(plan, i, input.dtype(), InputAt(i, 0), begin, begin + count, tiles[i]);
          }
          inputs[i] = {.data = tiles[i], .repeats = false};
        }
      }
      loop(inputs, output + begin * DTypeSize(result.dtype()), count);
    }
  }
};

}  // namespace

void MapInputsByPlan(const KernelCall& call, ElementwiseLoop loop,
                     const AbstractTensorHandle& result, void* output) {
  const Shape* shapes[kMaxBroadcastInputs];
  for (size_t i = 0; i < call.num_inputs(); ++i) shapes[i] = &call.input(i).shape();
  const BroadcastPlan plan(result.shape(), {shapes, call.num_inputs()});
  const Mapping mapping{call, plan, loop, result, static_cast<std::byte*>(output)};
  const auto run = plan.axes[0].size < kShortestDirectRow ? &Mapping::RunTiles : &Mapping::RunRows;
  CpuBackend::Of(call).pool().ForChunks(
      result.num_elements(), kElementwiseChunk,
      [&](int64_t begin, int64_t end) { (mapping.*run)(begin, end); });
}

void BroadcastToOutput(const KernelCall& call, const void* data, const Shape& shape) {
  const AbstractTensorHandle& result = call.output(0);
  if (result.num_elements() == 0) return;
  const BroadcastPlan plan(result.shape(), {&shape});
  const CpuBackend& backend = CpuBackend::Of(call);
  const ElementwiseLoop repeat = backend.simd().elementwise.repeat[result.dtype()];
  const bool fills_rows =
      repeat != nullptr && plan.axes[0].strides[0] == 0 && plan.axes[0].size >= kShortestDirectRow;
  const size_t size = DTypeSize(result.dtype());
  auto* const output = call.output_data<std::byte>(0);
  const auto fill_rows = [&](const Block& block) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t from = block.offsets[0] + row * plan.axes[1].strides[0];
      const LoopInput value = {static_cast<const std::byte*>(data) + from * size, true};
      repeat(&value, output + (block.start + row * block.columns) * size, block.columns);
    }
  };
  backend.pool().ForChunks(
      result.num_elements(), kElementwiseChunk, [&](int64_t begin, int64_t end) {
        if (fills_rows) return ForEachBlock(plan, begin, end, fill_rows);
        Expand(plan, 0, result.dtype(), data, begin, end, output + begin * size);
      });
}

}  // namespace backtape::internal
