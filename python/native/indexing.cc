// `tensor[key]`: the key as subscripts of the C API, and its errors as NumPy's.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// `operator.index`. The reference is never dropped.
nb::handle index_function;

// Beyond int64, all positions are out of range, and all bounds and steps mean the same.
int64_t Saturated(PyObject* integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  return overflow == 0 ? value : overflow * std::numeric_limits<int64_t>::max();
}

int64_t SliceMember(PyObject* value, int64_t if_none) {
  if (value == Py_None) return if_none;
  return Saturated(PyLong_Check(value) ? value : CallPython(index_function, {value}).ptr());
}

BT_Subscript SliceSubscript(const PySliceObject& slice) {
  BT_Subscript subscript = {.kind = BT_SUBSCRIPT_SLICE,
                            .start = SliceMember(slice.start, 0),
                            .stop = SliceMember(slice.stop, 0),
                            .step = SliceMember(slice.step, 1)};
  // Only a plain `:` may give the tensor itself. `::1` gives a new one, which tapes tell from it.
  const bool says_step_1 = slice.step != Py_None && subscript.step == 1;
  if (slice.start == Py_None && !says_step_1) subscript.flags |= BT_SLICE_OPEN_START;
  if (slice.stop == Py_None) subscript.flags |= BT_SLICE_OPEN_STOP;
  return subscript;
}

BT_Subscript TensorSubscript(BT_Tensor* tensor) {
  const int32_t dtype = BT_TensorDType(tensor);
  if (dtype != BT_BOOL && dtype != BT_UINT8 && dtype != BT_INT32 && dtype != BT_INT64) {
    PyErr_Format(PyExc_IndexError, "a tensor that is an index must hold integers, not %s",
                 BT_DTypeName(dtype));
    throw nb::python_error();
  }
  return {.kind = BT_SUBSCRIPT_TENSOR, .tensor = tensor};
}

// `arrays` keeps alive the tensor that is made of a list or an array.
BT_Subscript ToSubscript(PyObject* item, std::vector<nb::object>& arrays) {
  if (PyLong_CheckExact(item)) return {.kind = BT_SUBSCRIPT_POSITION, .start = Saturated(item)};
  if (PySlice_Check(item)) return SliceSubscript(*reinterpret_cast<PySliceObject*>(item));
  if (item == Py_Ellipsis) return {.kind = BT_SUBSCRIPT_ELLIPSIS};
  if (item == Py_None) return {.kind = BT_SUBSCRIPT_NEW_AXIS};
  if (BT_Tensor* const tensor = TryUnwrap(item)) return TensorSubscript(tensor);
  nb::object converted = CallPython(hooks.convert_subscript, {item});
  if (PyLong_Check(converted.ptr())) {
    return {.kind = BT_SUBSCRIPT_POSITION, .start = Saturated(converted.ptr())};
  }
  return {.kind = BT_SUBSCRIPT_ARRAY,
          .tensor = TryUnwrap(arrays.emplace_back(std::move(converted)))};
}

// Whether the call may copy much, or wait for a device to give a subscript's values.
bool MayTakeLong(const BT_Tensor* tensor, std::span<const BT_Subscript> subscripts) {
  auto size = static_cast<double>(BT_TensorNumElements(tensor));
  for (const BT_Subscript& subscript : subscripts) {
    if (subscript.tensor == nullptr) continue;
    if (std::strncmp(BT_TensorDevice(subscript.tensor), "CPU", 3) != 0) return true;
    size *= static_cast<double>(BT_TensorNumElements(subscript.tensor));
  }
  return size >= kLongCall;
}

// Raises the exception that NumPy has for `status`, or else the library's own.
[[noreturn]] void RaiseForIndex(BT_Status* status, std::span<const BT_Subscript> subscripts) {
  const bool has_zero_step = std::ranges::any_of(subscripts, [](const BT_Subscript& subscript) {
    return subscript.kind == BT_SUBSCRIPT_SLICE && subscript.step == 0;
  });
  const int32_t code = BT_StatusCode(status);
  if (code != BT_OUT_OF_RANGE && !(code == BT_INVALID_ARGUMENT && has_zero_step)) Raise(status);
  const Owned<BT_Status, BT_ReleaseStatus> owned(status);
  PyErr_SetString(code == BT_OUT_OF_RANGE ? PyExc_IndexError : PyExc_ValueError,
                  BT_StatusMessage(status));
  throw nb::python_error();
}

nb::object GetItem(nb::handle self, nb::handle key) {
  BT_Tensor* const tensor = TryUnwrap(self);
  if (tensor == nullptr) throw nb::type_error("only a Tensor or a Variable can be indexed");
  PyObject* const whole_key = key.ptr();
  const std::span<PyObject* const> items =
      PyTuple_Check(whole_key) ? std::span<PyObject* const>(PySequence_Fast_ITEMS(whole_key),
                                                            PyTuple_GET_SIZE(whole_key))
                               : std::span<PyObject* const>(&whole_key, 1);

  constexpr size_t kFewSubscripts = 8;
  BT_Subscript few[kFewSubscripts];
  std::vector<BT_Subscript> many(items.size() > kFewSubscripts ? items.size() : 0);
  const std::span<BT_Subscript> subscripts(many.empty() ? few : many.data(), items.size());
  std::vector<nb::object> arrays;
  for (size_t i = 0; i < items.size(); ++i) subscripts[i] = ToSubscript(items[i], arrays);

  BT_Context* const context = CurrentContext();
  TensorPtr result;
  BT_Status* const status = CallWithoutGil(
      [&] {
        return BT_Index(context, tensor, subscripts.data(), std::ssize(subscripts), Out(result));
      },
      MayTakeLong(tensor, subscripts));
  if (status != nullptr) RaiseForIndex(status, subscripts);
  return result.get() == tensor ? nb::borrow(self) : Wrap(std::move(result));
}

}  // namespace

void BindIndexing(nb::module_& module) {
  index_function = nb::object(nb::module_::import_("operator").attr("index")).release();
  module.def("index_operator", [] {
    return nb::cpp_function(GetItem, nb::is_method(), nb::arg().none(), "As in NumPy.");
  });
}

}  // namespace backtape::internal
