#include "c/io/elements.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/placement.h"
#include "c/eager/traced_handle.h"
#include "c/io/errors.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

// A dtype's own encoding comes before those that are converted to it.
constexpr Encoding kEncodings[] = {
    {"BOOL", "b1", 1, DType::kBool},       {"U8", "u1", 1, DType::kUInt8},
    {"I32", "i4", 4, DType::kInt32},       {"I64", "i8", 8, DType::kInt64},
    {"F16", "f2", 2, DType::kFloat16},     {"BF16", "", 2, DType::kBFloat16},
    {"F32", "f4", 4, DType::kFloat32},     {"F64", "f8", 8, DType::kFloat64},
    {"C64", "c8", 8, DType::kComplex64},   {"", "c16", 16, DType::kComplex128},
    {"I8", "i1", 1, DType::kInt32},        {"I16", "i2", 2, DType::kInt32},
    {"U16", "u2", 2, DType::kInt32, true}, {"U32", "u4", 4, DType::kInt64, true},
    {"U64", "u8", 8, DType::kInt64, true},
};

// In place, and so from the end.
template <typename Narrow, typename Wide>
void Widen(char* data, int64_t count) {
  for (int64_t i = count - 1; i >= 0; --i) {
    Narrow narrow;
    std::memcpy(&narrow, data + i * sizeof(Narrow), sizeof(Narrow));
    const Wide wide = narrow;  // NOLINT(bugprone-signed-char-misuse): int8_t is a number here.
    std::memcpy(data + i * sizeof(Wide), &wide, sizeof(Wide));
  }
}

// Turns the file's bytes, at the start of `tensor`, into its elements.
absl::Status Decode(const StoredArray& array, const DenseTensor& tensor) {
  const Encoding& encoding = *array.encoding;
  char* const data = static_cast<char*>(tensor.data());
  char* const end = data + array.num_bytes();
  const int64_t count = tensor.num_elements();
  if (array.big_endian) {
    const size_t width = encoding.size / PartsPerElement(encoding.dtype);
    for (char* part = data; part != end; part += width) std::reverse(part, part + width);
  }
  if (encoding.dtype == DType::kBool) {
    std::transform(data, end, data, [](char byte) { return byte != 0; });
  } else if (encoding.size < DTypeSize(encoding.dtype)) {
    if (encoding.size == 1) Widen<int8_t, int32_t>(data, count);
    if (encoding.size == 2 && !encoding.is_unsigned) Widen<int16_t, int32_t>(data, count);
    if (encoding.size == 2 && encoding.is_unsigned) Widen<uint16_t, int32_t>(data, count);
    if (encoding.size == 4) Widen<uint32_t, int64_t>(data, count);
  } else if (encoding.is_unsigned) {
    const auto* values = static_cast<const int64_t*>(tensor.data());
    const int64_t* large = std::find_if(values, values + count, [](int64_t x) { return x < 0; });
    if (large != values + count) {
      return absl::OutOfRangeError(absl::StrCat("uint64 is loaded as int64, which cannot hold ",
                                                static_cast<uint64_t>(*large)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<RefPtr<DenseTensor>> Snapshot(AbstractTensorHandle& handle) {
  if (handle.kind() == HandleKind::kDense) {
    return RefPtr<DenseTensor>::Share(static_cast<DenseTensor*>(&handle));
  }
  // In a trace, the copy below refuses to read it.
  if (handle.kind() == HandleKind::kVariable && !IsTraced(handle)) {
    const auto& variable = static_cast<const VariableHandle&>(handle);
    const std::scoped_lock lock(variable.mutex());
    return RefPtr<DenseTensor>::Adopt(
        new DenseTensor(variable.dtype(), variable.shape(), variable.device(), variable.buffer()));
  }
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> copy,
                            DenseTensor::Allocate(handle.dtype(), handle.shape()));
  BACKTAPE_RETURN_IF_ERROR(handle.CopyToHost(copy->data()));
  return copy;
}

}  // namespace

absl::StatusOr<const Encoding*> FindEncoding(FormatName format, absl::string_view name) {
  for (const Encoding& encoding : kEncodings) {
    if (!name.empty() && encoding.*format == name) return &encoding;
  }
  std::string known;
  for (const Encoding& encoding : kEncodings) {
    if (!(encoding.*format).empty()) absl::StrAppend(&known, " ", encoding.*format);
  }
  return absl::UnimplementedError(
      absl::StrCat("the dtype ", Quoted(name), " cannot be loaded; these can:", known));
}

const Encoding& EncodingOf(DType dtype) {
  return *std::ranges::find(kEncodings, dtype, &Encoding::dtype);
}

absl::StatusOr<Tensor> ReadArray(const ByteSource& source, const StoredArray& array) {
  BACKTAPE_RETURN_IF_ERROR(array.unsupported);
  BACKTAPE_ASSIGN_OR_RETURN(const Device* const device, CurrentContext()->device());
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> tensor,
                            DenseTensor::Allocate(array.encoding->dtype, array.shape));
  BACKTAPE_RETURN_IF_ERROR(source.Read(array.offset, array.num_bytes(), tensor->data()));
  BACKTAPE_RETURN_IF_ERROR(Decode(array, *tensor));
  if (device != &CpuDevice()) {
    BACKTAPE_ASSIGN_OR_RETURN(tensor, Transfer(*tensor, *device));
  }
  return Tensor(HandlePtr(std::move(tensor)));
}

absl::StatusOr<RefPtr<DenseTensor>> ValueOn(const Device& device, const Tensor& tensor) {
  BACKTAPE_RETURN_IF_ERROR(tensor.status());
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> value, Snapshot(*tensor.handle()));
  if (&value->device() == &device) return value;
  return Transfer(*value, device);
}

absl::Status WriteArray(const Tensor& tensor, AtomicFile& file, Checksum* checksum) {
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> value, ValueOn(CpuDevice(), tensor));
  if (checksum != nullptr) checksum->Add(BytesOf(*value));
  return file.Append(BytesOf(*value));
}

}  // namespace backtape::internal
