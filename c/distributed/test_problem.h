// A small float64 regression for tests, which ranks and a single process can both train.

#ifndef BACKTAPE_C_DISTRIBUTED_TEST_PROBLEM_H_
#define BACKTAPE_C_DISTRIBUTED_TEST_PROBLEM_H_

#include <cstdint>
#include <vector>

#include "c/backtape.h"
#include "c/distributed.h"

namespace backtape {

// Batches have 10 examples, but some have 2 or 1, so that a rank goes without. Only the first
// example of every other batch uses `rare`, and none uses `unused`.
struct TestProblem {
  static constexpr int kSteps = 50;

  explicit TestProblem(uint64_t seed, int64_t width = 8);

  static int64_t BatchSize(int step) { return step % 7 == 6 ? 2 : step % 7 == 3 ? 1 : 10; }

  // The mean over a part of the step's batch.
  Tensor Loss(int step, Shard part) const;

  NamedVariables State() const;
  // The elements of all trainable variables.
  Tensor Weights() const;

  // Those of one process that starts from the seed 0 and takes whole batches, without this library.
  static Tensor ReferenceWeights();

  Variable hidden, bias, rare, unused, output;
  Adam adam;
};

}  // namespace backtape

#endif  // BACKTAPE_C_DISTRIBUTED_TEST_PROBLEM_H_
