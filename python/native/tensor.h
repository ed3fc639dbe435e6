// Tensors as Python objects. `Handle` is the native base of the package's Tensor and Variable.

#ifndef BACKTAPE_PYTHON_NATIVE_TENSOR_H_
#define BACKTAPE_PYTHON_NATIVE_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/c_api.h"
#include "python/native/interpreter.h"

namespace backtape::internal {

using TensorPtr = Owned<BT_Tensor, BT_ReleaseTensor>;

struct Handle {
  TensorPtr tensor;
};

// A Python Tensor, or None for null.
nb::object Wrap(TensorPtr tensor);
nb::object WrapBorrowed(BT_Tensor* tensor);

// An instance of `type`, a subclass of Handle, whose constructor is not run. It retains `tensor`.
nb::object WrapAs(nb::handle type, BT_Tensor* tensor);

// What `object` holds, or null if it is no tensor or variable.
BT_Tensor* TryUnwrap(nb::handle object);

// What each of `objects` holds, with null for None. The tuple keeps them alive.
std::vector<BT_Tensor*> UnwrapAll(const nb::tuple& objects);

nb::tuple IntTuple(const int64_t* values, int64_t count);
nb::tuple ShapeOf(const BT_Tensor* tensor);
std::vector<int64_t> IntVector(const nb::tuple& values);

// Owns the tensors that a call stores in `data()`.
class Results {
 public:
  explicit Results(size_t count) : tensors_(count) {}
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results();

  BT_Tensor** data() { return tensors_.data(); }
  nb::list ToList() const;

 private:
  std::vector<BT_Tensor*> tensors_;
};

// The memory of a C-contiguous object of the buffer protocol.
class BufferView {
 public:
  explicit BufferView(nb::handle object, int flags = PyBUF_SIMPLE);
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(&view_); }

  void* data() const { return view_.buf; }
  int64_t size() const { return view_.len; }

 private:
  Py_buffer view_;
};

void BindTensors(nb::module_& module);

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_TENSOR_H_
