// The benchmark workloads in libtorch, each written the fastest way libtorch offers (fused Adam,
// channels-last convolutions, fused attention). This file is the exact definition of each workload.
// Usage: torch_steps THREADS [WORKLOAD...]. Prints "workload median_microseconds".
#include <torch/torch.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/timing.h"

namespace {

using namespace backtape::benchmarks;
using torch::Tensor;
using Tensors = std::vector<Tensor>;
using Step = std::function<void()>;

Tensor Parameter(torch::IntArrayRef shape, double fan_in, torch::Dtype dtype = torch::kFloat32) {
  return (torch::randn(shape, dtype) / std::sqrt(fan_in)).requires_grad_();
}

// One step: loss, gradients of all parameters, Adam update.
Step Training(Tensors parameters, std::function<Tensor(const Tensors&)> loss) {
  Tensors first, second, steps;
  for (const Tensor& p : parameters) {
    first.push_back(torch::zeros_like(p));
    second.push_back(torch::zeros_like(p));
    steps.push_back(torch::zeros({}));
  }
  return [=] {
    const Tensors gradients = torch::autograd::grad({loss(parameters)}, parameters);
    torch::NoGradGuard no_grad;
    at::_foreach_add_(steps, 1);
    at::_fused_adam_(parameters, gradients, first, second, {}, steps, 1e-4, 0.9, 0.999, 0.0, 1e-8,
                     false, false);
  };
}

Step Chain() {
  const Tensor a = torch::full({8}, 0.9).requires_grad_();
  const Tensor b = torch::full({8}, 0.001).requires_grad_();
  const Tensor x = torch::randn({8});
  return [=] {
    Tensor y = x;
    for (int i = 0; i < 1000; ++i) y = y + torch::tanh(y * a) * b;
    torch::autograd::grad({y.sum()}, {a, b});
  };
}

Tensors DenseStack(const std::vector<int64_t>& widths, torch::Dtype dtype) {
  Tensors p;
  for (size_t i = 0; i + 1 < widths.size(); ++i) {
    p.push_back(Parameter({widths[i + 1], widths[i]}, widths[i], dtype));
    p.push_back(Parameter({widths[i + 1]}, 1e4, dtype));
  }
  return p;
}

Step Mlp(const std::vector<int64_t>& widths, int64_t batch) {
  const Tensor x = torch::randn({batch, widths[0]}), labels = torch::randint(10, {batch});
  return Training(DenseStack(widths, torch::kFloat32), [=](const Tensors& p) {
    Tensor h = x;
    for (size_t i = 0; i < p.size(); i += 2) {
      h = torch::linear(h, p[i], p[i + 1]);
      if (i + 2 < p.size()) h = h.relu_();
    }
    return torch::cross_entropy_loss(h, labels);
  });
}

Step Cnn() {
  constexpr auto kNhwc = torch::MemoryFormat::ChannelsLast;
  const Tensor x = torch::randn({64, 1, 28, 28}).to(kNhwc), labels = torch::randint(10, {64});
  auto filter = [](int64_t out, int64_t in) {
    return (torch::randn({out, in, 3, 3}) / std::sqrt(9.0 * in)).to(kNhwc).requires_grad_();
  };
  Tensors p = {filter(32, 1), Parameter({32}, 1e4), filter(64, 32), Parameter({64}, 1e4)};
  for (const Tensor& t : DenseStack({3136, 128, 10}, torch::kFloat32)) p.push_back(t);
  return Training(p, [=](const Tensors& p) {
    Tensor h = torch::max_pool2d(torch::conv2d(x, p[0], p[1], 1, 1).relu_(), 2);
    h = torch::max_pool2d(torch::conv2d(h, p[2], p[3], 1, 1).relu_(), 2);
    h = torch::linear(h.permute({0, 2, 3, 1}).reshape({64, 3136}), p[4], p[5]).relu_();
    return torch::cross_entropy_loss(torch::linear(h, p[6], p[7]), labels);
  });
}

Step Transformer() {
  constexpr int64_t kBatch = 16, kLength = 128, kWidth = 128, kHeads = 4, kVocabulary = 256;
  constexpr int kLayers = 4, kPerLayer = 12;
  const Tensor tokens = torch::randint(kVocabulary, {kBatch, kLength});
  const Tensor labels = torch::randint(kVocabulary, {kBatch * kLength});
  Tensors p = {Parameter({kVocabulary, kWidth}, kWidth), Parameter({kLength, kWidth}, kWidth)};
  auto add_norm = [&] {
    p.push_back(torch::ones({kWidth}).requires_grad_());
    p.push_back(torch::zeros({kWidth}).requires_grad_());
  };
  auto add_dense = [&](int64_t in, int64_t out) {
    for (const Tensor& t : DenseStack({in, out}, torch::kFloat32)) p.push_back(t);
  };
  for (int layer = 0; layer < kLayers; ++layer) {
    add_norm(), add_dense(kWidth, 3 * kWidth), add_dense(kWidth, kWidth);
    add_norm(), add_dense(kWidth, 4 * kWidth), add_dense(4 * kWidth, kWidth);
  }
  add_norm(), add_dense(kWidth, kVocabulary);
  return Training(p, [=](const Tensors& p) {
    auto norm = [&](const Tensor& h, int i) {
      return torch::layer_norm(h, {kWidth}, p[i], p[i + 1]);
    };
    auto dense = [&](const Tensor& h, int i) { return torch::linear(h, p[i], p[i + 1]); };
    Tensor h = torch::embedding(p[0], tokens) + p[1];
    int i = 2;
    for (int layer = 0; layer < kLayers; ++layer, i += kPerLayer) {
      const Tensors qkv = dense(norm(h, i), i + 2).view({kBatch, kLength, 3, kHeads, -1}).unbind(2);
      const Tensor mixed = torch::scaled_dot_product_attention(
          qkv[0].transpose(1, 2), qkv[1].transpose(1, 2), qkv[2].transpose(1, 2), {}, 0.0, true);
      h = h + dense(mixed.transpose(1, 2).reshape({kBatch, kLength, kWidth}), i + 4);
      h = h + dense(torch::gelu(dense(norm(h, i + 6), i + 8)), i + 10);
    }
    return torch::cross_entropy_loss(dense(norm(h, i), i + 2).view({-1, kVocabulary}), labels);
  });
}

Step Pinn() {
  const Tensor x = torch::rand({256, 1}, torch::kFloat64).requires_grad_();
  const Tensor t = torch::rand({256, 1}, torch::kFloat64).requires_grad_();
  return Training(DenseStack({2, 32, 32, 32, 1}, torch::kFloat64), [=](const Tensors& p) {
    Tensor u = torch::cat({x, t}, 1);
    for (size_t i = 0; i < p.size(); i += 2) {
      u = torch::linear(u, p[i], p[i + 1]);
      if (i + 2 < p.size()) u = torch::tanh(u);
    }
    const Tensors first = torch::autograd::grad({u.sum()}, {x, t}, {}, true, true);
    const Tensor u_xx = torch::autograd::grad({first[0].sum()}, {x}, {}, true, true)[0];
    return (first[1] + u * first[0] - (0.01 / M_PI) * u_xx).square().mean();
  });
}

Step Warp() {
  const Tensor images = torch::randn({32, 3, 128, 128}).requires_grad_();
  const Tensor upstream = torch::randn({32, 3, 128, 128});
  const float c = 1.1F * std::cos(0.3F), s = 1.1F * std::sin(0.3F);
  const Tensor theta = torch::tensor({{c, -s, 0.F}, {s, c, 0.F}}).repeat({32, 1, 1});
  return [=] {
    const Tensor grid = torch::affine_grid_generator(theta, {32, 3, 128, 128}, true);
    torch::autograd::grad({torch::grid_sampler(images, grid, 0, 0, true)}, {images}, {upstream});
  };
}

Step MatMul() {
  const Tensor a = torch::randn({1024, 1024}), b = torch::randn({1024, 1024});
  return [=] { torch::mm(a, b); };
}

}  // namespace

int main(int argc, char** argv) {
  torch::set_num_threads(argc > 1 ? std::stoi(argv[1]) : 1);
  const std::vector<std::pair<std::string, std::function<Step()>>> workloads = {
      {"chain", Chain},
      {"mlp_small", [] { return Mlp({784, 128, 10}, 32); }},
      {"mlp_large", [] { return Mlp({784, 1024, 1024, 10}, 256); }},
      {"cnn", Cnn},
      {"transformer", Transformer},
      {"pinn", Pinn},
      {"warp", Warp},
      {"matmul", MatMul}};
  for (const auto& [name, make] : workloads) {
    if (argc > 2 && std::find(argv + 2, argv + argc, name) == argv + argc) continue;
    torch::manual_seed(0);
    std::printf("%s %.1f\n", name.c_str(), MedianMicroseconds(make(), kWorkloadTime));
    std::fflush(stdout);
  }
  if (argv[argc - 1] == std::string(kPeakMemoryName)) PrintPeakMemory();
}
