// The accuracy of the transcendental ops on each instruction set, through the leaf loops. The worst
// errors are recorded as properties in the test's XML report; docs/accuracy.md is made from them.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>
#include <type_traits>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "c/core/dtype.h"
#include "c/kernels/cpu/instruction_set.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/testing/rows/gamma_reference.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

// The x87 logarithm of Bochs, which tools/run_with_avx512 runs, is several ulp of a double off. One
// step of Newton's method makes it a reference there too. `x` is exact near 0, `one_plus_x`
// elsewhere.
long double RefineLog(long double log, long double x, long double one_plus_x) {
  if (!std::isnormal(log)) return log;
  const long double residual = std::abs(x) < 0.5 ? x - std::expm1(log) : one_plus_x - std::exp(log);
  return log + residual / one_plus_x;
}

using Wide = long double;

struct Point {
  Wide x;
  Wide y = 0;
};

// These turn a sampled value, and a uniform draw from [0, 1), into a function's arguments.
Point Anywhere(Wide x, Wide /*draw*/) { return {x}; }
Point RightOfZero(Wide x, Wide /*draw*/) { return {std::abs(x)}; }

// Close to the root, the reference is the less accurate one.
Point ForDigamma(Wide x, Wide /*draw*/) {
  return {std::abs(std::abs(x) - 1.46L) < 0.1L ? std::abs(x) + 1 : std::abs(x)};
}

Point ForPolygamma(Wide x, Wide draw) { return {std::floor(1 + 4 * draw), std::abs(x)}; }

Point ForAtan2(Wide x, Wide draw) { return {x, std::tan(7 * draw) * (draw < 0.5 ? x : 1)}; }

// Small whole exponents, and ones that spread the results over the range of floats and of doubles.
Point ForPow(Wide x, Wide draw) {
  const Wide spread = std::fmod(draw * 3, 1) * 2 - 1;
  if (draw < 1.0L / 3) return {x, std::round(spread * 5)};
  return {std::abs(x), spread * (draw < 2.0L / 3 ? 155 : 1080) / std::log2(std::abs(x))};
}

Wide Softplus(Wide x) {
  return x > 100 ? x : RefineLog(std::log1p(std::exp(x)), std::exp(x), 1 + std::exp(x));
}

// x * gate, where the gate reaches 0 sooner than x reaches -infinity.
Wide Gated(Wide x, Wide gate) { return gate == 0 ? -0.0L : x * gate; }

// Farther left, rounding the cubic costs as many ulp as the cubic is large.
Point ForGeluTanh(Wide x, Wide /*draw*/) { return {x < -2 && x > -40 ? x / 20 : x}; }

Wide GeluTanh(Wide x) {
  const Wide z = std::sqrt(8 / std::numbers::pi_v<Wide>) * (x + 0.044715L * x * x * x);
  return Gated(x, 1 / (1 + std::exp(-z)));
}

struct Function {
  const char* name;
  Formula formula;
  Wide (*reference)(Wide x, Wide y);
  double max_ulps;
  Point (*arguments)(Wide x, Wide draw) = Anywhere;
};

#define BACKTAPE_FUNCTION(name, formula, ...) \
  {#name, Formula::k##name, [](Wide x, [[maybe_unused]] Wide y) { return formula; }, __VA_ARGS__}
constexpr Function kFunctions[] = {
    BACKTAPE_FUNCTION(Sqrt, std::sqrt(x), 0.5),
    BACKTAPE_FUNCTION(Rsqrt, 1 / std::sqrt(x), 1.5),
    BACKTAPE_FUNCTION(Pow, std::pow(x, y), 4, ForPow),
    BACKTAPE_FUNCTION(Exp, std::exp(x), 4),
    BACKTAPE_FUNCTION(Expm1, std::expm1(x), 4),
    BACKTAPE_FUNCTION(Log, RefineLog(std::log(x), x - 1, x), 4),
    BACKTAPE_FUNCTION(Log1p, RefineLog(std::log1p(x), x, 1 + x), 4),
    BACKTAPE_FUNCTION(Sin, std::sin(x), 4),
    BACKTAPE_FUNCTION(Cos, std::cos(x), 4),
    BACKTAPE_FUNCTION(Tan, std::tan(x), 4),
    BACKTAPE_FUNCTION(Asin, std::asin(x), 4),
    BACKTAPE_FUNCTION(Acos, std::acos(x), 4),
    BACKTAPE_FUNCTION(Atan, std::atan(x), 4),
    BACKTAPE_FUNCTION(Atan2, std::atan2(x, y), 4, ForAtan2),
    BACKTAPE_FUNCTION(Sinh, std::sinh(x), 4),
    BACKTAPE_FUNCTION(Cosh, std::cosh(x), 4),
    BACKTAPE_FUNCTION(Tanh, std::tanh(x), 4),
    BACKTAPE_FUNCTION(Asinh, std::asinh(x), 4),
    BACKTAPE_FUNCTION(Acosh, std::acosh(x), 4),
    BACKTAPE_FUNCTION(Atanh, std::atanh(x), 4),
    BACKTAPE_FUNCTION(Sigmoid, 1 / (1 + std::exp(-x)), 4),
    BACKTAPE_FUNCTION(Softplus, Softplus(x), 4),
    BACKTAPE_FUNCTION(Elu, x > 0 ? x : std::expm1(x), 4),
    BACKTAPE_FUNCTION(
        Selu, 1.05070098735548049342L * (x > 0 ? x : 1.67326324235437728482L * std::expm1(x)), 4),
    BACKTAPE_FUNCTION(Gelu, Gated(x, std::erfc(-x / std::numbers::sqrt2_v<Wide>) / 2), 8),
    BACKTAPE_FUNCTION(GeluTanh, GeluTanh(x), 8, ForGeluTanh),
    BACKTAPE_FUNCTION(Silu, Gated(x, 1 / (1 + std::exp(-x))), 4),
    BACKTAPE_FUNCTION(Erf, std::erf(x), 4),
    BACKTAPE_FUNCTION(Erfc, std::erfc(x), 4),
    BACKTAPE_FUNCTION(Lgamma, std::lgamma(x), 4, RightOfZero),
    BACKTAPE_FUNCTION(Digamma, ReferencePolygamma(0, x), 4, ForDigamma),
    BACKTAPE_FUNCTION(Polygamma, ReferencePolygamma(static_cast<int>(x), y), 8, ForPolygamma),
};
#undef BACKTAPE_FUNCTION

// Bochs's x87 is also wrong for functions that no step of Newton's method mends as simply. Their
// loops are the same on every instruction set, so any real processor measures them.
bool HasNoReferenceHere(const Function& function) {
  const volatile double probe = 0.25930369748591847;
  if (std::abs(std::atan(Wide{probe}) - std::atan(probe)) < 1e-15) return false;
  const auto loop = [&](InstructionSet instruction_set) {
    return SimdKernelsFor(instruction_set)->elementwise.Of(function.formula, DType::kFloat64);
  };
  return loop(InstructionSet::kBest) == loop(InstructionSet::kBaseline);
}

int NumDraws() {
  const char* text = std::getenv("BACKTAPE_ACCURACY_DRAWS");
  int draws = 0;
  return text != nullptr && absl::SimpleAtoi(text, &draws) ? draws : 2000;
}

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Special values and their neighbours first, then random ones of every size. All in both signs.
template <typename T>
std::vector<T> Arguments(int num_draws) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  const auto add = [&](T x) { values.insert(values.end(), {x, -x}); };
  for (T x : {T{0}, T{1e-20}, T{0.5}, T{0.625}, T{1}, T{2}, T{20}, T{200}, T{1e20},
              Limits::denorm_min(), Limits::min(), Limits::epsilon() / 2, Limits::max(),
              Limits::infinity(), Limits::quiet_NaN(), std::log(Limits::max()),
              std::log(Limits::min()), std::log(Limits::denorm_min())}) {
    add(x);
    add(std::nextafter(x, T{0}));
    add(std::nextafter(x, Limits::infinity()));
  }
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  std::uniform_real_distribution<T> unit(0, 1);
  for (int i = 0; i < num_draws; ++i) {
    add(std::bit_cast<T>(static_cast<Bits<T>>(random())));
    add(unit(random) * Limits::min());
    add(unit(random) * 2);
    add(std::exp2(unit(random) * 65 - 60));
    add(1 + std::exp2(unit(random) * -Limits::digits) * (unit(random) - T{0.5}));
    add(unit(random) * (2 - std::log(Limits::denorm_min())));
    add(unit(random) * 8);
    // As close as the type gets to a zero of the sine or the cosine.
    add(static_cast<T>(std::floor(std::exp2(unit(random) * 24)) * std::numbers::pi_v<Wide> / 2));
  }
  return values;
}

template <typename T>
struct Inputs {
  Inputs(const Function& function, int num_draws) {
    std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
    for (const T value : Arguments<T>(num_draws)) {
      const Point point = function.arguments(value, std::uniform_real_distribution()(random));
      x.push_back(static_cast<T>(point.x));
      y.push_back(static_cast<T>(point.y));
    }
  }

  std::vector<T> x;
  std::vector<T> y;
};

// Infinite unless NaNs, infinities, exact zeros and signs match.
template <typename T>
double UlpsBetween(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact)) return std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::isnan(actual) || std::signbit(actual) != std::signbit(exact)) return HUGE_VAL;
  if (std::abs(exact) > Limits::max()) return std::isinf(actual) ? 0 : HUGE_VAL;
  if (exact == 0) return actual == 0 ? 0 : HUGE_VAL;
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - exponent));
}

template <typename T>
void Apply(const Function& function, InstructionSet instruction_set, const T* x, const T* y,
           T* result, size_t count) {
  const LoopInput inputs[] = {{.data = x}, {.data = y}};
  const ElementwiseLoops& loops = SimdKernelsFor(instruction_set)->elementwise;
  loops.Of(function.formula, DTypeOf<T>())(inputs, result, static_cast<int64_t>(count));
}

template <typename T>
class VectorMathTest : public testing::Test {};
using FloatingTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(VectorMathTest, FloatingTypes);

TYPED_TEST(VectorMathTest, StaysWithinItsErrorBound) {
  using T = TypeParam;
  if (std::numeric_limits<long double>::digits <= std::numeric_limits<T>::digits) {
    GTEST_SKIP() << "long double is too narrow to be the reference";
  }
  for (const Function& function : kFunctions) {
    if (HasNoReferenceHere(function)) continue;
    const auto [x, y] = Inputs<T>(function, NumDraws());
    std::vector<T> result(x.size());
    std::vector<Wide> exact(x.size());
    std::ranges::transform(x, y, exact.begin(), function.reference);
    for (InstructionSet instruction_set : AvailableInstructionSets()) {
      Apply(function, instruction_set, x.data(), y.data(), result.data(), x.size());
      double worst_ulps = 0;
      size_t worst = 0;
      for (size_t i = 0; i < x.size(); ++i) {
        const double ulps = UlpsBetween(result[i], exact[i]);
        if (ulps <= worst_ulps) continue;
        worst_ulps = ulps;
        worst = i;
      }
      const auto label = absl::StrCat(function.name, "_", DTypeName(DTypeOf<T>()), "_",
                                      InstructionSetName(instruction_set));
      this->RecordProperty(label, absl::StrCat(worst_ulps));
      EXPECT_LE(worst_ulps, function.max_ulps)
          << label << " of " << x[worst] << ", " << y[worst] << " is " << result[worst] << ", not "
          << exact[worst];
    }
  }
}

TYPED_TEST(VectorMathTest, GivesTheSameBitsAloneAndAmongOtherValues) {
  using T = TypeParam;
  for (const Function& function : kFunctions) {
    const auto [x, y] = Inputs<T>(function, 100);
    std::vector<T> together(x.size());
    for (InstructionSet instruction_set : AvailableInstructionSets()) {
      Apply(function, instruction_set, x.data(), y.data(), together.data(), x.size());
      for (size_t i = 0; i < x.size(); ++i) {
        T alone = x[i];
        Apply(function, instruction_set, &alone, &y[i], &alone, 1);
        if (std::isnan(alone) && std::isnan(together[i])) continue;
        ASSERT_EQ(std::bit_cast<Bits<T>>(alone), std::bit_cast<Bits<T>>(together[i]))
            << function.name << " of " << x[i] << " on " << InstructionSetName(instruction_set);
      }
    }
  }
}

// The values are mpmath's, at 400 bits.
TEST(GammaFunctionsTest, HoldWhereTheReferenceDoesNot) {
  const struct {
    double n, x, expected, relative_error;
  } cases[] = {
      {0, 1.4616321449683622, -9.241265521729427516792e-17, 1e-15},
      {0, 1.4616321449683625, 1.224537462200406903132e-16, 1e-15},
      {0, 1.46, -0.001580561987083452106151, 1e-15},
      {0, 1.5, 0.03648997397857652055902, 1e-15},
      // The factorial or the power is out of range.
      {170, 1000, -4.642275481885540759313e-206, 1e-14},
      {200, 300, -2.034303512767490086239e-123, 1e-12},
      {1000, 400, -9.546328660228909352061e-38, 1e-11},
  };
  const ElementwiseLoops& loops = SimdKernelsFor(InstructionSet::kBest)->elementwise;
  for (const auto& [n, x, expected, relative_error] : cases) {
    const LoopInput inputs[] = {{.data = &n}, {.data = &x}};
    double result = 0;
    loops.Of(Formula::kPolygamma, DType::kFloat64)(inputs, &result, 1);
    EXPECT_NEAR(result / expected, 1, relative_error) << "order " << n << " at " << x;
  }
}

}  // namespace
}  // namespace backtape::internal
