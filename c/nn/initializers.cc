#include "c/nn/initializers.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"

namespace backtape::nn {
namespace {

// The variance is `gain` over the fan-in, or over the mean of both fans.
struct Scaling {
  double gain;
  bool averages_fans;
};
constexpr Scaling kGlorot = {1, true};
constexpr Scaling kHe = {2, false};
constexpr Scaling kLeCun = {1, false};

Initializer UniformOfDeviation(double deviation) { return Uniform(std::sqrt(3.0) * deviation); }

Tensor Draw(const char* name, Scaling scaling, Initializer (*distribution)(double deviation),
            const Shape& shape, DType dtype, const Generator& generator) {
  return internal::CatchOutOfMemory([&] {
    if (shape.size() < 2) {
      return Tensor(internal::InvalidArgument(name, ": `shape` is ", shape.ToString(),
                                              ", but must have rank 2 or more"));
    }
    auto fan = static_cast<double>(shape[1]);
    if (scaling.averages_fans) fan = (fan + static_cast<double>(shape[0])) / 2;
    for (size_t i = 2; i < shape.size(); ++i) fan *= static_cast<double>(shape[i]);
    return distribution(std::sqrt(scaling.gain / std::max(1.0, fan)))(shape, dtype, generator);
  });
}

Tensor BadScale(const char* name, const char* argument, double value) {
  return Tensor(internal::InvalidArgument(name, ": `", argument, "` is ", value,
                                          ", but must be finite and not negative"));
}

}  // namespace

Tensor GlorotUniform(const Shape& shape, DType dtype, const Generator& generator) {
  return Draw("GlorotUniform", kGlorot, UniformOfDeviation, shape, dtype, generator);
}

Tensor GlorotNormal(const Shape& shape, DType dtype, const Generator& generator) {
  return Draw("GlorotNormal", kGlorot, Normal, shape, dtype, generator);
}

Tensor HeUniform(const Shape& shape, DType dtype, const Generator& generator) {
  return Draw("HeUniform", kHe, UniformOfDeviation, shape, dtype, generator);
}

Tensor HeNormal(const Shape& shape, DType dtype, const Generator& generator) {
  return Draw("HeNormal", kHe, Normal, shape, dtype, generator);
}

Tensor LeCunUniform(const Shape& shape, DType dtype, const Generator& generator) {
  return Draw("LeCunUniform", kLeCun, UniformOfDeviation, shape, dtype, generator);
}

Tensor LeCunNormal(const Shape& shape, DType dtype, const Generator& generator) {
  return Draw("LeCunNormal", kLeCun, Normal, shape, dtype, generator);
}

Initializer Uniform(double limit) {
  return [limit](const Shape& shape, DType dtype, const Generator& generator) {
    if (!std::isfinite(limit) || limit < 0) return BadScale("Uniform", "limit", limit);
    return (generator.Uniform(shape, dtype) * 2 - 1) * limit;
  };
}

Initializer Normal(double standard_deviation) {
  return [scale = standard_deviation](const Shape& shape, DType dtype, const Generator& generator) {
    if (!std::isfinite(scale) || scale < 0) return BadScale("Normal", "standard_deviation", scale);
    return generator.Normal(shape, dtype) * scale;
  };
}

}  // namespace backtape::nn
