// Exchange of tensors through DLPack.

#include "dlpack/dlpack.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/api/conversions.h"
#include "c/api/host_memory.h"
#include "c/api/status.h"
#include "c/api/user_data.h"
#include "c/c_api.h"
#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/eager/deferred_value.h"
#include "c/eager/host_reads.h"
#include "c/eager/placement.h"
#include "c/eager/row_sparse_tensor.h"
#include "c/eager/traced_handle.h"
#include "c/kernels/gpu/gpu_device.h"
#include "c/runtime/devices.h"

namespace backtape::internal {
namespace {

// What the flags ask for.
enum class Copying : uint8_t { kIfNeeded, kAlways, kNever };

constexpr uint32_t kCopyingFlags = BT_DLPACK_COPY | BT_DLPACK_NO_COPY;

absl::StatusOr<Copying> CopyingOf(uint32_t flags) {
  if (flags == kCopyingFlags) {
    return InvalidArgument("BT_DLPACK_COPY and BT_DLPACK_NO_COPY exclude each other");
  }
  if (flags == 0) return Copying::kIfNeeded;
  return flags == BT_DLPACK_COPY ? Copying::kAlways : Copying::kNever;
}

absl::Status NeedsCopy(absl::string_view reason) {
  return absl::FailedPreconditionError(
      absl::StrCat("the memory cannot be shared, and a copy was ruled out: ", reason));
}

// By DType. The width is the dtype's size.
constexpr DLDataTypeCode kTypeCodes[] = {kDLOpaqueHandle, kDLBool,  kDLUInt,  kDLInt,
                                         kDLInt,          kDLFloat, kDLFloat, kDLComplex,
                                         kDLComplex,      kDLFloat, kDLBfloat};
static_assert(std::size(kTypeCodes) == kNumDTypes);

DLDataType ToDLPack(DType dtype) {
  return {.code = static_cast<uint8_t>(kTypeCodes[static_cast<int>(dtype)]),
          .bits = static_cast<uint8_t>(8 * DTypeSize(dtype)),
          .lanes = 1};
}

absl::StatusOr<int32_t> FromDLPack(DLDataType type) {
  for (int32_t dtype = 1; dtype < kNumDTypes; ++dtype) {
    const DLDataType known = ToDLPack(static_cast<DType>(dtype));
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return dtype;
  }
  return InvalidArgument("no dtype matches DLPack's type code ", type.code, " with ", type.bits,
                         " bits and ", type.lanes, " lanes");
}

IntList RowMajorStrides(const Shape& shape) {
  IntList strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) stride *= std::exchange(strides[axis], stride);
  return strides;
}

bool IsRowMajor(const Shape& shape, const int64_t* strides) {
  if (strides == nullptr || NumElements(shape) == 0) return true;
  const IntList expected = RowMajorStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != expected[axis]) return false;
  }
  return true;
}

bool IsAligned(const void* data, DType dtype) {
  return reinterpret_cast<uintptr_t>(data) % DTypeSize(dtype) == 0;
}

// Packs the elements at `to`, and returns their end. Strides count elements, and may be negative.
char* Pack(absl::Span<const int64_t> shape, const int64_t* strides, int64_t element_size,
           const char* from, char* to) {
  if (shape.empty() || (shape.size() == 1 && strides[0] == 1)) {
    const int64_t bytes = NumElements(shape) * element_size;
    return static_cast<char*>(std::memcpy(to, from, bytes)) + bytes;
  }
  for (int64_t i = 0; i < shape[0]; ++i) {
    to =
        Pack(shape.subspan(1), strides + 1, element_size, from + i * strides[0] * element_size, to);
  }
  return to;
}

absl::StatusOr<RefPtr<DenseTensor>> PackOnHost(const TensorSpec& spec, const int64_t* strides,
                                               const char* data) {
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> packed,
                            DenseTensor::Allocate(spec.dtype, spec.shape));
  Pack(spec.shape, strides, DTypeSize(spec.dtype), data, static_cast<char*>(packed->data()));
  if (spec.dtype == DType::kBool) NormalizeBools(packed->data(), packed->num_bytes());
  return packed;
}

// Copies all the memory that strided elements span to the host, and packs them there.
absl::StatusOr<RefPtr<DenseTensor>> PackFromGpu(const GpuDevice& gpu, const TensorSpec& spec,
                                                const int64_t* strides, const char* data) {
  const auto element_size = static_cast<int64_t>(DTypeSize(spec.dtype));
  int64_t begin = 0;
  int64_t end = element_size;
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    (strides[axis] < 0 ? begin : end) += (spec.shape[axis] - 1) * strides[axis] * element_size;
  }
  const Scratch<char> span(end - begin);
  BACKTAPE_RETURN_IF_ERROR(
      gpu.CopyToHost(*gpu.Borrow(data + begin, nullptr, nullptr), end - begin, span.data()));
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> packed,
                            PackOnHost(spec, strides, span.data() - begin));
  return Transfer(*packed, gpu);
}

absl::StatusOr<RefPtr<DenseTensor>> ImportFromGpu(const DLTensor& source, const TensorSpec& spec,
                                                  const char* data, bool copy, UserData owner) {
  BACKTAPE_ASSIGN_OR_RETURN(const Device* device,
                            FindDevice(absl::StrCat("GPU:", source.device.device_id)));
  const GpuDevice& gpu = *GpuDevice::Of(*device);
  if (NumElements(spec.shape) == 0) return DenseTensor::Allocate(spec.dtype, spec.shape, gpu);
  if (data == nullptr) return InvalidArgument("the data is null");
  if (!IsRowMajor(spec.shape, source.strides)) return PackFromGpu(gpu, spec, source.strides, data);

  RefPtr<Buffer> borrowed = gpu.Borrow(data, owner.destructor(), owner.data());
  owner.Dismiss();
  borrowed->ClaimForOutsiders();
  if (!copy && IsAligned(data, spec.dtype)) {
    return RefPtr<DenseTensor>::Adopt(
        new DenseTensor(spec.dtype, spec.shape, gpu, std::move(borrowed)));
  }
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> copied,
                            DenseTensor::Allocate(spec.dtype, spec.shape, gpu));
  BACKTAPE_RETURN_IF_ERROR(gpu.Copy(*borrowed, copied->num_bytes(), *copied->buffer()));
  return copied;
}

absl::StatusOr<RefPtr<DenseTensor>> Import(const DLTensor& source, Copying copying,
                                           UserData owner) {
  // Read as a number, since the producer may know of devices that this enum lacks.
  int32_t device_type = 0;
  std::memcpy(&device_type, &source.device.device_type, sizeof(device_type));
  if (device_type != kDLCPU && device_type != kDLCUDAHost && device_type != kDLCUDA) {
    return absl::UnimplementedError(
        absl::StrCat("DLPack's device type ", device_type, " is neither the host nor CUDA"));
  }
  if (source.ndim < 0 || (source.shape == nullptr && source.ndim > 0)) {
    return InvalidArgument("the DLPack tensor has rank ", source.ndim, " and no shape");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const int32_t dtype, FromDLPack(source.dtype));
  BACKTAPE_ASSIGN_OR_RETURN(const TensorSpec spec, ToSpec(dtype, source.shape, source.ndim));
  const size_t num_bytes = NumElements(spec.shape) * DTypeSize(spec.dtype);
  const char* data = static_cast<const char*>(source.data);
  if (data != nullptr) data += source.byte_offset;
  if (copying == Copying::kNever && data != nullptr && num_bytes > 0) {
    if (!IsRowMajor(spec.shape, source.strides)) return NeedsCopy("the data is strided");
    if (!IsAligned(data, spec.dtype)) return NeedsCopy("the data is not aligned to its elements");
    if (device_type != kDLCUDA && !CanBorrow(spec, data, num_bytes)) {
      return NeedsCopy("the data has bools other than 0 and 1");
    }
  }
  const bool copy = copying == Copying::kAlways;
  if (device_type == kDLCUDA) return ImportFromGpu(source, spec, data, copy, std::move(owner));

  if (data == nullptr || IsRowMajor(spec.shape, source.strides)) {
    return copy ? DenseTensor::CopyFromHost(spec.dtype, spec.shape, data, num_bytes)
                : BorrowOrCopy(spec, data, num_bytes, std::move(owner));
  }
  return PackOnHost(spec, source.strides, data);
}

template <typename Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

template <typename Managed>
UserData TakeOver(Managed* source) {
  return {source, [](void* data) {
            auto* managed = static_cast<Managed*>(data);
            if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
          }};
}

template <typename Managed>
absl::Status ImportManaged(const Managed& source, uint32_t flags, UserData owner,
                           BT_Tensor*& tensor) {
  BACKTAPE_ASSIGN_OR_RETURN(const Copying copying, CopyingOf(flags));
  if constexpr (kIsVersioned<Managed>) {
    if (source.version.major != DLPACK_MAJOR_VERSION) {
      return InvalidArgument("the DLPack tensor is of version ", source.version.major, ".",
                             source.version.minor, ", but must be of ", DLPACK_MAJOR_VERSION, ".x");
    }
    if (copying == Copying::kNever && (source.flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0) {
      return NeedsCopy("its producer has made one");
    }
  }
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> result,
                            Import(source.dl_tensor, copying, std::move(owner)));
  tensor = ToC(result.release());
  return absl::OkStatus();
}

constexpr intptr_t kLegacyDefaultStream = 1;

// What an exported tensor points into. It holds the buffer and not the handle, whose death some
// contexts watch for.
template <typename Managed>
struct Exported {
  ~Exported() {
    if (gpu != nullptr) gpu->ReleaseExport(std::move(buffer));
  }

  const GpuDevice* gpu = nullptr;
  Managed managed;
  RefPtr<Buffer> buffer;
  Shape shape;
  IntList strides;
};

// Consumers may ignore that an export is read-only, and the legacy format cannot say so. So memory
// that a variable has had is copied, unless a consumer that is told insists on sharing it.
absl::StatusOr<bool> MustCopy(const AbstractTensorHandle& tensor, Copying copying,
                              bool says_read_only) {
  if (copying == Copying::kAlways) return true;
  if (tensor.kind() != HandleKind::kDense ||
      static_cast<const DenseTensor&>(tensor).buffer()->ClaimForOutsiders()) {
    return false;
  }
  if (copying == Copying::kIfNeeded) return true;
  if (says_read_only) return false;
  return NeedsCopy("it is a variable's, and the legacy format cannot mark it read-only");
}

absl::StatusOr<RefPtr<Buffer>> BufferToExport(const AbstractTensorHandle& tensor, bool copy) {
  if (!copy || IsTraced(tensor)) return ShowBuffer(tensor);
  BACKTAPE_ASSIGN_OR_RETURN(const RefPtr<DenseTensor> copied,
                            DenseTensor::Allocate(tensor.dtype(), tensor.shape(), tensor.device()));
  if (&tensor.device() == &CpuDevice()) {
    BACKTAPE_RETURN_IF_ERROR(tensor.CopyToHost(copied->data()));
    return copied->buffer();
  }
  BACKTAPE_RETURN_IF_ERROR(NoteHostRead(tensor));
  std::unique_lock<ForkSafeMutex> lock;
  if (tensor.kind() == HandleKind::kVariable) {
    BACKTAPE_ASSIGN_OR_RETURN(lock, LockValue(static_cast<const VariableHandle&>(tensor)));
  }
  BACKTAPE_RETURN_IF_ERROR(MemoryOf(tensor.device())
                               .Copy(*static_cast<const DenseTensor&>(tensor).buffer(),
                                     tensor.num_bytes(), *copied->buffer()));
  return copied->buffer();
}

template <typename Managed>
absl::Status Export(const AbstractTensorHandle& given, uint32_t flags, Managed*& result) {
  BACKTAPE_ASSIGN_OR_RETURN(const Copying copying, CopyingOf(flags));
  BACKTAPE_ASSIGN_OR_RETURN(const AbstractTensorHandle* const whole, WithoutSparseRows(given));
  // Whoever listens for reads knows a row-sparse tensor, and not its dense form.
  if (whole != &given) BACKTAPE_RETURN_IF_ERROR(NoteHostRead(given));
  const AbstractTensorHandle& tensor = *whole;
  BACKTAPE_ASSIGN_OR_RETURN(const bool copy, MustCopy(tensor, copying, kIsVersioned<Managed>));
  auto exported = std::make_unique<Exported<Managed>>();
  BACKTAPE_ASSIGN_OR_RETURN(exported->buffer, BufferToExport(tensor, copy));
  DLDevice device = {kDLCPU, 0};
  if (const GpuDevice* gpu = GpuDevice::Of(tensor.device())) {
    BACKTAPE_RETURN_IF_ERROR(gpu->runtime().OrderBefore(kLegacyDefaultStream));
    exported->gpu = gpu;
    device = {kDLCUDA, gpu->ordinal()};
  }
  exported->shape = tensor.shape();
  exported->strides = RowMajorStrides(tensor.shape());

  Managed& managed = exported->managed;
  managed.dl_tensor = {.data = tensor.num_elements() > 0 ? exported->buffer->data() : nullptr,
                       .device = device,
                       .ndim = tensor.rank(),
                       .dtype = ToDLPack(tensor.dtype()),
                       .shape = exported->shape.data(),
                       .strides = exported->strides.data()};
  if constexpr (kIsVersioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = copy ? DLPACK_FLAG_BITMASK_IS_COPIED : DLPACK_FLAG_BITMASK_READ_ONLY;
  }
  managed.deleter = [](Managed* self) {
    if (self != nullptr) delete static_cast<Exported<Managed>*>(self->manager_ctx);
  };
  managed.manager_ctx = exported.release();
  result = &managed;
  return absl::OkStatus();
}

}  // namespace

extern "C" {

BT_Status* BT_TensorFromDLPack(DLManagedTensorVersioned* source, uint32_t flags,
                               BT_Tensor** tensor) {
  UserData owner = TakeOver(source);
  Clear(tensor);
  BACKTAPE_REQUIRE(source);
  BACKTAPE_REQUIRE_FLAGS(flags, kCopyingFlags);
  BACKTAPE_REQUIRE(tensor);
  return Guard([&] { return ImportManaged(*source, flags, std::move(owner), *tensor); });
}

BT_Status* BT_TensorFromLegacyDLPack(DLManagedTensor* source, uint32_t flags, BT_Tensor** tensor) {
  UserData owner = TakeOver(source);
  Clear(tensor);
  BACKTAPE_REQUIRE(source);
  BACKTAPE_REQUIRE_FLAGS(flags, kCopyingFlags);
  BACKTAPE_REQUIRE(tensor);
  return Guard([&] { return ImportManaged(*source, flags, std::move(owner), *tensor); });
}

BT_Status* BT_TensorToDLPack(const BT_Tensor* tensor, uint32_t flags,
                             DLManagedTensorVersioned** result) {
  Clear(result);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE_FLAGS(flags, kCopyingFlags);
  BACKTAPE_REQUIRE(result);
  return Guard([&] { return Export(*FromC(tensor), flags, *result); });
}

BT_Status* BT_TensorToLegacyDLPack(const BT_Tensor* tensor, uint32_t flags,
                                   DLManagedTensor** result) {
  Clear(result);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE_FLAGS(flags, kCopyingFlags);
  BACKTAPE_REQUIRE(result);
  return Guard([&] { return Export(*FromC(tensor), flags, *result); });
}

}  // extern "C"
}  // namespace backtape::internal
