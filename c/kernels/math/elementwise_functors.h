// A functor for each entry of c/ops/elementwise.def, for every device.
//
// A functor can be called with exactly the types that its formula compiles for. It sees only the
// overloads in `math` that are declared before it, so include those for vectors first.

#ifndef BACKTAPE_C_KERNELS_MATH_ELEMENTWISE_FUNCTORS_H_
#define BACKTAPE_C_KERNELS_MATH_ELEMENTWISE_FUNCTORS_H_

#include <cstdint>
#include <type_traits>

#include "c/core/dtype.h"
#include "c/kernels/math/activation_math.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/gamma_functions.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// Which integers the op takes as its second input, if not all.
template <typename Functor>
struct IntegerRule {};

template <typename Functor>
concept HasIntegerRule = requires { IntegerRule<Functor>::kComplaint; };

#define BACKTAPE_FUNCTOR(name, arity, is_comparison, parameters, dtypes, ...)    \
  struct name##Functor {                                                         \
    static constexpr int kArity = arity;                                         \
    static constexpr bool kIsComparison = is_comparison;                         \
    static constexpr DTypeSet kDTypes = dtypes;                                  \
    template <typename T>                                                        \
    [[gnu::always_inline]] BACKTAPE_HOST_DEVICE auto operator() parameters const \
        -> std::decay_t<decltype(__VA_ARGS__)> {                                 \
      return __VA_ARGS__;                                                        \
    }                                                                            \
  };
#define BACKTAPE_UNARY(name, x, dtypes, summary, ...) \
  BACKTAPE_FUNCTOR(name, 1, false, (T x), dtypes, __VA_ARGS__)
#define BACKTAPE_BINARY(name, x, y, dtypes, summary, ...) \
  BACKTAPE_FUNCTOR(name, 2, false, (T x, T y), dtypes, __VA_ARGS__)
#define BACKTAPE_COMPARISON(name, x, y, dtypes, summary, ...) \
  BACKTAPE_FUNCTOR(name, 2, true, (T x, T y), dtypes, __VA_ARGS__)
#define BACKTAPE_PREDICATE(name, x, dtypes, summary, ...) \
  BACKTAPE_FUNCTOR(name, 1, true, (T x), dtypes, __VA_ARGS__)
#define BACKTAPE_TERNARY(name, x, y, z, dtypes, summary, ...) \
  BACKTAPE_FUNCTOR(name, 3, false, (T x, T y, T z), dtypes, __VA_ARGS__)
#define BACKTAPE_BACKWARD BACKTAPE_BINARY
#define BACKTAPE_TERNARY_BACKWARD BACKTAPE_TERNARY
#define BACKTAPE_INTEGER_RULE(name, y, condition, complaint)                  \
  template <>                                                                 \
  struct IntegerRule<name##Functor> {                                         \
    static constexpr const char* kArgument = #y;                              \
    static constexpr const char* kComplaint = complaint;                      \
    BACKTAPE_HOST_DEVICE static bool Accepts(int64_t y) { return condition; } \
  };
#include "c/ops/elementwise.def"
#undef BACKTAPE_FUNCTOR

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_ELEMENTWISE_FUNCTORS_H_
