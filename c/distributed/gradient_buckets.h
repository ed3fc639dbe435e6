// Sums gradients over the ranks in buckets, each of which sets off as soon as it is full.
//
// Buckets hold the variables from last to first, as a backward pass tends to reach them. They set
// off in that order on every rank, whatever order the gradients come in and whichever are missing.

#ifndef BACKTAPE_C_DISTRIBUTED_GRADIENT_BUCKETS_H_
#define BACKTAPE_C_DISTRIBUTED_GRADIENT_BUCKETS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/distributed/channel.h"
#include "c/distributed/progress_thread.h"
#include "c/distributed/transfers.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

class GradientBuckets {
 public:
  // Nothing else may use `channel`, so that collectives of the backward pass cannot get in between.
  GradientBuckets(std::unique_ptr<Channel> channel, const std::vector<Variable>& variables,
                  size_t bucket_bytes);

  // One step's exchange: `Put` any of the variables once, then `Seal`, then `Means`.
  class Round {
   public:
    explicit Round(GradientBuckets& owner);
    Round(const Round&) = delete;
    Round& operator=(const Round&) = delete;
    ~Round() { owner_.progress_.Watch(nullptr); }

    // Takes the sum of a variable's gradients over this rank's examples, or null for none.
    absl::Status Put(size_t variable, const Tensor& gradient);

    // Sends the rest, with zeros for what was not put, and makes room for the results.
    absl::Status Seal(int64_t examples);

    // Waits for the transfers, which is due even if the step has failed.
    absl::Status Wait();

    // The means over all examples, on the variables' devices. Null where no rank had a gradient.
    absl::StatusOr<std::vector<Tensor>> Means();

    size_t buckets_sent() const { return sent_; }

   private:
    GradientBuckets& owner_;
    Transfers transfers_;
    std::vector<bool> is_put_;
    // Per bucket, the variables that are still to come.
    std::vector<size_t> missing_;
    size_t sent_ = 0;
    std::vector<Tensor> means_;
  };

 private:
  struct Bucket {
    DType dtype;
    size_t num_variables = 0;
    size_t bytes = 0;
    Block own, sum;
  };
  struct Slot {
    Variable variable;
    size_t bucket = 0;
    size_t offset = 0;
  };

  const std::unique_ptr<Channel> channel_;
  std::vector<Slot> slots_;
  std::vector<Bucket> buckets_;
  // As int64: per variable the ranks that have a gradient, and then the examples.
  Block own_counts_, counts_;
  ProgressThread progress_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_GRADIENT_BUCKETS_H_
