// The single-threaded parts of softmax and its losses that each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_SOFTMAX_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_SOFTMAX_LOOPS_H_

#include <cstdint>
#include <tuple>

namespace backtape::internal {

// Logits, dense labels, `output` and `backprop` are `rows` by `classes`, and neither is zero.
// `output` may be an input. The functions throw std::bad_alloc.
template <typename T>
struct SoftmaxLoopsOf {
  void (*softmax)(const T* logits, int64_t rows, int64_t classes, T* output);
  void (*log_softmax)(const T* logits, int64_t rows, int64_t classes, T* output);
  void (*center)(const T* values, const T* weights, int64_t rows, int64_t classes, T* output);
  void (*balance)(const T* values, const T* weights, int64_t rows, int64_t classes, T* output);
  void (*cross_entropy)(const T* logits, const T* labels, int64_t rows, int64_t classes, T* loss,
                        T* backprop);

  // Each label must be a class.
  template <typename Index>
  using SparseCrossEntropy = void (*)(const T* logits, const Index* labels, int64_t rows,
                                      int64_t classes, T* loss, T* backprop);
  SparseCrossEntropy<int32_t> sparse_cross_entropy_32;
  SparseCrossEntropy<int64_t> sparse_cross_entropy_64;
};

using SoftmaxLoops = std::tuple<SoftmaxLoopsOf<float>, SoftmaxLoopsOf<double>>;

// Defined in each variant.
void FillSoftmaxLoops(SoftmaxLoops& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_SOFTMAX_LOOPS_H_
