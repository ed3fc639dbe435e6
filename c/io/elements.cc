#include "c/io/elements.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/half.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_value.h"
#include "c/eager/placement.h"
#include "c/eager/traced_handle.h"
#include "c/io/errors.h"
#include "c/ops/transpose_ops.h"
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

// It fits in a core's cache, so a piece is still there when it is converted.
constexpr size_t kArrayPieceBytes = 128 << 10;

template <typename Narrow, typename Wide>
void Widen(const void* __restrict from, int64_t count, void* __restrict to) {
  const auto* const narrow = static_cast<const Narrow*>(from);
  auto* const wide = static_cast<Wide*>(to);
  const auto widen = [&](int64_t i) {
    if constexpr (HalfElement<Narrow>) {
      wide[i] = narrow[i].ToFloat();
    } else {
      wide[i] = narrow[i];  // NOLINT(bugprone-signed-char-misuse): int8_t is a number here.
    }
  };
  // At -O2, GCC vectorises only a loop whose length it knows.
  constexpr int64_t kLanes = 8;
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) widen(done + lane);
  }
  for (; done < count; ++done) widen(done);
}

using Widening = void (*)(const void* from, int64_t count, void* to);

// Null if the elements have the same size in the file.
Widening WideningOf(const Encoding& encoding, DType dtype) {
  if (encoding.size == DTypeSize(dtype)) return nullptr;
  const bool to_float = dtype == DType::kFloat32;
  switch (encoding.dtype) {
    case DType::kFloat16:
      return to_float ? Widen<Float16, float> : Widen<Float16, double>;
    case DType::kBFloat16:
      return to_float ? Widen<BFloat16, float> : Widen<BFloat16, double>;
    case DType::kFloat32:
      return Widen<float, double>;
    case DType::kInt64:
      return Widen<uint32_t, int64_t>;
    default:
      if (encoding.size == 1) return Widen<int8_t, int32_t>;
      return encoding.is_unsigned ? Widen<uint16_t, int32_t> : Widen<int16_t, int32_t>;
  }
}

// Turns `count` elements as the file has them into valid ones of the same size.
absl::Status Decode(const StoredArray& array, char* data, int64_t count) {
  const Encoding& encoding = *array.encoding;
  char* const end = data + count * encoding.size;
  if (array.big_endian) {
    const size_t width = encoding.size / PartsPerElement(encoding.dtype);
    for (char* part = data; part != end; part += width) std::reverse(part, part + width);
  }
  if (encoding.dtype == DType::kBool) {
    std::transform(data, end, data, [](char byte) { return byte != 0; });
  } else if (encoding.is_unsigned && encoding.size == sizeof(int64_t)) {
    const auto* values = reinterpret_cast<const int64_t*>(data);
    const int64_t* large = std::find_if(values, values + count, [](int64_t x) { return x < 0; });
    if (large != values + count) {
      return absl::OutOfRangeError(absl::StrCat("uint64 is loaded as int64, which cannot hold ",
                                                static_cast<uint64_t>(*large)));
    }
  }
  return absl::OkStatus();
}

// `tensor` is on the host.
absl::Status ReadElements(ReadNext read, const StoredArray& array, const DenseTensor& tensor) {
  const size_t size = array.encoding->size;
  const Widening widen = WideningOf(*array.encoding, tensor.dtype());
  const int64_t total = tensor.num_elements();
  const int64_t per_piece = std::min(total, static_cast<int64_t>(kArrayPieceBytes / size));
  std::vector<char> narrow(widen != nullptr ? per_piece * size : 0);
  for (int64_t done = 0; done < total; done += per_piece) {
    const int64_t count = std::min(per_piece, total - done);
    char* const place = static_cast<char*>(tensor.data()) + done * DTypeSize(tensor.dtype());
    char* const piece = widen != nullptr ? narrow.data() : place;
    BACKTAPE_RETURN_IF_ERROR(read(count * size, piece));
    BACKTAPE_RETURN_IF_ERROR(Decode(array, piece, count));
    if (widen != nullptr) widen(piece, count, place);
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
    BACKTAPE_ASSIGN_OR_RETURN(const auto lock, LockValue(variable));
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

absl::StatusOr<Tensor> ReadArray(ReadNext read, const StoredArray& array, DType dtype) {
  BACKTAPE_ASSIGN_OR_RETURN(const Device* const device, CurrentContext()->device());
  Shape shape = array.shape;
  if (array.fortran_order) std::ranges::reverse(shape);
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> dense, DenseTensor::Allocate(dtype, shape));
  BACKTAPE_RETURN_IF_ERROR(ReadElements(read, array, *dense));
  if (device != &CpuDevice()) {
    BACKTAPE_ASSIGN_OR_RETURN(dense, Transfer(*dense, *device));
  }
  Tensor tensor((HandlePtr(std::move(dense))));
  if (!array.fortran_order) return tensor;

  IntList axes;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) axes.push_back(axis);
  tensor = Transpose(std::move(tensor), axes);
  BACKTAPE_RETURN_IF_ERROR(tensor.status());
  return tensor;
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
