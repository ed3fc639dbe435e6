// Optimizers, clipping and freezing.

#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "python/native/attributes.h"
#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// Stores the tensor that a Python function gives, whose ops run in `context`.
void StoreResult(BT_Context* context, void* function, std::initializer_list<nb::handle> arguments,
                 BT_Tensor** result) {
  const CallbackScope scope(context);
  const nb::object object = CallPython(static_cast<PyObject*>(function), arguments);
  *result = TryUnwrap(object);
  BT_RetainTensor(*result);
}

BT_Status* RunSchedule(void* function, BT_Context* context, BT_Tensor* step, BT_Tensor** factor) {
  return RunCallback([&] { StoreResult(context, function, {WrapBorrowed(step)}, factor); });
}

BT_Status* RunLoss(void* function, BT_Context* context, BT_Tensor** loss) {
  BT_Status* described = nullptr;
  BT_Status* const status = RunCallback([&] {
    try {
      StoreResult(context, function, {}, loss);
    } catch (const nb::python_error& error) {
      // The search tells a failed factorisation from other errors by the status's message.
      const nb::bytes text(nb::str(error.value()).attr("encode")("utf-8", "replace"));
      described =
          BT_NewStatus(BT_UNKNOWN, text.c_str(), error.value().inc_ref().ptr(), ReleaseObject);
    }
  });
  return status != nullptr ? status : described;
}

// Null for None.
Owned<BT_Schedule, BT_ReleaseSchedule> ScheduleOf(nb::handle function) {
  Owned<BT_Schedule, BT_ReleaseSchedule> schedule;
  if (function.is_none()) return schedule;
  Check(BT_NewCustomSchedule(RootContext(), RunSchedule, function.inc_ref().ptr(), ReleaseObject,
                             Out(schedule)));
  return schedule;
}

class Optimizer {
 public:
  Optimizer(const char* name, const nb::tuple& variable_objects, const nb::tuple& option_objects,
            nb::handle schedule_function) {
    const std::vector<BT_Tensor*> variables = UnwrapAll(variable_objects);
    AttributeStorage storage;
    const std::vector<BT_NamedAttribute> options = storage.ConvertOptions(option_objects, name);
    if (schedule_function.is_none()) {
      Check(BT_NewOptimizer(CurrentContext(), name, variables.data(), std::ssize(variables),
                            options.data(), std::ssize(options), Out(optimizer_)));
      return;
    }
    const auto schedule = ScheduleOf(schedule_function);
    Check(BT_NewScheduledOptimizer(CurrentContext(), name, variables.data(), std::ssize(variables),
                                   options.data(), std::ssize(options), schedule.get(),
                                   Out(optimizer_)));
  }

  void AddGroup(const nb::tuple& variable_objects, const nb::tuple& option_objects,
                nb::handle schedule_function) {
    // A step runs without the interpreter's lock, and must not see its groups change.
    if (steps_running_ > 0) throw std::runtime_error("a group cannot be added during a step");
    const std::vector<BT_Tensor*> variables = UnwrapAll(variable_objects);
    AttributeStorage storage;
    const std::vector<BT_NamedAttribute> options =
        storage.ConvertOptions(option_objects, "add_group");
    const auto schedule = ScheduleOf(schedule_function);
    Check(BT_OptimizerAddGroup(optimizer_.get(), CurrentContext(), variables.data(),
                               std::ssize(variables), options.data(), std::ssize(options),
                               schedule.get()));
  }

  void Step(const nb::tuple& gradient_objects) {
    const std::vector<BT_Tensor*> gradients = UnwrapAll(gradient_objects);
    BT_Context* const context = CurrentContext();
    const RunningStep running(steps_running_);
    CheckWithoutGil([&] {
      return BT_OptimizerStep(optimizer_.get(), context, gradients.data(), std::ssize(gradients));
    });
  }

  void AverageUpdate() {
    BT_Context* const context = CurrentContext();
    CheckWithoutGil([&] { return BT_AverageUpdate(optimizer_.get(), context); });
  }

  void AverageSwap() {
    BT_Context* const context = CurrentContext();
    CheckWithoutGil([&] { return BT_AverageSwap(optimizer_.get(), context); });
  }

  nb::tuple LbfgsStep(nb::handle loss) {
    BT_Context* const context = CurrentContext();
    BT_LbfgsResult result;
    CheckWithoutGil(
        [&] { return BT_LbfgsStep(optimizer_.get(), context, RunLoss, loss.ptr(), &result); });
    return nb::make_tuple(result.loss, result.iterations, result.evaluations, result.converged != 0,
                          BT_LbfgsIsStuck(&result) != 0);
  }

  void SetLearningRate(int64_t group, double learning_rate) {
    Check(
        BT_OptimizerSetGroupLearningRate(optimizer_.get(), CurrentContext(), group, learning_rate));
  }

  // By name, as instances of `variable_type`, a subclass of Handle.
  nb::dict State(nb::handle variable_type) const {
    nb::dict state;
    for (int64_t i = 0; i < BT_OptimizerStateSize(optimizer_.get()); ++i) {
      state[BT_OptimizerStateName(optimizer_.get(), i)] =
          WrapAs(variable_type, BT_OptimizerStateVariable(optimizer_.get(), i));
    }
    return state;
  }

 private:
  struct RunningStep {
    explicit RunningStep(int& count) : count(++count) {}
    RunningStep(const RunningStep&) = delete;
    ~RunningStep() { --count; }

    int& count;
  };

  Owned<BT_Optimizer, BT_ReleaseOptimizer> optimizer_;
  // Guarded by the interpreter's lock.
  int steps_running_ = 0;
};

nb::tuple ClipByGlobalNorm(const nb::tuple& gradient_objects, double max_norm) {
  const std::vector<BT_Tensor*> gradients = UnwrapAll(gradient_objects);
  BT_Context* const context = CurrentContext();
  Results clipped(gradients.size());
  TensorPtr norm;
  CheckWithoutGil([&] {
    return BT_ClipByGlobalNorm(context, gradients.data(), /*variables=*/nullptr,
                               std::ssize(gradients), max_norm, clipped.data(), Out(norm));
  });
  return nb::make_tuple(clipped.ToList(), Wrap(std::move(norm)));
}

}  // namespace

void BindOptimizers(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer")
      .def(nb::init<const char*, const nb::tuple&, const nb::tuple&, nb::handle>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("add_group", &Optimizer::AddGroup, nb::arg(), nb::arg(), nb::arg().none())
      .def("average_update", &Optimizer::AverageUpdate)
      .def("average_swap", &Optimizer::AverageSwap)
      .def("step", &Optimizer::Step)
      .def("lbfgs_step", &Optimizer::LbfgsStep)
      .def("set_learning_rate", &Optimizer::SetLearningRate)
      .def("state", &Optimizer::State);
  module.def("clip_by_global_norm", ClipByGlobalNorm);
  module.def("set_trainable", [](const Handle& variable, bool trainable) {
    Check(BT_VariableSetTrainable(variable.tensor.get(), trainable ? 1 : 0));
  });
  module.def("is_frozen",
             [](const Handle& variable) { return BT_TensorIsFrozen(variable.tensor.get()) != 0; });
}

}  // namespace backtape::internal
