// The value that ops take and return.
//
//   Tensor x = Constant({1.0f, 2.0f, 3.0f, 4.0f}, {2, 2});
//   Tensor y = Sum(Tanh(x) * 2);
//   absl::StatusOr<float> value = y.Item<float>();  // The one check: it holds any error above.

#ifndef BACKTAPE_C_TENSOR_TENSOR_H_
#define BACKTAPE_C_TENSOR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/core/device.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/failure.h"

namespace backtape {

// Holds an immutable tensor, or the error that kept it from being computed, or nothing. Ops pass an
// error along, and every way of reading a value returns it. Copies share the tensor and are cheap.
// Like a shared_ptr, one object may be read by many threads, or changed by one.
//
// An error that nobody looks at, with `ok()`, `status()` or a read, fails the next gradient that
// the thread asks for, if the error arose since that tape began or its tensor's type was asked for.
class [[nodiscard]] Tensor {
 public:
  // A null tensor, which also stands for "no gradient".
  Tensor() = default;
  explicit Tensor(HandlePtr handle) : handle_(std::move(handle)) {}
  explicit Tensor(absl::Status error) : failure_(std::move(error)) {}

  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;
  // A tensor that was moved from holds no value, but keeps any error.
  // NOLINTNEXTLINE(performance-move-constructor-init)
  Tensor(Tensor&& other) noexcept : handle_(std::move(other.handle_)), failure_(other.failure_) {}
  Tensor& operator=(Tensor&& other) noexcept {
    failure_ = other.failure_;
    handle_ = std::move(other.handle_);
    return *this;
  }

  // Copies row-major data to the current device. There must be just as much as the shape needs.
  static Tensor FromBytes(DType dtype, const Shape& shape, const void* data, size_t num_bytes);

  // Whether it holds a value.
  bool ok() const {
    if (handle_) return true;
    failure_.Acknowledge();
    return false;
  }
  // Whether it holds neither a value nor an error.
  bool is_null() const { return !handle_ && !failure_; }
  // OK with a value; else the error, or FailedPrecondition for a null tensor.
  absl::Status status() const;

  // Without a value these give kInvalid, an empty shape, 0, 0 and the CPU.
  DType dtype() const { return HasType() ? handle_->dtype() : DType::kInvalid; }
  const Shape& shape() const { return HasType() ? handle_->shape() : NoShape(); }
  int rank() const { return HasType() ? handle_->rank() : 0; }
  int64_t num_elements() const { return HasType() ? handle_->num_elements() : 0; }
  const Device& device() const { return HasType() ? handle_->device() : CpuDevice(); }

  // The size of an axis, counted from the end if negative. 0 if there is no such axis.
  int64_t size(int axis) const {
    return axis < -rank() || axis >= rank() ? 0 : shape()[axis < 0 ? axis + rank() : axis];
  }

  // The ways to read the value. T must be the element type: `Cast` converts.
  template <typename T>
  absl::Status CopyTo(absl::Span<T> destination) const {
    return Read(DTypeOf<T>(), destination.size(), destination.data());
  }
  // For a tensor of one element.
  template <typename T>
  absl::StatusOr<T> Item() const {
    T value{};
    absl::Status status = Read(DTypeOf<T>(), 1, &value);
    if (!status.ok()) return status;
    return value;
  }
  template <typename T>
  absl::StatusOr<std::vector<T>> ToVector() const;

  // The dtype, shape and values, with long axes abridged; or the error.
  std::string ToString() const;

  // Borrowed; null without a value.
  AbstractTensorHandle* handle() const { return handle_.get(); }
  HandlePtr TakeHandle() && { return std::move(handle_); }

 private:
  bool HasType() const {
    if (handle_) return true;
    failure_.NoteMisread();
    return false;
  }
  static const Shape& NoShape();
  absl::Status Read(DType dtype, size_t count, void* destination) const;
  // Calls `reserve(vector, count)` for the destination, and reports it if memory runs out there.
  absl::Status ReadInto(DType dtype, void* vector, void* (*reserve)(void*, size_t)) const;

  HandlePtr handle_;
  internal::Failure failure_;
};

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

// A type that a tensor can store: bool, uint8_t, int32_t, int64_t, float, double, or std::complex
// of float or double.
template <typename T>
concept Element = (DTypeOf<T>() != DType::kInvalid);

// Tensors on the current device with a copy of `values`, whose type gives the dtype.
template <Element T>
Tensor Constant(absl::Span<const T> values, const Shape& shape) {
  return Tensor::FromBytes(DTypeOf<T>(), shape, values.data(), values.size() * sizeof(T));
}
template <Element T>
Tensor Constant(std::initializer_list<T> values, const Shape& shape) {
  return Constant(absl::Span<const T>(values), shape);
}
template <Element T>
Tensor Constant(const std::vector<T>& values, const Shape& shape) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return Tensor::FromBytes(DType::kBool, shape, bytes.data(), bytes.size());
  } else {
    return Constant(absl::Span<const T>(values), shape);
  }
}

// Without a shape, a list gives a vector and a number gives a scalar.
template <Element T>
Tensor Constant(std::initializer_list<T> values) {
  return Constant(values, {static_cast<int64_t>(values.size())});
}
template <Element T>
Tensor Constant(const std::vector<T>& values) {
  return Constant(values, {static_cast<int64_t>(values.size())});
}
template <Element T>
Tensor Constant(T value) {
  return Constant(absl::Span<const T>(&value, 1), {});
}

template <typename T>
absl::StatusOr<std::vector<T>> Tensor::ToVector() const {
  using Stored = std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;
  Stored values;
  absl::Status status = ReadInto(DTypeOf<T>(), &values, [](void* vector, size_t count) -> void* {
    static_cast<Stored*>(vector)->resize(count);
    return static_cast<Stored*>(vector)->data();
  });
  if (!status.ok()) return status;
  if constexpr (std::is_same_v<T, bool>) {
    return std::vector<bool>(values.begin(), values.end());
  } else {
    return values;
  }
}

}  // namespace backtape

#endif  // BACKTAPE_C_TENSOR_TENSOR_H_
