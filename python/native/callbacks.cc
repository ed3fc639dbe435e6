// Ops, gradients and checked functions that are written in Python.
//
// A BT_Call lasts only as long as its callback, so Python gets copies of what it describes.

#include "python/native/callbacks.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "python/native/attributes.h"
#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

template <typename Item>
nb::list ListOf(int64_t count, Item item) {
  nb::list list;
  for (int64_t i = 0; i < count; ++i) list.append(item(i));
  return list;
}

nb::list AttributesOf(const BT_Call* call) {
  return ListOf(BT_CallNumAttributes(call),
                [&](int64_t i) { return AttributeToPython(BT_CallAttribute, call, i); });
}

nb::tuple SpecOf(const BT_Tensor* tensor) {
  return nb::make_tuple(ShapeOf(tensor), BT_DTypeName(BT_TensorDType(tensor)));
}

nb::list InputSpecs(const BT_Call* call) {
  return ListOf(BT_CallNumInputs(call), [&](int64_t i) { return SpecOf(BT_CallInput(call, i)); });
}

// The `count` results of a Python function whose ops run in `context`.
nb::tuple CallIn(BT_Context* context, nb::handle function,
                 std::initializer_list<nb::handle> arguments, int64_t count) {
  const CallbackScope scope(context);
  nb::tuple results(CallPython(function, arguments));
  if (static_cast<int64_t>(results.size()) != count) {
    PyErr_Format(PyExc_ValueError, "a callback gave %zu results instead of %lld", results.size(),
                 static_cast<long long>(count));
    throw nb::python_error();
  }
  return results;
}

void StoreTensors(const nb::tuple& objects, BT_Tensor** destination) {
  for (BT_Tensor* tensor : UnwrapAll(objects)) {
    BT_RetainTensor(tensor);
    *destination++ = tensor;
  }
}

// An op's user data is the pair of its shape rule and its kernel.
nb::handle Part(void* pair, int index) {
  return PyTuple_GetItem(static_cast<PyObject*>(pair), index);
}

BT_Status* RunShapeRule(void* pair, BT_Call* call) {
  return RunCallback([&] {
    const nb::tuple specs = CallIn(RootContext(), Part(pair, 0),
                                   {InputSpecs(call), AttributesOf(call)}, BT_CallNumOutputs(call));
    for (int64_t i = 0; i < BT_CallNumOutputs(call); ++i) {
      const std::vector<int64_t> shape = IntVector(nb::cast<nb::tuple>(specs[i][0]));
      Check(BT_CallSetOutput(call, i, nb::cast<int32_t>(specs[i][1]), shape.data(),
                             std::ssize(shape)));
    }
  });
}

BT_Status* RunKernel(void* pair, BT_Call* call) {
  return RunCallback([&] {
    const int64_t count = BT_CallNumOutputs(call);
    const nb::list data = ListOf(BT_CallNumInputs(call), [&](int64_t i) {
      return nb::bytearray(BT_CallInputData(call, i), BT_TensorNumBytes(BT_CallInput(call, i)));
    });
    const nb::list specs = ListOf(count, [&](int64_t i) { return SpecOf(BT_CallOutput(call, i)); });
    const nb::tuple arrays = CallIn(RootContext(), Part(pair, 1),
                                    {InputSpecs(call), data, AttributesOf(call), specs}, count);
    for (int64_t i = 0; i < count; ++i) {
      const BufferView view(arrays[i]);
      if (view.size() != BT_TensorNumBytes(BT_CallOutput(call, i))) {
        throw nb::value_error("a kernel gave an output of the wrong size");
      }
      std::copy_n(static_cast<const char*>(view.data()), view.size(),
                  static_cast<char*>(BT_CallOutputData(call, i)));
    }
  });
}

BT_Status* RunGradient(void* function, BT_Context* context, const BT_Call* call,
                       BT_Tensor* const* output_gradients, BT_Tensor** input_gradients) {
  return RunCallback([&] {
    const int64_t inputs = BT_CallNumInputs(call), outputs = BT_CallNumOutputs(call);
    StoreTensors(
        CallIn(context, static_cast<PyObject*>(function),
               {ListOf(inputs, [&](int64_t i) { return WrapBorrowed(BT_CallInput(call, i)); }),
                ListOf(outputs, [&](int64_t i) { return WrapBorrowed(BT_CallOutput(call, i)); }),
                AttributesOf(call),
                ListOf(inputs, [&](int64_t i) { return BT_CallNeedsGradient(call, i) != 0; }),
                ListOf(outputs, [&](int64_t i) { return WrapBorrowed(output_gradients[i]); })},
               inputs),
        input_gradients);
  });
}

void RegisterOp(const char* name, const char* summary, bool stateful, bool broadcasts,
                bool linear_in_each, const nb::list& inputs, const nb::list& attributes,
                const nb::list& outputs, const nb::tuple& callbacks) {
  Owned<BT_OpBuilder, BT_ReleaseOpBuilder> builder;
  const uint32_t flags = (stateful ? BT_OP_STATEFUL : 0) | (broadcasts ? BT_OP_BROADCASTS : 0) |
                         (linear_in_each ? BT_OP_LINEAR_IN_EACH : 0);
  Check(BT_NewOpBuilder(name, summary, flags, Out(builder)));
  for (const nb::handle input : inputs) {
    Check(BT_OpBuilderAddInput(builder.get(), nb::cast<const char*>(input[0]),
                               nb::cast<uint64_t>(input[1]),
                               nb::cast<bool>(input[2]) ? BT_INPUT_LINEAR : 0));
  }
  AttributeStorage storage;
  for (const nb::handle attribute : attributes) {
    const char* const attribute_name = nb::cast<const char*>(attribute[0]);
    const auto kind = nb::cast<int64_t>(attribute[1]);
    const BT_Attribute value = storage.Convert(attribute[2], kind, name, attribute_name);
    Check(BT_OpBuilderAddAttribute(builder.get(), attribute_name, kind,
                                   value.kind != BT_ATTRIBUTE_DEFAULT ? &value : nullptr));
  }
  for (const nb::handle output : outputs) {
    Check(BT_OpBuilderAddOutput(builder.get(), nb::cast<const char*>(output)));
  }
  const bool has_shape_rule = !callbacks[0].is_none();
  Check(BT_RegisterOp(RootContext(), builder.get(), has_shape_rule ? RunShapeRule : nullptr,
                      RunKernel, callbacks.inc_ref().ptr(), ReleaseObject, nullptr));
}

void RegisterGradient(const char* op_name, nb::handle function, bool replace) {
  constexpr uint64_t kSaveAll = ~uint64_t{0};
  Check(BT_RegisterGradient(RootContext(), op_name, kSaveAll, kSaveAll,
                            replace ? BT_REGISTER_REPLACE : 0, RunGradient,
                            function.inc_ref().ptr(), ReleaseObject));
}

nb::tuple CheckGradients(nb::handle function, const nb::tuple& input_objects, int64_t num_outputs,
                         const nb::tuple& option_objects, const nb::list& fields) {
  const std::vector<BT_Tensor*> inputs = UnwrapAll(input_objects);
  AttributeStorage storage;
  const std::vector<BT_NamedAttribute> options =
      storage.ConvertOptions(option_objects, "check_gradients");
  BT_Context* const context = CurrentContext();
  Owned<BT_CheckReport, BT_ReleaseCheckReport> report;
  CheckWithoutGil([&] {
    return BT_CheckGradients(context, RunFunction, function.ptr(), inputs.data(),
                             std::ssize(inputs), num_outputs, options.data(), std::ssize(options),
                             Out(report));
  });
  nb::list values;
  for (const nb::handle field : fields) {
    values.append(
        AttributeToPython(BT_CheckReportField, report.get(), nb::cast<const char*>(field)));
  }
  return nb::make_tuple(BT_CheckReportPassed(report.get()) != 0, BT_CheckReportText(report.get()),
                        values);
}

}  // namespace

BT_Status* RunFunction(void* function, BT_Context* context, BT_Tensor* const* inputs,
                       int64_t num_inputs, BT_Tensor** outputs, int64_t num_outputs) {
  return RunCallback([&] {
    const nb::list tensors = ListOf(num_inputs, [&](int64_t i) { return WrapBorrowed(inputs[i]); });
    StoreTensors(CallIn(context, static_cast<PyObject*>(function), {tensors}, num_outputs),
                 outputs);
  });
}

void BindCallbacks(nb::module_& module) {
  module.def("register_op", RegisterOp);
  module.def("register_gradient", RegisterGradient);
  module.def("register_not_differentiable", [](const char* op_name) {
    Check(BT_RegisterNotDifferentiable(RootContext(), op_name));
  });
  module.def("check_gradients", CheckGradients);
}

}  // namespace backtape::internal
