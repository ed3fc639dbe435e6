// What the C API's tests share: owning pointers, and short ways to make and read tensors.

#ifndef BACKTAPE_C_API_TEST_SUPPORT_H_
#define BACKTAPE_C_API_TEST_SUPPORT_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "c/c_api.h"
#include "c/c_api_distributed.h"
#include "gtest/gtest.h"

#define EXPECT_OK(...) EXPECT_TRUE(::backtape::Fails((__VA_ARGS__), BT_OK, ""))
#define EXPECT_INVALID(call, text) EXPECT_TRUE(::backtape::Fails(call, BT_INVALID_ARGUMENT, text))

namespace backtape {

struct Releaser {
  void operator()(BT_Context* context) const { BT_ReleaseContext(context); }
  void operator()(BT_ContextStack* stack) const { BT_ReleaseContextStack(stack); }
  void operator()(BT_Tensor* tensor) const { BT_ReleaseTensor(tensor); }
  void operator()(BT_TensorMap* map) const { BT_ReleaseTensorMap(map); }
  void operator()(BT_Tape* tape) const { BT_ReleaseTape(tape); }
  void operator()(BT_Initializer* initializer) const { BT_ReleaseInitializer(initializer); }
  void operator()(BT_Layer* layer) const { BT_ReleaseLayer(layer); }
  void operator()(BT_Optimizer* optimizer) const { BT_ReleaseOptimizer(optimizer); }
  void operator()(BT_Schedule* schedule) const { BT_ReleaseSchedule(schedule); }
  void operator()(BT_OpBuilder* builder) const { BT_ReleaseOpBuilder(builder); }
  void operator()(BT_CheckReport* report) const { BT_ReleaseCheckReport(report); }
  void operator()(BT_Profiler* profiler) const { BT_ReleaseProfiler(profiler); }
  void operator()(BT_TracedFunction* function) const { BT_ReleaseTracedFunction(function); }
  void operator()(BT_TraceOutputs* outputs) const { BT_ReleaseTraceOutputs(outputs); }
  void operator()(BT_Communicator* communicator) const { BT_ReleaseCommunicator(communicator); }
  void operator()(BT_DataParallel* parallel) const { BT_ReleaseDataParallel(parallel); }
  void operator()(BT_String* string) const { BT_ReleaseString(string); }
};

// Converts to the borrowed pointer that C functions take.
template <typename T>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned(Owned&& other) noexcept : object_(other.release()) {}
  ~Owned() { reset(); }

  operator T*() const { return object_; }  // NOLINT(google-explicit-constructor)
  T* const* array() const { return &object_; }
  T** out() {
    reset();
    return &object_;
  }
  T* release() { return std::exchange(object_, nullptr); }
  void reset() { Releaser()(release()); }

 private:
  T* object_ = nullptr;
};

using Values = std::vector<double>;

// What `get(owner, key, &value)` stores.
inline BT_Attribute AttributeFrom(auto get, const auto& owner, auto key) {
  BT_Attribute value = {.kind = -1};
  get(owner, key, &value);
  return value;
}

// Releases `status`.
inline testing::AssertionResult Fails(BT_Status* status, int32_t code, const char* text) {
  const int32_t actual = BT_StatusCode(status);
  const std::string message = BT_StatusMessage(status);
  BT_ReleaseStatus(status);
  return testing::AssertionResult(actual == code && message.find(text) != std::string::npos)
         << "code " << actual << ": " << message;
}

inline Owned<BT_Context> NewContext() {
  Owned<BT_Context> context;
  EXPECT_OK(BT_NewContext(nullptr, 0, context.out()));
  return context;
}

inline Owned<BT_Tensor> Vector(const Values& values) {
  Owned<BT_Tensor> tensor;
  const int64_t size = std::ssize(values);
  EXPECT_OK(BT_NewTensor(BT_FLOAT64, &size, 1, values.data(), 8 * size, tensor.out()));
  return tensor;
}

inline Owned<BT_Tensor> NewVariable(const Values& values) {
  Owned<BT_Tensor> variable;
  EXPECT_OK(BT_NewVariable(Vector(values), BT_VARIABLE_TRAINABLE, variable.out()));
  return variable;
}

inline Values Read(const BT_Tensor* tensor) {
  Values values(BT_TensorNumElements(tensor));
  EXPECT_OK(BT_TensorCopyTo(tensor, values.data(), 8 * values.size()));
  return values;
}

inline const BT_Op* Lookup(BT_Context* context, const char* name) {
  const BT_Op* op = nullptr;
  EXPECT_OK(BT_LookupOp(context, name, &op));
  return op;
}

inline Owned<BT_Tensor> Apply(BT_Context* context, const char* op,
                              const std::vector<BT_Tensor*>& inputs,
                              const std::vector<BT_NamedAttribute>& attributes = {}) {
  Owned<BT_Tensor> output;
  EXPECT_OK(BT_ExecuteByName(context, op, inputs.data(), inputs.size(), attributes.data(),
                             attributes.size(), output.out(), 1));
  return output;
}

inline Owned<BT_Tape> Watching(BT_Context* parent, BT_Tensor* source, uint32_t flags = 0) {
  Owned<BT_Tape> tape;
  EXPECT_OK(BT_NewTape(parent, flags, tape.out()));
  EXPECT_OK(BT_TapeWatch(tape, source));
  return tape;
}

inline BT_Status* TryGradient(BT_Tape* tape, BT_Context* context, BT_Tensor* target,
                              BT_Tensor* source, BT_Tensor** gradient, uint32_t flags = 0) {
  return BT_TapeGradient(tape, context, &target, nullptr, 1, &source, 1, flags, gradient);
}

inline Owned<BT_Tensor> Gradient(BT_Tape* tape, BT_Context* context, BT_Tensor* target,
                                 BT_Tensor* source, uint32_t flags = 0) {
  Owned<BT_Tensor> gradient;
  EXPECT_OK(TryGradient(tape, context, target, source, gradient.out(), flags));
  return gradient;
}

inline BT_Attribute Int(int64_t value, int64_t kind = BT_ATTRIBUTE_INT) {
  return {kind, 0, {.integer = value}};
}
inline BT_Attribute Float(double value) { return {BT_ATTRIBUTE_FLOAT, 0, {.real = value}}; }
inline BT_Attribute Ints(const int64_t* values, int64_t length) {
  return {BT_ATTRIBUTE_INT_LIST, length, {.integers = values}};
}

// A destructor that counts its calls in an int.
inline void Count(void* counter) { ++*static_cast<int*>(counter); }

}  // namespace backtape

#endif  // BACKTAPE_C_API_TEST_SUPPORT_H_
