#include "c/kernels/cpu/single_query_attention.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <tuple>

#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/math.h"
#include "c/kernels/plans/attention_plan.h"
#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal {
namespace {

// The most heads of one group that share a pass over the keys and the values.
constexpr int64_t kHeadsAtOnce = 6;
// So many bytes of keys stay in the cache while those heads take turns.
constexpr int64_t kKeyBytesAtOnce = int64_t{128} << 10;
// The elements of keys and values whose reading repays handing a chunk to a thread.
constexpr int64_t kReadsPerChunk = int64_t{1} << 16;

// Works on one thread. With one query each, the heads' rows follow one another in either layout.
template <typename T>
class SingleQueryWorker {
 public:
  SingleQueryWorker(const KernelCall& call, const AttentionPlan& plan)
      : call_(call),
        plan_(plan),
        simd_(CpuBackend::Of(call).simd()),
        keys_(plan.KeysBefore(1)),
        weights_(std::min(plan.group, kHeadsAtOnce) * keys_) {}

  // For `count` heads of one group.
  void Attend(int64_t first_head, int64_t count) {
    Dot(first_head, count);
    for (int64_t i = 0; i < count; ++i) Weigh(first_head + i, weights_.data() + i * keys_);
    Mix(first_head, count);
  }

 private:
  void Dot(int64_t first_head, int64_t count) {
    const int64_t depth = plan_.depth;
    const int64_t stride = plan_.per_key().RowStride(depth);
    const T* keys = call_.input_data<T>(1) + plan_.per_key().Start(first_head / plan_.group, depth);
    const T* queries = call_.input_data<T>(0) + first_head * depth;
    const int64_t step = CeilDivide(kKeyBytesAtOnce / sizeof(T), std::max<int64_t>(depth, 1));
    for (int64_t key = 0; key < keys_; key += step) {
      for (int64_t i = 0; i < count; ++i) {
        Gemm<T>(
            simd_, this_thread_,
            {1, std::min(step, keys_ - key), depth, queries + i * depth, depth, false,
             keys + key * stride, stride, true, weights_.data() + i * keys_ + key, keys_, false});
      }
    }
  }

  // Turns a head's dot products into weights.
  void Weigh(int64_t head, T* row) const {
    constexpr T kHidden = -math::kInfinity<T>;
    const AttentionMask& mask = plan_.mask;
    const auto scale = static_cast<T>(plan_.scale);
    for (int64_t key = 0; key < keys_; ++key) row[key] *= scale;
    if (mask.data != nullptr) {
      const int64_t offset = mask.RowOffset(head, 0);
      for (int64_t key = 0; key < keys_; ++key) {
        const T bias = mask.BiasAt<T>(offset + key * mask.key_stride);
        row[key] = bias == kHidden ? kHidden : row[key] + bias;
      }
    }
    if (std::all_of(row, row + keys_, [](T score) { return score == kHidden; })) {
      std::fill_n(row, keys_, T{0});
      return;
    }
    std::get<SoftmaxLoopsOf<T>>(simd_.softmax).softmax(row, 1, keys_, row);
    // Denormal weights would slow the product that follows.
    for (int64_t key = 0; key < keys_; ++key) {
      if (row[key] < std::numeric_limits<T>::min()) row[key] = 0;
    }
  }

  void Mix(int64_t first_head, int64_t count) {
    const int64_t depth = plan_.value_depth;
    const int64_t stride = plan_.per_key().RowStride(depth);
    const T* values =
        call_.input_data<T>(2) + plan_.per_key().Start(first_head / plan_.group, depth);
    T* results = call_.output_data<T>(0) + first_head * depth;
    Gemm<T>(simd_, this_thread_,
            {count, depth, keys_, weights_.data(), keys_, false, values, stride, false, results,
             depth, false});
    if (plan_.mask.data == nullptr ||
        std::get<FiniteLoop<T>>(simd_.reduction).all_finite(results, count * depth)) {
      return;
    }
    // The product may have let a NaN or an infinity through the mask, as 0 times that.
    std::fill_n(results, count * depth, T{0});
    for (int64_t i = 0; i < count * keys_; ++i) {
      const T weight = weights_.data()[i];
      if (weight == 0) continue;
      T* result = results + i / keys_ * depth;
      const T* value = values + i % keys_ * stride;
      for (int64_t j = 0; j < depth; ++j) result[j] += weight * value[j];
    }
  }

  const KernelCall& call_;
  const AttentionPlan& plan_;
  const SimdKernels& simd_;
  ThreadPool this_thread_{1};
  // The keys that a causal mask leaves.
  const int64_t keys_;
  const Scratch<T> weights_;
};

}  // namespace

void AttendWithSingleQueries(const KernelCall& call, const AttentionPlan& plan) {
  const int64_t pieces = CeilDivide(plan.group, kHeadsAtOnce);
  const int64_t chunk = CeilDivide(kReadsPerChunk, plan.keys * (plan.depth + plan.value_depth));
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    CpuBackend::Of(call).pool().ForChunks(
        plan.key_heads() * pieces, chunk, [&](int64_t begin, int64_t end) {
          SingleQueryWorker<T> worker(call, plan);
          for (int64_t task = begin; task < end; ++task) {
            const int64_t first = task % pieces * kHeadsAtOnce;
            worker.Attend(task / pieces * plan.group + first,
                          std::min(kHeadsAtOnce, plan.group - first));
          }
        });
  });
}

}  // namespace backtape::internal
