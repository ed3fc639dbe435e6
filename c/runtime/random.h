// Seeded random tensors. The same seed and the same draws give the same numbers, for any number of
// threads.

#ifndef BACKTAPE_C_RUNTIME_RANDOM_H_
#define BACKTAPE_C_RUNTIME_RANDOM_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

class Generator;

namespace internal {

class ProcessStream;

// Null for a generator that belongs to no runtime.
ProcessStream* ProcessStreamOf(const Generator& generator);

// A runtime's generator.
Generator MakeProcessGenerator(uint64_t seed);

}  // namespace internal

// A stream of draws. Copies share the stream, and any thread may draw from it.
//
// A generator that you make gives the same numbers in every process. A runtime's does not: the
// child of a fork, and each rank of a `DataParallel`, gets a stream of its own that follows from
// the seed.
class Generator {
 public:
  explicit Generator(uint64_t seed = 0);

  // Starts the stream anew. A forked child then draws as any process with that seed does, but the
  // ranks of a `DataParallel` stay apart.
  absl::Status Seed(uint64_t seed) const;

  // In [0, 1).
  Tensor Uniform(const Shape& shape, DType dtype = DType::kFloat32) const;

  // With mean 0 and standard deviation 1.
  Tensor Normal(const Shape& shape, DType dtype = DType::kFloat32) const;

  // Sets each element to 0 with the probability `rate`, from 0 to 1, and divides the others by
  // 1 - rate. It is one draw, and its gradient makes the same choices anew, so no mask is stored.
  Tensor Dropout(Operand x, double rate) const;

  // int64[2]: the seed and the number of draws so far. Assign a saved value to resume from there.
  const Variable& state() const { return state_; }

 private:
  friend internal::ProcessStream* internal::ProcessStreamOf(const Generator& generator);
  friend Generator internal::MakeProcessGenerator(uint64_t seed);

  Variable state_;
  std::shared_ptr<internal::ProcessStream> process_stream_;
};

namespace internal {

// Keeps the stream of a runtime's generator apart from those of other processes. Thread-safe.
//
// A forked child gets a new seed, which is a hash of its parent's state and of how many children
// the parent has had since it was seeded. Ranks share a seed, and start far apart in their counts
// of draws.
class ProcessStream {
 public:
  explicit ProcessStream(Variable state);
  ProcessStream(const ProcessStream&) = delete;
  ProcessStream& operator=(const ProcessStream&) = delete;
  ~ProcessStream();

  // The default runtime's first seed: 0, except in a child that was forked before that was made.
  static uint64_t DefaultSeed();

  // It holds for later calls of `DrawCountOnThisRank`, and leaves the state as it is.
  void SetRank(int rank) { rank_ = rank; }

  // What any rank's count of draws corresponds to in this process.
  int64_t DrawCountOnThisRank(int64_t draws) const;

  // The children that have been forked since the stream was seeded.
  uint64_t num_children() const;
  void set_num_children(uint64_t count);

 private:
  static void BranchAll();
  void Branch();

  static const int kForkHandlerStatus;

  const Variable state_;
  // Negative outside a job.
  std::atomic<int> rank_{-1};
  // `ForkCount()` less the number of children.
  std::atomic<uint64_t> forks_before_;
  ProcessStream* next_ = nullptr;
};

}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_RUNTIME_RANDOM_H_
