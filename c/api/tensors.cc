// Dtypes, tensors and variables.

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/host_memory.h"
#include "c/api/status.h"
#include "c/api/user_data.h"
#include "c/autodiff/followed_tensors.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/placement.h"
#include "c/runtime/devices.h"

namespace backtape::internal {

static_assert(DType{BT_BOOL} == DType::kBool && DType{BT_UINT8} == DType::kUInt8 &&
              DType{BT_INT32} == DType::kInt32 && DType{BT_INT64} == DType::kInt64 &&
              DType{BT_FLOAT32} == DType::kFloat32 && DType{BT_FLOAT64} == DType::kFloat64 &&
              DType{BT_COMPLEX64} == DType::kComplex64 &&
              DType{BT_COMPLEX128} == DType::kComplex128 && DType{BT_FLOAT16} == DType::kFloat16 &&
              DType{BT_BFLOAT16} == DType::kBFloat16 && BT_MAX_RANK == kMaxRank);

namespace {

absl::Status NewTensor(const absl::StatusOr<const Device*>& device, int32_t dtype,
                       const int64_t* shape, int64_t rank, const void* data, int64_t num_bytes,
                       BT_Tensor*& tensor) {
  BACKTAPE_RETURN_IF_ERROR(device.status());
  BACKTAPE_ASSIGN_OR_RETURN(const TensorSpec spec, ToSpec(dtype, shape, rank));
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> result,
                            DenseTensor::CopyFromHost(spec.dtype, spec.shape, data, num_bytes));
  if (*device != &CpuDevice()) {
    BACKTAPE_ASSIGN_OR_RETURN(result, Transfer(*result, **device));
  }
  tensor = ToC(result.release());
  return absl::OkStatus();
}

}  // namespace

extern "C" {

const char* BT_DTypeName(int32_t dtype) {
  return IsDType(dtype) ? CString(DTypeName(static_cast<DType>(dtype))) : nullptr;
}

int64_t BT_DTypeSize(int32_t dtype) {
  return IsDType(dtype) ? DTypeSize(static_cast<DType>(dtype)) : 0;
}

BT_Status* BT_NewTensor(int32_t dtype, const int64_t* shape, int64_t rank, const void* data,
                        int64_t num_bytes, BT_Tensor** tensor) {
  Clear(tensor);
  BACKTAPE_REQUIRE_ARRAY(shape, rank);
  BACKTAPE_REQUIRE_ARRAY(data, num_bytes);
  BACKTAPE_REQUIRE(tensor);
  return Guard(
      [&] { return NewTensor(DefaultDevice(), dtype, shape, rank, data, num_bytes, *tensor); });
}

BT_Status* BT_NewTensorOn(const char* device, int32_t dtype, const int64_t* shape, int64_t rank,
                          const void* data, int64_t num_bytes, BT_Tensor** tensor) {
  Clear(tensor);
  BACKTAPE_REQUIRE(device);
  BACKTAPE_REQUIRE_ARRAY(shape, rank);
  BACKTAPE_REQUIRE_ARRAY(data, num_bytes);
  BACKTAPE_REQUIRE(tensor);
  return Guard(
      [&] { return NewTensor(FindDevice(device), dtype, shape, rank, data, num_bytes, *tensor); });
}

BT_Status* BT_BorrowTensor(int32_t dtype, const int64_t* shape, int64_t rank, const void* data,
                           int64_t num_bytes, void* user_data, BT_Destructor destructor,
                           BT_Tensor** tensor) {
  UserData owner(user_data, destructor);
  Clear(tensor);
  BACKTAPE_REQUIRE_ARRAY(shape, rank);
  BACKTAPE_REQUIRE_ARRAY(data, num_bytes);
  BACKTAPE_REQUIRE(tensor);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const TensorSpec spec, ToSpec(dtype, shape, rank));
    BACKTAPE_ASSIGN_OR_RETURN(RefPtr<DenseTensor> result,
                              BorrowOrCopy(spec, data, num_bytes, std::move(owner)));
    *tensor = ToC(result.release());
    return absl::OkStatus();
  });
}

void BT_RetainTensor(BT_Tensor* tensor) {
  if (tensor != nullptr) FromC(tensor)->Ref();
}

void BT_ReleaseTensor(BT_Tensor* tensor) {
  if (tensor != nullptr) FromC(tensor)->Unref();
}

int32_t BT_TensorDType(const BT_Tensor* tensor) {
  return tensor != nullptr ? static_cast<int32_t>(FromC(tensor)->dtype()) : 0;
}

int64_t BT_TensorRank(const BT_Tensor* tensor) {
  return tensor != nullptr ? FromC(tensor)->rank() : 0;
}

const int64_t* BT_TensorShape(const BT_Tensor* tensor) {
  return tensor != nullptr ? FromC(tensor)->shape().data() : nullptr;
}

int64_t BT_TensorNumElements(const BT_Tensor* tensor) {
  return tensor != nullptr ? FromC(tensor)->num_elements() : 0;
}

int64_t BT_TensorNumBytes(const BT_Tensor* tensor) {
  return tensor != nullptr ? FromC(tensor)->num_bytes() : 0;
}

const char* BT_TensorDevice(const BT_Tensor* tensor) {
  return tensor != nullptr ? CString(FromC(tensor)->device().name()) : nullptr;
}

BT_Status* BT_TensorCopyTo(const BT_Tensor* tensor, void* buffer, int64_t capacity) {
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE_ARRAY(buffer, capacity);
  return Guard([&] {
    const AbstractTensorHandle& handle = *FromC(tensor);
    if (std::cmp_less(capacity, handle.num_bytes())) {
      return InvalidArgument("a tensor of ", handle.TypeString(), " needs ", handle.num_bytes(),
                             " bytes, but the buffer has ", capacity);
    }
    return handle.CopyToHost(buffer);
  });
}

BT_Status* BT_TensorData(const BT_Tensor* tensor, const void** data) {
  Clear(data);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE(data);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(*data, ShowData(*FromC(tensor)));
    return absl::OkStatus();
  });
}

BT_Status* BT_TensorToString(const BT_Tensor* tensor, BT_String** string) {
  Clear(string);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE(string);
  return Guard([&] {
    *string = new BT_String{ShareTensor(tensor).ToString()};
    return absl::OkStatus();
  });
}

BT_Status* BT_NewVariable(const BT_Tensor* initial_value, uint32_t flags, BT_Tensor** variable) {
  Clear(variable);
  BACKTAPE_REQUIRE(initial_value);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_VARIABLE_TRAINABLE);
  BACKTAPE_REQUIRE(variable);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        HandlePtr result,
        VariableHandle::Create(*FromC(initial_value), (flags & BT_VARIABLE_TRAINABLE) != 0));
    *variable = ToC(result.release());
    return absl::OkStatus();
  });
}

int32_t BT_TensorIsVariable(const BT_Tensor* tensor) { return IsVariable(FromC(tensor)); }

int32_t BT_TensorIsTrainable(const BT_Tensor* tensor) {
  return tensor != nullptr && IsTrainableVariable(*FromC(tensor));
}

BT_Status* BT_VariableSetTrainable(BT_Tensor* variable, int32_t trainable) {
  BACKTAPE_REQUIRE(variable);
  return Guard([&] {
    if (!IsVariable(FromC(variable))) {
      return InvalidArgument("BT_VariableSetTrainable: `variable` is not a variable");
    }
    return static_cast<VariableHandle*>(FromC(variable))->SetTrainable(trainable != 0);
  });
}

int32_t BT_TensorIsFrozen(const BT_Tensor* tensor) {
  return tensor != nullptr && IsFrozenVariable(*FromC(tensor));
}

int32_t BT_ContextFollows(const BT_Context* context, const BT_Context* outer,
                          const BT_Tensor* tensor) {
  if (context == nullptr || tensor == nullptr) return false;
  return IsFollowedIn(context, *FromC(tensor), outer) ||
         (outer == nullptr && IsFollowedOnAnotherThread(*FromC(tensor)));
}

}  // extern "C"
}  // namespace backtape::internal
