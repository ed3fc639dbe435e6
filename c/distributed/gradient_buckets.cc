#include "c/distributed/gradient_buckets.h"

#include <algorithm>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"

namespace backtape::internal {
namespace {

size_t BytesOf(const Variable& variable) { return variable.resource().handle()->num_bytes(); }

}  // namespace

GradientBuckets::GradientBuckets(std::unique_ptr<Channel> channel,
                                 const std::vector<Variable>& variables, size_t bucket_bytes)
    : channel_(std::move(channel)),
      slots_(variables.size()),
      own_counts_(NewBlock((variables.size() + 1) * sizeof(int64_t))),
      counts_(NewBlock((variables.size() + 1) * sizeof(int64_t))),
      progress_(*channel_) {
  for (size_t i = variables.size(); i-- > 0;) {
    const DType dtype = PartDType(variables[i].dtype());
    if (buckets_.empty() || buckets_.back().bytes >= bucket_bytes ||
        buckets_.back().dtype != dtype) {
      buckets_.push_back({.dtype = dtype});
    }
    Bucket& bucket = buckets_.back();
    slots_[i] = {variables[i], buckets_.size() - 1, bucket.bytes};
    ++bucket.num_variables;
    bucket.bytes += BytesOf(variables[i]);
  }
  // Open MPI sums in place with a tree, which is slow for long messages and many ranks.
  for (Bucket& bucket : buckets_) {
    bucket.own = NewBlock(bucket.bytes);
    bucket.sum = NewBlock(bucket.bytes);
  }
}

GradientBuckets::Round::Round(GradientBuckets& owner)
    : owner_(owner), transfers_(*owner.channel_), is_put_(owner.slots_.size()) {
  for (const Bucket& bucket : owner.buckets_) missing_.push_back(bucket.num_variables);
}

absl::Status GradientBuckets::Round::Put(size_t variable, const Tensor& gradient) {
  const Slot& slot = owner_.slots_[variable];
  char* const place = ElementsOf<char>(owner_.buckets_[slot.bucket].own) + slot.offset;
  if (gradient.is_null()) {
    std::fill_n(place, BytesOf(slot.variable), 0);
  } else {
    BACKTAPE_RETURN_IF_ERROR(gradient.status());
    BACKTAPE_RETURN_IF_ERROR(gradient.handle()->CopyToHost(place));
  }
  ElementsOf<int64_t>(owner_.own_counts_)[variable] = gradient.is_null() ? 0 : 1;
  is_put_[variable] = true;
  --missing_[slot.bucket];

  for (; sent_ < missing_.size() && missing_[sent_] == 0; ++sent_) {
    const Bucket& bucket = owner_.buckets_[sent_];
    transfers_.Sum(bucket.dtype, bucket.bytes / DTypeSize(bucket.dtype), bucket.own, bucket.sum);
    // After the last bucket the caller waits, and so polls, by itself.
    if (sent_ + 1 < missing_.size()) owner_.progress_.Watch(&transfers_);
  }
  transfers_.Poll();
  return absl::OkStatus();
}

absl::Status GradientBuckets::Round::Seal(int64_t examples) {
  for (size_t i = 0; i < is_put_.size(); ++i) {
    if (!is_put_[i]) BACKTAPE_RETURN_IF_ERROR(Put(i, Tensor()));
  }
  owner_.progress_.Watch(nullptr);
  ElementsOf<int64_t>(owner_.own_counts_)[is_put_.size()] = examples;
  transfers_.Sum(DType::kInt64, is_put_.size() + 1, owner_.own_counts_, owner_.counts_);
  // Once the ranks have agreed on the step, none may run out of memory.
  for (const Slot& slot : owner_.slots_) {
    const Variable& variable = slot.variable;
    BACKTAPE_ASSIGN_OR_RETURN(
        HandlePtr mean,
        DenseTensor::Allocate(variable.dtype(), variable.shape(), variable.device()));
    means_.emplace_back(std::move(mean));
  }
  return absl::OkStatus();
}

absl::Status GradientBuckets::Round::Wait() { return transfers_.Wait(); }

absl::StatusOr<std::vector<Tensor>> GradientBuckets::Round::Means() {
  const int64_t* const counts = ElementsOf<int64_t>(owner_.counts_);
  const auto examples = static_cast<double>(counts[means_.size()]);
  for (size_t i = 0; i < means_.size(); ++i) {
    if (counts[i] == 0 || examples == 0) {
      means_[i] = Tensor();
      continue;
    }
    const Slot& slot = owner_.slots_[i];
    const auto& mean = static_cast<const DenseTensor&>(*means_[i].handle());
    char* const sum = ElementsOf<char>(owner_.buckets_[slot.bucket].sum) + slot.offset;
    const bool on_host = &mean.device() == &CpuDevice();
    DivideElements(mean.dtype(), mean.num_elements(), sum, examples, on_host ? mean.data() : sum);
    if (on_host) continue;
    BACKTAPE_RETURN_IF_ERROR(
        MemoryOf(mean.device()).CopyFromHost(sum, mean.num_bytes(), *mean.buffer()));
  }
  return std::move(means_);
}

}  // namespace backtape::internal
