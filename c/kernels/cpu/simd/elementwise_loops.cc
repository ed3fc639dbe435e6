#include "c/kernels/cpu/simd/elementwise_loops.h"

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/simd/cursor.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/signed_of_size.h"

namespace backtape::internal {
namespace {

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
#define BACKTAPE_BEGIN_FAMILY(family) Fill##family##Loops(loops);
#define BACKTAPE_END_FAMILY()
#include "c/ops/formula_ops.def"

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
