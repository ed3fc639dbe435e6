// Files. Paths are bytes, and neither they nor names hold a zero byte.

#include "python/native/files.h"

#include <cstdint>
#include <utility>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

const char* Text(nb::handle string) {
  const char* const text = PyUnicode_AsUTF8(string.ptr());
  if (text == nullptr) throw nb::python_error();
  return text;
}

}  // namespace

MapPtr ToMap(const nb::dict& tensors, const nb::dict& metadata) {
  MapPtr map;
  Check(BT_NewTensorMap(Out(map)));
  for (const auto [name, tensor] : tensors) {
    Check(BT_TensorMapSet(map.get(), Text(name), TryUnwrap(tensor)));
  }
  for (const auto [key, value] : metadata) {
    Check(BT_TensorMapSetMetadata(map.get(), Text(key), Text(value)));
  }
  return map;
}

nb::dict MetadataOf(const MapPtr& map) {
  nb::dict metadata;
  for (int64_t i = 0; i < BT_TensorMapMetadataSize(map.get()); ++i) {
    const char* const key = BT_TensorMapMetadataKey(map.get(), i);
    metadata[key] = BT_TensorMapGetMetadata(map.get(), key);
  }
  return metadata;
}

namespace {

nb::dict TensorsOf(const MapPtr& map) {
  nb::dict tensors;
  for (int64_t i = 0; i < BT_TensorMapSize(map.get()); ++i) {
    const char* const name = BT_TensorMapName(map.get(), i);
    tensors[name] = WrapBorrowed(BT_TensorMapGet(map.get(), name));
  }
  return tensors;
}

nb::object Unpack(const MapPtr& map) { return nb::make_tuple(TensorsOf(map), MetadataOf(map)); }

// Calls a function of the C API whose first parameter is the context.
template <typename Function, typename... Arguments>
void Run(Function function, Arguments&&... arguments) {
  BT_Context* const context = CurrentContext();
  CheckWithoutGil([&] { return function(context, arguments...); });
}

uint32_t LoadFlags(bool allow_missing, bool allow_extra) {
  return (allow_missing ? BT_LOAD_ALLOW_MISSING : 0) | (allow_extra ? BT_LOAD_ALLOW_EXTRA : 0);
}

void BindFormats(nb::module_& module) {
  module.def("load_safetensors", [](const nb::bytes& path) {
    MapPtr map;
    Run(BT_LoadSafetensors, path.c_str(), Out(map));
    return Unpack(map);
  });
  module.def("parse_safetensors", [](nb::handle buffer) {
    const BufferView view(buffer);
    MapPtr map;
    Run(BT_ParseSafetensors, view.data(), view.size(), Out(map));
    return Unpack(map);
  });
  module.def("save_safetensors",
             [](const nb::bytes& path, const nb::dict& tensors, const nb::dict& metadata) {
               const MapPtr map = ToMap(tensors, metadata);
               const char* const file = path.c_str();
               CheckWithoutGil([&] { return BT_SaveSafetensors(file, map.get()); });
             });
  module.def("load_npy", [](const nb::bytes& path) {
    TensorPtr tensor;
    Run(BT_LoadNpy, path.c_str(), Out(tensor));
    return Wrap(std::move(tensor));
  });
  module.def("parse_npy", [](nb::handle buffer) {
    const BufferView view(buffer);
    TensorPtr tensor;
    Run(BT_ParseNpy, view.data(), view.size(), Out(tensor));
    return Wrap(std::move(tensor));
  });
  module.def("save_npy", [](const nb::bytes& path, const Handle& handle) {
    const char* const file = path.c_str();
    CheckWithoutGil([&] { return BT_SaveNpy(file, handle.tensor.get()); });
  });
  module.def("load_npz", [](const nb::bytes& path) {
    MapPtr map;
    Run(BT_LoadNpz, path.c_str(), Out(map));
    return TensorsOf(map);
  });
  module.def("parse_npz", [](nb::handle buffer) {
    const BufferView view(buffer);
    MapPtr map;
    Run(BT_ParseNpz, view.data(), view.size(), Out(map));
    return TensorsOf(map);
  });
  module.def("save_npz", [](const nb::bytes& path, const nb::dict& tensors) {
    const MapPtr map = ToMap(tensors);
    const char* const file = path.c_str();
    CheckWithoutGil([&] { return BT_SaveNpz(file, map.get()); });
  });
}

}  // namespace

void BindFiles(nb::module_& module) {
  BindFormats(module);
  module.def("assign_weights", [](const nb::dict& model, const nb::dict& values, bool allow_missing,
                                  bool allow_extra) {
    const MapPtr map = ToMap(model);
    Run(BT_AssignMatchingWeights, map.get(), ToMap(values).get(),
        LoadFlags(allow_missing, allow_extra), map.get());
    return MetadataOf(map);
  });
  module.def("load_weights", [](const nb::bytes& path, const nb::dict& model, bool allow_missing,
                                bool allow_extra) {
    const MapPtr map = ToMap(model);
    Run(BT_LoadMatchingWeights, path.c_str(), map.get(), LoadFlags(allow_missing, allow_extra),
        map.get());
    return MetadataOf(map);
  });
  module.def("save_checkpoint", [](const nb::bytes& path, const nb::dict& model,
                                   const nb::dict& optimizer, const nb::dict& metadata) {
    const MapPtr map = ToMap(model, metadata);
    Run(BT_SaveCheckpoint, path.c_str(), map.get(), ToMap(optimizer).get(), map.get());
  });
  module.def("load_checkpoint",
             [](const nb::bytes& path, const nb::dict& model, const nb::dict& optimizer) {
               const MapPtr map = ToMap(model);
               Run(BT_LoadCheckpoint, path.c_str(), map.get(), ToMap(optimizer).get(), map.get());
               return MetadataOf(map);
             });
}

}  // namespace backtape::internal
