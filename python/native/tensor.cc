#include "python/native/tensor.h"

#include <cstring>
#include <new>
#include <utility>

namespace backtape::internal {
namespace {

// A copy this long is worth letting other threads run.
constexpr int64_t kLongCopyBytes = 1 << 16;

PyTypeObject* handle_type = nullptr;

nb::object TensorFromBuffer(int32_t dtype, const nb::tuple& shape, nb::handle buffer) {
  const std::vector<int64_t> sizes = IntVector(shape);
  const BufferView view(buffer);
  TensorPtr tensor;
  CheckWithoutGil(
      [&] {
        return BT_NewTensorOn("CPU:0", dtype, sizes.data(), std::ssize(sizes), view.data(),
                              view.size(), Out(tensor));
      },
      view.size() >= kLongCopyBytes);
  return Wrap(std::move(tensor));
}

void CopyTo(const Handle& handle, nb::handle buffer) {
  const BT_Tensor* const tensor = handle.tensor.get();
  const BufferView view(buffer, PyBUF_WRITABLE);
  // Reading from another device waits for all the work that is queued there.
  const bool on_host = std::strncmp(BT_TensorDevice(tensor), "CPU", 3) == 0;
  CheckWithoutGil([&] { return BT_TensorCopyTo(tensor, view.data(), view.size()); },
                  !on_host || view.size() >= kLongCopyBytes);
}

void InitVariable(Handle* handle, const Handle& initial_value, bool trainable) {
  TensorPtr variable;
  Check(BT_NewVariable(initial_value.tensor.get(), trainable ? BT_VARIABLE_TRAINABLE : 0,
                       Out(variable)));
  new (handle) Handle{std::move(variable)};
}

nb::object NewInstance(nb::handle type, TensorPtr tensor) {
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Handle>(object)) Handle{std::move(tensor)};
  nb::inst_mark_ready(object);
  return object;
}

}  // namespace

nb::object Wrap(TensorPtr tensor) {
  return tensor != nullptr ? NewInstance(hooks.tensor_type, std::move(tensor)) : nb::none();
}

nb::object WrapAs(nb::handle type, BT_Tensor* tensor) {
  BT_RetainTensor(tensor);
  return NewInstance(type, TensorPtr(tensor));
}

nb::object WrapBorrowed(BT_Tensor* tensor) {
  BT_RetainTensor(tensor);
  return Wrap(TensorPtr(tensor));
}

BT_Tensor* TryUnwrap(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), handle_type) || !nb::inst_ready(object)) return nullptr;
  return nb::inst_ptr<Handle>(object)->tensor.get();
}

std::vector<BT_Tensor*> UnwrapAll(const nb::tuple& objects) {
  std::vector<BT_Tensor*> tensors;
  tensors.reserve(objects.size());
  for (const nb::handle object : objects) {
    tensors.push_back(TryUnwrap(object));
    if (tensors.back() == nullptr && !object.is_none()) {
      nb::raise_type_error("expected a Tensor or a Variable, but got a %s",
                           Py_TYPE(object.ptr())->tp_name);
    }
  }
  return tensors;
}

nb::tuple IntTuple(const int64_t* values, int64_t count) {
  nb::list list;
  for (int64_t i = 0; i < count; ++i) list.append(values[i]);
  return nb::tuple(list);
}

nb::tuple ShapeOf(const BT_Tensor* tensor) {
  return IntTuple(BT_TensorShape(tensor), BT_TensorRank(tensor));
}

std::vector<int64_t> IntVector(const nb::tuple& values) {
  std::vector<int64_t> result;
  for (const nb::handle value : values) {
    result.push_back(PyLong_AsLongLong(value.ptr()));
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  }
  return result;
}

Results::~Results() {
  for (BT_Tensor* tensor : tensors_) BT_ReleaseTensor(tensor);
}

nb::list Results::ToList() const {
  nb::list list;
  for (BT_Tensor* tensor : tensors_) list.append(WrapBorrowed(tensor));
  return list;
}

BufferView::BufferView(nb::handle object, int flags) {
  if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
}

void BindTensors(nb::module_& module) {
  const nb::handle type =
      nb::class_<Handle>(module, "Handle")
          .def("__init__", InitVariable)
          .def("_dtype_code", [](const Handle& self) { return BT_TensorDType(self.tensor.get()); })
          .def("_sizes", [](const Handle& self) { return ShapeOf(self.tensor.get()); })
          .def("_rank", [](const Handle& self) { return BT_TensorRank(self.tensor.get()); })
          .def("_device", [](const Handle& self) { return BT_TensorDevice(self.tensor.get()); })
          .def("_is_trainable",
               [](const Handle& self) { return BT_TensorIsTrainable(self.tensor.get()) != 0; })
          .def("_is_traced",
               [](const Handle& self) { return BT_TensorIsTraced(self.tensor.get()) != 0; })
          .def("_copy_to", CopyTo);
  handle_type = reinterpret_cast<PyTypeObject*>(type.ptr());

  module.def("tensor_from_buffer", TensorFromBuffer);
  module.def("release_pooled_memory", [](const char* device) {
    CheckWithoutGil([&] { return BT_DeviceReleasePooledMemory(device); });
  });
  module.def("dtypes", [] {
    nb::list dtypes;
    for (int32_t code = BT_BOOL; BT_DTypeSize(code) != 0; ++code) {
      dtypes.append(nb::make_tuple(code, BT_DTypeName(code), BT_DTypeSize(code)));
    }
    return dtypes;
  });
}

}  // namespace backtape::internal
