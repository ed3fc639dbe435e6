#include "c/kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/cpu_count.h"
#include "c/core/device.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/device/kernel_set.h"
#include "c/kernels/device/view_kernels.h"
#include "c/kernels/portable/families.h"

namespace backtape::internal {
namespace {

constexpr int kMaxThreads = 4096;
constexpr int64_t kMinSharedBatch = 8;
constexpr double kMultipliesPerChunk = 1 << 19;

}  // namespace

CpuBackend::CpuBackend() : PortableBackend(CpuDevice()) {}

absl::StatusOr<std::unique_ptr<CpuBackend>> CpuBackend::Create(const OpRegistry& ops) {
  std::unique_ptr<CpuBackend> backend(new CpuBackend);
  BACKTAPE_RETURN_IF_ERROR(backend->SetNumThreads(0));
  BACKTAPE_RETURN_IF_ERROR(backend->SetInstructionSet(InstructionSet::kBest));

  KernelSet kernels(ops, backend->kernels());
#define BACKTAPE_FAMILY(name, folders) \
  if constexpr (((folders) & kCpu) != 0) Add##name##CpuKernels(kernels);
#include "c/ops/families.def"
  AddViewKernels(ops.List(), kernels);
  BACKTAPE_RETURN_IF_ERROR(kernels.status());
  PortableKernelSet portable_kernels(ops, *backend);
  host_build::AddSharedKernels(portable_kernels);
  BACKTAPE_RETURN_IF_ERROR(portable_kernels.status());
  return backend;
}

absl::Status CpuBackend::Launch(const KernelLaunch& launch) {
  const auto kernel = reinterpret_cast<HostKernel>(const_cast<void*>(launch.function));
  pool().ForChunks(launch.blocks, launch.grain,
                   [&](int64_t begin, int64_t end) { kernel(launch.argument, begin, end); });
  return absl::OkStatus();
}

absl::Status CpuBackend::Gemm(const BatchedGemm& gemm) {
  const SimdKernels& kernels = simd();
  ThreadPool& threads = pool();
  // Threads take whole products where there are many, and otherwise share each one.
  const double work = static_cast<double>(gemm.m * gemm.n) * static_cast<double>(gemm.k);
  const int64_t chunk = gemm.batch < kMinSharedBatch
                            ? gemm.batch
                            : static_cast<int64_t>(std::max(1.0, kMultipliesPerChunk / work));
  Dispatch(InexactTypes{}, gemm.dtype, [&]<typename T>() {
    threads.ForChunks(gemm.batch, chunk, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        internal::Gemm<T>(kernels, threads,
                          {.m = gemm.m,
                           .n = gemm.n,
                           .k = gemm.k,
                           .a = static_cast<const T*>(gemm.a.data) + i * gemm.a.batch_stride,
                           .lda = gemm.a.row_stride,
                           .transpose_a = gemm.a.op != MatrixOp::kNone,
                           .b = static_cast<const T*>(gemm.b.data) + i * gemm.b.batch_stride,
                           .ldb = gemm.b.row_stride,
                           .transpose_b = gemm.b.op != MatrixOp::kNone,
                           .c = static_cast<T*>(gemm.c.data) + i * gemm.c.batch_stride,
                           .ldc = gemm.c.row_stride,
                           .accumulate = gemm.accumulate,
                           .conjugate_a = gemm.a.op == MatrixOp::kAdjoint,
                           .conjugate_b = gemm.b.op == MatrixOp::kAdjoint});
      }
    });
  });
  return absl::OkStatus();
}

absl::Status CpuBackend::SetNumThreads(int num_threads) {
  if (num_threads < 0 || num_threads > kMaxThreads) {
    return InvalidArgument("`num_threads` is ", num_threads, ", but must be from 1 to ",
                           kMaxThreads, ", or 0 for every usable CPU");
  }
  if (num_threads == 0) num_threads = std::min(UsableCpuCount(), kMaxThreads);
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<ThreadPool>& pool = pools_[num_threads];
  if (pool == nullptr) pool = std::make_unique<ThreadPool>(num_threads);
  ThreadPool* const former = pool_.exchange(pool.get(), std::memory_order_acq_rel);
  if (former != nullptr && former != pool.get()) former->Rest();
  return absl::OkStatus();
}

absl::Status CpuBackend::SetInstructionSet(InstructionSet instruction_set) {
  const SimdKernels* simd = SimdKernelsFor(instruction_set);
  if (simd == nullptr) {
    const auto append_name = [](std::string* names, InstructionSet available) {
      absl::StrAppend(names, InstructionSetName(available));
    };
    return InvalidArgument("the instruction set ", InstructionSetName(instruction_set),
                           " is not available; this build on this CPU has ",
                           absl::StrJoin(AvailableInstructionSets(), ", ", append_name));
  }
  simd_.store(simd, std::memory_order_release);
  return absl::OkStatus();
}

InstructionSet CpuBackend::instruction_set() const {
  const SimdKernels* current = &simd();
  for (InstructionSet wide : {InstructionSet::kAvx512, InstructionSet::kAvx2}) {
    if (SimdKernelsFor(wide) == current) return wide;
  }
  return InstructionSet::kBaseline;
}

}  // namespace backtape::internal
