// Attention and its backward op, a block of queries at a time for all heads at once. A block's
// scores are [heads, its queries, the keys that they can see].

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "c/kernels/device/launch.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/gpu/head_layout.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/random.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/row_differences.h"
#include "c/kernels/plans/attention_plan.h"
#include "c/kernels/portable/reduce.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A block has as many queries as keep it within kMostScores, but at least kLeastQueries. Under a
// causal mask it has fewer, so that the products skip most of the hidden keys.
constexpr int64_t kMostScores = int64_t{1} << 26;
constexpr int64_t kLeastQueries = 32;
constexpr int64_t kMostCausalQueries = 256;

struct Block {
  int64_t first, queries, keys;
};

// Turns a row of dot products into weights.
template <typename T>
struct WeightsBody {
  AttentionMask mask;
  Block block;
  // The last key that query 0 sees.
  int64_t last_key;
  T scale;
  T* scores;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    constexpr T kHidden = -math::kInfinity<T>;
    T* row = scores + i * block.keys;
    const int64_t query = block.first + i % block.queries;
    const int64_t mask_row = mask.RowOffset(i / block.queries, query);
    T greatest = kHidden;
    for (int64_t j = team.rank(); j < block.keys; j += team.size()) {
      const T bias = mask.data == nullptr ? 0 : mask.BiasAt<T>(mask_row + j * mask.key_stride);
      row[j] = bias == kHidden || j > last_key + query ? kHidden : row[j] * scale + bias;
      greatest = MaxReducer<T>::Combine(greatest, row[j]);
    }
    greatest = team.Reduce(greatest, CombineBy<MaxReducer<T>>{});
    const T shift = greatest == kHidden ? 0 : greatest;
    RunningSum<T> sum;
    for (int64_t j = team.rank(); j < block.keys; j += team.size()) {
      row[j] = math::Exp(row[j] - shift);
      sum.Add(row[j]);
    }
    const double total = sum.Total(team);
    const T inverse = static_cast<T>(total == 0 ? 0 : 1 / total);
    for (int64_t j = team.rank(); j < block.keys; j += team.size()) row[j] *= inverse;
  }
};

// Turns a row of the weights' gradients into those of the dot products.
template <typename T>
struct ScoreGradientBody {
  using Sums = DifferenceSums<RowDifference::kCenter>;

  int64_t keys;
  T scale;
  const T* all_weights;
  T* all_gradients;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    const T* weights = all_weights + i * keys;
    T* gradients = all_gradients + i * keys;
    // Under this total, only one weight can count as heavy, however they were rounded.
    constexpr double kWeightSizes = 1.5;
    Sums sums{};
    for (int64_t j = team.rank(); j < keys; j += team.size()) {
      sums.Add(weights[j] == 0 ? 0 : gradients[j], weights[j], kWeightSizes);
    }
    sums = team.Reduce(sums, std::plus<>());
    for (int64_t j = team.rank(); j < keys; j += team.size()) {
      const auto centered = static_cast<T>(sums.Result(gradients[j], weights[j], kWeightSizes));
      gradients[j] = weights[j] == 0 ? 0 : centered * weights[j] * scale;
    }
  }
};

// Applies dropout to a row of scores. A thread takes the four that one counter decides on.
template <typename T>
struct DropScoresBody {
  ScalarInput<int64_t> draw;
  DropoutRule<T> rule;
  Block block;
  int64_t all_queries, all_keys;
  const T* scores;
  T* dropped;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    constexpr int64_t kWords = kNumbersPerBlock<float>;
    // The row's place among all weights.
    const int64_t start =
        (i / block.queries * all_queries + block.first + i % block.queries) * all_keys;
    for (int64_t j = team.rank() * kWords - start % kWords; j < block.keys;
         j += team.size() * kWords) {
      const PhiloxBlock<uint64_t> bits =
          Philox(BlockCounter(static_cast<uint64_t>((start + j) / kWords)),
                 static_cast<uint64_t>(draw.Read()));
      const uint64_t words[] = {bits.w0, bits.w1, bits.w2, bits.w3};
      for (int k = 0; k < kWords; ++k) {
        if (j + k < 0 || j + k >= block.keys) continue;
        const int64_t at = i * block.keys + j + k;
        dropped[at] = rule(scores[at], static_cast<uint32_t>(words[k]));
      }
    }
  }
};

template <typename T>
BACKTAPE_HOST_DEVICE bool IsFiniteNumber(T x) {
  return x >= math::kLowest<T> && x <= math::kHighest<T>;
}

// A product lets a NaN or an infinity through the mask, as 0 times that. This sums each element
// that is not finite again, passing over the scores that are 0.
template <typename T>
struct RemixBody {
  Block block;
  int64_t group, depth;
  const T* scores;
  HeadMatrices<const T> per_key;
  HeadMatrices<T> per_query;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = i / depth;
    const int64_t head = row / block.queries;
    T& result = per_query.Row(head, row % block.queries)[i % depth];
    if (IsFiniteNumber(result)) return;
    const T* column = per_key.Row(head / group, 0) + i % depth;
    double sum = 0;
    for (int64_t j = 0; j < block.keys; ++j) {
      const T score = scores[row * block.keys + j];
      if (score != 0) sum += score * column[j * per_key.row_stride];
    }
    result = static_cast<T>(sum);
  }
};

// Copies a block's rows, with 0 for what is not finite in those of queries that see no key.
template <typename T>
struct CleanRowsBody {
  Block block;
  int64_t depth;
  const T* weights;
  HeadMatrices<const T> per_query;
  T* copy;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = i / depth;
    const T x = per_query.Row(row / block.queries, row % block.queries)[i % depth];
    bool keeps = IsFiniteNumber(x);
    for (int64_t j = 0; !keeps && j < block.keys; ++j) keeps = weights[row * block.keys + j] != 0;
    copy[i] = keeps ? x : 0;
  }
};

template <typename T>
class Attention {
 public:
  Attention(DeviceCall& call, const AttentionPlan& plan) : call_(call), plan_(plan) {
    if (plan_.mask.data != nullptr && call.IsOnHost(3)) {
      plan_.mask.data = call.Upload(static_cast<const std::byte*>(plan_.mask.data),
                                    static_cast<int64_t>(call.input(3).num_bytes()));
    }
  }

  void Forward() {
    if (plan_.is_empty()) return ZeroOutputs();
    const HeadMatrices<T> result = layout_.Output(0, plan_.per_query());
    ForEachBlock([&](const Block& block, T* weights) {
      MixKeys(block, Drop(block, weights, weights), values_, result, plan_.value_depth);
    });
  }

  void Backward() {
    if (plan_.is_empty()) return ZeroOutputs();
    const HeadMatrices<const T> all_dy = layout_.Input(4, plan_.per_query());
    const HeadMatrices<T> of_queries = layout_.Output(0, plan_.per_query());
    const HeadMatrices<T> of_keys = layout_.Output(1, plan_.per_key());
    const HeadMatrices<T> of_values = layout_.Output(2, plan_.per_key());
    T* gradients = NewScores();
    const int64_t widest = std::max(plan_.depth, plan_.value_depth);
    T* rows = plan_.may_have_padding() ? call_.Temporary<T>(plan_.heads() * BlockQueries() * widest)
                                       : nullptr;
    // The block that comes first sees the most keys, and starts the sums, unless it misses some.
    bool accumulate = plan_.KeysBefore(plan_.queries) < plan_.keys;
    if (accumulate) {
      ForEach(call_, call_.output(1).num_elements(), FillBody<T>{of_keys.data, 0});
      ForEach(call_, call_.output(2).num_elements(), FillBody<T>{of_values.data, 0});
    }
    ForEachBlock([&](const Block& block, const T* weights) {
      const HeadMatrices<const T> dy = QueryRows(block, weights, all_dy, plan_.value_depth, rows);
      SumOverQueries(block, Drop(block, weights, gradients), dy, of_values, plan_.value_depth,
                     accumulate);
      MultiplyByKeys(block.queries, block.keys, plan_.value_depth, dy, values_.Transposed(),
                     Scores(block, gradients));
      Drop(block, gradients, gradients);
      ForEachRow(call_, plan_.heads() * block.queries, block.keys,
                 ScoreGradientBody<T>{block.keys, static_cast<T>(plan_.scale), weights, gradients});
      SumOverQueries(block, gradients, QueryRows(block, weights, queries_, plan_.depth, rows),
                     of_keys, plan_.depth, accumulate);
      MixKeys(block, gradients, keys_, of_queries, plan_.depth);
      accumulate = true;
    });
  }

 private:
  // Gives `scores` after any dropout, which writes them to `dropped`.
  const T* Drop(const Block& block, const T* scores, T* dropped) {
    if (plan_.dropout == 0) return scores;
    ForEachRow(call_, plan_.heads() * block.queries,
               CeilDivide(block.keys, kNumbersPerBlock<float>),
               DropScoresBody<T>{call_.Scalar<int64_t>(call_.num_inputs() - 1),
                                 DropoutRule<T>(plan_.dropout), block, plan_.queries, plan_.keys,
                                 scores, dropped});
    return dropped;
  }

  // Sets the block's rows of `per_query` to `scores` times `per_key`.
  void MixKeys(const Block& block, const T* scores, const HeadMatrices<const T>& per_key,
               const HeadMatrices<T>& per_query, int64_t depth) {
    const HeadMatrices<T> result = per_query.From(block.first);
    MultiplyByKeys(block.queries, depth, block.keys, Scores(block, scores), per_key, result);
    if (!plan_.may_have_padding()) return;
    ForEach(call_, plan_.heads() * block.queries * depth,
            RemixBody<T>{block, plan_.group, depth, scores, per_key, result});
  }

  // The block's rows of `per_query`. If any may be padding, they are cleaned in `copy`.
  HeadMatrices<const T> QueryRows(const Block& block, const T* weights,
                                  const HeadMatrices<const T>& per_query, int64_t depth, T* copy) {
    const HeadMatrices<const T> rows = per_query.From(block.first);
    const int64_t size = block.queries * depth;
    if (!plan_.may_have_padding() || size == 0) return rows;
    ForEach(call_, plan_.heads() * size, CleanRowsBody<T>{block, depth, weights, rows, copy});
    return {copy, depth, size};
  }

  void ZeroOutputs() {
    for (size_t i = 0; i < call_.num_outputs(); ++i) {
      ForEach(call_, call_.output(i).num_elements(), FillBody<T>{call_.output_data<T>(i), 0});
    }
  }

  int64_t ScoresPerQuery() const { return plan_.heads() * plan_.KeysBefore(plan_.queries); }

  int64_t BlockQueries() const {
    const int64_t fitting = std::max(kMostScores / ScoresPerQuery(), kLeastQueries);
    return std::min({plan_.queries, fitting, plan_.is_causal() ? kMostCausalQueries : fitting});
  }

  T* NewScores() { return call_.Temporary<T>(BlockQueries() * ScoresPerQuery()); }

  // Calls `body(block, weights)` for each block from the last to the first, between reading the
  // inputs and writing the outputs.
  template <typename Body>
  void ForEachBlock(Body body) {
    queries_ = layout_.Input(0, plan_.per_query());
    keys_ = layout_.Input(1, plan_.per_key());
    values_ = layout_.Input(2, plan_.per_key());
    layout_.CopyInputs();
    T* weights = NewScores();
    const int64_t step = BlockQueries();
    for (int64_t first = (plan_.queries - 1) / step * step; first >= 0 && call_.ok();
         first -= step) {
      const int64_t queries = std::min(step, plan_.queries - first);
      const Block block = {first, queries, plan_.KeysBefore(first + queries)};
      MultiplyByKeys(queries, block.keys, plan_.depth, queries_.From(first), keys_.Transposed(),
                     Scores(block, weights));
      ForEachRow(
          call_, plan_.heads() * queries, block.keys,
          WeightsBody<T>{plan_.mask, block, plan_.last_key, static_cast<T>(plan_.scale), weights});
      body(block, weights);
    }
    layout_.CopyOutputs();
  }

  template <typename Element>
  static HeadMatrices<Element> Scores(const Block& block, Element* scores) {
    return {scores, block.keys, block.queries * block.keys};
  }

  // c = a b, where `a` and `c` have `queries` rows for each head, and `b` is a key head's. A
  // group's heads are one matrix where their spacing allows, and otherwise take turns.
  void MultiplyByKeys(int64_t queries, int64_t n, int64_t k, const HeadMatrices<const T>& a,
                      const HeadMatrices<const T>& b, const HeadMatrices<T>& c) {
    const int64_t group = plan_.group;
    if (group > 1 && a.CanStack(queries) && c.CanStack(queries)) {
      return Multiply(group * queries, n, k, a.Stacked(queries, group), b,
                      c.Stacked(queries, group));
    }
    for (int64_t i = 0; i < group; ++i) {
      Multiply(queries, n, k, a.Members(i, group), b, c.Members(i, group));
    }
  }

  // per_key = scores^T per_query, summed over the heads of each group.
  void SumOverQueries(const Block& block, const T* scores, const HeadMatrices<const T>& per_query,
                      const HeadMatrices<T>& per_key, int64_t depth, bool accumulate) {
    const int64_t group = plan_.group;
    const HeadMatrices<const T> a = Scores(block, scores).Transposed();
    if (group > 1 && per_query.CanStack(block.queries)) {
      return Multiply(block.keys, depth, group * block.queries, a.Stacked(block.queries, group),
                      per_query.Stacked(block.queries, group), per_key, accumulate);
    }
    for (int64_t i = 0; i < group; ++i) {
      Multiply(block.keys, depth, block.queries, a.Members(i, group), per_query.Members(i, group),
               per_key, accumulate || i > 0);
    }
  }

  // One product for each key head.
  void Multiply(int64_t m, int64_t n, int64_t k, const HeadMatrices<const T>& a,
                const HeadMatrices<const T>& b, const HeadMatrices<T>& c, bool accumulate = false) {
    call_.Gemm({.dtype = DTypeOf<T>(),
                .m = m,
                .n = n,
                .k = k,
                .a = {a.data, a.row_stride, a.head_stride, a.op},
                .b = {b.data, b.row_stride, b.head_stride, b.op},
                .c = {c.data, c.row_stride, c.head_stride},
                .batch = plan_.key_heads(),
                .accumulate = accumulate});
  }

  DeviceCall& call_;
  AttentionPlan plan_;
  HeadLayout<T> layout_{call_, plan_};
  HeadMatrices<const T> queries_{}, keys_{}, values_{};
};

// Of the two directions, only the backward op has several outputs.
void RunAttention(DeviceCall& call, const AttentionPlan& plan) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    Attention<T> attention(call, plan);
    return call.num_outputs() > 1 ? attention.Backward() : attention.Forward();
  });
}

void AttentionKernel(DeviceCall& call) { RunAttention(call, PlanAttention(call)); }

void DropoutAttentionKernel(DeviceCall& call) { RunAttention(call, PlanDropoutAttention(call)); }

void PrefixAttentionKernel(DeviceCall& call) {
  const ScalarInput<int64_t> input = call.Scalar<int64_t>(4);
  int64_t length = input.value;
  if (input.pointer != nullptr && !call.Download(input.pointer, sizeof(length), &length)) return;
  call.Update(CheckPrefixLength(call, length));
  if (call.ok()) RunAttention(call, PlanAttention(call, length));
}

}  // namespace

void AddAttentionGpuKernels(PortableKernelSet& kernels) {
  constexpr InputMask kMask = InputBit(3);
  kernels.Add("KeyedDropoutAttention", DropoutAttentionKernel,
              {.host_scalars = kMask | InputBit(4)});
  kernels.Add("KeyedDropoutAttentionGrad", DropoutAttentionKernel,
              {.host_scalars = kMask | InputBit(5)});
  kernels.Add("PrefixAttention", PrefixAttentionKernel, {.host_scalars = kMask | InputBit(4)});
  kernels.Add("ScaledDotProductAttention", AttentionKernel, {.host_scalars = kMask});
  kernels.Add("ScaledDotProductAttentionGrad", AttentionKernel, {.host_scalars = kMask});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
