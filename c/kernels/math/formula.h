// What kernels know of the ops in c/ops/formula_ops.def, and how a formula is written:
//
//   BACKTAPE_FORMULA(Softsign, (T x), x / (1 + math::Abs(x)))
//
// That defines `SoftsignFunctor`, which every device's kernel calls. A formula keeps to operators
// and to the functions in namespace `math`, and runs on SIMD vectors if all of those take them. A
// functor can be called with exactly the types that its formula compiles for.

#ifndef BACKTAPE_C_KERNELS_MATH_FORMULA_H_
#define BACKTAPE_C_KERNELS_MATH_FORMULA_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/core/dtype.h"
#include "c/kernels/math/host_device.h"

namespace backtape::internal {

enum class Formula : uint16_t {
#define BACKTAPE_ENTRY(name, ...) k##name,
#include "c/ops/formula_ops.def"
};

inline constexpr size_t kNumFormulas = 0
#define BACKTAPE_ENTRY(name, ...) +1
#include "c/ops/formula_ops.def"
    ;

// Which integers the op takes as its second input, if not all.
template <Formula>
struct IntegerRule {};

template <Formula kFormula>
concept HasIntegerRule = requires { IntegerRule<kFormula>::kComplaint; };

// An op's entry, as constants.
template <Formula>
struct Signature;

#define BACKTAPE_SIGNATURE(name, arity, is_comparison, dtypes) \
  template <>                                                  \
  struct Signature<Formula::k##name> {                         \
    static constexpr Formula kFormula = Formula::k##name;      \
    static constexpr const char* kName = #name;                \
    static constexpr int kArity = arity;                       \
    static constexpr bool kIsComparison = is_comparison;       \
    static constexpr DTypeSet kDTypes = dtypes;                \
  };
#define BACKTAPE_UNARY(name, x, dtypes, ...) BACKTAPE_SIGNATURE(name, 1, false, dtypes)
#define BACKTAPE_PREDICATE(name, x, dtypes, ...) BACKTAPE_SIGNATURE(name, 1, true, dtypes)
#define BACKTAPE_BINARY(name, x, y, dtypes, ...) BACKTAPE_SIGNATURE(name, 2, false, dtypes)
#define BACKTAPE_COMPARISON(name, x, y, dtypes, ...) BACKTAPE_SIGNATURE(name, 2, true, dtypes)
#define BACKTAPE_TERNARY(name, x, y, z, dtypes, ...) BACKTAPE_SIGNATURE(name, 3, false, dtypes)
#define BACKTAPE_BACKWARD BACKTAPE_BINARY
#define BACKTAPE_TERNARY_BACKWARD BACKTAPE_TERNARY
#define BACKTAPE_INTEGER_RULE(name, y, condition, complaint)                  \
  template <>                                                                 \
  struct IntegerRule<Formula::k##name> {                                      \
    static constexpr const char* kArgument = #y;                              \
    static constexpr const char* kComplaint = complaint;                      \
    BACKTAPE_HOST_DEVICE static bool Accepts(int64_t y) { return condition; } \
  };
#include "c/ops/formula_ops.def"
#undef BACKTAPE_SIGNATURE

// `PowerFormulas::ForEach(visit)` calls `visit.operator()<kFormula>()` for each op of that family.
// clang-format off
#define BACKTAPE_BEGIN_FAMILY(family) \
  struct family##Formulas { template <typename Visit> static void ForEach(Visit visit) {
#define BACKTAPE_ENTRY(name, ...) visit.template operator()<Formula::k##name>();
#define BACKTAPE_END_FAMILY() } };
// clang-format on
#include "c/ops/formula_ops.def"

// Defined by the op's formula.
template <Formula>
struct FunctorOf;

#define BACKTAPE_FORMULA(name, parameters, ...)                                  \
  template <>                                                                    \
  struct FunctorOf<Formula::k##name> : Signature<Formula::k##name> {             \
    template <typename T>                                                        \
    [[gnu::always_inline]] BACKTAPE_HOST_DEVICE auto operator() parameters const \
        -> std::decay_t<decltype(__VA_ARGS__)> {                                 \
      return __VA_ARGS__;                                                        \
    }                                                                            \
  };                                                                             \
  using name##Functor = FunctorOf<Formula::k##name>;

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_FORMULA_H_
