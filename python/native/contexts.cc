#include "python/native/contexts.h"

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// Never released: daemon threads may use it until the process ends.
BT_Context* root = nullptr;

struct Stack {
  std::vector<ContextPtr> contexts;
  // The entries below this belong to ops that are running, and must stay as they are.
  size_t floor = 0;

  void Push(BT_Context* context) {
    contexts.emplace_back().reset(context);
    BT_RetainContext(context);
  }

  ContextPtr Pop() {
    ContextPtr top = std::move(contexts.back());
    contexts.pop_back();
    return top;
  }
};

thread_local Stack stack;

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

BT_Context* CurrentContext() {
  const std::vector<ContextPtr>& contexts = stack.contexts;
  return contexts.empty() ? root : contexts.back().get();
}

void EnterContext(BT_Context* context) {
  Check(BT_ContextSetParent(context, CurrentContext()));
  stack.Push(context);
}

void LeaveContext(BT_Context* context) {
  std::vector<ContextPtr>& contexts = stack.contexts;
  const auto entry =
      std::ranges::find(contexts.begin() + stack.floor, contexts.end(), context, &ContextPtr::get);
  if (entry == contexts.end()) {
    throw std::runtime_error(
        "a tape or a device scope must be left by the thread, or the callback, that entered it");
  }
  if (entry + 1 != contexts.end()) {
    Check(BT_ContextSetParent(entry[1].get(), BT_ContextParent(context)));
  }
  const ContextPtr left = std::move(*entry);
  contexts.erase(entry);
  Check(BT_ContextSetParent(context, root));
}

bool IsEnteredOnThisThread(const BT_Context* context) {
  return std::ranges::find(stack.contexts, context, &ContextPtr::get) != stack.contexts.end();
}

CallbackScope::CallbackScope(BT_Context* context) : outer_floor_(stack.floor) {
  stack.Push(context);
  stack.floor = stack.contexts.size();
}

CallbackScope::~CallbackScope() {
  const size_t size = std::exchange(stack.floor, outer_floor_) - 1;
  while (stack.contexts.size() > size) stack.Pop();
}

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
