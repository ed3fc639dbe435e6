// What the op table cannot say about the losses: their typed functions, with their defaults.

#include <backtape/backtape.h>

#include <cmath>
#include <numbers>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using std::numbers::ln2;

TEST(CrossEntropy, TakesItsOptions) {
  // Each example has the probabilities 1/4, 1/4 and 1/2.
  const Tensor logits = BroadcastTo(Constant({0.0, 0.0, ln2}), {3, 3});
  EXPECT_THAT(CrossEntropy(logits, Constant({0, -100, 2})), HasValues({1.5 * ln2}));
  const Tensor labels = Constant({0, 1, 2});
  EXPECT_THAT(CrossEntropy(logits, labels, {.ignore_index = 1, .reduction = LossReduction::kNone}),
              HasValues({2 * ln2, 0, ln2}));
  EXPECT_THAT(CrossEntropy(logits, labels, {.class_weights = Constant({1.0, 0.0, 3.0})}),
              HasValues({1.25 * ln2}));
  EXPECT_THAT(CrossEntropy(logits, Constant({2, 2, 2}),
                           {.label_smoothing = 0.75, .reduction = LossReduction::kSum}),
              HasValues({4.5 * ln2}));
  EXPECT_THAT(CrossEntropy(logits, Softmax(logits)), HasValues({1.5 * ln2}));
}

TEST(ElementwiseLosses, HaveDefaultsOfOne) {
  EXPECT_THAT(SigmoidCrossEntropy(Constant({0.0}), 1), HasValues({ln2}));
  EXPECT_THAT(SigmoidCrossEntropy(Constant({0.0}), 1, 3), HasValues({3 * ln2}));
  EXPECT_THAT(Huber(Constant({0.5, -3.0}), 0), HasValues({0.125, 2.5}));
  EXPECT_THAT(Huber(Constant({0.5, -3.0}), 0, 2), HasValues({0.125, 4}));
}

TEST(CtcLoss, TakesItsOptions) {
  // In both frames, class 1 has the probability 2/3.
  const Tensor logits = BroadcastTo(Constant({0.0, ln2}), {2, 1, 2});
  const Tensor frames = Constant({2});
  const Tensor length = Constant({1});
  const Tensor zero = Zeros({1, 1}, DType::kInt32);
  EXPECT_THAT(CtcLoss(logits, zero + 1, frames, length), HasValues({-std::log(8.0 / 9)}));
  EXPECT_THAT(CtcLoss(Reshape(logits, {1, 2, 2}), zero, frames, length,
                      {.logits_time_major = false, .blank_index = -1}),
              HasValues({-std::log(5.0 / 9)}));
}

}  // namespace
}  // namespace backtape
