// Times each of sweep_cases.h on the default device, and prints "name median_microseconds".
//
// Usage: sweep THREADS [CASE...]

#include <backtape/backtape.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/harness.h"
#include "benchmarks/sweep_cases.h"
#include "benchmarks/timing.h"

namespace backtape::benchmarks {
namespace {

using Tensors = std::vector<Tensor>;

struct Problem {
  std::vector<Shape> input_shapes;
  std::function<Tensor(const Tensors& x)> forward;
};

Tensor RandomIndices(int64_t count, int64_t limit) {
  return Cast(RandomUniform({count}, DType::kFloat64) * limit, DType::kInt64);
}

ConvOptions HalfPadded(int64_t window, int64_t stride) {
  const int64_t half = window / 2;
  return {.strides = {stride, stride},
          .padding = Padding::kExplicit,
          .explicit_paddings = {half, half, half, half}};
}

Problem MakeProblem(const SweepCase& spec) {
  const std::vector<int64_t>& n = spec.sizes;
  const std::vector<int64_t>& s = spec.settings;
  switch (spec.op) {
    case SweepOp::kMatMul:
      return {{{n[0], n[1]}, {n[1], n[2]}}, [](const Tensors& x) { return MatMul(x[0], x[1]); }};
    case SweepOp::kBatchMatMul:
      return {{{n[0], n[1], n[2]}, {n[0], n[2], n[3]}},
              [](const Tensors& x) { return BatchMatMulV2(x[0], x[1]); }};
    case SweepOp::kConvolution:
      return {{n, {s[1], s[1], n[3], s[0]}},
              [s](const Tensors& x) { return Conv2D(x[0], x[1], HalfPadded(s[1], s[2])); }};
    case SweepOp::kDepthwise:
      return {{n, {s[0], s[0], n[3], 1}}, [s](const Tensors& x) {
                return DepthwiseConv2dNative(x[0], x[1], HalfPadded(s[0], s[1]));
              }};
    case SweepOp::kMaxPool:
    case SweepOp::kAvgPool:
      return {{n}, [s, pool = spec.op == SweepOp::kMaxPool ? MaxPool : AvgPool](const Tensors& x) {
                return pool(x[0], {s[0], s[0]}, {.strides = {{s[1], s[1]}}});
              }};
    case SweepOp::kResize:
      return {{n}, [s](const Tensors& x) {
                return ResizeBilinear(x[0], s, {.half_pixel_centers = true});
              }};
    case SweepOp::kBatchNorm:
      return {{n, {n[3]}, {n[3]}}, [](const Tensors& x) { return BatchNorm(x[0], x[1], x[2]).y; }};
    case SweepOp::kLayerNorm:
      return {{n, {n[1]}, {n[1]}}, [](const Tensors& x) { return LayerNorm(x[0], x[1], x[2]); }};
    case SweepOp::kAttention:
      return {{n, n, n}, [s](const Tensors& x) {
                return ScaledDotProductAttention(x[0], x[1], x[2], {.causal = s[0] != 0});
              }};
    case SweepOp::kSoftmax:
      return {{n}, [](const Tensors& x) { return Softmax(x[0]); }};
    case SweepOp::kCrossEntropy:
      return {{n}, [labels = RandomIndices(n[0], n[1])](const Tensors& x) {
                return SparseSoftmaxCrossEntropy(x[0], labels);
              }};
    case SweepOp::kSum:
      return {{n}, [s](const Tensors& x) { return Sum(x[0], s[0]); }};
    case SweepOp::kMax:
      return {{n}, [s](const Tensors& x) { return Max(x[0], s[0]); }};
    case SweepOp::kCumsum:
      return {{n}, [s](const Tensors& x) { return Cumsum(x[0], s[0]); }};
    case SweepOp::kTranspose:
      return {{n}, [s](const Tensors& x) { return Transpose(x[0], s); }};
    case SweepOp::kConcat:
      return {{n, n}, [s](const Tensors& x) { return ConcatV2(x, s[0]); }};
    case SweepOp::kGather:
      return {{n}, [rows = RandomIndices(s[0], n[0])](const Tensors& x) {
                return GatherV2(x[0], rows);
              }};
    case SweepOp::kScatter:
      return {{n}, [s, ids = RandomIndices(n[0], s[0])](const Tensors& x) {
                return UnsortedSegmentSum(x[0], ids, s[0]);
              }};
    case SweepOp::kScaleRows:
      return {{n, {n[0], 1}}, [](const Tensors& x) { return x[0] * x[1]; }};
    case SweepOp::kTanh:
      return {{n}, [](const Tensors& x) { return Tanh(x[0]); }};
    case SweepOp::kGelu:
      return {{n}, [](const Tensors& x) { return Gelu(x[0]); }};
  }
  return {};
}

Step MakeSweepStep(const SweepCase& spec) {
  const Problem problem = MakeProblem(spec);
  const DType dtype = spec.is_float64() ? DType::kFloat64 : DType::kFloat32;
  Tensors inputs;
  for (const Shape& shape : problem.input_shapes) inputs.push_back(RandomNormal(shape, dtype));
  const GradientOptions options = {{RandomNormal(problem.forward(inputs).shape(), dtype)}};
  return [=] {
    GradientTape tape;
    tape.Watch(inputs);
    return tape.Gradient(problem.forward(inputs), inputs, options).status();
  };
}

}  // namespace
}  // namespace backtape::benchmarks

int main(int argc, char** argv) {
  namespace benchmarks = backtape::benchmarks;
  std::vector<benchmarks::Benchmark> all;
  for (const benchmarks::SweepCase& spec : benchmarks::SweepCases()) {
    all.push_back({spec.name, [spec] { return benchmarks::MakeSweepStep(spec); }});
  }
  return RunBenchmarks(all, {argv + 1, argv + argc}, benchmarks::kSweepTime);
}
