#include "python/native/distributed.h"

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "python/native/attributes.h"
#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/files.h"
#include "python/native/tensor.h"

namespace backtape::internal {

// Keeps a communicator and its helpers to one thread at a time. The GIL guards it.
class Turns {
 public:
  // Checks `call()` without the GIL. A backward pass may call collectives on its own thread.
  template <typename Call>
  void Take(Call call) {
    if (depth_ > 0 && thread_ != std::this_thread::get_id()) {
      throw std::runtime_error("another thread is using this communicator");
    }
    thread_ = std::this_thread::get_id();
    ++depth_;
    const std::unique_ptr<int, void (*)(int*)> leave(&depth_, [](int* depth) { --*depth; });
    CheckWithoutGil(call);
  }

 private:
  int depth_ = 0;
  std::thread::id thread_;
};

class NativeCommunicator {
 public:
  explicit NativeCommunicator(const nb::tuple& options) {
    AttributeStorage storage;
    const std::vector<BT_NamedAttribute> named = storage.ConvertOptions(options, "Communicator");
    BT_Context* const context = RootContext();
    turns_->Take([&] {
      return BT_NewCommunicator(context, named.data(), std::ssize(named), Out(communicator_));
    });
  }

  BT_Communicator* get() const { return communicator_.get(); }
  const std::shared_ptr<Turns>& turns() const { return turns_; }

  nb::tuple Place() const {
    return nb::make_tuple(BT_CommunicatorRank(get()), BT_CommunicatorSize(get()),
                          BT_CommunicatorLocalRank(get()), BT_CommunicatorLocalSize(get()));
  }

  nb::tuple Shard(int64_t count) const {
    int64_t begin = 0;
    int64_t size = 0;
    Check(BT_CommunicatorShard(get(), count, &begin, &size));
    return nb::make_tuple(begin, size);
  }

  void Agree(int32_t code, const nb::bytes& message) const {
    const Owned<BT_Status, BT_ReleaseStatus> error(
        code == BT_OK ? nullptr : BT_NewStatus(code, message.c_str(), nullptr, nullptr));
    turns_->Take([&] { return BT_CommunicatorAgree(get(), error.get()); });
  }

  template <typename Collective, typename... Arguments>
  nb::object Run(Collective collective, const Handle& input, Arguments... arguments) const {
    BT_Context* const context = CurrentContext();
    TensorPtr output;
    turns_->Take(
        [&] { return collective(get(), context, input.tensor.get(), arguments..., Out(output)); });
    return Wrap(std::move(output));
  }

 private:
  std::shared_ptr<Turns> turns_ = std::make_shared<Turns>();
  Owned<BT_Communicator, BT_ReleaseCommunicator> communicator_;
};

NativeDataParallel::NativeDataParallel(const NativeCommunicator& communicator,
                                       const nb::dict& model, const nb::tuple& options)
    : turns_(communicator.turns()) {
  AttributeStorage storage;
  const std::vector<BT_NamedAttribute> named = storage.ConvertOptions(options, "DataParallel");
  const MapPtr map = ToMap(model);
  turns_->Take([&] {
    return BT_NewDataParallel(communicator.get(), map.get(), named.data(), std::ssize(named),
                              Out(parallel_));
  });
}

nb::list NativeDataParallel::Backward(BT_Tape* tape, const BT_Tensor* loss, int64_t examples,
                                      bool accumulate) {
  BT_Context* const context = CurrentContext();
  const int64_t count = accumulate ? 0 : BT_DataParallelNumVariables(parallel_.get());
  Results gradients(count);
  turns_->Take([&] {
    return accumulate ? BT_DataParallelAccumulate(parallel_.get(), tape, context, loss, examples)
                      : BT_DataParallelGradient(parallel_.get(), tape, context, loss, examples,
                                                gradients.data(), count);
  });
  return gradients.ToList();
}

void NativeDataParallel::Save(const nb::bytes& path, const nb::dict& optimizer,
                              const nb::dict& metadata) {
  const MapPtr state = ToMap(optimizer, metadata);
  const char* const file = path.c_str();
  turns_->Take([&] {
    return BT_DataParallelSaveCheckpoint(parallel_.get(), file, state.get(), state.get());
  });
}

nb::dict NativeDataParallel::Load(const nb::bytes& path, const nb::dict& optimizer) {
  const MapPtr state = ToMap(optimizer);
  const char* const file = path.c_str();
  turns_->Take([&] {
    return BT_DataParallelLoadCheckpoint(parallel_.get(), file, state.get(), state.get());
  });
  return MetadataOf(state);
}

void BindDistributed(nb::module_& module) {
  using World = NativeCommunicator;
  nb::class_<World>(module, "Communicator")
      .def(nb::init<const nb::tuple&>())
      .def("place", &World::Place)
      .def("shard", &World::Shard)
      .def("agree", &World::Agree)
      .def("all_reduce",
           [](const World& world, const Handle& input, bool mean) {
             return world.Run(BT_AllReduce, input, mean ? BT_REDUCE_MEAN : BT_REDUCE_SUM);
           })
      .def("broadcast", [](const World& world, const Handle& input,
                           int64_t root) { return world.Run(BT_Broadcast, input, root); })
      .def("all_gather",
           [](const World& world, const Handle& input) { return world.Run(BT_AllGather, input); });
  nb::class_<NativeDataParallel>(module, "DataParallel")
      .def(nb::init<const World&, const nb::dict&, const nb::tuple&>())
      .def("save", &NativeDataParallel::Save)
      .def("load", &NativeDataParallel::Load);
}

}  // namespace backtape::internal
