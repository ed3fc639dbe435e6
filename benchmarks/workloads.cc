#include "benchmarks/workloads.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numbers>
#include <utility>
#include <vector>

namespace backtape::benchmarks {
namespace {

using Tensors = std::vector<Tensor>;

// Drawn in float32, so that a seed gives the same numbers in every dtype.
Tensor Normal(const Shape& shape, DType dtype) { return Cast(RandomNormal(shape), dtype); }

Variable Parameter(const Shape& shape, double fan_in, DType dtype) {
  return Variable(Normal(shape, dtype) / std::sqrt(fan_in));
}

// A weight and a bias per layer.
std::vector<Variable> DenseStack(const std::vector<int64_t>& widths, DType dtype) {
  std::vector<Variable> parameters;
  for (size_t i = 0; i + 1 < widths.size(); ++i) {
    parameters.push_back(
        Parameter({widths[i], widths[i + 1]}, static_cast<double>(widths[i]), dtype));
    parameters.push_back(Parameter({widths[i + 1]}, 1e4, dtype));
  }
  return parameters;
}

Tensor RandomLabels(const Shape& shape, int64_t classes) {
  return Cast(RandomUniform(shape, DType::kFloat64) * classes, DType::kInt64);
}

Workload Chain(DType dtype, int64_t scale) {
  const auto forward = [x = Normal({8}, dtype), length = 1000 * scale](const Tensors& p) {
    Tensor y = x;
    for (int64_t i = 0; i < length; ++i) y += Tanh(y * p[0]) * p[1];
    return Sum(y);
  };
  return {forward, {Variable(Ones({8}, dtype) * 0.9), Variable(Ones({8}, dtype) * 0.001)}};
}

Workload Mlp(const std::vector<int64_t>& widths, int64_t batch, DType dtype) {
  const auto forward = [x = Normal({batch, widths.front()}, dtype),
                        labels = RandomLabels({batch}, widths.back())](const Tensors& p) {
    Tensor h = x;
    for (size_t i = 0; i < p.size(); i += 2) {
      h = MatMul(h, p[i]) + p[i + 1];
      if (i + 2 < p.size()) h = Relu(std::move(h));
    }
    return Mean(SparseSoftmaxCrossEntropy(h, labels));
  };
  return {forward, DenseStack(widths, dtype), /*trains=*/true};
}

struct GptSizes {
  int64_t batch, length, width, heads, vocabulary;
  int layers;
};

// Its embeddings, its blocks and its head take their parameters in that order.
Workload Gpt(const GptSizes& sizes, DType dtype) {
  const int64_t width = sizes.width;
  const auto forward = [sizes, width,
                        tokens = RandomLabels({sizes.batch, sizes.length}, sizes.vocabulary),
                        labels = RandomLabels({sizes.batch * sizes.length}, sizes.vocabulary)](
                           const Tensors& p) {
    const auto norm = [&](const Tensor& h, int i) { return LayerNorm(h, p[i], p[i + 1]); };
    const auto dense = [&](const Tensor& h, int i) { return MatMul(h, p[i]) + p[i + 1]; };
    Tensor h = Reshape(GatherV2(p[0], tokens) + p[1], {-1, width});
    int i = 2;
    for (int layer = 0; layer < sizes.layers; ++layer, i += 12) {
      const Tensors qkv = Unpack(
          Reshape(dense(norm(h, i), i + 2), {sizes.batch, sizes.length, 3, sizes.heads, -1}), 3, 2);
      const Tensor mixed = ScaledDotProductAttention(qkv[0], qkv[1], qkv[2],
                                                     {.causal = true, .positions_first = true});
      h += dense(Reshape(mixed, {-1, width}), i + 4);
      h += dense(Gelu(dense(norm(h, i + 6), i + 8)), i + 10);
    }
    return Mean(SparseSoftmaxCrossEntropy(dense(norm(h, i), i + 2), labels));
  };

  std::vector<Variable> parameters = {
      Parameter({sizes.vocabulary, width}, static_cast<double>(width), dtype),
      Parameter({sizes.length, width}, static_cast<double>(width), dtype)};
  const auto add_norm = [&] {
    parameters.emplace_back(Ones({width}, dtype));
    parameters.emplace_back(Zeros({width}, dtype));
  };
  const auto add_dense = [&](const std::vector<int64_t>& widths) {
    for (const Variable& parameter : DenseStack(widths, dtype)) parameters.push_back(parameter);
  };
  for (int layer = 0; layer < sizes.layers; ++layer) {
    add_norm();
    add_dense({width, 3 * width});
    add_dense({width, width});
    add_norm();
    add_dense({width, 4 * width, width});
  }
  add_norm();
  add_dense({width, sizes.vocabulary});
  return {forward, parameters, /*trains=*/true};
}

Workload Transformer(DType dtype, int64_t scale) {
  return Gpt({.batch = 16 * scale,
              .length = 128,
              .width = 128,
              .heads = 4,
              .vocabulary = 256,
              .layers = 4},
             dtype);
}

Workload Gpt2Small(DType dtype, int64_t scale) {
  return Gpt({.batch = 8 * scale,
              .length = 1024,
              .width = 768,
              .heads = 12,
              .vocabulary = 50257,
              .layers = 12},
             dtype);
}

// The residual of Burgers' equation, which holds second derivatives of the network by its inputs.
Workload Pinn(DType dtype, int64_t scale) {
  const auto forward = [x = RandomUniform({256 * scale, 1}, dtype),
                        t = RandomUniform({256 * scale, 1}, dtype)](const Tensors& p) {
    GradientTape outer;
    GradientTape inner;
    outer.Watch(x);
    inner.Watch({x, t});
    Tensor u = ConcatV2({x, t}, 1);
    for (size_t i = 0; i < p.size(); i += 2) {
      u = MatMul(u, p[i]) + p[i + 1];
      if (i + 2 < p.size()) u = Tanh(std::move(u));
    }
    const absl::StatusOr<Tensors> first = inner.Gradient(u, {x, t});
    if (!first.ok()) return Tensor(first.status());
    const Tensor& u_x = (*first)[0];
    const Tensor& u_t = (*first)[1];
    const absl::StatusOr<Tensors> u_xx = outer.Gradient(u_x, x);
    if (!u_xx.ok()) return Tensor(u_xx.status());
    return Mean(Square(u_t + u * u_x - 0.01 / std::numbers::pi * u_xx->front()));
  };
  return {forward, DenseStack({2, 32, 32, 32, 1}, dtype), /*trains=*/true};
}

Workload Cnn(DType dtype, int64_t scale) {
  const int64_t batch = 64 * scale;
  constexpr int64_t kFeatures = 7 * 7 * 64;
  const auto forward = [x = Normal({batch, 28, 28, 1}, dtype),
                        labels = RandomLabels({batch}, 10)](const Tensors& p) {
    const ConvOptions same = {.padding = Padding::kSame};
    Tensor h = MaxPool(Relu(Conv2D(x, p[0], same) + p[1]), {2, 2});
    h = MaxPool(Relu(Conv2D(h, p[2], same) + p[3]), {2, 2});
    h = Relu(MatMul(Reshape(h, {-1, kFeatures}), p[4]) + p[5]);
    return Mean(SparseSoftmaxCrossEntropy(MatMul(h, p[6]) + p[7], labels));
  };
  std::vector<Variable> parameters = {
      Parameter({3, 3, 1, 32}, 9, dtype), Parameter({32}, 1e4, dtype),
      Parameter({3, 3, 32, 64}, 9 * 32, dtype), Parameter({64}, 1e4, dtype)};
  for (const Variable& dense : DenseStack({kFeatures, 128, 10}, dtype)) parameters.push_back(dense);
  return {forward, parameters, /*trains=*/true};
}

// The peer's grid reads 1.1 times as far from the centre, which shrinks the picture.
Workload Warp(DType dtype, int64_t scale) {
  constexpr int64_t kSide = 128;
  const Shape shape = {32 * scale, kSide, kSide, 3};
  const auto forward = [angles = Fill({shape[0]}, 0.3F),
                        factors = Fill({shape[0], 2}, 1 / 1.1F)](const Tensors& p) {
    const Tensor transforms = ComposeTransforms(RotationTransforms(angles, kSide, kSide),
                                                ScalingTransforms(factors, kSide, kSide));
    return ImageProjectiveTransformV3(p[0], transforms, {kSide, kSide}, 0,
                                      Interpolation::kBilinear);
  };
  return {.forward = forward,
          .parameters = {Variable(Normal(shape, dtype))},
          .upstream = Normal(shape, dtype)};
}

Workload Product(DType dtype, int64_t scale) {
  const Tensor a = Normal({1024 * scale, 1024}, dtype);
  return {[a, b = Normal({1024, 1024}, dtype)](const Tensors& /*p*/) { return MatMul(a, b); }};
}

}  // namespace

std::vector<NamedWorkload> AllWorkloads() {
  return {
      {"chain", Chain},
      {"mlp_small",
       [](DType dtype, int64_t scale) { return Mlp({784, 128, 10}, 32 * scale, dtype); }},
      {"mlp_large",
       [](DType dtype, int64_t scale) { return Mlp({784, 1024, 1024, 10}, 256 * scale, dtype); }},
      {"cnn", Cnn},
      {"transformer", Transformer},
      {"pinn", Pinn, DType::kFloat64},
      {"warp", Warp},
      {"matmul", Product},
  };
}

std::vector<NamedWorkload> LargeWorkloads() {
  const auto resnet50 = [](DType dtype, int64_t scale) {
    return ResNet(
        {.batch = 32 * scale, .side = 224, .width = 64, .classes = 1000, .stages = {3, 4, 6, 3}},
        dtype);
  };
  return {{"resnet50", resnet50}, {"gpt2_small", Gpt2Small}};
}

Workload ResNet(const ResNetSizes& sizes, DType dtype) {
  struct Bottleneck {
    int64_t stride;
    bool projects;
  };
  std::vector<Bottleneck> blocks;
  std::vector<Variable> parameters;
  const auto add_layer = [&](int64_t side, int64_t inputs, int64_t outputs) {
    parameters.push_back(
        Parameter({side, side, inputs, outputs}, static_cast<double>(side * side * inputs), dtype));
    parameters.emplace_back(Ones({outputs}, dtype));
    parameters.emplace_back(Zeros({outputs}, dtype));
  };
  add_layer(7, 3, sizes.width);
  int64_t channels = sizes.width;
  for (size_t stage = 0; stage < sizes.stages.size(); ++stage) {
    const int64_t width = sizes.width << stage;
    for (int block = 0; block < sizes.stages[stage]; ++block) {
      blocks.push_back({.stride = stage > 0 && block == 0 ? 2 : 1, .projects = block == 0});
      if (blocks.back().projects) add_layer(1, channels, 4 * width);
      add_layer(1, channels, width);
      add_layer(3, width, width);
      add_layer(1, width, 4 * width);
      channels = 4 * width;
    }
  }
  for (const Variable& dense : DenseStack({channels, sizes.classes}, dtype))
    parameters.push_back(dense);

  const auto forward = [blocks, x = Normal({sizes.batch, sizes.side, sizes.side, 3}, dtype),
                        labels = RandomLabels({sizes.batch}, sizes.classes)](const Tensors& p) {
    size_t i = 0;
    const auto layer = [&](const Tensor& h, int64_t stride) {
      const Tensor y = Conv2D(h, p[i], {.strides = {stride, stride}, .padding = Padding::kSame});
      i += 3;
      return BatchNorm(y, p[i - 2], p[i - 1]).y;
    };
    Tensor h = MaxPool(Relu(layer(x, 2)), {3, 3}, {.strides = {{2, 2}}, .padding = Padding::kSame});
    for (const Bottleneck& block : blocks) {
      const Tensor shortcut = block.projects ? layer(h, block.stride) : h;
      h = Relu(layer(h, 1));
      h = Relu(layer(h, block.stride));
      h = Relu(layer(h, 1) + shortcut);
    }
    return Mean(SparseSoftmaxCrossEntropy(MatMul(Mean(h, {1, 2}), p[i]) + p[i + 1], labels));
  };
  return {forward, parameters, /*trains=*/true};
}

absl::StatusOr<Tensors> Gradients(const Workload& workload) {
  GradientTape tape;
  const Tensor result = workload.forward({workload.parameters.begin(), workload.parameters.end()});
  if (workload.upstream.is_null()) return tape.Gradient(result, workload.parameters);
  return tape.Gradient(result, workload.parameters, {.output_gradients = {workload.upstream}});
}

std::function<absl::Status()> MakeStep(const Workload& workload) {
  if (workload.parameters.empty()) return [workload] { return workload.forward({}).status(); };
  if (!workload.trains) return [workload] { return Gradients(workload).status(); };
  const auto adam = std::make_shared<Adam>(workload.parameters, AdamOptions{.learning_rate = 1e-4});
  return [workload, adam] { return adam->Step(Gradients(workload)); };
}

TracedFunction MakeTracedStep(const Workload& workload) {
  return TracedFunction([workload, step = MakeStep(workload)](
                            absl::Span<const Tensor> /*arguments*/) -> absl::StatusOr<Tensors> {
    if (!workload.trains) return Gradients(workload);
    if (absl::Status status = step(); !status.ok()) return status;
    return Tensors();
  });
}

}  // namespace backtape::benchmarks
