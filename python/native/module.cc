// The module `backtape._native`, whose interface is in backtape/_native.pyi.

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// The references are never dropped, so that tensors work for as long as the interpreter does.
void SetHooks(nb::handle tensor_type, nb::handle convert_inputs, nb::handle convert_attribute,
              nb::handle convert_subscript, nb::handle make_error, nb::handle not_numeric_error) {
  hooks = {tensor_type.inc_ref(),       convert_inputs.inc_ref(), convert_attribute.inc_ref(),
           convert_subscript.inc_ref(), make_error.inc_ref(),     not_numeric_error.inc_ref()};
}

}  // namespace

NB_MODULE(_native, module) {
  // The hooks, registered callbacks and daemon threads all hold objects until the process ends.
  nb::set_leak_warnings(false);

  module.def("version", BT_Version);
  module.def("set_hooks", SetHooks);
  BindTensors(module);
  BindContexts(module);
  BindDLPack(module);
  BindFiles(module);
  BindFollowing(module);
  BindOps(module);
  BindIndexing(module);
  BindNorms(module);
  BindImages(module);
  BindTraining(module);
  BindLayers(module);
  BindOptimizers(module);
  BindTransforms(module);
  BindTracing(module);
  BindCallbacks(module);
  BindDiagnosis(module);
  BindDistributed(module);
}

}  // namespace backtape::internal
