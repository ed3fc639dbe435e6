#include "python/native/contexts.h"

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// Never released: daemon threads may use it until the process ends.
BT_Context* root = nullptr;

// Null until this thread first enters a context. It is a plain pointer, which every op can read
// without asking whether it has been constructed.
constinit thread_local BT_ContextStack* stack = nullptr;

BT_ContextStack* StackOfThisThread() {
  struct Owner {
    ~Owner() { BT_ReleaseContextStack(std::exchange(stack, nullptr)); }
  };
  if (stack == nullptr) {
    static thread_local Owner owner;
    Check(BT_NewContextStack(root, &stack));
  }
  return stack;
}

struct DeviceScope {
  explicit DeviceScope(const char* device) { Check(BT_NewDeviceScope(root, device, Out(context))); }

  ContextPtr context;
};

// `__enter__` and `__exit__` of the package's class `Scope`, which says why they are native.
nb::object EnterScope(nb::handle scope) {
  const nb::object entered = CallPython(scope.attr("_prepare"), {});
  scope.attr("_switch") = entered;
  entered.attr("enter")();
  return nb::borrow(scope);
}

void LeaveScope(nb::handle scope, const nb::args& /*exception*/) {
  scope.attr("_switch").attr("leave")();
}

nb::dict Devices() {
  nb::dict devices;
  for (int64_t i = 0; i < BT_ContextNumDevices(root); ++i) {
    const char* const problem = BT_ContextDeviceProblem(root, i);
    devices[BT_ContextDeviceName(root, i)] = problem != nullptr ? nb::cast(problem) : nb::none();
  }
  return devices;
}

}  // namespace

BT_Context* RootContext() { return root; }

BT_Context* CurrentContext() { return stack != nullptr ? BT_ContextStackTop(stack) : root; }

void EnterContext(BT_Context* context) {
  Check(BT_ContextStackEnter(StackOfThisThread(), context));
}

void LeaveContext(BT_Context* context) {
  BT_Status* const status = BT_ContextStackLeave(StackOfThisThread(), context);
  if (BT_StatusCode(status) != BT_FAILED_PRECONDITION) return Check(status);
  const Owned<BT_Status, BT_ReleaseStatus> owned(status);
  throw std::runtime_error(BT_StatusMessage(status));
}

bool IsEnteredOnThisThread(const BT_Context* context) {
  return BT_ContextStackContains(stack, context) != 0;
}

CallbackScope::CallbackScope(BT_Context* context) {
  Check(BT_ContextStackBeginCallback(StackOfThisThread(), context));
}

CallbackScope::~CallbackScope() { BT_ContextStackEndCallback(stack); }

void BindContexts(nb::module_& module) {
  if (root == nullptr && Owned<BT_Status, BT_ReleaseStatus>(BT_NewContext(nullptr, 0, &root))) {
    throw nb::import_error("backtape could not create its runtime");
  }
  Check(BT_ContextSetInterruptCheck(root, CheckSignals, nullptr, nullptr));

  module.attr("enter_scope") = nb::cpp_function(EnterScope, nb::is_method());
  module.attr("leave_scope") = nb::cpp_function(LeaveScope, nb::is_method());
  nb::class_<DeviceScope>(module, "DeviceScope")
      .def(nb::init<const char*>())
      .def("enter", [](DeviceScope& scope) { EnterContext(scope.context.get()); })
      .def("leave", [](DeviceScope& scope) { LeaveContext(scope.context.get()); });

  module.def("devices", Devices);
  module.def("current_device", [] { return BT_ContextDevice(CurrentContext()); });
  module.def("synchronize", [](const char* device) {
    CheckWithoutGil([&] { return BT_DeviceSynchronize(device); });
  });
  module.def("memory_info", [](const char* device) {
    int64_t current = 0;
    int64_t peak = 0;
    Check(BT_DeviceMemoryInfo(device, &current, &peak));
    return nb::make_tuple(current, peak);
  });
  module.def("reset_peak_memory",
             [](const char* device) { Check(BT_DeviceResetPeakMemory(device)); });
  module.def("set_gpu_options", [](bool allow_tf32, bool allow_atomics) {
    Check(BT_ContextSetGpuFlags(
        root, (allow_tf32 ? BT_GPU_ALLOW_TF32 : 0) | (allow_atomics ? BT_GPU_ALLOW_ATOMICS : 0)));
  });
  module.def("add_cublas_folder",
             [](const nb::bytes& folder) { Check(BT_AddCublasFolder(folder.c_str())); });
  module.def("stream", [](const char* device) {
    int64_t stream = 0;
    Check(BT_DeviceStream(device, &stream));
    return stream;
  });
  module.def("order_stream", [](const char* device, int64_t stream) {
    Check(BT_DeviceOrderStream(device, stream));
  });
  module.def("num_threads", [] { return BT_ContextNumThreads(root); });
  module.def("set_num_threads", [](int64_t count) {
    CheckWithoutGil([&] { return BT_ContextSetNumThreads(root, count); });
  });
  module.def("instruction_set", [] { return BT_ContextInstructionSet(root); });
  module.def("set_instruction_set",
             [](const char* name) { Check(BT_ContextSetInstructionSet(root, name)); });
  module.def("set_seed", [](uint64_t seed) { Check(BT_ContextSetSeed(CurrentContext(), seed)); });
  module.def("random_state", [] { return WrapBorrowed(BT_ContextRandomState(root)); });
}

}  // namespace backtape::internal
