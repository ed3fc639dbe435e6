#include "c/nn/key_value_cache.h"

#include <cstdint>
#include <functional>
#include <limits>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::nn {
namespace {

constexpr KeyValueCacheOptions kDoubleCache = {.dtype = DType::kFloat64};

Tensor RandomRows(const Shape& shape) { return RandomNormal(shape, DType::kFloat64); }

auto HasValuesOf(const Tensor& expected) { return HasValues(expected.ToVector<double>().value()); }

auto IsCutByTheCache() {
  return FailsWith(absl::StatusCode::kFailedPrecondition, "kept in a key-value cache");
}

TEST(KeyValueCacheTest, PiecesGiveWhatTheWholeDoes) {
  for (const bool positions_first : {false, true}) {
    const auto in_layout = [&](const Tensor& x) {
      return positions_first ? Transpose(x, {0, 2, 1, 3}) : x;
    };
    const Tensor q = RandomRows({2, 4, 6, 3});
    const Tensor k = RandomRows({2, 2, 6, 3});
    const Tensor v = RandomRows({2, 2, 6, 5});
    const Tensor mask = RandomRows({2, 1, 1, 6});
    const Tensor whole = ScaledDotProductAttention(q, k, v, {.mask = mask, .causal = true});
    const KeyValueCache cache(2, 2, 8, 3, {.value_depth = 5, .dtype = DType::kFloat64});
    int64_t start = 0;
    for (const int64_t end : {3, 4, 4, 6}) {
      const auto piece = [&](const Tensor& x) {
        return in_layout(Index(x, {kAll, kAll, Slice(start, end)}));
      };
      EXPECT_THAT(cache.Attend(piece(q), piece(k), piece(v),
                               {.mask = Index(mask, {kEllipsis, Slice(0, end)}),
                                .causal = true,
                                .positions_first = positions_first}),
                  HasValuesOf(piece(whole)));
      EXPECT_EQ(cache.Length().Item<int64_t>().value(), end);
      start = end;
    }
  }
}

TEST(KeyValueCacheTest, AStepCopiesNothingOfTheCache) {
  const KeyValueCache cache(2, 2, 4096, 8);
  const Tensor x = Ones({2, 1, 2, 8});
  const TracedFunction traced([&](absl::Span<const Tensor> in) {
    return cache.Attend(in[0], in[0], in[0], {.positions_first = true});
  });
  ResetPeakMemory(x.device());
  const int64_t before = GetMemoryInfo(x.device()).current;
  for (int step = 0; step < 2; ++step) {
    EXPECT_OK(cache.Attend(x, x, x, {.positions_first = true}).status());
    EXPECT_OK(traced({x}).status());
  }
  EXPECT_LT(GetMemoryInfo(x.device()).peak - before, 16384);
}

TEST(KeyValueCacheTest, TruncatingForgetsEvenNans) {
  const KeyValueCache cache(1, 1, 3, 1, kDoubleCache);
  const Tensor zero = Zeros({1, 1, 1, 1}, DType::kFloat64);
  const Tensor first = Constant({2.0, 0.0, std::numeric_limits<double>::quiet_NaN()}, {1, 1, 3, 1});
  ASSERT_OK(cache.Attend(first, first, first).status());
  ASSERT_OK(cache.Truncate(1));
  ASSERT_OK(cache.Truncate(Constant(2)));
  EXPECT_THAT(cache.Truncate(-1), IsInvalid("-1 is negative"));
  EXPECT_THAT(cache.Truncate(Constant(0.0)), IsInvalid("must be an integer scalar"));
  EXPECT_THAT(cache.Attend(zero, zero, zero + 4), HasValues({3}));
  ASSERT_OK(cache.Truncate(0));
  EXPECT_THAT(cache.Attend(zero, zero, zero + 4), HasValues({4}));
}

TEST(KeyValueCacheTest, ARefusedCallChangesNothing) {
  const KeyValueCache cache(1, 1, 2, 1);
  const Tensor one = Ones({1, 1, 1, 1});
  const Tensor two = Ones({1, 1, 2, 1});
  ASSERT_OK(cache.Attend(one, one, one * 3).status());
  EXPECT_THAT(cache.Attend(two, two, two).status(), IsInvalid("capacity of 2"));
  EXPECT_THAT(cache.Attend(one, one, two).status(), IsInvalid("`value` has 2"));
  EXPECT_THAT(cache.Attend(one, 1, one).status(), IsInvalid("must be float32[1, 1, positions, 1]"));
  EXPECT_THAT(cache.Attend(Ones({1, 1, 1, 2}), one, one).status(), IsInvalid("may differ only"));
  EXPECT_THAT(cache.Attend(one, one, one, {.dropout = 0.5}).status(), IsInvalid("`dropout`"));
  EXPECT_THAT(cache.Attend(one, one, one), HasValues({2}));
  EXPECT_THAT(KeyValueCache(1, 1, -2, 1).Attend(one, one, one).status(),
              IsInvalid("KeyValueCache"));
}

TEST(KeyValueCacheTest, OneTraceServesEveryLength) {
  const auto step = [](const KeyValueCache& cache, const Tensor& x) {
    const Tensor turned = RotaryEmbedding(x, cache.Length());
    return cache.Attend(turned, turned, x, {.causal = true});
  };
  const KeyValueCache eager(1, 2, 3, 4, kDoubleCache);
  const KeyValueCache cache(1, 2, 3, 4, kDoubleCache);
  const TracedFunction traced([&](absl::Span<const Tensor> x) { return step(cache, x[0]); });
  for (int i = 0; i < 3; ++i) {
    const Tensor x = RandomRows({1, 2, 1, 4});
    EXPECT_THAT(traced({x}).value()[0], HasValuesOf(step(eager, x)));
  }
  EXPECT_THAT(traced({RandomRows({1, 2, 1, 4})}).status(), IsInvalid("capacity of 3"));
  EXPECT_EQ(cache.Length().Item<int64_t>().value(), 3);
  EXPECT_EQ(traced.num_traces(), 1);
}

TEST(KeyValueCacheTest, ItsStateCarriesOver) {
  const KeyValueCache cache(1, 1, 4, 2, kDoubleCache);
  const KeyValueCache twin(1, 1, 4, 2, kDoubleCache);
  const Tensor x = RandomRows({1, 1, 2, 2});
  ASSERT_OK(cache.Attend(x, x, x).status());
  TensorMap values;
  for (const auto& [name, variable] : cache.State()) values[name] = variable.Read();
  ASSERT_OK(AssignWeights(twin.State(), values));
  EXPECT_THAT(twin.Attend(x, -x, x), HasValuesOf(cache.Attend(x, -x, x)));
  EXPECT_THAT(Trainable(cache.State()), testing::IsEmpty());
}

TEST(KeyValueCacheTest, TheGradientByAQueryIsRight) {
  const KeyValueCache cache(1, 1, 5, 2, kDoubleCache);
  const Tensor q = RandomRows({1, 1, 2, 2});
  const Tensor x = RandomRows({1, 1, 2, 2});
  GradientTape tape({.persistent = true});
  tape.Watch(q);
  const Tensor y = cache.Attend(q, x, x, {.causal = true});
  // The tape's snapshot must outlast later changes.
  ASSERT_OK(cache.Truncate(0));
  ASSERT_OK(cache.Attend(x, -x, -x).status());
  const Tensor expected = ScaledDotProductAttention(q, x, x, {.causal = true});
  EXPECT_THAT(tape.Gradient(y, q).value()[0], HasValuesOf(tape.Gradient(expected, q).value()[0]));
}

TEST(KeyValueCacheTest, ADerivativeThroughEarlierKeysIsRefused) {
  const Tensor x = RandomRows({1, 1, 1, 2});
  const Tensor later = RandomRows({1, 1, 1, 2});
  const KeyValueCache cache(1, 1, 16, 2, kDoubleCache);
  const auto append = [&](absl::Span<const Tensor> in) {
    return cache.Attend(later, in[0] * 2, later);
  };
  const TracedFunction traced(append);
  const std::function<void()> ways[] = {
      [&] { EXPECT_OK(append({x}).status()); },
      [&] { EXPECT_OK(traced({x}).status()); },
      [&] { EXPECT_OK(RecomputeGrad([&](const Tensor& t) { return append({t}); }, x).status()); },
  };
  for (const std::function<void()>& append_somehow : ways) {
    GradientTape tape({.persistent = true});
    tape.Watch(x);
    // A tape that has differentiated takes an optimizer's step for a constant, but not this.
    ASSERT_OK(tape.Gradient(x * x, x).status());
    append_somehow();
    EXPECT_THAT(tape.Gradient(cache.Attend(later, later, later), x).status(), IsCutByTheCache());
  }
  EXPECT_THAT(Jvp(append, {x}, {x}).status(), IsCutByTheCache());
}

}  // namespace
}  // namespace backtape::nn
