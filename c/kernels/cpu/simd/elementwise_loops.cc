#include "c/kernels/cpu/simd/elementwise_loops.h"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/simd/complex_loops.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/elementwise_functors.h"
#include "c/kernels/math/signed_of_size.h"

namespace backtape::internal {
namespace {

static_assert(std::invocable<ExpFunctor, Vec<float>> && std::invocable<SinFunctor, Vec<float>>,
              "include the functions of vectors before the functors");

// There are no vectors of bool.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <typename T, int kCount>
struct ShortVectorOf {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;
};

// Makes each lane of a vector of integers `kSize` bytes wide. It goes by factors of two, the only
// conversions that GCC does not take apart into scalars.
template <size_t kSize, typename V>
[[gnu::always_inline]] inline auto ResizeLanes(V lanes) {
  constexpr size_t kFrom = sizeof(lanes[0]);
  if constexpr (kFrom == kSize) {
    return lanes;
  } else {
    using Lane = SignedOfSize<(kFrom < kSize ? kFrom * 2 : kFrom / 2)>;
    using Next = typename ShortVectorOf<Lane, sizeof(V) / kFrom>::Type;
    return ResizeLanes<kSize>(__builtin_convertvector(lanes, Next));
  }
}

// Steps through an input `kStep` elements at a time. A repeating input is read from a vector of
// copies, so that one loop serves every mix of inputs.
template <typename T, int kStep = kLanes<T>>
class Cursor {
 public:
  [[gnu::always_inline]] Cursor(const LoopInput& input, Vec<T>& copies)
      : next_(static_cast<const T*>(input.data)) {
    if (input.repeats) {
      copies = Broadcast(*next_);
      next_ = reinterpret_cast<const T*>(&copies);
      step_ = 0;
    }
  }

  [[gnu::always_inline]] const T* Next() { return std::exchange(next_, next_ + step_); }
  [[gnu::always_inline]] const T* Rest() const { return next_; }

 private:
  const T* next_;
  int64_t step_ = kStep;
};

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
concept IsPolynomial = std::same_as<Functor, AddFunctor> || std::same_as<Functor, SubFunctor> ||
                       std::same_as<Functor, MulFunctor> || std::same_as<Functor, NegFunctor> ||
                       std::same_as<Functor, SquareFunctor>;

template <typename Functor, size_t... kInput>
void FillLoops(LoopsByDType& loops, std::index_sequence<kInput...> /*inputs*/) {
  ForEachType(AllTypes{}, [&]<typename T>() {
    if constexpr (Functor::kDTypes.Contains(DTypeOf<T>())) {
      if constexpr (Vectorizes<Functor, Stored<T>>) {
        loops[DTypeOf<T>()] = VectorLoop<Functor, Stored<T>, kInput...>;
      } else if constexpr (ComplexElement<T> && IsPolynomial<Functor>) {
        loops[DTypeOf<T>()] = ComplexVectorLoop<Functor, PartOf<T>, kInput...>;
      } else if constexpr (BACKTAPE_VARIANT_IS_BASELINE) {
        loops[DTypeOf<T>()] = ScalarLoop<Functor, T, kInput...>;
      }
    }
  });
}

template <typename T>
void SelectLoop(const LoopInput* inputs, void* output, int64_t count) {
  Vec<uint8_t> condition_copies;
  Vec<T> copies[2];
  Cursor<uint8_t, kLanes<T>> conditions(inputs[0], condition_copies);
  Cursor<T> if_true(inputs[1], copies[0]);
  Cursor<T> if_false(inputs[2], copies[1]);
  const auto load_mask = [](const uint8_t* from, int64_t size) {
    typename ShortVectorOf<int8_t, kLanes<T>>::Type bools{};
    std::memcpy(&bools, from, size);
    return ResizeLanes<sizeof(T)>(bools != 0);
  };
  auto* to = static_cast<T*>(output);
  for (; count >= kLanes<T>; count -= kLanes<T>, to += kLanes<T>) {
    const Vec<T> t = Load(if_true.Next());
    const Vec<T> e = Load(if_false.Next());
    Store(to, load_mask(conditions.Next(), kLanes<T>) ? t : e);
  }
  if (count <= 0) return;
  const Vec<T> t = LoadPartial(if_true.Rest(), count);
  const Vec<T> e = LoadPartial(if_false.Rest(), count);
  StorePartial(to, load_mask(conditions.Rest(), count) ? t : e, count);
}

template <typename T>
void RepeatLoop(const LoopInput* inputs, void* output, int64_t count) {
  T value;
  std::memcpy(&value, inputs[0].data, sizeof(value));
  const Vec<T> copies = Broadcast(value);
  auto* to = static_cast<T*>(output);
  for (; count >= kLanes<T>; count -= kLanes<T>, to += kLanes<T>) Store(to, copies);
  StorePartial(to, copies, count);
}

// For elements that are wider than any lane.
template <typename T>
void WideSelectLoop(const LoopInput* inputs, void* output, int64_t count) {
  const auto* conditions = static_cast<const bool*>(inputs[0].data);
  for (int64_t i = 0; i < count; ++i) {
    const LoopInput& chosen = inputs[conditions[inputs[0].repeats ? 0 : i] ? 1 : 2];
    static_cast<T*>(output)[i] = static_cast<const T*>(chosen.data)[chosen.repeats ? 0 : i];
  }
}

// Left to the compiler's vectoriser, which handles lanes of different widths well. Conversions
// round the same way in any instruction.
template <typename To, typename From>
void CastLoop(const LoopInput* inputs, void* __restrict output, int64_t count) {
  const auto* from = static_cast<const From*>(inputs[0].data);
  auto* to = static_cast<Stored<To>*>(output);
  for (int64_t i = 0; i < count; ++i) to[i] = math::Convert<To>(from[i]);
}

}  // namespace

void FillElementwiseLoops(ElementwiseLoops& loops) {
#define BACKTAPE_ENTRY(name, ...) \
  FillLoops<name##Functor>(loops.name, std::make_index_sequence<name##Functor::kArity>{});
#include "c/ops/elementwise.def"

  ForEachType(AllTypes{}, [&]<typename T>() {
    if constexpr (sizeof(T) > sizeof(int64_t)) {
      loops.select[DTypeOf<T>()] = WideSelectLoop<T>;
    } else {
      using Lane = std::conditional_t<ComplexElement<T>, int64_t, Stored<T>>;
      loops.select[DTypeOf<T>()] = SelectLoop<Lane>;
      loops.repeat[DTypeOf<T>()] = RepeatLoop<SignedOfSize<sizeof(T)>>;
    }
    ForEachType(AllTypes{}, [&]<typename From>() {
      loops.cast_to[static_cast<int>(DTypeOf<T>())][DTypeOf<From>()] = CastLoop<T, Stored<From>>;
    });
  });
}

}  // namespace backtape::internal
