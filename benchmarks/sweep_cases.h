// Single ops at shapes that no workload has, to show that speed is general. sweep.cc and
// peers/torch_sweep.cc both time this list: each op's result, and the gradients of all its floating
// inputs for a random upstream gradient. Every result is dense.

#ifndef BACKTAPE_BENCHMARKS_SWEEP_CASES_H_
#define BACKTAPE_BENCHMARKS_SWEEP_CASES_H_

#include <cstdint>
#include <string>
#include <vector>

namespace backtape::benchmarks {

// Each comment says what a case's `sizes` and then its `settings` are.
enum class SweepOp : uint8_t {
  kMatMul,        // m, k, n.
  kBatchMatMul,   // batch, m, k, n.
  kConvolution,   // batch, height, width, channels; outputs, window, stride. Half-window padding.
  kDepthwise,     // The same; window, stride.
  kMaxPool,       // The same; window, stride.
  kAvgPool,       // The same; window, stride.
  kResize,        // The same; height, width.
  kBatchNorm,     // The same.
  kLayerNorm,     // rows, width.
  kAttention,     // batch, heads, length, depth; causal.
  kSoftmax,       // rows, classes.
  kCrossEntropy,  // rows, classes.
  kSum,           // The shape; the axis.
  kMax,           // The shape; the axis.
  kCumsum,        // The shape; the axis.
  kTranspose,     // The shape; the permutation.
  kConcat,        // The shape of each of two parts; the axis.
  kGather,        // rows, width; indices.
  kScatter,       // rows, width; segments.
  kScaleRows,     // rows, width: a matrix times a column.
  kTanh,          // The shape.
  kGelu,          // The shape.
};

struct SweepCase {
  std::string name;
  SweepOp op;
  std::vector<int64_t> sizes;
  std::vector<int64_t> settings = {};

  bool is_float64() const { return name.ends_with("_f64"); }
};

inline std::vector<SweepCase> SweepCases() {
  using enum SweepOp;
  return {
      {"matmul_odd", kMatMul, {257, 511, 129}},
      {"matmul_batch_1", kMatMul, {1, 1024, 1024}},
      {"matmul_skinny", kMatMul, {8192, 64, 7}},
      {"matmul_deep", kMatMul, {24, 16384, 24}},
      {"matmul_f64", kMatMul, {384, 384, 384}},
      {"batch_matmul_small", kBatchMatMul, {256, 17, 24, 17}},
      {"batch_matmul", kBatchMatMul, {16, 128, 64, 128}},
      {"conv_3x3_deep", kConvolution, {8, 14, 14, 256}, {256, 3, 1}},
      {"conv_3x3_odd", kConvolution, {7, 31, 33, 19}, {37, 3, 1}},
      {"conv_3x3_batch_1", kConvolution, {1, 56, 56, 64}, {64, 3, 1}},
      {"conv_3x3_strided", kConvolution, {16, 32, 32, 64}, {128, 3, 2}},
      {"conv_7x7_rgb_strided", kConvolution, {4, 128, 128, 3}, {64, 7, 2}},
      {"conv_1x1", kConvolution, {16, 28, 28, 128}, {64, 1, 1}},
      {"conv_5x5_f64", kConvolution, {8, 24, 24, 16}, {32, 5, 1}},
      {"depthwise_3x3", kDepthwise, {16, 28, 28, 96}, {3, 1}},
      {"depthwise_5x5_strided", kDepthwise, {8, 56, 56, 72}, {5, 2}},
      {"max_pool_overlapping", kMaxPool, {16, 57, 57, 64}, {3, 2}},
      {"avg_pool", kAvgPool, {32, 28, 28, 48}, {2, 2}},
      {"resize_bilinear", kResize, {8, 48, 48, 16}, {100, 100}},
      {"batch_norm", kBatchNorm, {32, 28, 28, 64}},
      {"layer_norm_odd", kLayerNorm, {1000, 777}},
      {"layer_norm_f64", kLayerNorm, {2048, 128}},
      {"attention_long_causal", kAttention, {1, 4, 2048, 64}, {1}},
      {"attention_odd", kAttention, {4, 6, 197, 48}, {0}},
      {"attention_f64", kAttention, {2, 4, 256, 32}, {1}},
      {"softmax_short_rows", kSoftmax, {65536, 10}},
      {"softmax_long_rows", kSoftmax, {16, 50257}},
      {"cross_entropy", kCrossEntropy, {512, 5003}},
      {"sum_axis_0", kSum, {100, 130, 170}, {0}},
      {"sum_axis_1", kSum, {100, 130, 170}, {1}},
      {"sum_axis_2", kSum, {100, 130, 170}, {2}},
      {"sum_axis_0_f64", kSum, {4099, 257}, {0}},
      {"max_axis_0", kMax, {1000, 1001}, {0}},
      {"max_axis_1", kMax, {1000, 1001}, {1}},
      {"cumsum", kCumsum, {512, 2000}, {1}},
      {"transpose_matrix", kTranspose, {1023, 1025}, {1, 0}},
      {"transpose_channels", kTranspose, {16, 56, 56, 24}, {0, 3, 1, 2}},
      {"transpose_heads", kTranspose, {16, 128, 8, 32}, {0, 2, 1, 3}},
      {"concat", kConcat, {2048, 200}, {1}},
      {"gather", kGather, {10000, 128}, {8192}},
      {"gather_narrow", kGather, {5000, 3}, {100000}},
      {"scatter", kScatter, {20000, 64}, {1000}},
      {"scale_rows", kScaleRows, {3001, 333}},
      {"tanh_f64", kTanh, {100003}},
      {"gelu", kGelu, {1000003}},
  };
}

}  // namespace backtape::benchmarks

#endif  // BACKTAPE_BENCHMARKS_SWEEP_CASES_H_
