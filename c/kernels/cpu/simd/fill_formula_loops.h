// Makes leaf loops of formulas. Like vector.h, only for the sources of the variants. Include it
// before the formulas, which see only the functions of vectors that are declared before them.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_FILL_FORMULA_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_FILL_FORMULA_LOOPS_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/simd/complex_loops.h"
#include "c/kernels/cpu/simd/cursor.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

template <typename Functor, typename T, size_t... kInput>
void VectorLoop(const LoopInput* inputs, void* output, int64_t count) {
  const Functor functor;
  Vec<T> copies[sizeof...(kInput)];
  Cursor<T> cursors[] = {{inputs[kInput], copies[kInput]}...};
  auto* to = static_cast<std::conditional_t<Functor::kIsComparison, bool, T>*>(output);
  for (; count >= kLanes<T>; count -= kLanes<T>, to += kLanes<T>) {
    const auto result = functor(Load(cursors[kInput].Next())...);
    if constexpr (Functor::kIsComparison) {
      const auto bools = ResizeLanes<1>(result & 1);
      std::memcpy(to, &bools, kLanes<T>);
    } else {
      Store(to, result);
    }
  }
  if (count == 0) return;
  const auto result = functor(LoadPartial(cursors[kInput].Rest(), count)...);
  if constexpr (Functor::kIsComparison) {
    const auto bools = ResizeLanes<1>(result & 1);
    std::memcpy(to, &bools, count);
  } else {
    StorePartial(to, result, count);
  }
}

// For a formula or a type that has no vector form.
template <typename Functor, typename T, size_t... kInput>
void ScalarLoop(const LoopInput* inputs, void* output, int64_t count) {
  using Result = std::conditional_t<Functor::kIsComparison, bool, T>;
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Result*>(output)[i] = static_cast<Result>(
        Functor{}(static_cast<const T*>(inputs[kInput].data)[inputs[kInput].repeats ? 0 : i]...));
  }
}

template <typename Functor, typename T>
concept Vectorizes =
    math::Real<T> && (std::invocable<Functor, Vec<T>> || std::invocable<Functor, Vec<T>, Vec<T>> ||
                      std::invocable<Functor, Vec<T>, Vec<T>, Vec<T>>);

template <typename Functor>
concept IsPolynomial = Functor::kFormula == Formula::kAdd || Functor::kFormula == Formula::kSub ||
                       Functor::kFormula == Formula::kMul || Functor::kFormula == Formula::kNeg ||
                       Functor::kFormula == Formula::kSquare;

template <typename Functor, size_t... kInput>
void FillLoops(ElementwiseLoops& loops, std::index_sequence<kInput...> /*inputs*/) {
  ForEachType(AllTypes{}, [&]<typename T>() {
    if constexpr (Functor::kDTypes.Contains(DTypeOf<T>())) {
      ElementwiseLoop& loop = loops.Of(Functor::kFormula, DTypeOf<T>());
      if constexpr (Vectorizes<Functor, Stored<T>>) {
        loop = VectorLoop<Functor, Stored<T>, kInput...>;
      } else if constexpr (ComplexElement<T> && IsPolynomial<Functor>) {
        loop = ComplexVectorLoop<Functor, PartOf<T>, kInput...>;
      } else if constexpr (BACKTAPE_VARIANT_IS_BASELINE) {
        loop = ScalarLoop<Functor, T, kInput...>;
      }
    }
  });
}

template <typename Family>
void FillFormulaLoops(ElementwiseLoops& loops) {
  Family::ForEach([&]<Formula kFormula>() {
    using Functor = FunctorOf<kFormula>;
    FillLoops<Functor>(loops, std::make_index_sequence<Functor::kArity>{});
  });
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_FILL_FORMULA_LOOPS_H_
