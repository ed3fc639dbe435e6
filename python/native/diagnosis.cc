// The check for NaN and infinity, and the profiler.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "python/native/bindings.h"
#include "python/native/contexts.h"

namespace backtape::internal {
namespace {

// `locate(capacity)` gives bytes.
BT_Status* RunLocator(void* locate, char* text, int64_t capacity) {
  return RunCallback([&] {
    const auto place =
        nb::cast<nb::bytes>(CallPython(static_cast<PyObject*>(locate), {nb::int_(capacity - 1)}));
    *std::copy_n(place.c_str(), std::min<size_t>(place.size(), capacity - 1), text) = '\0';
  });
}

struct NumericsCheck {
  explicit NumericsCheck(nb::handle locate) {
    Check(BT_NewNumericsCheck(RootContext(), RunLocator, locate.inc_ref().ptr(), ReleaseObject,
                              Out(context)));
  }

  ContextPtr context;
};

class Profiler {
 public:
  explicit Profiler(int64_t max_events) {
    const BT_NamedAttribute option = {"max_events", {BT_ATTRIBUTE_INT, 0, {max_events}}};
    Check(BT_NewProfiler(RootContext(), &option, 1, Out(profiler_)));
  }

  void Enter() { EnterContext(BT_ProfilerContext(profiler_.get())); }

  void Leave() {
    LeaveContext(BT_ProfilerContext(profiler_.get()));
    BT_ProfilerStop(profiler_.get());
  }

  nb::str Table() const { return TextOf(BT_ProfilerTable, profiler_.get()); }
  nb::str ChromeTrace() const { return TextOf(BT_ProfilerChromeTrace, profiler_.get()); }

 private:
  Owned<BT_Profiler, BT_ReleaseProfiler> profiler_;
};

}  // namespace

void BindDiagnosis(nb::module_& module) {
  nb::class_<NumericsCheck>(module, "NumericsCheck")
      .def(nb::init<nb::handle>())
      .def("enter", [](NumericsCheck& check) { EnterContext(check.context.get()); })
      .def("leave", [](NumericsCheck& check) { LeaveContext(check.context.get()); });
  nb::class_<Profiler>(module, "Profiler")
      .def(nb::init<int64_t>())
      .def("enter", &Profiler::Enter)
      .def("leave", &Profiler::Leave)
      .def("table", &Profiler::Table)
      .def("chrome_trace", &Profiler::ChromeTrace);
}

}  // namespace backtape::internal
