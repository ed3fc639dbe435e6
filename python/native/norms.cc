// Norms of vectors and matrices.

#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// `axes` stands for the two arguments in which the functions differ.
template <typename Function, typename... Axes>
nb::object Measure(Function function, const Handle& x, double order, bool keep_dims, Axes... axes) {
  BT_Context* const context = CurrentContext();
  const uint32_t flags = keep_dims ? BT_NORM_KEEP_DIMS : 0;
  TensorPtr norm;
  CheckWithoutGil(
      [&] { return function(context, x.tensor.get(), order, axes..., flags, Out(norm)); });
  return Wrap(std::move(norm));
}

}  // namespace

void BindNorms(nb::module_& module) {
  module.def("vector_norm", [](const Handle& x, double order, const nb::tuple& axes, bool keep) {
    const std::vector<int64_t> list = IntVector(axes);
    return Measure(BT_VectorNorm, x, order, keep, list.data(), std::ssize(list));
  });
  module.def("matrix_norm", [](const Handle& x, double order, const nb::tuple& axes, bool keep) {
    const std::vector<int64_t> list = IntVector(axes);
    return Measure(BT_MatrixNorm, x, order, keep, list.at(0), list.at(1));
  });
}

}  // namespace backtape::internal
