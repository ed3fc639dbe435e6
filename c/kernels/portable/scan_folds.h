// The scans that the cumulative ops and the segment ops share.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_SCAN_FOLDS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_SCAN_FOLDS_H_

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/scaled_product.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/scan.h"

namespace backtape::internal::BACKTAPE_BUILD {

// The CPU multiplies in order, so its only partial products are the results themselves.
template <typename T>
using RunningProdReducer = std::conditional_t<kIsGpuBuild, GroupedProdReducer<T>, ProdReducer<T>>;

template <typename Reducer>
struct ReducerScan {
  using T = typename Reducer::Input;
  using State = typename Reducer::Accumulator;

  static constexpr bool kTotalsInPairs =
      std::same_as<Reducer, SumReducer<double>> || std::same_as<Reducer, SumReducer<Complex128>>;

  const T* input;
  T* output;

  BACKTAPE_HOST_DEVICE static State Identity() { return Reducer::Identity(); }
  BACKTAPE_HOST_DEVICE State Load(int64_t offset) const {
    return static_cast<State>(input[offset]);
  }
  BACKTAPE_HOST_DEVICE static State Combine(State earlier, State later) {
    return Reducer::Combine(earlier, later);
  }
  BACKTAPE_HOST_DEVICE static State Average(State total, double rows)
    requires(!std::integral<T> && std::same_as<Reducer, SumReducer<T>>)
  {
    return total / rows;
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, State state) const {
    output[offset] = static_cast<T>(state);
  }
};

// Composes the steps y -> coefficient * y + term. The first y is 0, so the result is the term.
template <typename T>
struct RecurrenceScan {
  using Wide = Widened<T>;
  using Coefficient = typename RunningProdReducer<T>::Accumulator;
  struct State {
    Coefficient coefficient;
    Wide term;
  };

  const T* coefficients;
  const T* terms;
  T* output;

  BACKTAPE_HOST_DEVICE static State Identity() { return {Coefficient(1.0), 0}; }
  BACKTAPE_HOST_DEVICE State Load(int64_t offset) const {
    return {static_cast<Coefficient>(coefficients[offset]), static_cast<Wide>(terms[offset])};
  }
  BACKTAPE_HOST_DEVICE static State Combine(State earlier, State later) {
    // A y of 0 carries nothing on, even by an infinite coefficient.
    const auto carried = static_cast<Wide>(later.coefficient * Coefficient(earlier.term));
    return {later.coefficient * earlier.coefficient,
            earlier.term == 0 ? later.term : carried + later.term};
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, State state) const {
    output[offset] = static_cast<T>(state.term);
  }
};

// A scan stores nothing for an empty segment or a dropped row, so those get `value` beforehand.
template <typename T>
void FillGaps(DeviceCall& call, const ScanPlan& plan, T value) {
  if (plan.result < ScanResult::kTotals && !plan.segments.HasIds()) return;
  ForEach(call, call.output(0).num_elements(), FillBody<T>{call.output_data<T>(0), value});
}

template <template <typename> typename Reducer>
void ScanBy(DeviceCall& call, const ScanPlan& plan) {
  Dispatch(NumberTypes{}, call.input(0).dtype(), [&]<typename T>() {
    FillGaps(call, plan,
             plan.result == ScanResult::kTotals ? static_cast<T>(Reducer<T>::Identity()) : T{0});
    RunScan(call, plan, ReducerScan<Reducer<T>>{call.input_data<T>(0), call.output_data<T>(0)});
  });
}

inline void ScanRecurrence(DeviceCall& call, const ScanPlan& plan) {
  Dispatch(InexactTypes{}, call.input(0).dtype(), [&]<typename T>() {
    FillGaps(call, plan, T{0});
    RunScan(
        call, plan,
        RecurrenceScan<T>{call.input_data<T>(0), call.input_data<T>(1), call.output_data<T>(0)});
  });
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_SCAN_FOLDS_H_
