// TopKV2. A small `k` is selected in a tournament, which sorts nothing. A large one takes a stable
// sort of all elements, which keeps a GPU busy however few the rows are.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/top_k_key.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A heat of the tournament has up to kHeatSize entrants, of whom the best `k` go on to the next
// round. Its time grows with `k`, and that of a sort does not.
constexpr int kHeatSize = 1024;
constexpr int64_t kMostSelected = 64;
// A row of this many columns gets a team of one warp, whose reductions need no shared memory.
constexpr int64_t kColumnsForAWarp = 256;

// An element of a row. The better one is the lesser, and no two are equal.
struct Entrant {
  // Loses to every element.
  BACKTAPE_HOST_DEVICE static Entrant Nobody() { return {UINT64_MAX, INT64_MAX}; }

  BACKTAPE_HOST_DEVICE bool Beats(const Entrant& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }

  uint64_t key;
  int64_t position;
};

struct Better {
  BACKTAPE_HOST_DEVICE Entrant operator()(Entrant a, Entrant b) const { return a.Beats(b) ? a : b; }
};

// Writes the op's two outputs.
template <typename T>
struct TopKResults {
  explicit TopKResults(const DeviceCall& call)
      : input(call.input_data<T>(0)),
        size(call.input(0).shape().back()),
        k(call.output(0).shape().back()),
        values(call.output_data<T>(0)),
        indices(call.output_data<void>(1)),
        is_wide(call.output(1).dtype() == DType::kInt64) {}

  BACKTAPE_HOST_DEVICE void Set(int64_t row, int64_t place, int64_t position) const {
    const int64_t i = row * k + place;
    values[i] = input[row * size + position];
    if (is_wide) {
      static_cast<int64_t*>(indices)[i] = position;
    } else {
      static_cast<int32_t*>(indices)[i] = static_cast<int32_t>(position);
    }
  }

  const T* input;
  int64_t size, k;
  T* values;
  void* indices;
  bool is_wide;
};

// One round, with a team for each heat. Each thread holds the best of its own entrants that has no
// place yet, and looks through them again only when that one has won.
template <typename T>
struct HeatBody {
  TopKResults<T> results;
  // [rows, entrants]. Null in the first round, whose entrants are the input.
  const Entrant* qualified;
  int64_t entrants;
  Divisor heats;
  // [rows, heats, k]. Null in the final, which writes the results.
  Entrant* winners;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t task) const {
    const auto [row, heat] = heats.Divide(task);
    Entrant own = BestOf(team, row, heat, /*placed=*/{0, -1});
    for (int64_t place = 0; place < results.k; ++place) {
      const Entrant winner = team.Reduce(own, Better{});
      if (team.rank() == 0 && winners != nullptr) winners[task * results.k + place] = winner;
      if (team.rank() == 0 && winners == nullptr) results.Set(row, place, winner.position);
      if (winner.position == own.position) own = BestOf(team, row, heat, winner);
    }
  }

  // The best of this thread's entrants that `placed` beats.
  template <typename Team>
  BACKTAPE_HOST_DEVICE Entrant BestOf(const Team& team, int64_t row, int64_t heat,
                                      Entrant placed) const {
    const int64_t first = heat * kHeatSize;
    const int count = LanesAt(first, entrants, kHeatSize);
    Entrant best = Entrant::Nobody();
    for (int j = team.rank(); j < count; j += team.size()) {
      const int64_t offset = row * entrants + first + j;
      const Entrant entrant = qualified != nullptr
                                  ? qualified[offset]
                                  : Entrant{TopKKey(results.input[offset]), first + j};
      if (placed.Beats(entrant) && entrant.Beats(best)) best = entrant;
    }
    return best;
  }
};

template <typename T>
void SelectTopK(DeviceCall& call, const TopKResults<T>& results, int64_t rows) {
  HeatBody<T> round = {.results = results, .qualified = nullptr, .entrants = results.size};
  for (bool is_final = false; !is_final;) {
    const int64_t heats = CeilDivide(round.entrants, kHeatSize);
    is_final = heats == 1;
    round.heats = Divisor(heats);
    round.winners = is_final ? nullptr : call.Temporary<Entrant>(rows * heats * results.k);
    ForEachRow(call, rows * heats, std::min(round.entrants, kColumnsForAWarp), round);
    round.qualified = round.winners;
    round.entrants = heats * results.k;
  }
}

// With `has_rows`, a key has the number of the element's row above the bits of its value.
template <typename T>
struct ValueKeyBody {
  const T* input;
  Divisor size;
  bool has_rows;
  uint64_t* keys;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto row = static_cast<uint64_t>(has_rows ? size.Divide(i).quotient : 0);
    keys[i] = TopKKey(input[i]) | row << (8 * sizeof(T) % 64);
  }
};

struct RowKeyBody {
  const int64_t* by_value;
  Divisor size;
  uint64_t* keys;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    keys[i] = static_cast<uint64_t>(size.Divide(by_value[i]).quotient);
  }
};

template <typename T>
struct PickBody {
  TopKResults<T> results;
  Divisor k;
  // The elements by value, and that list by row, unless it is by row already.
  const int64_t* by_value;
  const int64_t* by_row;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [row, place] = k.Divide(i);
    const int64_t entry = row * results.size + place;
    results.Set(row, place,
                by_value[by_row != nullptr ? by_row[entry] : entry] - row * results.size);
  }
};

template <typename T>
void SortTopK(DeviceCall& call, const TopKResults<T>& results, int64_t rows) {
  constexpr int kValueBits = 8 * sizeof(T);
  const int64_t count = rows * results.size;
  const Divisor size(results.size);
  auto* keys = call.Temporary<uint64_t>(count);
  auto* sorted_keys = call.Temporary<uint64_t>(count);
  auto* by_value = call.Temporary<int64_t>(count);
  int64_t* by_row = nullptr;
  const auto row_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(rows - 1)));
  // A 64-bit value leaves no room for the row, whose few bits then take a sort of their own.
  const bool has_rows = kValueBits + row_bits <= 64;
  ForEach(call, count, ValueKeyBody<T>{results.input, size, has_rows, keys});
  SortKeys(call, keys, count, kValueBits + (has_rows ? row_bits : 0), sorted_keys, by_value);
  if (!has_rows) {
    by_row = call.Temporary<int64_t>(count);
    ForEach(call, count, RowKeyBody{by_value, size, keys});
    SortKeys(call, keys, count, row_bits, sorted_keys, by_row);
  }
  ForEach(call, rows * results.k, PickBody<T>{results, Divisor(results.k), by_value, by_row});
}

void TopKKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  Dispatch(RealTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const TopKResults<T> results(call);
    const int64_t rows = call.input(0).num_elements() / results.size;
    (results.k <= kMostSelected ? SelectTopK<T> : SortTopK<T>)(call, results, rows);
  });
}

}  // namespace

void AddSortGpuKernels(PortableKernelSet& kernels) { kernels.Add("TopKV2", TopKKernel); }

}  // namespace backtape::internal::BACKTAPE_BUILD
