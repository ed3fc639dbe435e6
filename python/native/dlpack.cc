// DLPack capsules, in both directions.

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "python/native/bindings.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

struct Versioned {
  using Managed = DLManagedTensorVersioned;
  static constexpr char kName[] = "dltensor_versioned";
  static constexpr char kUsedName[] = "used_dltensor_versioned";
  static constexpr auto kImport = BT_TensorFromDLPack;
  static constexpr auto kExport = BT_TensorToDLPack;
};

struct Legacy {
  using Managed = DLManagedTensor;
  static constexpr char kName[] = "dltensor";
  static constexpr char kUsedName[] = "used_dltensor";
  static constexpr auto kImport = BT_TensorFromLegacyDLPack;
  static constexpr auto kExport = BT_TensorToLegacyDLPack;
};

template <typename Managed>
void CallDeleter(void* data) {
  auto* const managed = static_cast<Managed*>(data);
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

template <typename Format>
nb::object Export(const Handle& handle, uint32_t flags) {
  using Managed = typename Format::Managed;
  Managed* managed = nullptr;
  CheckWithoutGil([&] { return Format::kExport(handle.tensor.get(), flags, &managed); });
  PyObject* const capsule = PyCapsule_New(managed, Format::kName, [](PyObject* self) {
    // A consumer takes the tensor over by renaming the capsule.
    if (!PyCapsule_IsValid(self, Format::kName)) return;
    CallDeleter<Managed>(PyCapsule_GetPointer(self, Format::kName));
  });
  if (capsule == nullptr) {
    CallDeleter<Managed>(managed);
    throw nb::python_error();
  }
  return nb::steal(capsule);
}

template <typename Format>
nb::object Import(nb::handle capsule, uint32_t flags) {
  using Managed = typename Format::Managed;
  auto* const source = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Format::kName));
  if constexpr (std::is_same_v<Format, Versioned>) {
    if (source->version.major != DLPACK_MAJOR_VERSION) {
      throw nb::buffer_error("from_dlpack: the capsule's major version is not supported");
    }
  }
  // The producer's deleter takes the GIL, which is not safe wherever the library may call it.
  auto proxy = std::make_unique<Managed>(*source);
  proxy->manager_ctx = source;
  proxy->deleter = [](Managed* self) {
    DestroyWithGil(CallDeleter<Managed>, std::unique_ptr<Managed>(self)->manager_ctx);
  };
  PyCapsule_SetName(capsule.ptr(), Format::kUsedName);
  TensorPtr tensor;
  CheckWithoutGil([&] { return Format::kImport(proxy.release(), flags, Out(tensor)); });
  return Wrap(std::move(tensor));
}

// `copy` is True, False or None, as in Python's array API.
uint32_t FlagsFor(nb::handle copy) {
  if (copy.is_none()) return 0;
  return nb::cast<bool>(copy) ? BT_DLPACK_COPY : BT_DLPACK_NO_COPY;
}

nb::object ToCapsule(const Handle& handle, bool versioned, nb::handle copy) {
  return (versioned ? Export<Versioned> : Export<Legacy>)(handle, FlagsFor(copy));
}

nb::object FromCapsule(nb::handle capsule, nb::handle copy) {
  const uint32_t flags = FlagsFor(copy);
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName)) return Import<Versioned>(capsule, flags);
  if (PyCapsule_IsValid(capsule.ptr(), Legacy::kName)) return Import<Legacy>(capsule, flags);
  throw nb::type_error("from_dlpack: expected an object with __dlpack__, or an unused capsule");
}

}  // namespace

void BindDLPack(nb::module_& module) {
  module.def("to_capsule", ToCapsule, nb::arg(), nb::arg(), nb::arg().none());
  module.def("from_capsule", FromCapsule, nb::arg(), nb::arg().none());
}

}  // namespace backtape::internal
