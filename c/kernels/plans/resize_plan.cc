#include "c/kernels/plans/resize_plan.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "c/kernels/math/cubic_weights.h"
#include "c/kernels/math/unfused_product.h"
#include "c/ops/plans/image_attributes.h"

namespace backtape::internal {
namespace {

// What weighs the old pixels around the place of a new one.
struct ResizeFilter {
  explicit ResizeFilter(const Resampling& how)
      : is_linear(how.method == ResizeMethod::kLinear),
        repeats_edges(how.method == ResizeMethod::kPyTorchCubic && !how.antialias) {}

  double radius() const { return is_linear ? 1 : 2; }

  double WeightAt(double distance) const {
    if (distance >= radius()) return 0;
    if (is_linear) return 1 - distance;
    const double a = repeats_edges ? kSharpCubic : kSmoothCubic;
    return distance < 1 ? NearCubicWeight(a, distance) : FarCubicWeight(a, distance - 1);
  }

  bool is_linear, repeats_edges;
};

ResizeMatrix Transposed(const ResizeMatrix& matrix, int64_t columns) {
  ResizeMatrix result = {PooledVector<ResizeTerm<double>>(matrix.terms.size()),
                         PooledVector<int32_t>(columns + 1)};
  for (const ResizeTerm<double>& term : matrix.terms) ++result.starts[term.from + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  PooledVector<int32_t> next = result.starts;
  for (int32_t row = 0; row + 1 < std::ssize(matrix.starts); ++row) {
    for (int32_t i = matrix.starts[row]; i < matrix.starts[row + 1]; ++i) {
      result.terms[next[matrix.terms[i].from]++] = {row, matrix.terms[i].weight};
    }
  }
  return result;
}

}  // namespace

ResizePlan::ResizePlan(const KernelCall& call, const Resampling& how, bool is_adjoint)
    : old_shape_(is_adjoint ? call.output(0).shape() : call.input(0).shape()),
      new_shape_(is_adjoint ? call.input(0).shape() : call.output(0).shape()),
      how_(how),
      is_adjoint_(is_adjoint),
      is_narrow_(call.input(0).dtype() != DType::kFloat64) {}

template <typename T>
T ResizePlan::Step(size_t axis) const {
  const double scale = ResamplingAttributes::ScaleOf(how_, old_shape_.size() - 2 - axis);
  if (scale != 0) return static_cast<T>(1 / scale);
  const int64_t ends = how_.alignment == PixelAlignment::kCorners && new_shape_[axis] > 1 ? 1 : 0;
  return static_cast<T>(old_shape_[axis] - ends) / static_cast<T>(new_shape_[axis] - ends);
}

template <typename T>
T ResizePlan::Scaled(size_t axis, int64_t position) const {
  const T half = how_.alignment == PixelAlignment::kEdges ? T{0.5} : 0;
  return UnfusedProduct(static_cast<T>(position) + half, Step<T>(axis));
}

// In float32 for every dtype, which decides ties as TensorFlow and PyTorch do.
int64_t ResizePlan::Nearest(size_t axis, int64_t position) const {
  const auto place = Scaled<float>(axis, position);
  const bool rounds = how_.alignment == PixelAlignment::kCorners;
  return std::min(old_shape_[axis] - 1, static_cast<int64_t>(rounds ? std::round(place) : place));
}

void ResizePlan::AddTerms(size_t axis, int64_t position,
                          PooledVector<ResizeTerm<double>>& terms) const {
  if (how_.method == ResizeMethod::kNearest) {
    return terms.push_back({static_cast<int32_t>(Nearest(axis, position)), 1});
  }
  const ResizeFilter filter(how_);
  const float half = how_.alignment == PixelAlignment::kEdges ? 0.5F : 0;
  const auto last = static_cast<double>(old_shape_[axis] - 1);
  double place =
      is_narrow_ ? Scaled<float>(axis, position) - half : Scaled<double>(axis, position) - half;
  const double step = is_narrow_ ? Step<float>(axis) : Step<double>(axis);
  const double width = how_.antialias ? std::max(step, 1.0) : 1;
  // Further beyond the edge, the weights of the pixels that remain could have a sum of 0.
  place = std::min(place, last + (filter.repeats_edges ? 1 : width / 2));
  const double reach = filter.radius() * width;
  const double margin = filter.repeats_edges ? reach + 1 : 0;
  const auto begin = static_cast<int32_t>(std::ceil(std::max(place - reach, -margin)));
  const auto end = static_cast<int32_t>(std::min(place + reach, last + margin)) + 1;

  const size_t first = terms.size();
  double total = 0;
  for (int32_t pixel = begin; pixel < end; ++pixel) {
    const double weight = filter.WeightAt(std::abs(pixel - place) / width);
    if (weight == 0) continue;
    total += weight;
    const int32_t from = std::clamp(pixel, 0, static_cast<int32_t>(last));
    if (terms.size() == first || terms.back().from != from) terms.push_back({from, 0});
    terms.back().weight += weight;
  }
  for (size_t i = first; i < terms.size(); ++i) terms[i].weight /= total;
}

ResizeMatrix ResizePlan::MatrixOf(size_t axis) const {
  ResizeMatrix matrix = {{}, PooledVector<int32_t>(new_shape_[axis] + 1)};
  matrix.terms.reserve(4 * new_shape_[axis]);
  for (int64_t position = 0; position < new_shape_[axis]; ++position) {
    AddTerms(axis, position, matrix.terms);
    matrix.starts[position + 1] = static_cast<int32_t>(matrix.terms.size());
  }
  if (is_adjoint_) return Transposed(matrix, old_shape_[axis]);
  return matrix;
}

}  // namespace backtape::internal
