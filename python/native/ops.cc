// Running ops, and reading their schemas.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "python/native/attributes.h"
#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// The inputs' elements, scaled by the attributes since those may be sizes of the output.
double Size(std::span<BT_Tensor* const> inputs, std::span<const BT_Attribute> attributes) {
  double size = 1;
  for (const BT_Tensor* input : inputs) size += static_cast<double>(BT_TensorNumElements(input));
  const auto scale = [&](int64_t factor) { size *= std::max(1.0, static_cast<double>(factor)); };
  for (const BT_Attribute& attribute : attributes) {
    if (attribute.kind == BT_ATTRIBUTE_INT) scale(attribute.value.integer);
    if (attribute.kind != BT_ATTRIBUTE_INT_LIST) continue;
    std::for_each_n(attribute.value.integers, attribute.length, scale);
  }
  return size;
}

// A Python number with the dtype of `other`, if that is floating. Else null: the general rules of
// conversion are the package's.
TensorPtr NumberLike(PyObject* number, const BT_Tensor* other) {
  const int32_t dtype = BT_TensorDType(other);
  if ((dtype != BT_FLOAT32 && dtype != BT_FLOAT64) ||
      !(PyFloat_CheckExact(number) || PyLong_CheckExact(number))) {
    return nullptr;
  }
  const double wide = PyFloat_AsDouble(number);
  if (wide == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  // A double may have rounded such an integer already, and a float would round it again.
  if (std::abs(wide) >= 0x1p53 && PyLong_CheckExact(number)) return nullptr;
  const auto narrow = static_cast<float>(wide);
  const void* const data = dtype == BT_FLOAT32 ? static_cast<const void*>(&narrow) : &wide;
  TensorPtr scalar;
  Check(BT_NewTensorOn("CPU:0", dtype, nullptr, 0, data, BT_DTypeSize(dtype), Out(scalar)));
  return scalar;
}

class Op {
 public:
  explicit Op(const char* name) {
    Check(BT_LookupOp(RootContext(), name, &op_));
    num_inputs_ = BT_OpNumInputs(op_);
    num_attributes_ = BT_OpNumAttributes(op_);
    num_outputs_ = BT_OpNumOutputs(op_);
    gives_list_ = (BT_OpFlags(op_) & BT_OP_OUTPUT_LIST) != 0;
    for (size_t i = 0; i < num_inputs_; ++i) takes_list_ = takes_list_ || IsList(i);
    is_binary_ = num_inputs_ == 2 && BT_OpInputDTypes(op_, 0) == BT_OpInputDTypes(op_, 1) &&
                 (BT_OpInputFlags(op_, 0) | BT_OpInputFlags(op_, 1)) == 0;
  }

  // Takes the schema's inputs and then any of its attributes, all in order.
  nb::object Call(std::span<PyObject* const> arguments) const {
    if (arguments.size() < num_inputs_ || arguments.size() > num_inputs_ + num_attributes_) {
      nb::raise_type_error("%s: wrong number of arguments", BT_OpName(op_));
    }
    AttributeStorage storage;
    std::vector<BT_Attribute> attributes(arguments.size() - num_inputs_);
    for (int64_t i = 0; i < std::ssize(attributes); ++i) {
      attributes[i] = storage.Convert(arguments[num_inputs_ + i], BT_OpAttributeKind(op_, i),
                                      BT_OpName(op_), BT_OpAttributeName(op_, i));
    }
    const std::span<PyObject* const> values = arguments.first(num_inputs_);

    constexpr size_t kFewInputs = 8;
    if (!takes_list_ && num_inputs_ <= kFewInputs) {
      BT_Tensor* storage_for_inputs[kFewInputs];
      const std::span<BT_Tensor*> inputs(storage_for_inputs, num_inputs_);
      std::ranges::transform(values, inputs.begin(), TryUnwrap);
      const auto missing = std::ranges::find(inputs, nullptr);
      if (missing == inputs.end()) return Execute(inputs, attributes);
      if (is_binary_) {
        const size_t i = missing - inputs.begin();
        if (const TensorPtr number = NumberLike(values[i], inputs[1 - i])) {
          inputs[i] = number.get();
          return Execute(inputs, attributes);
        }
      }
    }
    nb::list list;
    for (PyObject* value : values) list.append(nb::handle(value));
    const nb::tuple tensors(CallPython(hooks.convert_inputs, {nb::str(BT_OpName(op_)), list}));
    return Execute(UnwrapAll(tensors), attributes);
  }

  nb::tuple Schema() const {
    nb::list aliases, inputs, attributes, outputs;
    for (int64_t i = 0; i < BT_OpNumAliases(op_); ++i) aliases.append(BT_OpAlias(op_, i));
    for (int64_t i = 0; i < BT_OpNumInputs(op_); ++i) {
      inputs.append(nb::make_tuple(BT_OpInputName(op_, i), BT_OpInputDTypes(op_, i), IsList(i),
                                   (BT_OpInputFlags(op_, i) & BT_INPUT_VARIABLE) != 0,
                                   AttributeToPython(BT_OpInputDefault, op_, i),
                                   BT_OpInputSummary(op_, i)));
    }
    for (int64_t i = 0; i < BT_OpNumAttributes(op_); ++i) {
      nb::list choices;
      for (int64_t j = 0; j < BT_OpAttributeNumChoices(op_, i); ++j) {
        choices.append(BT_OpAttributeChoice(op_, i, j));
      }
      attributes.append(nb::make_tuple(BT_OpAttributeName(op_, i), BT_OpAttributeKind(op_, i),
                                       AttributeToPython(BT_OpAttributeDefault, op_, i),
                                       BT_OpAttributeSummary(op_, i), choices));
    }
    for (int64_t i = 0; i < num_outputs_; ++i) outputs.append(BT_OpOutputName(op_, i));
    return nb::make_tuple(BT_OpName(op_), BT_OpSummary(op_), aliases, inputs, attributes, outputs,
                          gives_list_);
  }

 private:
  bool IsList(int64_t input) const { return (BT_OpInputFlags(op_, input) & BT_INPUT_LIST) != 0; }

  // Gives None, a tensor or a list, as the op has no output, one that is no list, or any other.
  nb::object Execute(std::span<BT_Tensor* const> inputs,
                     std::span<const BT_Attribute> attributes) const {
    BT_Context* const context = CurrentContext();
    const auto run = [&](BT_Tensor** outputs, int64_t num_outputs) {
      CheckWithoutGil(
          [&] {
            return BT_Execute(context, op_, inputs.data(), std::ssize(inputs), /*donated=*/0,
                              attributes.data(), std::ssize(attributes), outputs, num_outputs);
          },
          Size(inputs, attributes) >= kLongCall);
    };
    if (!gives_list_ && num_outputs_ <= 1) {
      TensorPtr output;
      run(Out(output), num_outputs_);
      return Wrap(std::move(output));
    }
    int64_t count = 0;
    Check(BT_OpCountOutputs(op_, std::ssize(inputs), attributes.data(), std::ssize(attributes),
                            &count));
    Results outputs(count);
    run(outputs.data(), count);
    return outputs.ToList();
  }

  const BT_Op* op_ = nullptr;
  size_t num_inputs_;
  size_t num_attributes_;
  int64_t num_outputs_;
  bool takes_list_ = false;
  bool gives_list_;
  // It takes two plain tensors of the same dtypes.
  bool is_binary_;
};

// The op behind an operator. It is looked up on first use, so it may be registered after import.
class LazyOp {
 public:
  explicit LazyOp(const char* name) : name_(name) {}

  const Op* operator->() const {
    if (!op_) op_.emplace(name_.c_str());
    return &*op_;
  }

 private:
  std::string name_;
  mutable std::optional<Op> op_;
};

nb::object UnaryOperator(const char* name) {
  return nb::cpp_function(
      [op = LazyOp(name)](nb::handle self) {
        PyObject* const arguments[] = {self.ptr()};
        return op->Call(arguments);
      },
      nb::is_method());
}

nb::object BinaryOperator(const char* name, bool reflected) {
  return nb::cpp_function(
      [op = LazyOp(name), reflected](nb::handle self, nb::handle other) -> nb::object {
        PyObject* arguments[] = {self.ptr(), other.ptr()};
        if (reflected) std::swap(arguments[0], arguments[1]);
        try {
          return op->Call(arguments);
        } catch (const nb::python_error& error) {
          // Python then asks the other operand, and `==` falls back on identity.
          if (error.matches(hooks.not_numeric_error)) return nb::borrow(Py_NotImplemented);
          throw;
        }
      },
      nb::is_method(), nb::arg().none());
}

nb::list OpNames() {
  int64_t count = 0;
  Check(BT_ListOps(RootContext(), nullptr, 0, &count));
  std::vector<const BT_Op*> ops(count);
  Check(BT_ListOps(RootContext(), ops.data(), count, &count));
  nb::list names;
  for (const BT_Op* op : ops) names.append(BT_OpName(op));
  return names;
}

}  // namespace

void BindOps(nb::module_& module) {
  nb::class_<Op>(module, "Op")
      .def(nb::init<const char*>())
      .def("run",
           [](const Op& op, const nb::tuple& arguments) {
             return op.Call({PySequence_Fast_ITEMS(arguments.ptr()), arguments.size()});
           })
      .def("schema", &Op::Schema);
  module.def("op_names", OpNames);
  module.def("unary_operator", UnaryOperator);
  module.def("binary_operator", BinaryOperator, nb::arg("name"), nb::arg("reflected") = false);
}

}  // namespace backtape::internal
