// Forward mode, and blocks with a gradient of their own.

#include <cstdint>
#include <utility>
#include <vector>

#include "python/native/bindings.h"
#include "python/native/callbacks.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

class Accumulator {
 public:
  Accumulator(const nb::tuple& primal_objects, const nb::tuple& tangent_objects) {
    const std::vector<BT_Tensor*> primals = UnwrapAll(primal_objects);
    const std::vector<BT_Tensor*> tangents = UnwrapAll(tangent_objects);
    if (primals.size() != tangents.size()) throw nb::value_error("each primal needs one tangent");
    Check(BT_NewAccumulator(RootContext(), primals.data(), tangents.data(), std::ssize(primals),
                            Out(accumulator_)));
    BT_AccumulatorStop(accumulator_.get());
  }

  void Enter() {
    if (entered_) throw nb::value_error("ForwardAccumulator: it is already recording");
    EnterContext(BT_AccumulatorContext(accumulator_.get()));
    BT_AccumulatorResume(accumulator_.get());
    entered_ = true;
  }

  void Leave() {
    LeaveContext(BT_AccumulatorContext(accumulator_.get()));
    BT_AccumulatorStop(accumulator_.get());
    entered_ = false;
  }

  nb::object Jvp(const Handle& target) {
    TensorPtr tangent;
    Check(BT_AccumulatorJvp(accumulator_.get(), target.tensor.get(), 0, Out(tangent)));
    return Wrap(std::move(tangent));
  }

 private:
  Owned<BT_Accumulator, BT_ReleaseAccumulator> accumulator_;
  bool entered_ = false;
};

class Block {
 public:
  Block(bool recomputed, const nb::tuple& input_objects) {
    const std::vector<BT_Tensor*> inputs = UnwrapAll(input_objects);
    Check(BT_NewBlock(RootContext(), recomputed ? BT_BLOCK_RECOMPUTED : BT_BLOCK_CUSTOM_GRADIENT,
                      inputs.data(), std::ssize(inputs), Out(block_)));
  }

  void Enter() { EnterContext(BT_BlockContext(block_.get())); }
  void Leave() { LeaveContext(BT_BlockContext(block_.get())); }

  nb::list Variables() const {
    nb::list variables;
    for (int64_t i = 0; i < BT_BlockNumVariables(block_.get()); ++i) {
      variables.append(WrapBorrowed(BT_BlockVariable(block_.get(), i)));
    }
    return variables;
  }

  bool HasReadOnHost() const { return BT_BlockHasReadOnHost(block_.get()) != 0; }

  void TrustHostNumbers() { BT_BlockTrustHostNumbers(block_.get()); }

  nb::list Finish(const nb::tuple& value_objects, nb::handle function) {
    const std::vector<BT_Tensor*> values = UnwrapAll(value_objects);
    Results outputs(values.size());
    PyObject* const owned = function.inc_ref().ptr();
    CheckWithoutGil([&] {
      return BT_BlockFinish(block_.get(), values.data(), std::ssize(values), RunFunction, owned,
                            ReleaseObject, outputs.data());
    });
    return outputs.ToList();
  }

 private:
  Owned<BT_Block, BT_ReleaseBlock> block_;
};

}  // namespace

void BindTransforms(nb::module_& module) {
  nb::class_<Accumulator>(module, "Accumulator")
      .def(nb::init<const nb::tuple&, const nb::tuple&>())
      .def("enter", &Accumulator::Enter)
      .def("leave", &Accumulator::Leave)
      .def("jvp", &Accumulator::Jvp);
  nb::class_<Block>(module, "Block")
      .def(nb::init<bool, const nb::tuple&>())
      .def("enter", &Block::Enter)
      .def("leave", &Block::Leave)
      .def("variables", &Block::Variables)
      .def("has_read_on_host", &Block::HasReadOnHost)
      .def("trust_host_numbers", &Block::TrustHostNumbers)
      .def("finish", &Block::Finish, nb::arg(), nb::arg().none());
  module.def("address_of",
             [](const Handle& handle) { return reinterpret_cast<uintptr_t>(handle.tensor.get()); });
}

}  // namespace backtape::internal
