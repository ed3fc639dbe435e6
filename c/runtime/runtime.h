// Everything that ops need in order to run: their definitions, kernels and gradients, the threads,
// and a random stream. Most programs use only the default runtime, through the functions at the
// end.

#ifndef BACKTAPE_C_RUNTIME_RUNTIME_H_
#define BACKTAPE_C_RUNTIME_RUNTIME_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/eager/kernel_registry.h"
#include "c/eager/op_registry.h"
#include "c/kernels/cpu/instruction_set.h"
#include "c/kernels/gpu/gpu_options.h"
#include "c/runtime/random.h"
#include "c/tensor/current_context.h"

namespace backtape {

namespace internal {
class GpuBackends;
}  // namespace internal

struct RuntimeOptions {
  // 0 stands for as many as the process may use, given its affinity and its control group's quota.
  int num_threads = 0;
  InstructionSet instruction_set = InstructionSet::kBest;
  uint64_t seed = 0;
};

// Thread-safe. Tensors and variables belong to no runtime, and may outlive the one that made them.
// To run functions on `Tensor` in a runtime of your own, give its context to a `ContextScope`.
// That moves only the ops: pass its `gradients()` to tapes, and its `generator()` to what draws.
class Runtime {
 public:
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(const RuntimeOptions& options = {});

  // Made on first use with the default options, and never destroyed. If that fails, its ops and
  // its setters return the reason.
  static Runtime& Default();

  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // Runs each op at once.
  AbstractContext* context() const { return context_.get(); }

  const OpRegistry& ops() const { return ops_; }
  GradientRegistry& gradients() { return gradients_; }
  const Generator& generator() const { return generator_; }

  // Adds an op of your own, which must outlive the runtime. Its gradient goes in `gradients()`.
  // On a GPU's tensors it runs through the host, and so waits for the GPU.
  absl::Status RegisterOp(const OpDef& op, Kernel cpu_kernel, KernelOptions options = {});

  // Gives an op, of the library's or your own, a CPU kernel for the calls that `accepts`. The other
  // calls go to the kernels that the op has already, newest first.
  absl::Status AddKernel(absl::string_view op_name, KernelFilter accepts, Kernel cpu_kernel,
                         KernelOptions options = {});

  // Results are bit-identical for any number of threads, but not across instruction sets.
  absl::Status SetNumThreads(int num_threads);
  int num_threads() const;
  absl::Status SetInstructionSet(InstructionSet instruction_set);
  InstructionSet instruction_set() const;

  void SetGpuOptions(GpuOptions options);
  GpuOptions gpu_options() const;

 private:
  explicit Runtime(uint64_t seed);

  OpRegistry ops_;
  GradientRegistry gradients_;
  std::unique_ptr<internal::Backend> cpu_;
  std::unique_ptr<internal::GpuBackends> gpus_;
  std::unique_ptr<AbstractContext> context_;
  Generator generator_;
};

// These use the default runtime. Its seed is 0 until it is set; random.h says what becomes of
// its stream in other processes.
absl::Status SetNumThreads(int num_threads);
absl::Status SetSeed(uint64_t seed);
Tensor RandomUniform(const Shape& shape, DType dtype = DType::kFloat32);
Tensor RandomNormal(const Shape& shape, DType dtype = DType::kFloat32);
Tensor Dropout(Operand x, double rate);

}  // namespace backtape

#endif  // BACKTAPE_C_RUNTIME_RUNTIME_H_
