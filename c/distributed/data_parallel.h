// Trains one model on all ranks of a job, each of which takes a part of every batch.
//
//   absl::StatusOr<DataParallel> parallel = DataParallel::Create(world, model.State());
//   Adam adam(parallel->variables());
//   ...
//   const Shard shard = world.ShardOf(batch_size);
//   GradientTape tape;
//   Tensor loss = Mean(...);  // Over this rank's `shard.size` examples.
//   absl::Status status = adam.Step(parallel->Gradient(tape, loss, shard.size));
//
// Every rank gets the same gradients, bit for bit, and so keeps the same weights. communicator.h
// says what "collective" means.

#ifndef BACKTAPE_C_DISTRIBUTED_DATA_PARALLEL_H_
#define BACKTAPE_C_DISTRIBUTED_DATA_PARALLEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/autodiff/gradient_tape.h"
#include "c/distributed/communicator.h"
#include "c/io/safetensors.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape {

namespace internal {
class Replica;
}  // namespace internal

struct DataParallelOptions {
  // Gradients are sent, while the backward pass goes on, once this many bytes of them are ready.
  int64_t bucket_bytes = 1 << 20;
  // Every so many steps, `Gradient` fails if the ranks' trainable variables differ. 0 for never.
  int64_t check_interval = 100;
};

// Copies refer to the same helper, which one thread at a time may use. It keeps its communicator.
class DataParallel {
 public:
  // Collective. It fails unless all ranks list the same names, dtypes and shapes; list them in the
  // order of their use, for the most overlap. Every variable then gets rank 0's value, and every
  // other rank's runtime a random stream of its own, which stays so if a seed is set or a
  // checkpoint is loaded later.
  static absl::StatusOr<DataParallel> Create(const Communicator& communicator, NamedVariables model,
                                             const DataParallelOptions& options = {});

  // There is no moving, which would leave one that refers to nothing.
  DataParallel(const DataParallel&) = default;
  DataParallel& operator=(const DataParallel&) = default;

  // The trainable ones in order, with tied weights once.
  const std::vector<Variable>& variables() const;

  // Collective. `loss` is the mean over this rank's `examples`, and may be null if there are none.
  // Returns, per variable, the gradient of the mean over all ranks' examples, those of `Accumulate`
  // included. One that no rank has is null. An error on any rank drops the step on all of them.
  absl::StatusOr<std::vector<Tensor>> Gradient(GradientTape& tape, const Tensor& loss,
                                               int64_t examples);

  // Adds a batch to the next `Gradient`, and sends no gradients. Ranks may add different numbers
  // of them. An error also fails that `Gradient`, which is how the other ranks learn of it.
  absl::Status Accumulate(GradientTape& tape, const Tensor& loss, int64_t examples);

  // Collective. Rank 0 writes an ordinary checkpoint, unless the ranks' weights differ. `optimizer`
  // is an optimizer's `State()`.
  absl::Status SaveCheckpoint(const std::string& path, const NamedVariables& optimizer = {},
                              const FileMetadata& metadata = {});

  // Collective. Rank 0 reads a checkpoint, from any number of ranks, and passes it on to the rest.
  // NotFound if there is no such file.
  absl::StatusOr<FileMetadata> LoadCheckpoint(const std::string& path,
                                              const NamedVariables& optimizer = {});

 private:
  explicit DataParallel(std::shared_ptr<internal::Replica> replica)
      : replica_(std::move(replica)) {}

  std::shared_ptr<internal::Replica> replica_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_DISTRIBUTED_DATA_PARALLEL_H_
