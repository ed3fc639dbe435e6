#include "c/testing/rows/running_fold.h"

#include <algorithm>
#include <cmath>

namespace backtape::internal::op_table {

RunningFold::RunningFold(Fold fold, const Array& x)
    : fold_(fold),
      x_(&x),
      value_(fold == Fold::kProd ? 1 : 0),
      integer_(fold == Fold::kProd ? 1 : 0) {}

void RunningFold::Take(int64_t offset) {
  const std::complex<long double> next = x_->ComplexAtOffset(offset);
  const uint64_t integer = IsDifferentiable(x_->dtype) ? 0 : static_cast<int64_t>(next.real());
  if (fold_ == Fold::kProd) {
    value_ = IsComplex(x_->dtype) ? value_ * next : value_.real() * next.real();
    integer_ *= integer;
  } else if (fold_ == Fold::kSum || fold_ == Fold::kMean) {
    value_ += next;
    integer_ += integer;
    sizes_ += static_cast<double>(std::abs(next.real()) + std::abs(next.imag()));
  } else if (count_ == 0 || std::isnan(next.real()) ||
             (fold_ == Fold::kMin ? next.real() < value_.real() : next.real() > value_.real())) {
    value_ = next;
    integer_ = integer;
  }
  ++count_;
}

void RunningFold::WriteTo(Array& y, int64_t offset) const {
  if (!IsDifferentiable(y.dtype)) {
    // A double could not hold the low bits that a narrow dtype keeps.
    const int64_t wrapped =
        y.dtype == DType::kInt64 ? static_cast<int64_t>(integer_) : static_cast<int32_t>(integer_);
    y.values[offset] = static_cast<double>(wrapped);
    return;
  }
  const auto steps = static_cast<double>(std::max<int64_t>(count_, 1));
  const double divisor = fold_ == Fold::kMean ? steps : 1;
  const ComplexValue value(value_ / static_cast<long double>(divisor));
  y.values[offset] = value.real();
  if (IsComplex(y.dtype)) y.imag[offset] = value.imag();
  // Single precision must run wider, so only in double precision may errors add up.
  const double growth = PartDType(y.dtype) == DType::kFloat64 ? std::sqrt(steps) : 1;
  y.magnitudes[offset] = growth * (fold_ == Fold::kProd ? std::abs(value) : sizes_ / divisor);
}

Array ZerosWithMagnitudes(DType dtype, const Shape& shape) {
  const std::vector<double> zeros(Count(shape));
  return {dtype, shape, zeros, zeros, IsComplex(dtype) ? zeros : std::vector<double>()};
}

std::vector<Factors> ModerateFactors(const Shape& shape) {
  if (Count(shape) <= 32) return {{kNumberTypes, In(shape)}};
  return {{kFloatTypes, In(shape, {.low = 0.99, .high = 1.01})},
          {kComplexTypes, In(shape, {.low = 0.7, .high = 0.7142})},
          {kIntegerTypes, Given(shape, {3, -1, 5, 7, -9, 1, 11, 13, -3, 15, 101, 17, -19})}};
}

}  // namespace backtape::internal::op_table
