// The softmax and the cross-entropy of a row of logits, by a team of threads.

#ifndef BACKTAPE_C_KERNELS_GPU_SOFTMAX_ROW_H_
#define BACKTAPE_C_KERNELS_GPU_SOFTMAX_ROW_H_

#include <cstdint>

#include "c/kernels/math/cross_entropy.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/reduce.h"

namespace backtape::internal::BACKTAPE_BUILD {

// A sum of exp(logit - maximum), in which the terms of 1 are counted apart, since they would round
// small ones away.
struct ExponentialSum {
  BACKTAPE_HOST_DEVICE ExponentialSum operator+(const ExponentialSum& other) const {
    return {ones + other.ones, others + other.others};
  }

  double ones, others;
};

// A row of logits, with what its softmax needs to know of the whole. Each thread of the team reads
// only its own columns, so that the results may overwrite the logits.
template <typename T>
struct SoftmaxRow {
  template <typename Team>
  BACKTAPE_HOST_DEVICE SoftmaxRow(const Team& team, const T* row, int64_t classes) : logits(row) {
    T own_maximum = MaxReducer<T>::Identity();
    for (int64_t j = team.rank(); j < classes; j += team.size()) {
      own_maximum = MaxReducer<T>::Combine(own_maximum, logits[j]);
    }
    maximum = team.Reduce(own_maximum, CombineBy<MaxReducer<T>>{});
    int64_t ones = 0;
    WideSum<T> others{};
    for (int64_t j = team.rank(); j < classes; j += team.size()) {
      const T shifted = Shifted(j);
      ones += shifted == 0 ? 1 : 0;
      others.Add(shifted == 0 ? 0 : math::Exp(shifted));
    }
    const ExponentialSum sum = team.Reduce(
        ExponentialSum{static_cast<double>(ones), others.Total()}, CombineBy<SumReducer<double>>{});
    const double rest = (sum.ones - 1) + sum.others;
    scale = static_cast<T>(1 / (1 + rest));
    log_total = static_cast<T>(math::Log1p(rest));
    other_probabilities = static_cast<T>(rest) * scale;
  }

  BACKTAPE_HOST_DEVICE T Shifted(int64_t j) const { return logits[j] - maximum; }
  BACKTAPE_HOST_DEVICE T Probability(int64_t j) const { return math::Exp(Shifted(j)) * scale; }

  const T* logits;
  T maximum, scale, log_total;
  // 1 minus the greatest probability.
  T other_probabilities;
};

template <typename T, bool kLogarithm>
struct SoftmaxBody {
  const T* logits;
  int64_t classes;
  T* output;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t i) const {
    const SoftmaxRow<T> row(team, logits + i * classes, classes);
    for (int64_t j = team.rank(); j < classes; j += team.size()) {
      output[i * classes + j] = kLogarithm ? row.Shifted(j) - row.log_total : row.Probability(j);
    }
  }
};

// Returns the row's loss, and writes its gradient. `labels[j]` is the weight of class j.
template <typename T, typename Team, typename Labels>
BACKTAPE_HOST_DEVICE double RowCrossEntropy(const Team& team, const T* logits, const Labels& labels,
                                            int64_t classes, T* backprop) {
  const SoftmaxRow<T> row(team, logits, classes);
  RunningSum<T> terms;
  RunningSum<T> weights;
  RunningSum<T> other_weights;
  for (int64_t j = team.rank(); j < classes; j += team.size()) {
    const T label = labels[j];
    terms.Add(CrossEntropyTerm(label, logits[j], row.maximum, row.log_total));
    weights.Add(label);
    // Only a maximum can be dominant.
    if (row.Shifted(j) != 0) other_weights.Add(label);
  }
  const double loss = terms.Total(team);
  const CrossEntropyRow<T> sums = {static_cast<T>(weights.Total(team)),
                                   static_cast<T>(other_weights.Total(team)),
                                   row.other_probabilities};
  for (int64_t j = team.rank(); j < classes; j += team.size()) {
    backprop[j] = sums.Gradient(labels[j], row.Probability(j));
  }
  return loss;
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_SOFTMAX_ROW_H_
