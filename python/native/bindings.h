// The parts of the module that no other part uses, and a helper of theirs.

#ifndef BACKTAPE_PYTHON_NATIVE_BINDINGS_H_
#define BACKTAPE_PYTHON_NATIVE_BINDINGS_H_

#include "python/native/interpreter.h"

namespace backtape::internal {

void BindCallbacks(nb::module_& module);
void BindDiagnosis(nb::module_& module);
void BindDistributed(nb::module_& module);
void BindDLPack(nb::module_& module);
void BindFiles(nb::module_& module);
void BindFollowing(nb::module_& module);
void BindImages(nb::module_& module);
void BindIndexing(nb::module_& module);
void BindLayers(nb::module_& module);
void BindNorms(nb::module_& module);
void BindOps(nb::module_& module);
void BindOptimizers(nb::module_& module);
void BindTracing(nb::module_& module);
void BindTraining(nb::module_& module);
void BindTransforms(nb::module_& module);

// The text that a function of the C API writes about `object`.
template <typename Write, typename Object>
nb::str TextOf(Write write, Object* object) {
  Owned<BT_String, BT_ReleaseString> text;
  Check(write(object, Out(text)));
  return nb::str(BT_StringData(text.get()));
}

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_BINDINGS_H_
