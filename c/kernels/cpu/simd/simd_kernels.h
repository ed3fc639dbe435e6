// The table of leaf loops that is built once per instruction set.
//
// Code outside the variants includes this header, so it and all that it includes are free of Eigen
// and intrinsics. `SimdKernelsFor` in instruction_set.h hands out the tables.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_SIMD_KERNELS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_SIMD_KERNELS_H_

#include <tuple>

#include "c/kernels/cpu/simd/attention_loops.h"
#include "c/kernels/cpu/simd/convolution_loops.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/gemm_kernels.h"
#include "c/kernels/cpu/simd/image_loops.h"
#include "c/kernels/cpu/simd/normalization_loops.h"
#include "c/kernels/cpu/simd/optimizer_loops.h"
#include "c/kernels/cpu/simd/pooling_loops.h"
#include "c/kernels/cpu/simd/random_loops.h"
#include "c/kernels/cpu/simd/recurrent_loops.h"
#include "c/kernels/cpu/simd/reduction_loops.h"
#include "c/kernels/cpu/simd/softmax_loops.h"
#include "c/kernels/cpu/simd/transpose_loops.h"

namespace backtape::internal {

struct SimdKernels {
  AllAttentionLoops attention;
  std::tuple<ConvolutionLoops<float>, ConvolutionLoops<double>> convolution;
  ElementwiseLoops elementwise;
  std::tuple<GemmKernels<float>, GemmKernels<double>> gemm;
  AllNormalizationLoops normalization;
  std::tuple<ImageLoops<float>, ImageLoops<double>> image;
  std::tuple<OptimizerLoops<float>, OptimizerLoops<double>> optimizer;
  std::tuple<PoolingLoops<float>, PoolingLoops<double>> pooling;
  RandomLoops random;
  AllRecurrentLoops recurrent;
  ReductionLoops reduction;
  SoftmaxLoops softmax;
  TransposeLoops transpose;
};

// The only symbol of each variant. Even filling the table may use the variant's instructions.
extern "C" {
void backtape_fill_baseline_kernels(SimdKernels& kernels);
void backtape_fill_avx2_kernels(SimdKernels& kernels);
void backtape_fill_avx512_kernels(SimdKernels& kernels);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_SIMD_KERNELS_H_
