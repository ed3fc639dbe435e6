// The state behind a `DataParallel`, for any kind of tape. data_parallel.h describes the functions.

#ifndef BACKTAPE_C_DISTRIBUTED_REPLICA_H_
#define BACKTAPE_C_DISTRIBUTED_REPLICA_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/distributed/data_parallel.h"
#include "c/distributed/gradient_buckets.h"
#include "c/distributed/group.h"
#include "c/io/checkpoint.h"

namespace backtape::internal {

class Replica {
 public:
  using OnGradient = std::function<absl::Status(size_t variable, const Tensor& gradient)>;
  // Runs the backward pass from the loss, weighted by `seed`, to `variables()`.
  using Backward = absl::FunctionRef<absl::Status(const Tensor& seed, const OnGradient& report)>;

  static absl::StatusOr<std::shared_ptr<Replica>> Create(std::shared_ptr<Group> group,
                                                         NamedVariables model,
                                                         const DataParallelOptions& options);

  const std::vector<Variable>& variables() const { return variables_; }

  absl::Status Accumulate(const Tensor& loss, int64_t examples, Backward backward);
  absl::StatusOr<std::vector<Tensor>> Gradient(AbstractContext& ctx, const Tensor& loss,
                                               int64_t examples, Backward backward);

  absl::Status Save(const std::string& path, const NamedVariables& optimizer,
                    const FileMetadata& metadata);
  absl::StatusOr<FileMetadata> Load(const std::string& path, const NamedVariables& optimizer);

 private:
  Replica() = default;

  absl::Status Start(const DataParallelOptions& options);
  // Adds a batch to the step, and hands each variable's new sum to `take`.
  absl::Status AddBatch(const Tensor& loss, int64_t examples, Backward backward,
                        const OnGradient& take);
  absl::StatusOr<std::vector<Tensor>> FinishStep(const Tensor& loss, int64_t examples,
                                                 Backward backward);
  void ClearStep();
  TrainingState StateWith(const NamedVariables& optimizer) const;

  std::shared_ptr<Group> group_;
  NamedVariables model_;
  std::vector<Variable> variables_;
  // The rest of the model, for which there are no buckets.
  NamedVariables untrained_;
  // Tells this model's steps from those of another on the same communicator.
  std::string step_call_;
  int64_t check_interval_ = 0;
  int64_t steps_ = 0;
  std::optional<GradientBuckets> buckets_;

  // The step so far.
  std::vector<Tensor> sums_;
  std::vector<Tensor> losses_;
  int64_t examples_ = 0;
  absl::Status error_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_REPLICA_H_
