// Kernels: the code that computes an op on one kind of device.
//
//   absl::Status CubeKernel(const KernelCall& call) {
//     const float* x = call.input_data<float>(0);
//     float* y = call.output_data<float>(0);
//     for (int64_t i = 0; i < call.input(0).num_elements(); ++i) y[i] = x[i] * x[i] * x[i];
//     return absl::OkStatus();
//   }

#ifndef BACKTAPE_C_EAGER_KERNEL_REGISTRY_H_
#define BACKTAPE_C_EAGER_KERNEL_REGISTRY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/device.h"
#include "c/eager/abstract_context.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/op_def.h"
#include "c/eager/op_map.h"

namespace backtape {

namespace internal {
class Backend;
}  // namespace internal

// What a kernel sees: a call that the shape rule has accepted, with outputs that are allocated but
// not initialised. Any tensor may be empty. T is the tensor's element type, or void.
class KernelCall {
 public:
  KernelCall(internal::Backend& backend, HandleSpan inputs, Attributes attributes,
             HandleSpan outputs)
      : backend_(backend), inputs_(inputs), attributes_(attributes), outputs_(outputs) {}

  size_t num_inputs() const { return inputs_.size(); }
  size_t num_outputs() const { return outputs_.size(); }
  const AbstractTensorHandle& input(size_t i) const { return *inputs_[i]; }
  const AbstractTensorHandle& output(size_t i) const { return *outputs_[i]; }
  const Attribute& attribute(size_t i) const { return attributes_[i]; }
  Attributes attributes() const { return attributes_; }

  template <typename T>
  const T* input_data(size_t i) const {
    return static_cast<const T*>(dense_input(i).data());
  }
  template <typename T>
  T* output_data(size_t i) const {
    return static_cast<T*>(static_cast<internal::DenseTensor*>(outputs_[i])->data());
  }
  // For an input of kind kUpdatedVariable, which nothing else can see while the kernel runs.
  template <typename T>
  T* variable_data(size_t i) const {
    return static_cast<T*>(dense_input(i).data());
  }

  // For the library's own kernels.
  internal::Backend& backend() const { return backend_; }
  internal::DenseTensor& dense_input(size_t i) const {
    return *static_cast<internal::DenseTensor*>(inputs_[i]);
  }

 private:
  internal::Backend& backend_;
  HandleSpan inputs_;
  Attributes attributes_;
  HandleSpan outputs_;
};

// Writes every output, or returns an error, to which the context adds the op's name. It may be
// called from several threads at once.
using Kernel = std::function<absl::Status(const KernelCall&)>;

// Whether a kernel takes a call that the shape rule has accepted. A call that it declines goes to
// the kernel that the op had before. The answer must follow from the arguments alone, since a trace
// asks only once. It may be called from several threads at once.
using KernelFilter =
    std::function<bool(absl::Span<const TensorSpec> inputs, Attributes attributes)>;

struct KernelOptions {
  // The kernel is right even when its first output is the very memory of one of these inputs. That
  // happens when the input is donated and has the output's dtype and number of elements.
  InputMask may_overwrite = 0;
  // Output i shares the memory of input i, and the kernel writes nothing.
  bool outputs_are_views = false;
};

namespace internal {

// One kind of device's kernels, by op. Thread-safe. Entries last as long as the registry.
class KernelRegistry {
 public:
  // A user's kernel may keep the handles that it is given, and the library's never do.
  enum class Author : uint8_t { kUser, kLibrary };

  struct Entry {
    // Null in an entry with a filter, so that `FindOnly` needs no test for one.
    const OpDef* op;
    Kernel kernel;
    KernelOptions options;
    Author author = Author::kLibrary;
    // Both are null unless the kernel may decline a call, which `next` then takes or passes on.
    KernelFilter accepts;
    const Entry* next = nullptr;
  };

  // Gives `op` a kernel for all calls. AlreadyExists if an op of this name has a kernel.
  absl::Status Register(const OpDef& op, Kernel kernel, KernelOptions options, Author author);

  // Puts a kernel for some calls before those that `op` has. NotFound if it has none.
  absl::Status Prepend(const OpDef& op, KernelFilter accepts, Kernel kernel, KernelOptions options,
                       Author author);

  // The kernel that takes the calls which all others decline. Null if `op` has no kernel.
  const Entry* Find(const OpDef& op) const;

  // The kernel of `op` if it has exactly one, as most ops do. Otherwise null.
  const Entry* FindOnly(const OpDef& op) const {
    const Entry* entry = kernels_.Find(op.index());
    return entry != nullptr && entry->op == &op ? entry : nullptr;
  }

  // The first kernel that takes this call. Null if `op` has no kernel.
  const Entry* Choose(const OpDef& op, absl::Span<const TensorSpec> inputs,
                      Attributes attributes) const;

  // Changes whenever `Choose` may come to give another kernel for a call that it has answered.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

 private:
  OpMap<Entry> kernels_;
  std::atomic<uint64_t> version_{0};
};

// A device with its kernels. A subclass adds what those need, such as threads or a stream.
class Backend {
 public:
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  const Device& device() const { return device_; }
  KernelRegistry& kernels() { return kernels_; }

  // The positions in which the kernel of `op` takes a host scalar as it is.
  InputMask HostScalars(const OpDef& op) const {
    const InputMask* positions = host_scalars_.Find(op.index());
    return positions != nullptr ? *positions : 0;
  }
  void SetHostScalars(const OpDef& op, InputMask positions) {
    if (positions != 0) host_scalars_.Replace(op.index(), positions);
  }

 protected:
  explicit Backend(const Device& device) : device_(device) {}

 private:
  const Device& device_;
  KernelRegistry kernels_;
  OpMap<InputMask> host_scalars_;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_KERNEL_REGISTRY_H_
