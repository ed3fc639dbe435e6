// Dictionaries as the C API's maps, and back.

#ifndef BACKTAPE_PYTHON_NATIVE_FILES_H_
#define BACKTAPE_PYTHON_NATIVE_FILES_H_

#include "c/c_api.h"
#include "python/native/interpreter.h"

namespace backtape::internal {

using MapPtr = Owned<BT_TensorMap, BT_ReleaseTensorMap>;

MapPtr ToMap(const nb::dict& tensors, const nb::dict& metadata = {});
nb::dict MetadataOf(const MapPtr& map);

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_FILES_H_
