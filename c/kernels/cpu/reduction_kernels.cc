// The reductions along axes, and ArgMax and ArgMin.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/scaled_product.h"
#include "c/kernels/math/square_sum.h"
#include "c/kernels/plans/reduction_plan.h"
#include "c/ops/plans/reduction_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal {
namespace {

// Cuts a pass into tiles. A long axis is cut into pieces, so that the tiles' results form
// [outer, pieces, inner], and reducing those in turn makes a tree.
class Tiling {
 public:
  // `input` and `result` are offsets.
  using Visitor = absl::FunctionRef<void(const ReductionTile& tile, int64_t input, int64_t result)>;

  explicit Tiling(const ReductionPass& pass) : pass_(pass), piece_rows_(pass.size) {
    if (IsOneTile()) return;
    columns_ = std::min(pass.inner, kMaxColumns);
    piece_rows_ = std::min(pass.size, std::max(kMinRows, kTileElements / columns_));
    pieces_ = CountBlocks(pass.size, piece_rows_);
  }

  int64_t pieces() const { return pieces_; }
  int64_t piece_rows() const { return piece_rows_; }
  int64_t num_results() const { return pass_.outer * pieces_ * pass_.inner; }

  void ForEachTile(ThreadPool& pool, Visitor visit) const {
    const int64_t size = pass_.size;
    const int64_t inner = pass_.inner;
    if (IsOneTile()) return visit({pass_.outer, size, inner, inner}, 0, 0);
    const int64_t per_task = std::max<int64_t>(1, kTileElements / (piece_rows_ * columns_));
    const int64_t strips = CountBlocks(inner, columns_);
    if (pieces_ == 1 && strips == 1) {
      return pool.ForChunks(pass_.outer, per_task, [&](int64_t begin, int64_t end) {
        visit({end - begin, size, inner, inner}, begin * size * inner, begin * inner);
      });
    }
    pool.ForChunks(pass_.outer * pieces_ * strips, per_task, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t piece = i / strips;
        const int64_t column = i % strips * columns_;
        const int64_t row = piece % pieces_ * piece_rows_;
        visit({1, std::min(piece_rows_, size - row), std::min(columns_, inner - column), inner},
              (piece / pieces_ * size + row) * inner + column, piece * inner + column);
      }
    });
  }

 private:
  static constexpr int64_t kTileElements = int64_t{1} << 16;
  // A row of accumulators stays in the first-level cache.
  static constexpr int64_t kMaxColumns = 1024;
  // Keeps the pieces' results small beside the input.
  static constexpr int64_t kMinRows = 128;

  bool IsOneTile() const { return pass_.outer * pass_.size * pass_.inner <= kTileElements; }

  ReductionPass pass_;
  int64_t piece_rows_;
  int64_t columns_ = 1;
  int64_t pieces_ = 1;
};

template <typename Reducer, typename Loops>
inline constexpr bool kIsListed = false;
template <typename Reducer, typename... Loops>
inline constexpr bool kIsListed<Reducer, std::tuple<Loops...>> =
    (std::is_same_v<ReduceLoop<Reducer>, Loops> || ...);

template <typename Reducer>
void ReduceScalars(const typename Reducer::Input* x, const ReductionTile& tile,
                   typename Reducer::Accumulator* totals) {
  using Accumulator = typename Reducer::Accumulator;
  for (int64_t i = 0; i < tile.count; ++i, totals += tile.columns) {
    std::fill_n(totals, tile.columns, Reducer::Identity());
    for (int64_t row = i * tile.rows; row < (i + 1) * tile.rows; ++row) {
      for (int64_t j = 0; j < tile.columns; ++j) {
        const auto element = static_cast<Accumulator>(x[row * tile.stride + j]);
        totals[j] = Reducer::Combine(totals[j], Reducer::Map(element));
      }
    }
  }
}

// The reducer's vector loop, if it has one.
template <typename Reducer>
auto LoopOf(const ReductionLoops& loops) {
  if constexpr (kIsListed<Reducer, ReductionLoops>) {
    return std::get<ReduceLoop<Reducer>>(loops).reduce;
  } else {
    return &ReduceScalars<Reducer>;
  }
}

// Runs the passes of one reduction.
template <typename Accumulator>
struct Reduction {
  ThreadPool& pool;
  const ReductionLoops& loops;
  const ReductionPlan& plan;
  // Receives the last pass's accumulators for the outputs from `offset` on.
  absl::FunctionRef<void(const Accumulator* totals, int64_t count, int64_t offset)> finish;

  // Runs `pass`, and then the plan's passes from `next` on.
  template <typename Reducer>
  void Run(const typename Reducer::Input* x, const ReductionPass& pass, int next) const {
    const auto reduce = LoopOf<Reducer>(loops);
    const Tiling tiling(pass);
    if (tiling.pieces() == 1 && next == plan.num_passes) {
      return tiling.ForEachTile(pool, [&](const ReductionTile& tile, int64_t from, int64_t to) {
        const Scratch<Accumulator> totals(tile.count * tile.columns);
        reduce(x + from, tile, totals.data());
        finish(totals.data(), tile.count * tile.columns, to);
      });
    }
    const Scratch<Accumulator> partials(tiling.num_results());
    tiling.ForEachTile(pool, [&](const ReductionTile& tile, int64_t from, int64_t to) {
      reduce(x + from, tile, partials.data() + to);
    });
    using Partials = typename Reducer::Partials;
    if (tiling.pieces() > 1) {
      Run<Partials>(partials.data(), {pass.outer, tiling.pieces(), pass.inner}, next);
    } else {
      Run<Partials>(partials.data(), plan.passes[next], next + 1);
    }
  }
};

// Reduces the call's input along its axes, into `output`. To a reducer of real numbers, a
// complex input counts as its parts.
template <typename Reducer, typename T, typename Finisher>
void Reduce(const KernelCall& call, Finisher finisher, T* output) {
  using Accumulator = typename Reducer::Accumulator;
  const AbstractTensorHandle& input = call.input(0);
  const int parts = ComplexElement<typename Reducer::Input> ? 1 : PartsPerElement(input.dtype());
  if (input.num_elements() == 0) {
    std::fill_n(output, call.output(0).num_elements() * parts,
                static_cast<T>(finisher(Reducer::Identity())));
    return;
  }
  const ReductionAttributes attributes(call.attributes());
  const ReductionPlan plan =
      ByParts(PlanReduction(input.shape(), ToAxisSet(attributes.axis, input.rank())), parts);
  const auto finish = [finisher, output](const Accumulator* totals, int64_t count, int64_t offset) {
    for (int64_t i = 0; i < count; ++i) output[offset + i] = static_cast<T>(finisher(totals[i]));
  };
  const CpuBackend& backend = CpuBackend::Of(call);
  const Reduction<Accumulator> reduction{backend.pool(), backend.simd().reduction, plan, finish};
  reduction.template Run<Reducer>(call.input_data<typename Reducer::Input>(0), plan.passes[0], 1);
}

template <template <typename> typename Reducer>
absl::Status ReductionKernel(const KernelCall& call) {
  Dispatch(RealTypes{}, PartDType(call.input(0).dtype()),
           [&]<typename T>() { Reduce<Reducer<T>>(call, KeepTotal{}, call.output_data<T>(0)); });
  return absl::OkStatus();
}

// A sum of doubles can overflow where their mean fits. Such means are computed again, scaled down.
void RepairOverflowedMeans(const KernelCall& call, double divisor) {
  const int64_t count = call.output(0).num_elements() * PartsPerElement(call.output(0).dtype());
  double* means = call.output_data<double>(0);
  const ReductionLoops& loops = CpuBackend::Of(call).simd().reduction;
  if (std::get<FiniteLoop<double>>(loops).all_finite(means, count)) return;
  const Scratch<double> repaired(count);
  Reduce<ScaledSumReducer>(call, DivideTotal{divisor * ScaledSumReducer::kScale}, repaired.data());
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(means[i])) means[i] = repaired.data()[i];
  }
}

absl::Status MeanKernel(const KernelCall& call) {
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  const int64_t terms = call.input(0).num_elements() / call.output(0).num_elements();
  const auto divisor = static_cast<double>(terms);
  Dispatch(FloatTypes{}, PartDType(call.input(0).dtype()), [&]<typename T>() {
    Reduce<SumReducer<T>>(call, DivideTotal{divisor}, call.output_data<T>(0));
    if constexpr (std::is_same_v<T, double>) RepairOverflowedMeans(call, divisor);
  });
  return absl::OkStatus();
}

// Whether each product is either finite and not zero, or a zero whose factors are too small to give
// anything else. That takes a vector loop, where computing them again is many times slower.
template <typename T>
bool OnlyTrueZerosAreExtreme(const KernelCall& call) {
  const int64_t count = call.output(0).num_elements();
  const Scratch<double> log_sizes(count);
  Reduce<LogSizeReducer<T>>(call, KeepTotal{}, log_sizes.data());
  constexpr int kVanishing =
      std::numeric_limits<T>::min_exponent - std::numeric_limits<T>::digits - 1;
  return std::equal(log_sizes.data(), log_sizes.data() + count, call.output_data<T>(0),
                    [](double log_size, T product) {
                      return product == 0 ? log_size < kVanishing : std::isfinite(product);
                    });
}

// A product that is zero or not finite may only seem so, since some of its factors have left the
// range by themselves. Such products are computed again.
template <typename T>
void RepairExtremeProducts(const KernelCall& call) {
  const int64_t count = call.output(0).num_elements();
  T* products = call.output_data<T>(0);
  const auto is_sound = [](T product) { return product != T{0} && product * T{0} == T{0}; };
  if (std::all_of(products, products + count, is_sound)) return;
  if constexpr (std::is_floating_point_v<T>) {
    if (OnlyTrueZerosAreExtreme<T>(call)) return;
  }
  const Scratch<T> repaired(count);
  Reduce<ScaledProductReducer<T>>(call, KeepTotal{}, repaired.data());
  for (int64_t i = 0; i < count; ++i) {
    if (!is_sound(products[i])) products[i] = repaired.data()[i];
  }
}

absl::Status ProdKernel(const KernelCall& call) {
  Dispatch(NumberTypes{}, call.input(0).dtype(), [&]<typename T>() {
    Reduce<ProdReducer<T>>(call, KeepTotal{}, call.output_data<T>(0));
    if constexpr (!std::is_integral_v<T>) RepairExtremeProducts<T>(call);
  });
  return absl::OkStatus();
}

// Plain squares of doubles may have overflowed or underflowed. Such norms are computed again.
void RepairExtremeNorms(const KernelCall& call) {
  const int64_t count = call.output(0).num_elements();
  double* norms = call.output_data<double>(0);
  const auto is_sound = [](double norm) { return norm > 0x1p-450 && norm < 0x1p512; };
  if (std::all_of(norms, norms + count, is_sound)) return;
  const Scratch<double> repaired(count);
  Reduce<NormReducer<double>>(call, RootOfTotal{}, repaired.data());
  for (int64_t i = 0; i < count; ++i) {
    if (!is_sound(norms[i])) norms[i] = repaired.data()[i];
  }
}

absl::Status EuclideanNormKernel(const KernelCall& call) {
  Dispatch(InexactTypes{}, call.input(0).dtype(), [&]<typename T>() {
    using Reducer = std::conditional_t<ComplexElement<T>, NormReducer<T>, SquareSumReducer<T>>;
    const auto root = [](auto total) { return static_cast<PartOf<T>>(RootOfTotal{}(total)); };
    Reduce<Reducer>(call, root, call.output_data<T>(0));
    if constexpr (std::is_same_v<T, double>) RepairExtremeNorms(call);
  });
  return absl::OkStatus();
}

absl::Status LogSumExpKernel(const KernelCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    Reduce<LogSumExpReducer<T>>(call, KeepTotal{}, call.output_data<T>(0));
  });
  return absl::OkStatus();
}

// All is the least of the bytes, and Any the greatest.
template <template <typename> typename Reducer>
absl::Status LogicalKernel(const KernelCall& call) {
  Reduce<Reducer<uint8_t>>(call, KeepTotal{}, call.output_data<bool>(0));
  return absl::OkStatus();
}

template <typename Reducer>
void Search(const KernelCall& call, const ReductionPass& pass) {
  using T = typename Reducer::Input;
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto search = std::get<SearchLoop<Reducer>>(backend.simd().reduction).search;
  const Tiling tiling(pass);
  const Scratch<T> extremes(tiling.num_results());
  const Scratch<int32_t> rows(tiling.num_results());
  tiling.ForEachTile(backend.pool(), [&](const ReductionTile& tile, int64_t from, int64_t to) {
    search(call.input_data<T>(0) + from, tile, extremes.data() + to, rows.data() + to);
  });

  // Each result comes from the first piece with the best extreme.
  Dispatch(IndexTypes{}, call.output(0).dtype(), [&]<typename Index>() {
    Index* output = call.output_data<Index>(0);
    for (int64_t i = 0; i < pass.outer; ++i) {
      for (int64_t j = 0; j < pass.inner; ++j) {
        const auto at = [&](int64_t piece) {
          return (i * tiling.pieces() + piece) * pass.inner + j;
        };
        int64_t best = 0;
        for (int64_t piece = 1; piece < tiling.pieces(); ++piece) {
          if (Reducer::Prefers(extremes.data()[at(piece)], extremes.data()[at(best)])) best = piece;
        }
        *output++ = static_cast<Index>(best * tiling.piece_rows() + rows.data()[at(best)]);
      }
    }
  });
}

template <template <typename> typename Reducer>
absl::Status SearchKernel(const KernelCall& call) {
  const ArgReductionAttributes attributes(call.attributes());
  const AbstractTensorHandle& input = call.input(0);
  if (input.num_elements() == 0) return absl::OkStatus();
  const ReductionPass pass = PassAlong(input.shape(), WrapAxis(attributes.axis, input.rank()));
  Dispatch(RealTypes{}, input.dtype(), [&]<typename T>() { Search<Reducer<T>>(call, pass); });
  return absl::OkStatus();
}

}  // namespace

void AddReductionCpuKernels(KernelSet& kernels) {
  kernels.Add("Sum", ReductionKernel<SumReducer>);
  kernels.Add("Mean", MeanKernel);
  kernels.Add("Max", ReductionKernel<MaxReducer>);
  kernels.Add("Min", ReductionKernel<MinReducer>);
  kernels.Add("Prod", ProdKernel);
  kernels.Add("EuclideanNorm", EuclideanNormKernel);
  kernels.Add("LogSumExp", LogSumExpKernel);
  kernels.Add("All", LogicalKernel<MinReducer>);
  kernels.Add("Any", LogicalKernel<MaxReducer>);
  kernels.Add("ArgMax", SearchKernel<MaxReducer>);
  kernels.Add("ArgMin", SearchKernel<MinReducer>);
}

}  // namespace backtape::internal
