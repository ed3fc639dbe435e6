// Softmax, LogSoftmax, their gradients' ops and the losses. Threads share out whole rows.

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/check_indices.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"

namespace backtape::internal {
namespace {

constexpr int64_t kSoftmaxChunk = int64_t{1} << 14;

// Calls `body(loops, first_row, rows, classes)` for chunks of the first input, unless it is empty.
template <typename T, typename Body>
void ForChunksOfRows(const KernelCall& call, Body body) {
  const AbstractTensorHandle& logits = call.input(0);
  if (logits.num_elements() == 0) return;
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto& loops = std::get<SoftmaxLoopsOf<T>>(backend.simd().softmax);
  const int64_t classes = logits.shape().back();
  backend.pool().ForChunks(
      logits.num_elements() / classes, std::max<int64_t>(1, kSoftmaxChunk / classes),
      [&](int64_t begin, int64_t end) { body(loops, begin, end - begin, classes); });
}

template <bool kLogarithm>
absl::Status SoftmaxKernel(const KernelCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ForChunksOfRows<T>(call, [&](const auto& loops, int64_t first, int64_t rows, int64_t classes) {
      const auto loop = kLogarithm ? loops.log_softmax : loops.softmax;
      loop(call.input_data<T>(0) + first * classes, rows, classes,
           call.output_data<T>(0) + first * classes);
    });
  });
  return absl::OkStatus();
}

template <bool kCenters>
absl::Status RowDifferenceKernel(const KernelCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ForChunksOfRows<T>(call, [&](const auto& loops, int64_t first, int64_t rows, int64_t classes) {
      const auto loop = kCenters ? loops.center : loops.balance;
      const int64_t offset = first * classes;
      loop(call.input_data<T>(0) + offset, call.input_data<T>(1) + offset, rows, classes,
           call.output_data<T>(0) + offset);
    });
  });
  return absl::OkStatus();
}

absl::Status CrossEntropyKernel(const KernelCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    T* loss = call.output_data<T>(0);
    if (call.input(0).shape().back() == 0) std::fill_n(loss, call.output(0).num_elements(), T{0});
    ForChunksOfRows<T>(call, [&](const auto& loops, int64_t first, int64_t rows, int64_t classes) {
      const int64_t offset = first * classes;
      loops.cross_entropy(call.input_data<T>(0) + offset, call.input_data<T>(1) + offset, rows,
                          classes, loss + first, call.output_data<T>(1) + offset);
    });
  });
  return absl::OkStatus();
}

template <typename T>
void SparseCrossEntropy(const KernelCall& call) {
  ForChunksOfRows<T>(call, [&](const auto& loops, int64_t first, int64_t rows, int64_t classes) {
    const auto run = [&](auto loop, const auto* labels) {
      loop(call.input_data<T>(0) + first * classes, labels + first, rows, classes,
           call.output_data<T>(0) + first, call.output_data<T>(1) + first * classes);
    };
    if (call.input(1).dtype() == DType::kInt32) {
      run(loops.sparse_cross_entropy_32, call.input_data<int32_t>(1));
    } else {
      run(loops.sparse_cross_entropy_64, call.input_data<int64_t>(1));
    }
  });
}

absl::Status SparseCrossEntropyKernel(const KernelCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckIndices(call, 1, "labels", call.input(0).shape().back()));
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() { SparseCrossEntropy<T>(call); });
  return absl::OkStatus();
}

}  // namespace

void AddSoftmaxCpuKernels(KernelSet& kernels) {
  kernels.Add("Softmax", SoftmaxKernel</*kLogarithm=*/false>, {.may_overwrite = InputBit(0)});
  kernels.Add("LogSoftmax", SoftmaxKernel</*kLogarithm=*/true>, {.may_overwrite = InputBit(0)});
  kernels.Add("CenterRows", RowDifferenceKernel</*kCenters=*/true>,
              {.may_overwrite = InputBit(0) | InputBit(1)});
  kernels.Add("BalanceRows", RowDifferenceKernel</*kCenters=*/false>,
              {.may_overwrite = InputBit(0) | InputBit(1)});
  kernels.Add("SoftmaxCrossEntropyWithLogits", CrossEntropyKernel);
  kernels.Add("SparseSoftmaxCrossEntropyWithLogits", SparseCrossEntropyKernel);
}

}  // namespace backtape::internal
