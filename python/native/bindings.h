// The parts of the module that no other part uses.

#ifndef BACKTAPE_PYTHON_NATIVE_BINDINGS_H_
#define BACKTAPE_PYTHON_NATIVE_BINDINGS_H_

#include "python/native/interpreter.h"

namespace backtape::internal {

void BindCallbacks(nb::module_& module);
void BindDLPack(nb::module_& module);
void BindOps(nb::module_& module);
void BindOptimizers(nb::module_& module);
void BindTraining(nb::module_& module);

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_BINDINGS_H_
