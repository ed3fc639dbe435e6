#include "c/nn/initializers.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "absl/strings/string_view.h"
#include "c/core/status_macros.h"
#include "c/nn/distribution.h"
#include "c/ops/formula_ops.h"
#include "c/ops/random_ops.h"

namespace backtape {
namespace internal {
namespace {

using InitializerFunction = Tensor (*)(const Shape&, DType, const Generator&);

// An initializer whose variance is `gain` over the fan-in, or over the mean of both fans.
struct FanScaled {
  // `shape` has rank 2 or more.
  Distribution For(const Shape& shape) const {
    auto fan = static_cast<double>(shape[1]);
    if (averages_fans) fan = (fan + static_cast<double>(shape[0])) / 2;
    for (size_t i = 2; i < shape.size(); ++i) fan *= static_cast<double>(shape[i]);
    const double deviation = std::sqrt(gain / std::max(1.0, fan));
    return {is_normal, is_normal ? deviation : std::sqrt(3.0) * deviation};
  }

  InitializerFunction function;
  absl::string_view name;
  double gain;
  bool averages_fans;
  bool is_normal;
};

constexpr FanScaled kFanScaled[] = {
    {nn::GlorotUniform, "GlorotUniform", 1, true, false},
    {nn::GlorotNormal, "GlorotNormal", 1, true, true},
    {nn::HeUniform, "HeUniform", 2, false, false},
    {nn::HeNormal, "HeNormal", 2, false, true},
    {nn::LeCunUniform, "LeCunUniform", 1, false, false},
    {nn::LeCunNormal, "LeCunNormal", 1, false, true},
};

// The callers give names, since a linker may merge functions that differ only in their own address.
Tensor DrawFanScaled(absl::string_view name, const Shape& shape, DType dtype,
                     const Generator& generator) {
  const FanScaled& rule = *std::ranges::find(kFanScaled, name, &FanScaled::name);
  return CatchOutOfMemory([&] {
    if (shape.size() >= 2) return rule.For(shape)(shape, dtype, generator);
    return Tensor(InvalidArgument(rule.name, ": `shape` is ", shape.ToString(),
                                  ", but must have rank 2 or more"));
  });
}

}  // namespace

Tensor Distribution::operator()(const Shape& shape, DType dtype, const Generator& generator) const {
  if (is_valid()) return NumbersOf(NextRandomKey(generator.state().resource()), shape, dtype);
  return Tensor(InvalidArgument(is_normal ? "Normal: `standard_deviation`" : "Uniform: `limit`",
                                " is ", scale, ", but must be finite and not negative"));
}

Tensor Distribution::NumbersOf(const Tensor& key, const Shape& shape, DType dtype) const {
  if (is_normal) return KeyedRandomNormal(key, shape, dtype) * scale;
  return (KeyedRandomUniform(key, shape, dtype) * 2 - 1) * scale;
}

std::optional<Distribution> DistributionOf(const nn::Initializer& initializer, const Shape& shape) {
  if (const auto* distribution = initializer.target<Distribution>()) {
    return distribution->is_valid() ? std::optional(*distribution) : std::nullopt;
  }
  const auto* function = initializer.target<InitializerFunction>();
  if (function == nullptr || shape.size() < 2) return std::nullopt;
  for (const FanScaled& rule : kFanScaled) {
    if (rule.function == *function) return rule.For(shape);
  }
  return std::nullopt;
}

}  // namespace internal

namespace nn {

Tensor GlorotUniform(const Shape& shape, DType dtype, const Generator& generator) {
  return internal::DrawFanScaled("GlorotUniform", shape, dtype, generator);
}

Tensor GlorotNormal(const Shape& shape, DType dtype, const Generator& generator) {
  return internal::DrawFanScaled("GlorotNormal", shape, dtype, generator);
}

Tensor HeUniform(const Shape& shape, DType dtype, const Generator& generator) {
  return internal::DrawFanScaled("HeUniform", shape, dtype, generator);
}

Tensor HeNormal(const Shape& shape, DType dtype, const Generator& generator) {
  return internal::DrawFanScaled("HeNormal", shape, dtype, generator);
}

Tensor LeCunUniform(const Shape& shape, DType dtype, const Generator& generator) {
  return internal::DrawFanScaled("LeCunUniform", shape, dtype, generator);
}

Tensor LeCunNormal(const Shape& shape, DType dtype, const Generator& generator) {
  return internal::DrawFanScaled("LeCunNormal", shape, dtype, generator);
}

Initializer Uniform(double limit) {
  return internal::Distribution{.is_normal = false, .scale = limit};
}

Initializer Normal(double standard_deviation) {
  return internal::Distribution{.is_normal = true, .scale = standard_deviation};
}

}  // namespace nn
}  // namespace backtape
