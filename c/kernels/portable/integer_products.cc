#include "c/kernels/portable/integer_products.h"

#include <algorithm>
#include <cstdint>

#include "c/kernels/math/math.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// A batch of factors, after any transpose.
template <typename T>
struct IntegerFactor {
  explicit IntegerFactor(const BatchedGemm::Factor& factor)
      : data(static_cast<const T*>(factor.data)),
        batch(factor.batch_stride),
        down(factor.op == MatrixOp::kNone ? factor.row_stride : 1),
        across(factor.op == MatrixOp::kNone ? 1 : factor.row_stride) {}

  const T* data;
  // The strides between matrices, rows and columns.
  int64_t batch, down, across;
};

// A task is a strip of one row of a product. On the CPU neighbouring tasks go down the rows, so
// that the second factor's strip stays in the cache. On a GPU they go across, so that they read
// together.
template <typename T>
struct IntegerProductBody {
  static constexpr int64_t kStrip = kIsGpuBuild ? 1 : 16;

  explicit IntegerProductBody(const BatchedGemm& gemm)
      : a(gemm.a),
        b(gemm.b),
        c(gemm.c),
        n(gemm.n),
        k(gemm.k),
        inner(kIsGpuBuild ? n : gemm.m),
        outer(kIsGpuBuild ? gemm.m : CeilDivide(n, kStrip)),
        tasks(gemm.batch * outer.value() * inner.value()) {}

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const Divisor::Result fast = inner.Divide(task);
    const Divisor::Result slow = outer.Divide(fast.quotient);
    const int64_t matrix = slow.quotient;
    const int64_t row = kIsGpuBuild ? slow.remainder : fast.remainder;
    const int64_t column = (kIsGpuBuild ? fast.remainder : slow.remainder) * kStrip;
    const int64_t left = matrix * a.batch + row * a.down;
    const int64_t right = matrix * b.batch + column * b.across;
    T* product = static_cast<T*>(c.data) + matrix * c.batch_stride + row * c.row_stride + column;
    if (b.across == 1 && column + kStrip <= n) return Multiply<kStrip>(left, right, product);
    for (int64_t j = 0; j < kStrip && column + j < n; ++j) {
      Multiply<1>(left, right + j * b.across, product + j);
    }
  }

  // The row of `a` at offset `left`, times the `kWidth` adjacent columns of `b` at offset `right`.
  template <int64_t kWidth>
  BACKTAPE_HOST_DEVICE void Multiply(int64_t left, int64_t right, T* product) const {
    T sums[kWidth] = {};
    for (int64_t i = 0; i < k; ++i, left += a.across, right += b.down) {
      for (int64_t j = 0; j < kWidth; ++j) {
        sums[j] = math::Add(sums[j], math::Multiply(a.data[left], b.data[right + j]));
      }
    }
    for (int64_t j = 0; j < kWidth; ++j) product[j] = sums[j];
  }

  int64_t cost() const { return std::max<int64_t>(1, k * (n < kStrip ? n : kStrip)); }

  IntegerFactor<T> a, b;
  BatchedGemm::Product c;
  int64_t n, k;
  Divisor inner, outer;
  int64_t tasks;
};

}  // namespace

void MultiplyIntegers(DeviceCall& call, const BatchedGemm& gemm) {
  Dispatch(IntegerTypes{}, gemm.dtype, [&]<typename T>() {
    const IntegerProductBody<T> body(gemm);
    ForEach(call, body.tasks, body, body.cost());
  });
}

#ifndef BACKTAPE_GPU_BUILD
absl::Status IntegerMatMulKernel(const KernelCall& call) {
  return Dispatch(IntegerTypes{}, call.output(0).dtype(), [&]<typename T>() {
    const IntegerProductBody<T> body(GemmOfMatMul(call));
    if (body.tasks == 0) return absl::OkStatus();
    const HostKernel kernel = RunBlocks<IntegerProductBody<T>>;
    return static_cast<PortableBackend&>(call.backend())
        .Launch({.function = reinterpret_cast<const void*>(kernel),
                 .argument = &body,
                 .argument_bytes = sizeof(body),
                 .blocks = body.tasks,
                 .grain = CeilDivide(kElementsPerChunk, body.cost())});
  });
}
#endif

}  // namespace backtape::internal::BACKTAPE_BUILD
