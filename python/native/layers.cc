// Layers, and the initializers of their weights.

#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "python/native/attributes.h"
#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/files.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

using InitializerPtr = Owned<BT_Initializer, BT_ReleaseInitializer>;

BT_Status* RunInitializer(void* function, BT_Context* context, int32_t dtype, const int64_t* shape,
                          int64_t rank, BT_Tensor** value) {
  return RunCallback([&] {
    const CallbackScope scope(context);
    const nb::object result = CallPython(static_cast<PyObject*>(function),
                                         {IntTuple(shape, rank), nb::str(BT_DTypeName(dtype))});
    *value = TryUnwrap(result);
    BT_RetainTensor(*value);
  });
}

// `object` is None, a tuple of a name and options, or a function that outlives the result.
InitializerPtr ToInitializer(nb::handle object) {
  InitializerPtr initializer;
  if (nb::isinstance<nb::tuple>(object)) {
    const nb::str name(object[0]);
    AttributeStorage storage;
    const std::vector<BT_NamedAttribute> options =
        storage.ConvertOptions(nb::cast<nb::tuple>(object[1]), name.c_str());
    Check(BT_NewInitializer(name.c_str(), options.data(), std::ssize(options), Out(initializer)));
  } else if (!object.is_none()) {
    Check(BT_NewCustomInitializer(RootContext(), RunInitializer, object.ptr(),
                                  /*destructor=*/nullptr, Out(initializer)));
  }
  return initializer;
}

nb::object DrawInitialValue(nb::handle initializer_object, const nb::tuple& sizes, int32_t dtype) {
  const InitializerPtr initializer = ToInitializer(initializer_object);
  const std::vector<int64_t> shape = IntVector(sizes);
  BT_Context* const context = CurrentContext();
  TensorPtr value;
  CheckWithoutGil([&] {
    return BT_InitializerDraw(initializer.get(), context, dtype, shape.data(), std::ssize(shape),
                              Out(value));
  });
  return Wrap(std::move(value));
}

class Layer {
 public:
  Layer(const char* name, const nb::tuple& option_objects, nb::handle initializer_object)
      : name_(name) {
    AttributeStorage storage;
    const std::vector<BT_NamedAttribute> options = storage.ConvertOptions(option_objects, name);
    const InitializerPtr initializer = ToInitializer(initializer_object);
    BT_Context* const context = CurrentContext();
    CheckWithoutGil([&] {
      return BT_NewLayer(context, name, options.data(), std::ssize(options), initializer.get(),
                         Out(layer_));
    });
  }

  nb::list Call(const nb::tuple& input_objects, const nb::tuple& option_objects,
                int64_t num_outputs) const {
    const std::vector<BT_Tensor*> inputs = UnwrapAll(input_objects);
    AttributeStorage storage;
    const std::vector<BT_NamedAttribute> options =
        storage.ConvertOptions(option_objects, name_.c_str());
    BT_Context* const context = CurrentContext();
    Results outputs(num_outputs);
    CheckWithoutGil([&] {
      return BT_LayerCall(layer_.get(), context, inputs.data(), std::ssize(inputs), options.data(),
                          std::ssize(options), outputs.data(), num_outputs);
    });
    return outputs.ToList();
  }

  // By name, as instances of `variable_type`, a subclass of Handle.
  nb::dict State(nb::handle variable_type) const {
    const MapPtr map = ToMap({});
    Check(BT_LayerCollect(layer_.get(), "", map.get()));
    nb::dict state;
    for (int64_t i = 0; i < BT_TensorMapSize(map.get()); ++i) {
      const char* const name = BT_TensorMapName(map.get(), i);
      state[name] = WrapAs(variable_type, BT_TensorMapGet(map.get(), name));
    }
    return state;
  }

  Layer WithVariables(const nb::dict& variables) const {
    Layer result(name_);
    Check(BT_LayerWithVariables(layer_.get(), ToMap(variables).get(), Out(result.layer_)));
    return result;
  }

  void Truncate(nb::handle length) const {
    BT_Context* const context = CurrentContext();
    const BT_Tensor* const tensor = TryUnwrap(length);
    CheckWithoutGil([&] { return BT_KeyValueCacheTruncate(layer_.get(), context, tensor); });
  }

 private:
  explicit Layer(std::string name) : name_(std::move(name)) {}

  std::string name_;
  Owned<BT_Layer, BT_ReleaseLayer> layer_;
};

}  // namespace

void BindLayers(nb::module_& module) {
  nb::class_<Layer>(module, "Layer")
      .def(nb::init<const char*, const nb::tuple&, nb::handle>(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("call", &Layer::Call)
      .def("state", &Layer::State)
      .def("truncate", &Layer::Truncate)
      .def("with_variables", &Layer::WithVariables);
  module.def("draw_initial_value", DrawInitialValue);
}

}  // namespace backtape::internal
