// For the library's own calls of ops that return a list.

#ifndef BACKTAPE_C_TENSOR_WHOLE_LIST_H_
#define BACKTAPE_C_TENSOR_WHOLE_LIST_H_

#include <new>
#include <vector>

#include "c/tensor/tensor.h"

namespace backtape::internal {

// Such an op returns nothing if memory has no room even for its errors. This makes the list safe to
// index, by leaving that case to the enclosing `CatchOutOfMemory`.
inline std::vector<Tensor> WholeList(std::vector<Tensor> outputs) {
  if (outputs.empty()) throw std::bad_alloc();
  return outputs;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TENSOR_WHOLE_LIST_H_
