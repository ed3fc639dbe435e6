// Attention and its backward op, a block of queries at a time for all heads at once. A block's
// scores are [heads, its queries, the keys that they can see].

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/attention_plan.h"
#include "c/kernels/launch.h"
#include "c/kernels/math.h"
#include "c/kernels/portable/gpu/gpu_families.h"
#include "c/kernels/portable/reduce.h"
#include "c/kernels/reducers.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A block has as many queries as keep it within kMostScores, but between these two numbers.
constexpr int64_t kMostScores = int64_t{1} << 26;
constexpr int64_t kLeastQueries = 32;
constexpr int64_t kMostQueries = 256;

struct Block {
  int64_t first, queries, keys;
};

// Turns a row of dot products into weights.
template <typename T>
struct WeightsBody {
  AttentionMask mask;
  Block block;
  bool causal;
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
      row[j] = bias == kHidden || (causal && j > query) ? kHidden : row[j] * scale + bias;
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
  int64_t keys;
  T scale;
  const T* all_weights;
  T* all_gradients;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    const T* weights = all_weights + i * keys;
    T* gradients = all_gradients + i * keys;
    RunningSum<T> sum;
    for (int64_t j = team.rank(); j < keys; j += team.size()) {
      sum.Add(weights[j] == 0 ? 0 : weights[j] * gradients[j]);
    }
    const T mean = static_cast<T>(sum.Total(team));
    for (int64_t j = team.rank(); j < keys; j += team.size()) {
      gradients[j] = weights[j] == 0 ? 0 : (gradients[j] - mean) * weights[j] * scale;
    }
  }
};

// A matrix for each head, with the strides of its rows and of the plan's two axes of heads.
template <typename T>
struct Matrices {
  T* data;
  int64_t row_stride, outer_stride, inner_stride;
  MatrixOp op = MatrixOp::kNone;

  BACKTAPE_HOST_DEVICE T* Row(int64_t head, int64_t inner, int64_t row) const {
    return data + head / inner * outer_stride + head % inner * inner_stride + row * row_stride;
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
  int64_t inner, depth;
  const T* scores;
  Matrices<const T> per_key;
  Matrices<T> per_query;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = i / depth;
    const int64_t head = row / block.queries;
    T& result = per_query.Row(head, inner, row % block.queries)[i % depth];
    if (IsFiniteNumber(result)) return;
    const T* column = per_key.Row(head, inner, 0) + i % depth;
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
  int64_t inner, depth;
  const T* weights;
  Matrices<const T> per_query;
  T* copy;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = i / depth;
    const T x = per_query.Row(row / block.queries, inner, row % block.queries)[i % depth];
    bool keeps = IsFiniteNumber(x);
    for (int64_t j = 0; !keeps && j < block.keys; ++j) keeps = weights[row * block.keys + j] != 0;
    copy[i] = keeps ? x : 0;
  }
};

template <typename T>
class Attention {
 public:
  explicit Attention(DeviceCall& call) : call_(call), plan_(PlanAttention(call)) {
    if (plan_.mask.data != nullptr && call.IsOnHost(3)) {
      plan_.mask.data = call.Upload(static_cast<const std::byte*>(plan_.mask.data),
                                    static_cast<int64_t>(call.input(3).num_bytes()));
    }
  }

  void Forward() {
    if (plan_.is_empty()) return Zero(0);
    T* weights = NewScores();
    ForEachBlock(weights,
                 [&](const Block& block) { MixKeys(block, weights, 2, plan_.value_depth); });
  }

  void Backward() {
    Zero(1);
    Zero(2);
    if (plan_.is_empty()) return Zero(0);
    T* weights = NewScores();
    T* gradients = NewScores();
    const int64_t widest = std::max(plan_.depth, plan_.value_depth);
    T* rows = has_mask() ? call_.Temporary<T>(plan_.heads() * BlockQueries() * widest) : nullptr;
    ForEachBlock(weights, [&](const Block& block) {
      const Matrices<const T> dy = QueryRows(block, weights, 4, rows);
      Multiply(block.keys, plan_.value_depth, block.queries,
               Transposed(Scores<const T>(block, weights)), dy, Output(2, plan_.keys),
               /*accumulate=*/true);
      Multiply(block.queries, block.keys, plan_.value_depth, dy, Transposed(Input(2, plan_.keys)),
               Scores(block, gradients));
      ForEachRow(call_, plan_.heads() * block.queries, block.keys,
                 ScoreGradientBody<T>{block.keys, static_cast<T>(plan_.scale), weights, gradients});
      Multiply(block.keys, plan_.depth, block.queries,
               Transposed(Scores<const T>(block, gradients)), QueryRows(block, weights, 0, rows),
               Output(1, plan_.keys), /*accumulate=*/true);
      MixKeys(block, gradients, 1, plan_.depth);
    });
  }

 private:
  bool has_mask() const { return plan_.mask.data != nullptr; }

  // The block's rows of the first output: `scores` times an input that has a row per key.
  void MixKeys(const Block& block, const T* scores, size_t input, int64_t depth) {
    const Matrices<const T> per_key = Input(input, plan_.keys);
    const Matrices<T> result = Output(0, plan_.queries, block.first);
    Multiply(block.queries, depth, block.keys, Scores(block, scores), per_key, result);
    if (!has_mask()) return;
    ForEach(call_, plan_.heads() * block.queries * depth,
            RemixBody<T>{block, plan_.inner, depth, scores, per_key, result});
  }

  // The block's rows of an input that has one per query. Under a mask they are cleaned in `copy`.
  Matrices<const T> QueryRows(const Block& block, const T* weights, size_t input, T* copy) {
    const Matrices<const T> rows = Input(input, plan_.queries, block.first);
    if (!has_mask()) return rows;
    const int64_t depth = call_.input(input).shape().back();
    const int64_t size = block.queries * depth;
    if (size == 0) return rows;
    ForEach(call_, plan_.heads() * size,
            CleanRowsBody<T>{block, plan_.inner, depth, weights, rows, copy});
    return {copy, depth, plan_.inner * size, size};
  }

  void Zero(size_t output) {
    ForEach(call_, call_.output(output).num_elements(),
            FillBody<T>{call_.output_data<T>(output), 0});
  }

  int64_t ScoresPerQuery() const { return plan_.heads() * plan_.KeysBefore(plan_.queries); }

  int64_t BlockQueries() const {
    return std::min(plan_.queries,
                    std::clamp(kMostScores / ScoresPerQuery(), kLeastQueries, kMostQueries));
  }

  T* NewScores() { return call_.Temporary<T>(BlockQueries() * ScoresPerQuery()); }

  // Calls `body(block)` for each block, with its weights in `weights`.
  template <typename Body>
  void ForEachBlock(T* weights, Body body) {
    for (int64_t first = 0; first < plan_.queries && call_.ok(); first += BlockQueries()) {
      const int64_t queries = std::min(BlockQueries(), plan_.queries - first);
      const Block block = {first, queries, plan_.KeysBefore(first + queries)};
      Multiply(queries, block.keys, plan_.depth, Input(0, plan_.queries, first),
               Transposed(Input(1, plan_.keys)), Scores(block, weights));
      ForEachRow(
          call_, plan_.heads() * queries, block.keys,
          WeightsBody<T>{plan_.mask, block, plan_.causal, static_cast<T>(plan_.scale), weights});
      body(block);
    }
  }

  // Of a tensor with `positions` rows per head, the rows from `first` on.
  template <typename Element>
  Matrices<Element> HeadsOf(Element* tensor, int64_t depth, int64_t positions,
                            int64_t first) const {
    const int64_t stride = plan_.inner * depth;
    return {tensor + first * stride, stride, positions * stride, depth};
  }
  Matrices<const T> Input(size_t i, int64_t positions, int64_t first = 0) const {
    return HeadsOf(call_.input_data<T>(i), call_.input(i).shape().back(), positions, first);
  }
  Matrices<T> Output(size_t i, int64_t positions, int64_t first = 0) const {
    return HeadsOf(call_.output_data<T>(i), call_.output(i).shape().back(), positions, first);
  }
  template <typename Element>
  Matrices<Element> Scores(const Block& block, Element* scores) const {
    const int64_t size = block.queries * block.keys;
    return {scores, block.keys, plan_.inner * size, size};
  }
  static Matrices<const T> Transposed(Matrices<const T> matrices) {
    matrices.op = MatrixOp::kTranspose;
    return matrices;
  }

  // The longer axis of heads is each product's batch.
  void Multiply(int64_t m, int64_t n, int64_t k, const Matrices<const T>& a,
                const Matrices<const T>& b, const Matrices<T>& c, bool accumulate = false) {
    const bool by_outer = plan_.outer >= plan_.inner;
    const auto within = [&](const auto& x) { return by_outer ? x.outer_stride : x.inner_stride; };
    const auto across = [&](const auto& x) { return by_outer ? x.inner_stride : x.outer_stride; };
    for (int64_t i = 0; i < std::min(plan_.outer, plan_.inner); ++i) {
      call_.Gemm({.dtype = DTypeOf<T>(),
                  .m = m,
                  .n = n,
                  .k = k,
                  .a = {a.data + i * across(a), a.row_stride, within(a), a.op},
                  .b = {b.data + i * across(b), b.row_stride, within(b), b.op},
                  .c = {c.data + i * across(c), c.row_stride, within(c)},
                  .batch = std::max(plan_.outer, plan_.inner),
                  .accumulate = accumulate});
    }
  }

  DeviceCall& call_;
  AttentionPlan plan_;
};

void AttentionKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(),
           [&]<typename T>() { Attention<T>(call).Forward(); });
}

void AttentionGradKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(),
           [&]<typename T>() { Attention<T>(call).Backward(); });
}

}  // namespace

void AddAttentionKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kScalarMask = {.host_scalars = InputBit(3)};
  kernels.Add("ScaledDotProductAttention", AttentionKernel, kScalarMask);
  kernels.Add("ScaledDotProductAttentionGrad", AttentionGradKernel, kScalarMask);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
