#include "c/autodiff/gradient_checker_values.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/status_macros.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal::gradient_check {
namespace {

template <typename Part>
absl::Status AppendParts(const Tensor& tensor, Values& values) {
  BACKTAPE_RETURN_IF_ERROR(tensor.status());
  std::vector<Part> parts(NumValues(tensor));
  BACKTAPE_RETURN_IF_ERROR(tensor.handle()->CopyToHost(parts.data()));
  values.insert(values.end(), parts.begin(), parts.end());
  return absl::OkStatus();
}

}  // namespace

bool IsSingle(const Tensor& tensor) { return PartDType(tensor.dtype()) == DType::kFloat32; }

int64_t NumValues(const Tensor& tensor) {
  return tensor.num_elements() * PartsPerElement(tensor.dtype());
}

absl::Status AppendValues(const Tensor& tensor, Values& values) {
  return IsSingle(tensor) ? AppendParts<float>(tensor, values)
                          : AppendParts<double>(tensor, values);
}

Tensor WithValues(const Tensor& like, const Values& values) {
  const DeviceScope beside(like.device());
  const auto from_parts = [&]<typename Part>(const std::vector<Part>& parts) {
    return Tensor::FromBytes(like.dtype(), like.shape(), parts.data(), parts.size() * sizeof(Part));
  };
  return IsSingle(like) ? from_parts(std::vector<float>(values.begin(), values.end()))
                        : from_parts(values);
}

Tensor Zeroed(const Tensor& like) { return WithValues(like, Values(NumValues(like))); }

std::vector<int64_t> Coordinates(const Tensor& tensor, int64_t value_offset) {
  const Shape& shape = tensor.shape();
  int64_t offset = value_offset / PartsPerElement(tensor.dtype());
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    index[axis] = offset % shape[axis];
  }
  return index;
}

std::vector<size_t> FloatingPositions(absl::Span<const Tensor> tensors) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (IsDifferentiable(tensors[i].dtype())) positions.push_back(i);
  }
  return positions;
}

std::vector<Tensor> Pick(absl::Span<const Tensor> tensors, const std::vector<size_t>& positions) {
  std::vector<Tensor> picked;
  picked.reserve(positions.size());
  for (size_t i : positions) picked.push_back(tensors[i]);
  return picked;
}

}  // namespace backtape::internal::gradient_check
