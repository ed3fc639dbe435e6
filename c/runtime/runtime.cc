#include "c/runtime/runtime.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/eager/eager_context.h"
#include "c/eager/owned_handles.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/ops/attention_ops.h"
#include "c/ops/random_ops.h"
#include "c/ops/standard_ops.h"
#include "c/runtime/gpus.h"
#include "c/runtime/standard_row_rules.h"

namespace backtape {
namespace {

constexpr auto kUser = internal::KernelRegistry::Author::kUser;

internal::CpuBackend& AsCpu(internal::Backend& backend) {
  return static_cast<internal::CpuBackend&>(backend);
}

// Refuses what a binding could not pass on, or what no call could satisfy.
absl::Status CheckDefaultsAndChoices(const OpSchema& schema) {
  const auto refuse = [&](const std::string& argument, const char* reason) {
    return internal::InvalidArgument(schema.name, ": `", argument, "` ", reason);
  };
  for (const InputDef& input : schema.inputs) {
    if (!input.default_value) continue;
    const AttributeKind kind = input.default_value->kind();
    if (kind != AttributeKind::kBool && kind != AttributeKind::kInt &&
        kind != AttributeKind::kFloat) {
      return refuse(input.name, "has a default that is no bool, integer or float");
    }
  }
  for (const AttributeDef& attribute : schema.attributes) {
    if (attribute.choices.empty()) continue;
    if (attribute.kind != AttributeKind::kString)
      return refuse(attribute.name, "has choices, but is no string");
    if (attribute.default_value &&
        std::ranges::count(attribute.choices, attribute.default_value->AsString()) == 0) {
      return refuse(attribute.name, "has a default that is not among its choices");
    }
  }
  return absl::OkStatus();
}

// The context of a default runtime that could not be made, which has no CPU backend either.
class FailedContext final : public AbstractContext {
 public:
  explicit FailedContext(absl::Status error) : error_(std::move(error)) {}

  absl::Status Execute(const OpDef& op, const OpInputs& /*inputs*/, Attributes /*attributes*/,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    internal::SetAllNull(outputs);
    return internal::CatchOutOfMemory([&] { return internal::WithPrefix(op.name(), error_); });
  }

  absl::StatusOr<const Device*> device() const override { return error_; }

 private:
  const absl::Status error_;
};

}  // namespace

Runtime::Runtime(uint64_t seed) : generator_(internal::MakeProcessGenerator(seed)) {}

Runtime::~Runtime() = default;

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(const RuntimeOptions& options) {
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Runtime>> {
    // The first runtime initialises the static variables that hold the ops.
    const internal::ForkDelay delay;
    std::unique_ptr<Runtime> runtime(new Runtime(options.seed));
    BACKTAPE_RETURN_IF_ERROR(runtime->generator_.state().status());
    BACKTAPE_RETURN_IF_ERROR(internal::RegisterStandardOps(runtime->ops_));
    BACKTAPE_RETURN_IF_ERROR(RegisterStandardGradients(&runtime->gradients_));
    BACKTAPE_ASSIGN_OR_RETURN(runtime->cpu_, internal::CpuBackend::Create(runtime->ops_));
    BACKTAPE_RETURN_IF_ERROR(runtime->SetNumThreads(options.num_threads));
    BACKTAPE_RETURN_IF_ERROR(runtime->SetInstructionSet(options.instruction_set));
    runtime->gpus_ = std::make_unique<internal::GpuBackends>(runtime->ops_);
    runtime->context_ = std::make_unique<internal::EagerContext>(
        *runtime->cpu_, *runtime->gpus_, internal::MakeRowSparseRules(runtime->ops_));
    return runtime;
  });
}

Runtime& Runtime::Default() {
  static constinit std::atomic<Runtime*> made = nullptr;
  if (Runtime* const runtime = made.load(std::memory_order_acquire)) [[likely]] {
    return *runtime;
  }
  // A child that was forked halfway through the initialiser would wait for its end for ever.
  const internal::ForkDelay delay;
  static Runtime* const runtime = [] {
    absl::StatusOr<std::unique_ptr<Runtime>> created =
        Create({.seed = internal::ProcessStream::DefaultSeed()});
    if (created.ok()) return created->release();
    // Throwing has the next call try again. Any other error would only repeat.
    if (absl::IsResourceExhausted(created.status())) throw std::bad_alloc();
    std::unique_ptr<Runtime> failed(new Runtime(/*seed=*/0));
    failed->gpus_ = std::make_unique<internal::GpuBackends>(failed->ops_);
    failed->context_ = std::make_unique<FailedContext>(
        internal::WithPrefix("the default runtime could not be made", created.status()));
    return failed.release();
  }();
  made.store(runtime, std::memory_order_release);
  return *runtime;
}

absl::Status Runtime::RegisterOp(const OpDef& op, Kernel cpu_kernel, KernelOptions options) {
  if (cpu_ == nullptr) return context_->device().status();
  return internal::CatchOutOfMemory([&] {
    if (op.name().empty()) return internal::InvalidArgument("an op needs a name");
    BACKTAPE_RETURN_IF_ERROR(CheckDefaultsAndChoices(op.schema()));
    // The kernel goes first: an op that can be looked up must be ready to run.
    BACKTAPE_RETURN_IF_ERROR(cpu_->kernels().Register(op, std::move(cpu_kernel), options, kUser));
    return ops_.Register(op);
  });
}

absl::Status Runtime::AddKernel(absl::string_view op_name, KernelFilter accepts, Kernel cpu_kernel,
                                KernelOptions options) {
  if (cpu_ == nullptr) return context_->device().status();
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const OpDef* op, ops_.Lookup(op_name));
    return cpu_->kernels().Prepend(*op, std::move(accepts), std::move(cpu_kernel), options, kUser);
  });
}

absl::Status Runtime::SetNumThreads(int num_threads) {
  if (cpu_ == nullptr) return context_->device().status();
  return internal::CatchOutOfMemory([&] { return AsCpu(*cpu_).SetNumThreads(num_threads); });
}

int Runtime::num_threads() const { return cpu_ ? AsCpu(*cpu_).pool().num_threads() : 0; }

absl::Status Runtime::SetInstructionSet(InstructionSet instruction_set) {
  if (cpu_ == nullptr) return context_->device().status();
  return internal::CatchOutOfMemory(
      [&] { return AsCpu(*cpu_).SetInstructionSet(instruction_set); });
}

InstructionSet Runtime::instruction_set() const {
  return cpu_ ? AsCpu(*cpu_).instruction_set() : InstructionSet::kBest;
}

void Runtime::SetGpuOptions(GpuOptions options) { gpus_->set_options(options); }

GpuOptions Runtime::gpu_options() const { return gpus_->options(); }

AbstractContext* DefaultContext() { return Runtime::Default().context(); }

Tensor internal::NextKeyOf(const Generator* generator) {
  return CatchOutOfMemory([&] {
    const Generator& source = generator != nullptr ? *generator : Runtime::Default().generator();
    return NextRandomKey(source.state().resource());
  });
}

absl::Status SetNumThreads(int num_threads) {
  return internal::CatchOutOfMemory([&] { return Runtime::Default().SetNumThreads(num_threads); });
}

absl::Status SetSeed(uint64_t seed) {
  return internal::CatchOutOfMemory([&] { return Runtime::Default().generator().Seed(seed); });
}

Tensor RandomUniform(const Shape& shape, DType dtype) {
  return internal::CatchOutOfMemory(
      [&] { return Runtime::Default().generator().Uniform(shape, dtype); });
}

Tensor RandomNormal(const Shape& shape, DType dtype) {
  return internal::CatchOutOfMemory(
      [&] { return Runtime::Default().generator().Normal(shape, dtype); });
}

Tensor Dropout(Operand x, double rate) {
  return internal::CatchOutOfMemory(
      [&] { return Runtime::Default().generator().Dropout(std::move(x), rate); });
}

}  // namespace backtape
