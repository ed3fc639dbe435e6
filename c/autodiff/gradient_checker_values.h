// How the gradient checker sees tensors: each floating one is a list of real numbers, of which a
// complex element has two.

#ifndef BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_VALUES_H_
#define BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/tensor/tensor.h"

namespace backtape::internal::gradient_check {

using Values = std::vector<double>;

// Whether it is float32 or complex64.
bool IsSingle(const Tensor& tensor);

int64_t NumValues(const Tensor& tensor);

absl::Status AppendValues(const Tensor& tensor, Values& values);

// A new tensor with the dtype, shape and device of `like`.
Tensor WithValues(const Tensor& like, const Values& values);
Tensor Zeroed(const Tensor& like);

// The index of the element that holds the value at `value_offset`.
std::vector<int64_t> Coordinates(const Tensor& tensor, int64_t value_offset);

// The positions of the tensors that have such values.
std::vector<size_t> FloatingPositions(absl::Span<const Tensor> tensors);

std::vector<Tensor> Pick(absl::Span<const Tensor> tensors, const std::vector<size_t>& positions);

}  // namespace backtape::internal::gradient_check

#endif  // BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_VALUES_H_
