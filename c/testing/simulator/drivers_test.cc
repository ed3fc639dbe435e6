// The drivers in which threads cooperate, in each arrangement of their threads. The larger sizes
// have more work than a grid has blocks, so that a block meets its own shared memory again.

#include "c/kernels/portable/drivers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/scattered_sums.h"
#include "c/testing/simulator/test_support.h"
#include "c/testing/simulator/thread_block.h"
#include "gtest/gtest.h"

namespace backtape::internal::simulated_build {
namespace {

using simulator::Download;
using simulator::RunKernel;

using Drivers = simulator::FaultsTest;

// Scrambled, so that no wrong choice of terms has the right sum.
uint64_t TermAt(int64_t offset) {
  const uint64_t mixed = (offset + 1) * 0x9e3779b97f4a7c15;
  return mixed ^ mixed >> 29;
}

TEST_F(Drivers, ForEachVisitsEachIndexOnce) {
  for (const int64_t count : {1, 63, 65, 32'769, 300'001}) {
    std::vector<int> visits(count);
    const auto visit = [seen = &visits](int64_t i) { ++seen->at(i); };
    ASSERT_EQ(RunKernel([&](DeviceCall& call) { ForEach(call, count, visit); }), absl::OkStatus());
    EXPECT_EQ(std::ranges::count(visits, 1), count);
  }
}

// Each thread reduces twice in a row, and counts the results that are wrong.
struct RowSumsBody {
  // As wide as a value may be.
  using Sums = std::array<uint64_t, 4>;

  int64_t columns;
  int64_t* wrong_sums;
  int64_t* missed_barriers;

  Sums Part(int64_t row, int64_t first, int64_t step, uint64_t factor) const {
    uint64_t sum = 0;
    for (int64_t j = first; j < columns; j += step) sum += TermAt(row * columns + j);
    return {sum * factor, sum + sum, sum * 3, -sum};
  }

  template <typename Team>
  void operator()(const Team& team, int64_t row) const {
    const auto add = [](Sums a, Sums b) {
      std::ranges::transform(a, b, a.begin(), std::plus<>());
      return a;
    };
    for (const uint64_t factor : {5, 7}) {
      const int64_t barriers = simulator::BarriersPassed();
      const Sums total = team.Reduce(Part(row, team.rank(), team.size(), factor), add);
      if (team.rank() % 31 == 0 && total != Part(row, 0, 1, factor)) ++*wrong_sums;
      if (simulator::BarriersPassed() == barriers) ++*missed_barriers;
    }
  }
};

TEST_F(Drivers, EachThreadOfATeamGetsTheSumBehindABarrier) {
  const std::pair<int64_t, int64_t> shapes[] = {{1, 1},    {70'001, 1}, {37, 2},  {9'001, 5},
                                                {37, 16},  {37, 33},    {3, 263}, {601, 520},
                                                {3, 1100}, {3, 2100},   {2, 9001}};
  for (const auto& [rows, columns] : shapes) {
    int64_t wrong_sums = 0;
    int64_t missed_barriers = 0;
    const RowSumsBody body = {columns, &wrong_sums, &missed_barriers};
    ASSERT_EQ(RunKernel([&](DeviceCall& call) { ForEachRow(call, rows, columns, body); }),
              absl::OkStatus());
    EXPECT_EQ(wrong_sums, 0) << rows << " by " << columns;
    EXPECT_EQ(missed_barriers, 0) << rows << " by " << columns;
  }
}

struct TermsFold {
  using Accumulator = uint64_t;

  static uint64_t Identity() { return 0; }
  static uint64_t Load(int64_t offset, int64_t position) { return TermAt(offset) * (position + 1); }
  static uint64_t Combine(uint64_t a, uint64_t b) { return a + b; }
  void Store(int64_t offset, uint64_t total) const { totals[offset] = total; }

  uint64_t* totals;
};

TEST_F(Drivers, ReducePiecesSumsEachPiece) {
  const ReductionGrid grids[] = {{1, 0, 3, 1, 0},      {5, 3, 1, 1, 3},      {1, 9001, 1, 1, 9001},
                                 {3, 1000, 5, 4, 300}, {2, 100, 70, 1, 100}, {2401, 8, 32, 1, 8}};
  for (const ReductionGrid& grid : grids) {
    std::vector<uint64_t> expected(grid.outer * grid.pieces * grid.inner);
    for (int64_t i = 0; i < grid.outer * grid.size * grid.inner; ++i) {
      const int64_t position = i / grid.inner % grid.size;
      const int64_t piece = i / grid.inner / grid.size * grid.pieces + position / grid.piece_size;
      expected[piece * grid.inner + i % grid.inner] += TermsFold::Load(i, position);
    }
    const auto kernel = [&](DeviceCall& call) {
      const TermsFold fold = {call.Temporary<uint64_t>(std::ssize(expected))};
      ReducePieces(call, grid, fold);
      EXPECT_TRUE(Download(call, fold.totals, std::ssize(expected)) == expected)
          << grid.outer << " by " << grid.size << " by " << grid.inner;
    };
    EXPECT_EQ(RunKernel(kernel), absl::OkStatus());
  }
}

TEST_F(Drivers, TransposeMatricesMovesEachElement) {
  const std::array<int64_t, 3> shapes[] = {{1, 1, 1}, {2, 33, 70}, {1201, 9, 10}};
  for (const auto& [batch, rows, columns] : shapes) {
    const int64_t count = batch * rows * columns;
    std::vector<int32_t> from(count);
    std::iota(from.begin(), from.end(), 0);
    std::vector<int32_t> expected(count);
    for (const int32_t i : from) {
      expected[(i / columns / rows * columns + i % columns) * rows + i / columns % rows] = i;
    }
    const auto kernel = [&](DeviceCall& call) {
      auto* to = call.Temporary<int32_t>(count);
      TransposeMatrices(call, 4, batch, rows, columns, call.Upload(from.data(), count), to);
      EXPECT_TRUE(Download(call, to, count) == expected) << batch << " by " << rows;
    };
    EXPECT_EQ(RunKernel(kernel), absl::OkStatus());
  }
}

TEST_F(Drivers, SortKeysIsStable) {
  const auto kernel = [](DeviceCall& call) {
    const uint64_t keys[] = {5, 0, 7, 5, 0};
    auto* sorted = call.Temporary<uint64_t>(5);
    auto* order = call.Temporary<int64_t>(5);
    SortKeys(call, call.Upload(keys, 5), 5, /*key_bits=*/3, sorted, order);
    EXPECT_EQ(Download(call, sorted, 5), (std::vector<uint64_t>{0, 0, 5, 5, 7}));
    EXPECT_EQ(Download(call, order, 5), (std::vector<int64_t>{1, 4, 0, 3, 2}));
  };
  EXPECT_EQ(RunKernel(kernel), absl::OkStatus());
}

// Terms of 1, which count their reads by each thread of each launch.
struct CountedOnes {
  float operator()(int64_t /*position*/, int64_t /*lane*/) const {
    ++reads->at(blockIdx.x * blockDim.x + threadIdx.x);
    return 1;
  }

  std::vector<int>* reads;
};

TEST_F(Drivers, NoThreadSumsAHotIndexAlone) {
  constexpr int64_t kCount = 300'007;
  std::vector<int> reads(kCount);
  const auto kernel = [&](DeviceCall& call) {
    std::vector<uint64_t> keys(kCount, 1);
    keys[0] = 0;
    const IndexGroups sorted = GroupKeys(call, call.Upload(keys.data(), kCount), kCount, 2);
    const auto sums = KeySums<float, CountedOnes>::Prepare(call, sorted, 1, {&reads});
    auto* total = call.Temporary<float>(1);
    ForEach(call, 1, [=](int64_t) { *total = sums.Total(0, /*key=*/1, /*entry=*/1, /*lane=*/0); });
    EXPECT_EQ(Download(call, total, 1)[0], kCount - 1);
  };
  ASSERT_EQ(RunKernel(kernel), absl::OkStatus());
  // The single entries before and after the whole blocks.
  EXPECT_LE(std::ranges::max(reads), 2 * 63);
}

TEST(Divisor, AgreesWithDivisionOnBothSidesOf32Bits) {
  std::vector<int64_t> numbers = {3, 7, 10, 641, 1000003};
  for (int bits : {1, 5, 16, 30, 31, 32, 58}) {
    for (int64_t step : {-1, 0, 1}) numbers.push_back((int64_t{1} << bits) + step);
  }
  for (int64_t divisor : numbers) {
    for (int64_t number : numbers) {
      const Divisor::Result result = Divisor(divisor).Divide(number);
      EXPECT_EQ(result.quotient, number / divisor) << number << " / " << divisor;
      EXPECT_EQ(result.remainder, number % divisor) << number << " % " << divisor;
    }
  }
}

}  // namespace
}  // namespace backtape::internal::simulated_build
