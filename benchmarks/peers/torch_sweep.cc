// The cases of sweep_cases.h in libtorch, with images in its channels-last format.
// Usage: torch_sweep THREADS [CASE...]. Prints "name median_microseconds".
#include <torch/torch.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/sweep_cases.h"
#include "benchmarks/timing.h"

namespace backtape::benchmarks {
namespace {

using torch::Tensor;
using Tensors = std::vector<Tensor>;
using Sizes = std::vector<int64_t>;

struct Problem {
  std::vector<Sizes> input_shapes;
  std::function<Tensor(const Tensors& x)> forward;
  // Tensors of rank 4 are channels-last.
  bool images = false;
};

Problem MakeProblem(const SweepCase& spec) {
  const Sizes& n = spec.sizes;
  const Sizes& s = spec.settings;
  const Sizes nchw = n.size() == 4 ? Sizes{n[0], n[3], n[1], n[2]} : n;
  switch (spec.op) {
    case SweepOp::kMatMul:
      return {{{n[0], n[1]}, {n[1], n[2]}}, [](const Tensors& x) { return x[0].mm(x[1]); }};
    case SweepOp::kBatchMatMul:
      return {{{n[0], n[1], n[2]}, {n[0], n[2], n[3]}},
              [](const Tensors& x) { return x[0].bmm(x[1]); }};
    case SweepOp::kConvolution:
      return {{nchw, {s[0], n[3], s[1], s[1]}},
              [s](const Tensors& x) { return torch::conv2d(x[0], x[1], {}, s[2], s[1] / 2); },
              true};
    case SweepOp::kDepthwise:
      return {
          {nchw, {n[3], 1, s[0], s[0]}},
          [=](const Tensors& x) { return torch::conv2d(x[0], x[1], {}, s[1], s[0] / 2, 1, n[3]); },
          true};
    case SweepOp::kMaxPool:
      return {{nchw}, [s](const Tensors& x) { return torch::max_pool2d(x[0], s[0], s[1]); }, true};
    case SweepOp::kAvgPool:
      return {{nchw}, [s](const Tensors& x) { return torch::avg_pool2d(x[0], s[0], s[1]); }, true};
    case SweepOp::kResize:
      return {{nchw},
              [s](const Tensors& x) { return torch::upsample_bilinear2d(x[0], s, false); },
              true};
    case SweepOp::kBatchNorm:
      return {{nchw, {n[3]}, {n[3]}},
              [](const Tensors& x) {
                return torch::batch_norm(x[0], x[1], x[2], {}, {}, true, 0.1, 1e-5, false);
              },
              true};
    case SweepOp::kLayerNorm:
      return {{n, {n[1]}, {n[1]}},
              [n](const Tensors& x) { return torch::layer_norm(x[0], {n[1]}, x[1], x[2]); }};
    case SweepOp::kAttention:
      return {{n, n, n}, [s](const Tensors& x) {
                return torch::scaled_dot_product_attention(x[0], x[1], x[2], {}, 0.0, s[0] != 0);
              }};
    case SweepOp::kSoftmax:
      return {{n}, [](const Tensors& x) { return x[0].softmax(1); }};
    case SweepOp::kCrossEntropy:
      return {{n}, [labels = torch::randint(n[1], {n[0]})](const Tensors& x) {
                return torch::cross_entropy_loss(x[0], labels, {}, at::Reduction::None);
              }};
    case SweepOp::kSum:
      return {{n}, [s](const Tensors& x) { return x[0].sum(s[0]); }};
    case SweepOp::kMax:
      // Like ours, and unlike `max`, this shares the gradient among ties.
      return {{n}, [s](const Tensors& x) { return x[0].amax(s[0]); }};
    case SweepOp::kCumsum:
      return {{n}, [s](const Tensors& x) { return x[0].cumsum(s[0]); }};
    case SweepOp::kTranspose:
      return {{n}, [s](const Tensors& x) { return x[0].permute(s).contiguous(); }};
    case SweepOp::kConcat:
      return {{n, n}, [s](const Tensors& x) { return torch::cat(x, s[0]); }};
    case SweepOp::kGather:
      return {{n}, [rows = torch::randint(n[0], {s[0]})](const Tensors& x) {
                return x[0].index_select(0, rows);
              }};
    case SweepOp::kScatter:
      return {{n}, [=, ids = torch::randint(s[0], {n[0]})](const Tensors& x) {
                return torch::zeros({s[0], n[1]}).index_add_(0, ids, x[0]);
              }};
    case SweepOp::kScaleRows:
      return {{n, {n[0], 1}}, [](const Tensors& x) { return x[0] * x[1]; }};
    case SweepOp::kTanh:
      return {{n}, [](const Tensors& x) { return x[0].tanh(); }};
    case SweepOp::kGelu:
      return {{n}, [](const Tensors& x) { return torch::gelu(x[0]); }};
  }
  return {};
}

std::function<void()> MakeStep(const SweepCase& spec) {
  const Problem problem = MakeProblem(spec);
  const auto dense = [images = problem.images](const Tensor& x) {
    return images && x.dim() == 4 ? x.contiguous(torch::MemoryFormat::ChannelsLast)
                                  : x.contiguous();
  };
  Tensors inputs;
  for (const Sizes& shape : problem.input_shapes) {
    const Tensor input = torch::randn(shape, spec.is_float64() ? torch::kFloat64 : torch::kFloat32);
    inputs.push_back(dense(input).requires_grad_());
  }
  const Tensor upstream = torch::randn_like(problem.forward(inputs).detach());
  return [=] {
    // The gradients of a sum, a transpose and a join are views, whose cost their reader would pay.
    for (const Tensor& g : torch::autograd::grad({problem.forward(inputs)}, inputs, {upstream})) {
      if (spec.op != SweepOp::kAttention) dense(g);
    }
  };
}

}  // namespace
}  // namespace backtape::benchmarks

int main(int argc, char** argv) {
  using namespace backtape::benchmarks;
  torch::set_num_threads(argc > 1 ? std::stoi(argv[1]) : 1);
  for (const SweepCase& spec : SweepCases()) {
    if (argc > 2 && std::find(argv + 2, argv + argc, spec.name) == argv + argc) continue;
    torch::manual_seed(0);
    std::printf("%s %.1f\n", spec.name.c_str(), MedianMicroseconds(MakeStep(spec), kSweepTime));
    std::fflush(stdout);
  }
}
