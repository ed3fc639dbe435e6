// C's names for C++ things. BT_Tensor and BT_Op are never defined: a pointer to one is a pointer to
// a handle or an OpDef, so passing them across costs nothing.

#ifndef BACKTAPE_C_API_CONVERSIONS_H_
#define BACKTAPE_C_API_CONVERSIONS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/c_api.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/owned_handles.h"
#include "c/ops/variable_ops.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

inline AbstractTensorHandle* FromC(BT_Tensor* tensor) {
  return reinterpret_cast<AbstractTensorHandle*>(tensor);
}
inline const AbstractTensorHandle* FromC(const BT_Tensor* tensor) {
  return reinterpret_cast<const AbstractTensorHandle*>(tensor);
}
inline BT_Tensor* ToC(AbstractTensorHandle* handle) { return reinterpret_cast<BT_Tensor*>(handle); }
inline BT_Tensor* const* ToC(HandleSpan handles) {
  return reinterpret_cast<BT_Tensor* const*>(handles.data());
}
inline BT_Tensor** ToCOutputs(absl::Span<AbstractTensorHandle*> handles) {
  return reinterpret_cast<BT_Tensor**>(handles.data());
}

inline HandleSpan Handles(BT_Tensor* const* tensors, int64_t count) {
  return {reinterpret_cast<AbstractTensorHandle* const*>(tensors), static_cast<size_t>(count)};
}

// An array of output parameters, set to null. Empty if the array or its count is bad.
inline absl::Span<AbstractTensorHandle*> ClearedOutputs(BT_Tensor** tensors, int64_t count) {
  if (tensors == nullptr || count < 0) return {};
  const absl::Span<AbstractTensorHandle*> handles(reinterpret_cast<AbstractTensorHandle**>(tensors),
                                                  count);
  SetAllNull(handles);
  return handles;
}

// Adds a reference. Null gives a null tensor.
inline Tensor ShareTensor(const BT_Tensor* tensor) {
  return Tensor(HandlePtr::Share(FromC(const_cast<BT_Tensor*>(tensor))));
}

inline std::vector<Tensor> ShareTensors(BT_Tensor* const* tensors, int64_t count) {
  std::vector<Tensor> shared(count);
  std::transform(tensors, tensors + count, shared.begin(), ShareTensor);
  return shared;
}

// Gives each tensor to the output parameter in its place. A null one leaves NULL.
inline void StoreAll(std::vector<Tensor> tensors, absl::Span<AbstractTensorHandle*> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = std::move(tensors[i]).TakeHandle().release();
  }
}

// Sets an output parameter, unless `result` is an error.
inline absl::Status GiveTensor(Tensor result, BT_Tensor*& tensor) {
  BACKTAPE_RETURN_IF_ERROR(result.status());
  tensor = ToC(std::move(result).TakeHandle().release());
  return absl::OkStatus();
}

inline bool IsVariable(const AbstractTensorHandle* handle) {
  return handle != nullptr && handle->kind() == HandleKind::kVariable;
}

// As `ShareTensor`, but a variable is read in the current context.
inline Tensor ValueOf(const BT_Tensor* tensor) {
  Tensor shared = ShareTensor(tensor);
  return IsVariable(shared.handle()) ? ReadVariable(shared) : shared;
}

inline const OpDef& FromC(const BT_Op* op) { return *reinterpret_cast<const OpDef*>(op); }
inline const BT_Op* ToC(const OpDef* op) { return reinterpret_cast<const BT_Op*>(op); }

// For the names of dtypes, devices, aliases and instruction sets, which are views of whole C
// strings.
inline const char* CString(absl::string_view name) {
  return name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

inline bool IsDType(int64_t dtype) { return dtype > 0 && dtype < kNumDTypes; }

// The dtype and shape that C arguments describe, if they are valid.
inline absl::StatusOr<TensorSpec> ToSpec(int32_t dtype, const int64_t* shape, int64_t rank) {
  if (!IsDType(dtype)) return InvalidArgument("`dtype` is ", dtype, ", which is not a dtype");
  if (rank > kMaxRank) return InvalidArgument("the rank is ", rank, "; the limit is ", kMaxRank);
  const absl::Span<const int64_t> sizes(shape, rank);
  if (!IsValidShape(sizes)) return CheckShape(sizes);
  return TensorSpec{static_cast<DType>(dtype), sizes};
}

// Null if `index` is out of range.
template <typename List>
auto* ElementAt(const List& list, int64_t index) {
  return index >= 0 && index < std::ssize(list) ? &list[index] : nullptr;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_CONVERSIONS_H_
