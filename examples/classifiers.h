// Two networks for Fashion-MNIST. Each takes float32 images of [batch, 28, 28, 1], and gives the
// logits of the ten classes.

#ifndef BACKTAPE_EXAMPLES_CLASSIFIERS_H_
#define BACKTAPE_EXAMPLES_CLASSIFIERS_H_

#include <backtape/backtape.h>

#include <cstdint>

#include "examples/data/fashion_mnist.h"

namespace backtape::examples {

inline constexpr int64_t kSide = LabelledImages::kSide;
inline constexpr int64_t kClasses = LabelledImages::kClasses;

struct Mlp {
  nn::Dense hidden{kSide * kSide, 256, {.initializer = nn::LeCunNormal}};
  nn::Dense output{256, kClasses, {.initializer = nn::LeCunNormal}};

  Tensor operator()(const Tensor& images) const {
    return output(Relu(hidden(Reshape(images, {-1, kSide * kSide}))));
  }
  NamedVariables State() const { return nn::Collect({{"hidden", hidden}, {"output", output}}); }
};

struct Cnn {
  // Each pooling halves the sides.
  static constexpr int64_t kFeatures = (kSide / 4) * (kSide / 4) * 64;

  nn::Conv2D first{1, 32, {3, 3}, {.padding = Padding::kSame, .initializer = nn::HeNormal}};
  nn::Conv2D second{32, 64, {3, 3}, {.padding = Padding::kSame, .initializer = nn::HeNormal}};
  nn::Dense hidden{kFeatures, 128};
  nn::Dense output{128, kClasses};

  Tensor operator()(const Tensor& images) const {
    // Relu and MaxPool commute, and in this order Relu has a quarter of the work.
    Tensor h = Relu(MaxPool(first(images), {2, 2}));
    h = Relu(MaxPool(second(h), {2, 2}));
    return output(Relu(hidden(Reshape(h, {-1, kFeatures}))));
  }
  NamedVariables State() const {
    return nn::Collect(
        {{"first", first}, {"second", second}, {"hidden", hidden}, {"output", output}});
  }
};

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_CLASSIFIERS_H_
