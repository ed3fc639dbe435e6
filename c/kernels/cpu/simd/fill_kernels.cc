// A variant's entry point, whose name comes from variants.bzl.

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
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/cpu/simd/softmax_loops.h"
#include "c/kernels/cpu/simd/transpose_loops.h"

namespace backtape::internal {

void BACKTAPE_VARIANT_ENTRY(SimdKernels& kernels) {
  FillAttentionLoops(kernels.attention);
  FillConvolutionLoops(std::get<ConvolutionLoops<float>>(kernels.convolution));
  FillConvolutionLoops(std::get<ConvolutionLoops<double>>(kernels.convolution));
  FillElementwiseLoops(kernels.elementwise);
  FillGemmKernels(std::get<GemmKernels<float>>(kernels.gemm));
  FillGemmKernels(std::get<GemmKernels<double>>(kernels.gemm));
  FillImageLoops(std::get<ImageLoops<float>>(kernels.image));
  FillImageLoops(std::get<ImageLoops<double>>(kernels.image));
  FillNormalizationLoops(kernels.normalization);
  FillOptimizerLoops(std::get<OptimizerLoops<float>>(kernels.optimizer));
  FillOptimizerLoops(std::get<OptimizerLoops<double>>(kernels.optimizer));
  FillPoolingLoops(std::get<PoolingLoops<float>>(kernels.pooling));
  FillPoolingLoops(std::get<PoolingLoops<double>>(kernels.pooling));
  FillRandomLoops(kernels.random);
  FillRecurrentLoops(kernels.recurrent);
  FillReductionLoops(kernels.reduction);
  FillSoftmaxLoops(kernels.softmax);
  FillTransposeLoops(kernels.transpose);
}

}  // namespace backtape::internal
