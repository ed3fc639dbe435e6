#include "c/kernels/gpu/gpu_backend.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "c/core/status_macros.h"
#include "c/kernels/device/kernel_set.h"
#include "c/kernels/device/view_kernels.h"

namespace backtape::internal {
namespace {

// A range of one of a product's four sizes.
struct Range {
  int64_t begin;
  int size;
};

template <typename Visit>
absl::Status ForEachRange(int64_t size, int64_t step, Visit visit) {
  for (int64_t begin = 0; begin < size; begin += step) {
    BACKTAPE_RETURN_IF_ERROR(visit(Range{begin, static_cast<int>(std::min(step, size - begin))}));
  }
  return absl::OkStatus();
}

// Part of a stored matrix, as cuBLAS takes it.
struct Block {
  const void* data;
  int leading_dimension;
};

// The `rows` and `columns` of op(matrix).
Block BlockOf(const BatchedGemm::Factor& matrix, DType dtype, Range batch, Range rows,
              Range columns) {
  if (matrix.op != MatrixOp::kNone) std::swap(rows, columns);
  const int64_t offset =
      batch.begin * matrix.batch_stride + rows.begin * matrix.row_stride + columns.begin;
  // With one row the stride has no effect, and need not fit.
  return {static_cast<const std::byte*>(matrix.data) + offset * DTypeSize(dtype),
          rows.size == 1 ? columns.size : static_cast<int>(matrix.row_stride)};
}

// A row-major matrix is its transpose in column-major order, so cuBLAS gets C' = op(B)' op(A)'.
CublasGemm ToCublas(const BatchedGemm& gemm, Range batch, Range m, Range n, Range k) {
  const Block a = BlockOf(gemm.a, gemm.dtype, batch, m, k);
  const Block b = BlockOf(gemm.b, gemm.dtype, batch, k, n);
  const Block c =
      BlockOf({gemm.c.data, gemm.c.row_stride, gemm.c.batch_stride}, gemm.dtype, batch, m, n);
  return {.transa = gemm.b.op,
          .transb = gemm.a.op,
          .m = n.size,
          .n = m.size,
          .k = k.size,
          .alpha = 1,
          .a = b.data,
          .lda = b.leading_dimension,
          .stride_a = gemm.b.batch_stride,
          .b = a.data,
          .ldb = a.leading_dimension,
          .stride_b = gemm.a.batch_stride,
          .beta = gemm.accumulate || k.begin > 0 ? 1.0 : 0.0,
          .c = const_cast<void*>(c.data),
          .ldc = c.leading_dimension,
          .stride_c = gemm.c.batch_stride,
          .batch_count = batch.size,
          .dtype = gemm.dtype};
}

}  // namespace

absl::Status RunGemm(GpuRuntime& runtime, const BatchedGemm& gemm, bool allow_tf32, int64_t limit) {
  // A matrix whose rows are too far apart goes one stored row at a time.
  int64_t m_step = gemm.c.row_stride > limit ? 1 : limit;
  int64_t n_step = limit;
  int64_t k_step = limit;
  if (gemm.a.row_stride > limit) (gemm.a.op == MatrixOp::kNone ? m_step : k_step) = 1;
  if (gemm.b.row_stride > limit) (gemm.b.op == MatrixOp::kNone ? k_step : n_step) = 1;
  return ForEachRange(gemm.batch, limit, [&](Range batch) {
    return ForEachRange(gemm.m, m_step, [&](Range m) {
      return ForEachRange(gemm.n, n_step, [&](Range n) {
        return ForEachRange(gemm.k, k_step, [&](Range k) {
          CublasGemm call = ToCublas(gemm, batch, m, n, k);
          call.allow_tf32 = allow_tf32;
          return runtime.Gemm(call);
        });
      });
    });
  });
}

absl::StatusOr<std::unique_ptr<GpuBackend>> GpuBackend::Create(
    const OpRegistry& ops, const GpuDevice& device, const std::atomic<GpuOptions>& options) {
  std::unique_ptr<GpuBackend> backend(new GpuBackend(device, options));
  KernelSet views(ops, backend->kernels());
  AddViewKernels(ops.List(), views);
  BACKTAPE_RETURN_IF_ERROR(views.status());
  PortableKernelSet kernels(ops, *backend);
  device.runtime().AddKernels(kernels);
  BACKTAPE_RETURN_IF_ERROR(kernels.status());
  return backend;
}

absl::Status GpuBackend::Gemm(const BatchedGemm& gemm) {
  return RunGemm(*gpu(), gemm, options_.load().allow_tf32 && !ExactFloat32Scope::IsActive());
}

}  // namespace backtape::internal
