// Prints a tensor as nested rows, like NumPy.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <ostream>
#include <string>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "c/core/element_types.h"
#include "c/core/half.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/eager/traced_handle.h"
#include "c/tensor/tensor.h"

namespace backtape {
namespace {

// In a tensor of more than `kShownInFull` elements, each axis shows only its ends.
constexpr int64_t kShownInFull = 1000;
constexpr int64_t kShownPerEnd = 3;

template <typename T>
std::string FormatElement(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_floating_point_v<T>) {
    return absl::StrFormat("%.*g", sizeof(T) == 4 ? 6 : 9, value);
  } else if constexpr (internal::HalfElement<T>) {
    return FormatElement(value.ToFloat());
  } else if constexpr (internal::ComplexElement<T>) {
    return absl::StrCat(FormatElement(value.real()), std::signbit(value.imag()) ? "-" : "+",
                        FormatElement(std::abs(value.imag())), "j");
  } else {
    return absl::StrCat(int64_t{value});
  }
}

// Calls `element` with the offset of each element that is shown, and `text` with what is between.
void Walk(const Shape& shape, size_t axis, int64_t offset, bool abridge,
          absl::FunctionRef<void(int64_t)> element,
          absl::FunctionRef<void(const std::string&)> text) {
  if (axis == shape.size()) return element(offset);
  const size_t inner_axes = shape.size() - axis - 1;
  const std::string separator =
      inner_axes == 0 ? ", "
                      : absl::StrCat(inner_axes > 1 ? ",\n\n" : ",\n", std::string(axis + 1, ' '));
  text("[");
  for (int64_t i = 0; i < shape[axis]; ++i) {
    if (i > 0) text(separator);
    if (abridge && i == kShownPerEnd && shape[axis] > 2 * kShownPerEnd) {
      text("..." + separator);
      i = shape[axis] - kShownPerEnd;
    }
    Walk(shape, axis + 1, offset * shape[axis] + i, abridge, element, text);
  }
  text("]");
}

std::string Layout(const Shape& shape, absl::FunctionRef<std::string(int64_t)> format) {
  const bool abridge = internal::NumElements(shape) > kShownInFull;
  size_t width = 0;
  if (shape.size() > 1) {
    Walk(
        shape, 0, 0, abridge, [&](int64_t i) { width = std::max(width, format(i).size()); },
        [](const std::string& /*text*/) {});
  }
  std::string result;
  Walk(
      shape, 0, 0, abridge,
      [&](int64_t i) { absl::StrAppendFormat(&result, "%*s", static_cast<int>(width), format(i)); },
      [&](const std::string& text) { result += text; });
  return result;
}

}  // namespace

std::string Tensor::ToString() const {
  if (is_null()) return "null tensor";
  if (!ok()) return absl::StrCat("failed tensor: ", status().ToString());
  const std::string type = handle_->TypeString();
  if (internal::IsTraced(*handle_)) return type + " traced";
  if (num_elements() == 0) return type + " []";
  const auto format = [&]<typename T>() {
    const auto values = std::make_unique_for_overwrite<T[]>(num_elements());
    const internal::HostReads ignored;  // No derivative goes through a text.
    const absl::Status status = handle_->CopyToHost(values.get());
    if (!status.ok()) return absl::StrCat(type, " unreadable: ", status.ToString());
    return absl::StrCat(type, rank() > 1 ? "\n" : " ",
                        Layout(shape(), [&](int64_t i) { return FormatElement(values[i]); }));
  };
  try {
    if (kHalfTypes.Contains(dtype())) return internal::DispatchHalf(dtype(), format);
    return internal::Dispatch(internal::ElementTypes{}, dtype(), format);
  } catch (const std::bad_alloc&) {
    return type + " unreadable: out of memory";
  } catch (const internal::UnsupportedDType&) {
    return type + " unreadable: there is no code to print it";
  }
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << tensor.ToString();
}

}  // namespace backtape
