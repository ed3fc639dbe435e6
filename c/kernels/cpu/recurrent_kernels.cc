// LSTMs and GRUs. The input's share of all gates is one large product. Then each step multiplies
// the states by the weights, and a vector loop does the rest.
//
// The sequences are given slots in the order of falling length. So those that have not ended always
// fill the first slots, and no step is spent on padding.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/check_indices.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/cpu/step_product.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/plans/recurrent_plan.h"
#include "c/ops/plans/recurrent_attributes.h"

namespace backtape::internal {
namespace {

// A group of slots goes through all steps together. With more slots than this, the product would
// pack its panels again.
constexpr int64_t kMostSlotsInGroup = 48;
// The multiply-adds over all steps that repay handing a group to a thread.
constexpr double kLeastWorkOfGroup = 1 << 20;
// Each group reads all the weights at every step. If there are more than this, they do not stay in
// the cache, and a thread is worth its own group only if that has a tile of slots.
constexpr int64_t kMostCachedWeights = 1 << 19;
constexpr int64_t kSlotsOfATile = 6;
// Where threads share a step, each takes at least this many units of its loop.
constexpr int64_t kUnitsPerTask = 4096;
// Keeps the rows of a tile from competing for the same places in the cache.
constexpr int64_t kRowGap = 16;

int64_t LengthAt(const KernelCall& call, size_t input, int64_t i) {
  return call.input(input).dtype() == DType::kInt64 ? call.input_data<int64_t>(input)[i]
                                                    : call.input_data<int32_t>(input)[i];
}

absl::Status CheckLengths(const KernelCall& call, const RecurrentPlan& plan) {
  if (call.input(plan.lengths_input).rank() > 0) {
    return CheckIndices(call, plan.lengths_input, "lengths", plan.steps + 1);
  }
  const int64_t length = LengthAt(call, plan.lengths_input, 0);
  return length == kNoLengths ? absl::OkStatus()
                              : BadValue("lengths", {}, 0, length, kScalarLengthComplaint);
}

// For an array that has `size` elements for each token.
template <typename T>
void PrefetchToken(const T* array, int64_t token, int64_t size) {
  constexpr int64_t kLine = 64 / sizeof(T);
  // The CPU foresees the rest of a longer row.
  constexpr int64_t kMostLines = 64;
  for (int64_t i = 0; i < std::min(size, kMostLines * kLine); i += kLine) {
    __builtin_prefetch(array + token * size + i);
    // GCC may drop a loop that only prefetches.
    asm volatile("");
  }
}

// Which sequence is in which slot, and which thread takes it.
class Slots {
 public:
  Slots(const KernelCall& call, const RecurrentPlan& plan, ThreadPool& pool)
      : plan_(plan), pool_(pool), sequences_(plan.batch) {
    const bool has_lengths = call.input(plan.lengths_input).rank() > 0;
    for (int64_t row = 0; row < plan.batch; ++row) {
      sequences_[row] = {row, has_lengths ? LengthAt(call, plan.lengths_input, row) : plan.steps};
    }
    if (has_lengths) std::ranges::sort(sequences_, std::ranges::greater(), &Sequence::length);
  }

  int64_t row(int64_t slot) const { return sequences_[slot].row; }
  int64_t length(int64_t slot) const { return sequences_[slot].length; }
  int64_t Token(int64_t slot, int64_t step) const {
    return plan_.Token(row(slot), step, length(slot));
  }

  // Calls `body(begin, end)` for each group of slots. Threads take whole groups where they can, and
  // never wait for each other. Otherwise the groups go in turn, and threads share each step.
  void ForEachGroup(bool may_split, absl::FunctionRef<void(int64_t, int64_t)> body) const {
    const int64_t batch = plan_.batch;
    if (!may_split) return body(0, batch);
    const int64_t weights = plan_.weight_rows * plan_.width;
    const double work = static_cast<double>(weights) * static_cast<double>(batch * plan_.steps);
    const auto threads =
        static_cast<int64_t>(std::clamp<double>(work / kLeastWorkOfGroup, 1, pool_.num_threads()));
    const bool in_turn = weights > kMostCachedWeights && batch < threads * kSlotsOfATile;
    const int64_t at_once = in_turn ? 1 : threads;
    const int64_t size =
        CountBlocks(batch, CountBlocks(batch, at_once * kMostSlotsInGroup) * at_once);
    if (!in_turn) return pool_.ForChunks(batch, size, body);
    for (int64_t begin = 0; begin < batch; begin += size)
      body(begin, std::min(begin + size, batch));
  }

  // How many slots from `begin` up to `end` take this step.
  int64_t CountActive(int64_t begin, int64_t end, int64_t step) const {
    const auto first = sequences_.begin() + begin;
    const auto is_active = [step](const Sequence& sequence) { return sequence.length > step; };
    return std::partition_point(first, sequences_.begin() + end, is_active) - first;
  }

  // Calls `body(slot, token)` for `count` slots from `first` on. Their tokens lie too far apart for
  // the CPU to foresee, so `prefetch(token)` comes one slot ahead.
  void Step(int64_t first, int64_t count, int64_t step, absl::FunctionRef<void(int64_t)> prefetch,
            absl::FunctionRef<void(int64_t, int64_t)> body) const {
    pool_.ForChunks(count, CountBlocks(kUnitsPerTask, plan_.width),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t slot = first + begin; slot < first + end; ++slot) {
                        if (slot + 1 < first + count) prefetch(Token(slot + 1, step));
                        body(slot, Token(slot, step));
                      }
                    });
  }

  // Zeroes the padding in an array that has `size` elements for each token.
  template <typename T>
  void ClearPadding(T* array, int64_t size) const {
    for (int64_t slot = 0; slot < plan_.batch; ++slot) {
      for (int64_t step = length(slot); step < plan_.steps; ++step) {
        std::fill_n(array + Token(slot, step) * size, size, T{0});
      }
    }
  }

 private:
  struct Sequence {
    int64_t row, length;
  };

  const RecurrentPlan& plan_;
  ThreadPool& pool_;
  PooledVector<Sequence> sequences_;
};

// The arrays that go by slot. Both ops take their first states from consecutive inputs, and leave
// their last ones in consecutive outputs.
template <typename T>
class SlotArrays {
 public:
  SlotArrays(const KernelCall& call, const RecurrentPlan& plan, const Slots& slots)
      : call_(call),
        plan_(plan),
        slots_(slots),
        hidden_stride_(plan.weight_rows + kRowGap),
        memory_(plan.batch * (hidden_stride_ + plan.cell.states * plan.width)) {}

  template <typename Arrays>
  void LendTo(Arrays& arrays) const {
    arrays.hidden = memory_.data();
    arrays.hidden_stride = hidden_stride_;
    for (size_t s = 0; s < plan_.cell.states; ++s) arrays.states[s] = State(s, 0);
  }

  void ReadStates(size_t first_input) const {
    for (size_t s = 0; s < plan_.cell.states; ++s) {
      const ArrayOrScalar<T> input = ArrayOrScalarInput<T>(call_, first_input + s);
      for (int64_t slot = 0; slot < plan_.batch; ++slot) {
        if (input.is_scalar) {
          std::fill_n(State(s, slot), plan_.width, input[0]);
        } else {
          std::copy_n(input.data + slots_.row(slot) * plan_.width, plan_.width, State(s, slot));
        }
      }
    }
  }

  void WriteStates(size_t first_output) const {
    for (size_t s = 0; s < plan_.cell.states; ++s) {
      T* const output = call_.output_data<T>(first_output + s);
      for (int64_t slot = 0; slot < plan_.batch; ++slot) {
        std::copy_n(State(s, slot), plan_.width, output + slots_.row(slot) * plan_.width);
      }
    }
  }

  T* Hidden(int64_t slot) const { return memory_.data() + slot * hidden_stride_; }
  T* State(size_t state, int64_t slot) const {
    return Hidden(plan_.batch) + (state * plan_.batch + slot) * plan_.width;
  }

 private:
  const KernelCall& call_;
  const RecurrentPlan& plan_;
  const Slots& slots_;
  const int64_t hidden_stride_;
  const Scratch<T> memory_;
};

template <typename T>
void RunForward(const KernelCall& call, const RecurrentPlan& plan, const SimdKernels& simd,
                ThreadPool& pool, const Slots& slots) {
  const int64_t width = plan.width;
  RecurrentForwardArrays<T> arrays = ForwardArraysOf<T>(call, plan);
  const int64_t inputs = call.input(RecurrentCell::kX).shape().back();
  for (const InputProjection& part : InputProjections(plan.cell)) {
    if (plan.steps == 0) break;
    const T* weights = call.input_data<T>(RecurrentCell::kWeightIh);
    Gemm<T>(simd, pool,
            {plan.batch * plan.steps, part.blocks * width, inputs,
             call.input_data<T>(RecurrentCell::kX), inputs, false,
             weights + part.first_weight_block * width * inputs, inputs, true,
             arrays.gates + part.first_gate_block * width, kGateBlocks * width, false});
  }

  const SlotArrays<T> by_slot(call, plan, slots);
  by_slot.LendTo(arrays);
  by_slot.ReadStates(RecurrentCell::kInitial);
  const StepProduct<T> product(simd, pool, call.input_data<T>(plan.weight_hh_input), width,
                               plan.weight_rows, /*transpose=*/true, plan.batch, plan.steps);
  const auto loop = std::get<RecurrentLoops<T>>(simd.recurrent).forward;
  const auto prefetch = [&](int64_t token) {
    PrefetchToken(arrays.gates, token, kGateBlocks * width);
    for (size_t s = 0; s < plan.cell.states; ++s) PrefetchToken(arrays.previous[s], token, width);
    PrefetchToken(arrays.y, token, width);
  };
  slots.ForEachGroup(product.is_packed(), [&](int64_t begin, int64_t end) {
    for (int64_t step = 0; step < slots.length(begin); ++step) {
      const int64_t active = slots.CountActive(begin, end, step);
      product.Multiply(active, by_slot.State(0, begin), width, by_slot.Hidden(begin),
                       arrays.hidden_stride, /*accumulate=*/false);
      slots.Step(begin, active, step, prefetch,
                 [&](int64_t slot, int64_t token) { loop(arrays, slot, token); });
    }
  });
  by_slot.WriteStates(RecurrentCell::kFinal);
  slots.ClearPadding(arrays.y, width);
  slots.ClearPadding(arrays.gates, kGateBlocks * width);
  for (size_t s = 0; s < plan.cell.states; ++s) slots.ClearPadding(arrays.previous[s], width);
}

template <typename T>
void RunBackward(const KernelCall& call, const RecurrentPlan& plan, const SimdKernels& simd,
                 ThreadPool& pool, const Slots& slots) {
  const int64_t width = plan.width;
  RecurrentBackwardArrays<T> arrays = BackwardArraysOf<T>(call, plan);
  const SlotArrays<T> by_slot(call, plan, slots);
  by_slot.LendTo(arrays);
  by_slot.ReadStates(size_t{RecurrentCell::kUpstream} + RecurrentCell::kFinal);
  const StepProduct<T> product(simd, pool, call.input_data<T>(plan.weight_hh_input),
                               plan.weight_rows, width, /*transpose=*/false, plan.batch,
                               plan.steps);
  const auto loop = std::get<RecurrentLoops<T>>(simd.recurrent).backward;
  const auto prefetch = [&](int64_t token) {
    PrefetchToken(arrays.gates, token, kGateBlocks * width);
    PrefetchToken(arrays.carried, token, width);
    if (!arrays.dy.is_scalar) PrefetchToken(arrays.dy.data, token, width);
    PrefetchToken(arrays.total_dgates, token, kGateBlocks * width);
  };
  slots.ForEachGroup(product.is_packed(), [&](int64_t begin, int64_t end) {
    for (int64_t step = slots.length(begin) - 1; step >= 0; --step) {
      const int64_t active = slots.CountActive(begin, end, step);
      slots.Step(begin, active, step, prefetch,
                 [&](int64_t slot, int64_t token) { loop(arrays, slot, token); });
      product.Multiply(active, by_slot.Hidden(begin), arrays.hidden_stride, by_slot.State(0, begin),
                       width, /*accumulate=*/true);
    }
  });
  by_slot.WriteStates(RecurrentCell::kOfInitial);
  slots.ClearPadding(arrays.total_dgates, kGateBlocks * width);
}

absl::Status RunRecurrent(const KernelCall& call, RecurrentCell cell, bool is_backward) {
  const RecurrentPlan plan(call, cell, is_backward);
  BACKTAPE_RETURN_IF_ERROR(CheckLengths(call, plan));
  if (plan.is_empty()) return absl::OkStatus();
  const CpuBackend& backend = CpuBackend::Of(call);
  ThreadPool& pool = backend.pool();
  const Slots slots(call, plan, pool);
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    (is_backward ? RunBackward<T> : RunForward<T>)(call, plan, backend.simd(), pool, slots);
  });
  return absl::OkStatus();
}

template <const RecurrentCell& kCell, bool kIsBackward>
absl::Status RecurrentKernel(const KernelCall& call) {
  return RunRecurrent(call, kCell, kIsBackward);
}

}  // namespace

void AddRecurrentCpuKernels(KernelSet& kernels) {
  kernels.Add("Lstm", RecurrentKernel<kLstmCell, /*kIsBackward=*/false>);
  kernels.Add("LstmGrad", RecurrentKernel<kLstmCell, /*kIsBackward=*/true>);
  kernels.Add("Gru", RecurrentKernel<kGruCell, /*kIsBackward=*/false>);
  kernels.Add("GruGrad", RecurrentKernel<kGruCell, /*kIsBackward=*/true>);
}

}  // namespace backtape::internal
