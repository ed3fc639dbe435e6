// Attention and its backward op. A thread takes a few queries of one head at a time, and holds
// their scores against the keys that they can see. Those stay in its cache from product to product.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/cpu/single_query_attention.h"
#include "c/kernels/math/random.h"
#include "c/kernels/plans/attention_plan.h"
#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal {
namespace {

// The multiply-adds that repay handing a chunk to a thread.
constexpr double kAttentionChunkWork = 1 << 19;
// With fewer heads than this, the backward op splits each one's queries.
constexpr int64_t kEnoughTasks = 16;
constexpr int64_t kLeastBlocksPerPart = 4;

// A matrix whose rows are `stride` apart.
template <typename T>
struct Rows {
  Rows From(int64_t row) const { return {data + row * stride, stride}; }

  T* data;
  int64_t stride;
};

template <typename T>
Rows<T> HeadOf(HeadSpacing spacing, T* tensor, int64_t head, int64_t depth) {
  return {tensor + spacing.Start(head, depth), spacing.RowStride(depth)};
}

// Works on blocks of queries, on one thread.
template <typename T>
class BlockWorker {
 public:
  BlockWorker(const KernelCall& call, const AttentionPlan& plan, const SimdKernels& simd,
              bool is_backward)
      : call_(call),
        plan_(plan),
        simd_(simd),
        loops_(std::get<AttentionLoops<T>>(simd.attention)),
        block_size_(plan.KeysBefore(plan.queries) * kBlockQueries),
        num_blocks_(plan.dropout != 0                          ? 3
                    : is_backward || plan.mask.data != nullptr ? 2
                                                               : 1),
        scratch_(num_blocks_ * block_size_) {
    // Products leave the spare columns of a last block alone.
    if (plan.queries % kBlockQueries != 0) std::fill_n(weights(), num_blocks_ * block_size_, T{0});
  }

  void Forward(int64_t head, int64_t first) {
    const ScoreBlock<T> block = Weigh(head, first);
    const Rows<const T> values = PerKey(2, head);
    const Rows<T> result = Output(head).From(first);
    Drop(block, weights(), weights());
    MixKeys(block, weights(), values, result, plan_.value_depth);
    if (IsSpoiled(block, result, plan_.value_depth)) {
      MixSeenKeys(block, weights(), values, result, plan_.value_depth);
    }
  }

  // Writes the block's part of the queries' gradient, and adds to the other two.
  void Backward(int64_t head, int64_t first, Rows<T> of_keys, Rows<T> of_values) {
    const ScoreBlock<T> block = Weigh(head, first);
    const Rows<const T> dy = PerQuery(4, head).From(first);
    const Rows<const T> keys = PerKey(1, head);
    const Rows<const T> values = PerKey(2, head);
    const Rows<T> of_queries = Output(head).From(first);
    AddQueries(block, Drop(block, weights(), spare()), dy, of_values, plan_.value_depth);
    Dot(block, values, dy, plan_.value_depth, spare());
    Drop(block, spare(), spare());
    loops_.softmax_gradient(block, weights(), spare());
    MixKeys(block, spare(), keys, of_queries, plan_.depth);
    if (IsSpoiled(block, of_queries, plan_.depth)) {
      Dot(block, values, dy, plan_.value_depth, spare());
      Drop(block, spare(), spare());
      ClearHidden(block, spare());
      loops_.softmax_gradient(block, weights(), spare());
      MixSeenKeys(block, spare(), keys, of_queries, plan_.depth);
    }
    AddQueries(block, spare(), PerQuery(0, head).From(first), of_keys, plan_.depth);
  }

 private:
  // Whether a product with these rows may have let a NaN or an infinity through the mask, as 0
  // times that. Such a block is done again, passing over the weights that are 0.
  template <typename Element>
  bool IsSpoiled(const ScoreBlock<T>& block, Rows<Element> per_query, int64_t depth) const {
    if (!plan_.may_have_padding()) return false;
    const auto all_finite = std::get<FiniteLoop<T>>(simd_.reduction).all_finite;
    if (per_query.stride == depth) return !all_finite(per_query.data, block.queries * depth);
    for (int64_t query = 0; query < block.queries; ++query) {
      if (!all_finite(per_query.From(query).data, depth)) return true;
    }
    return false;
  }

  // Calls `visit(key, query)` for each weight that is not 0.
  template <typename Visit>
  void ForEachSeen(const ScoreBlock<T>& block, Visit visit) const {
    for (int64_t key = 0; key < block.keys; ++key) {
      for (int64_t query = 0; query < block.queries; ++query) {
        if (weights()[key * kBlockQueries + query] != 0) visit(key, query);
      }
    }
  }

  void ClearHidden(const ScoreBlock<T>& block, T* scores) const {
    for (int64_t i = 0; i < block.keys * kBlockQueries; ++i) {
      if (weights()[i] == 0) scores[i] = 0;
    }
  }

  static void AddScaled(T factor, const T* from, T* to, int64_t depth) {
    for (int64_t i = 0; i < depth; ++i) to[i] += factor * from[i];
  }

  void MixSeenKeys(const ScoreBlock<T>& block, const T* scores, Rows<const T> per_key,
                   Rows<T> per_query, int64_t depth) const {
    for (int64_t query = 0; query < block.queries; ++query) {
      std::fill_n(per_query.From(query).data, depth, T{0});
    }
    ForEachSeen(block, [&](int64_t key, int64_t query) {
      AddScaled(scores[key * kBlockQueries + query], per_key.From(key).data,
                per_query.From(query).data, depth);
    });
  }

  T* weights() const { return scratch_.data(); }
  // For the mask, and then for gradients.
  T* spare() const { return scratch_.data() + block_size_; }
  // Dropout's factor for each weight.
  T* gains() const { return scratch_.data() + 2 * block_size_; }

  // What a head of queries reads of input `i`.
  Rows<const T> PerQuery(size_t i, int64_t head) const {
    return HeadOf(plan_.per_query(), call_.input_data<T>(i), head, call_.input(i).shape().back());
  }
  Rows<const T> PerKey(size_t i, int64_t head) const {
    return HeadOf(plan_.per_key(), call_.input_data<T>(i), head / plan_.group,
                  call_.input(i).shape().back());
  }

  // The first output, which in both ops has a row per query.
  Rows<T> Output(int64_t head) const {
    return HeadOf(plan_.per_query(), call_.output_data<T>(0), head, call_.output(0).shape().back());
  }

  void DrawGains(const ScoreBlock<T>& block, int64_t head, int64_t first) const {
    constexpr int kWords = kNumbersPerBlock<float>;
    const DropoutRule<T> rule(plan_.dropout);
    const auto draw = static_cast<uint64_t>(*call_.input_data<int64_t>(call_.num_inputs() - 1));
    for (int64_t query = 0; query < block.queries; ++query) {
      const int64_t start = plan_.FirstWeight(head, first + query);
      // A query's weights may start within the words of one counter.
      for (int64_t key = -(start % kWords); key < block.keys; key += kWords) {
        const auto bits = Philox(BlockCounter(static_cast<uint64_t>(start + key) / kWords), draw);
        const uint64_t words[] = {bits.w0, bits.w1, bits.w2, bits.w3};
        for (int64_t i = std::max<int64_t>(key, 0); i < std::min(key + kWords, block.keys); ++i) {
          gains()[i * kBlockQueries + query] = rule(1, static_cast<uint32_t>(words[i - key]));
        }
      }
    }
  }

  // Gives `scores` after any dropout, which writes them to `dropped`.
  const T* Drop(const ScoreBlock<T>& block, const T* scores, T* dropped) const {
    if (plan_.dropout == 0) return scores;
    const T* factors = gains();
    for (int64_t i = 0; i < block.keys * kBlockQueries; ++i) dropped[i] = scores[i] * factors[i];
    return dropped;
  }

  // Fills `weights()` and any `gains()` for the queries from `first` on.
  ScoreBlock<T> Weigh(int64_t head, int64_t first) {
    const int64_t queries = std::min(kBlockQueries, plan_.queries - first);
    const ScoreBlock<T> block = {.keys = plan_.KeysBefore(first + queries),
                                 .queries = queries,
                                 .last_key = plan_.last_key + first,
                                 .scale = static_cast<T>(plan_.scale)};
    Dot(block, PerKey(1, head), PerQuery(0, head).From(first), plan_.depth, weights());
    const bool has_mask = plan_.mask.data != nullptr;
    if (has_mask) ReadMask(block, plan_.mask.RowOffset(head, first));
    loops_.softmax(block, has_mask ? spare() : nullptr, weights());
    if (plan_.dropout != 0) DrawGains(block, head, first);
    return block;
  }

  void ReadMask(const ScoreBlock<T>& block, int64_t offset) const {
    const AttentionMask& mask = plan_.mask;
    for (int64_t key = 0; key < block.keys; ++key, offset += mask.key_stride) {
      T* bias = spare() + key * kBlockQueries;
      if (mask.query_stride == 0) {
        std::fill_n(bias, kBlockQueries, mask.BiasAt<T>(offset));
        continue;
      }
      for (int64_t i = 0; i < block.queries; ++i) {
        bias[i] = mask.BiasAt<T>(offset + i * mask.query_stride);
      }
    }
  }

  // scores = per_key per_query^T.
  void Dot(const ScoreBlock<T>& block, Rows<const T> per_key, Rows<const T> per_query,
           int64_t depth, T* scores) {
    Gemm<T>(simd_, this_thread_,
            {block.keys, block.queries, depth, per_key.data, per_key.stride, false, per_query.data,
             per_query.stride, true, scores, kBlockQueries, false});
  }

  // per_query = scores^T per_key.
  void MixKeys(const ScoreBlock<T>& block, const T* scores, Rows<const T> per_key,
               Rows<T> per_query, int64_t depth) {
    Gemm<T>(simd_, this_thread_,
            {block.queries, depth, block.keys, scores, kBlockQueries, true, per_key.data,
             per_key.stride, false, per_query.data, per_query.stride, false});
  }

  // per_key += scores per_query.
  void AddQueries(const ScoreBlock<T>& block, const T* scores, Rows<const T> per_query,
                  Rows<T> per_key, int64_t depth) {
    if (IsSpoiled(block, per_query, depth)) {
      return ForEachSeen(block, [&](int64_t key, int64_t query) {
        AddScaled(scores[key * kBlockQueries + query], per_query.From(query).data,
                  per_key.From(key).data, depth);
      });
    }
    Gemm<T>(simd_, this_thread_,
            {block.keys, depth, block.queries, scores, kBlockQueries, false, per_query.data,
             per_query.stride, false, per_key.data, per_key.stride, true});
  }

  const KernelCall& call_;
  const AttentionPlan& plan_;
  const SimdKernels& simd_;
  const AttentionLoops<T>& loops_;
  ThreadPool this_thread_{1};
  const int64_t block_size_;
  const int64_t num_blocks_;
  const Scratch<T> scratch_;
};

// How many tasks of `queries` queries each make a chunk.
int64_t TasksPerChunk(const AttentionPlan& plan, int64_t queries) {
  const double work = static_cast<double>(queries) * static_cast<double>(plan.keys) *
                      static_cast<double>(plan.depth + plan.value_depth);
  return static_cast<int64_t>(std::max(1.0, kAttentionChunkWork / work));
}

template <typename T>
void Forward(const KernelCall& call, const AttentionPlan& plan) {
  if (plan.queries == 1 && plan.dropout == 0) return AttendWithSingleQueries(call, plan);
  const CpuBackend& backend = CpuBackend::Of(call);
  const SimdKernels& simd = backend.simd();
  const int64_t blocks = CeilDivide(plan.queries, kBlockQueries);
  backend.pool().ForChunks(plan.heads() * blocks,
                           TasksPerChunk(plan, std::min(plan.queries, kBlockQueries)),
                           [&](int64_t begin, int64_t end) {
                             BlockWorker<T> worker(call, plan, simd, /*is_backward=*/false);
                             for (int64_t i = begin; i < end; ++i)
                               worker.Forward(i / blocks, i % blocks * kBlockQueries);
                           });
}

// Of all the blocks that use one key head, part p takes every `parts`-th from p on, which evens out
// a causal mask. It sums the keys' and values' gradients on its own, and the parts are then added
// in order.
template <typename T>
void Backward(const KernelCall& call, const AttentionPlan& plan) {
  const CpuBackend& backend = CpuBackend::Of(call);
  const SimdKernels& simd = backend.simd();
  const int64_t blocks = CeilDivide(plan.queries, kBlockQueries);
  const int64_t heads = plan.key_heads();
  const int64_t group_blocks = plan.group * blocks;
  const int64_t parts =
      std::max<int64_t>(1, std::min(kEnoughTasks / heads, group_blocks / kLeastBlocksPerPart));
  // A row holds a key's gradient and then its value's. These sums are dense whatever the layout.
  const int64_t width = plan.depth + plan.value_depth;
  const int64_t part_size = plan.keys * width;
  const Scratch<T> shared(parts == 1 ? 0 : heads * parts * part_size);

  const auto write_out = [&](int64_t head, T* sums) {
    for (int64_t part = 1; part < parts; ++part) {
      for (int64_t i = 0; i < part_size; ++i) sums[i] += sums[part * part_size + i];
    }
    const Rows<T> of_keys = HeadOf(plan.per_key(), call.output_data<T>(1), head, plan.depth);
    const Rows<T> of_values =
        HeadOf(plan.per_key(), call.output_data<T>(2), head, plan.value_depth);
    for (int64_t key = 0; key < plan.keys; ++key, sums += width) {
      std::copy_n(sums, plan.depth, of_keys.From(key).data);
      std::copy_n(sums + plan.depth, plan.value_depth, of_values.From(key).data);
    }
  };
  const auto run_tasks = [&](int64_t begin, int64_t end) {
    BlockWorker<T> worker(call, plan, simd, /*is_backward=*/true);
    const Scratch<T> own(parts == 1 ? part_size : 0);
    for (int64_t task = begin; task < end; ++task) {
      T* sums = parts == 1 ? own.data() : shared.data() + task * part_size;
      std::fill_n(sums, part_size, T{0});
      for (int64_t block = task % parts; block < group_blocks; block += parts) {
        worker.Backward(task / parts * plan.group + block / blocks, block % blocks * kBlockQueries,
                        {sums, width}, {sums + plan.depth, width});
      }
      if (parts == 1) write_out(task, sums);
    }
  };
  backend.pool().ForChunks(heads * parts, TasksPerChunk(plan, plan.group * plan.queries / parts),
                           run_tasks);
  if (parts == 1) return;
  backend.pool().Run(
      heads, [&](int64_t head) { write_out(head, shared.data() + head * parts * part_size); });
}

// Of the two directions, only the backward op has several outputs.
absl::Status RunAttention(const KernelCall& call, const AttentionPlan& plan) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    if (!plan.is_empty()) return (call.num_outputs() > 1 ? Backward<T> : Forward<T>)(call, plan);
    for (size_t i = 0; i < call.num_outputs(); ++i) {
      std::fill_n(call.output_data<T>(i), call.output(i).num_elements(), T{0});
    }
  });
  return absl::OkStatus();
}

absl::Status AttentionKernel(const KernelCall& call) {
  return RunAttention(call, PlanAttention(call));
}

absl::Status DropoutAttentionKernel(const KernelCall& call) {
  return RunAttention(call, PlanDropoutAttention(call));
}

absl::Status PrefixAttentionKernel(const KernelCall& call) {
  const int64_t length = *call.input_data<int64_t>(4);
  BACKTAPE_RETURN_IF_ERROR(CheckPrefixLength(call, length));
  return RunAttention(call, PlanAttention(call, length));
}

}  // namespace

void AddAttentionCpuKernels(KernelSet& kernels) {
  kernels.Add("KeyedDropoutAttention", DropoutAttentionKernel);
  kernels.Add("KeyedDropoutAttentionGrad", DropoutAttentionKernel);
  kernels.Add("PrefixAttention", PrefixAttentionKernel);
  kernels.Add("ScaledDotProductAttention", AttentionKernel);
  kernels.Add("ScaledDotProductAttentionGrad", AttentionKernel);
}

}  // namespace backtape::internal
