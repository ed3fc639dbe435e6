#include "c/distributed/replica.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/distributed/collective_ops.h"
#include "c/distributed/shared_state.h"
#include "c/eager/block_call.h"
#include "c/eager/thread_state.h"
#include "c/eager/traced_handle.h"
#include "c/nn/model.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

// Leaves the sum over 2^23 ranks in range.
constexpr int64_t kMaxExamples = int64_t{1} << 40;

absl::Status CheckOptions(const DataParallelOptions& options) {
  if (options.bucket_bytes <= 0) {
    return InvalidArgument("`bucket_bytes` is ", options.bucket_bytes, ", but must be positive");
  }
  if (options.check_interval >= 0) return absl::OkStatus();
  return InvalidArgument("`check_interval` is ", options.check_interval, ", which is negative");
}

// Weighting the loss, and not its gradients, is also right where those cross between ranks.
Tensor SeedFor(const Tensor& loss, int64_t examples) {
  const auto seed = [&](auto weight) {
    return BytesOn(loss.device(), loss.dtype(), loss.shape(), &weight, sizeof(weight));
  };
  return loss.dtype() == DType::kFloat32 ? seed(static_cast<float>(examples))
                                         : seed(static_cast<double>(examples));
}

class ExchangeGradient final : public CarriedFunction {
 public:
  ExchangeGradient() : CarriedFunction(/*saves_outputs=*/false) {}

  absl::Status ComputeGradient(AbstractContext* /*ctx*/, const SavedCall& /*call*/,
                               HandleSpan /*grad_outputs*/,
                               absl::Span<AbstractTensorHandle*> /*grad_inputs*/) const override {
    return absl::FailedPreconditionError(
        "the gradients that DataParallel gives have no derivative; average those of a tape with "
        "AllReduce, or apply StopGradient if a constant is meant");
  }
};

// The buckets carry bytes, so the tapes and accumulators of `ctx` would take `means` for constants.
absl::Status TieToLosses(AbstractContext& ctx, absl::Span<const Tensor> losses,
                         std::vector<Tensor>& means) {
  BACKTAPE_ASSIGN_OR_RETURN(const HandleList causes, HandlesOf(losses));
  BACKTAPE_ASSIGN_OR_RETURN(HandleList values, HandlesOf(means));
  std::erase(values, nullptr);
  if (causes.empty() || values.empty()) return absl::OkStatus();
  BACKTAPE_ASSIGN_OR_RETURN(
      std::vector<Tensor> tied,
      RunBlock(&ctx, causes, values, RefPtr<CarriedFunction>::Adopt(new ExchangeGradient)));
  auto next = tied.begin();
  for (Tensor& mean : means) {
    if (!mean.is_null()) mean = std::move(*next++);
  }
  return absl::OkStatus();
}

NamedVariables UntrainedOf(NamedVariables model) {
  std::erase_if(model, [](const NamedVariable& entry) { return entry.variable.trainable(); });
  return model;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Replica>> Replica::Create(std::shared_ptr<Group> group,
                                                         NamedVariables model,
                                                         const DataParallelOptions& options) {
  std::shared_ptr<Replica> replica(new Replica);
  replica->group_ = std::move(group);
  replica->model_ = std::move(model);
  const absl::Status status = replica->Start(options);
  if (!status.ok()) return WithPrefix("DataParallel", status);
  return replica;
}

absl::Status Replica::Start(const DataParallelOptions& options) {
  constexpr char kCall[] = "DataParallel";
  const Lockstep lockstep(group_->channel());
  absl::Status status = CheckOptions(options);
  status.Update(CheckVariables(model_));
  // Each rank updates its own copy, and the last bits of that depend on the instruction set.
  const std::string facts =
      absl::StrCat("the instruction set ", InstructionSetName(group_->runtime().instruction_set()),
                   "\n`bucket_bytes` = ", options.bucket_bytes,
                   "\n`check_interval` = ", options.check_interval, "\n", DescribeLayout(model_));
  BACKTAPE_RETURN_IF_ERROR(group_->Agree(kCall, facts, status));
  step_call_ = absl::StrCat("the Gradient of model ", group_->CountModel());
  check_interval_ = options.check_interval;

  BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<Channel> channel, group_->channel().Duplicate());
  BACKTAPE_RETURN_IF_ERROR(group_->Agree(kCall, "", CatchOutOfMemory([&] {
                                           variables_ = nn::Trainable(model_);
                                           untrained_ = UntrainedOf(model_);
                                           sums_.resize(variables_.size());
                                           buckets_.emplace(std::move(channel), variables_,
                                                            options.bucket_bytes);
                                           return absl::OkStatus();
                                         })));
  return CopyFromRankZero(*group_, kCall, model_);
}

absl::Status Replica::AddBatch(const Tensor& loss, int64_t examples, Backward backward,
                               const OnGradient& take) {
  BACKTAPE_RETURN_IF_ERROR(error_);
  if (TraceRecording::Current() != nullptr) {
    return absl::FailedPreconditionError("a step cannot be traced; trace the model's loss instead");
  }
  for (const auto& [name, variable] : untrained_) {
    if (!variable.trainable()) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "\"", name, "\" has become trainable, and would get no gradient; make a new DataParallel"));
  }
  if (examples < 0 || examples > kMaxExamples - examples_) {
    return InvalidArgument("`examples` is ", examples, ", but a step takes from 0 to 2^40");
  }
  if (loss.is_null()) {
    if (examples == 0) return absl::OkStatus();
    return InvalidArgument("there is no `loss`, but `examples` is ", examples);
  }
  BACKTAPE_RETURN_IF_ERROR(loss.status());
  if (loss.num_elements() != 1 || !kFloatTypes.Contains(loss.dtype())) {
    return InvalidArgument("`loss` (", loss.handle()->TypeString(),
                           ") must be one floating-point number");
  }
  examples_ += examples;
  losses_.push_back(loss);
  const int64_t collectives = thread_state.collectives_run;
  // Without examples, only what other ranks send back counts.
  const auto counts = [&] { return examples > 0 || thread_state.collectives_run != collectives; };
  const auto add = [&](size_t i, const Tensor& gradient) {
    Tensor sum = std::exchange(sums_[i], Tensor());
    if (counts() && !gradient.is_null()) {
      const ContextScope scope(group_->runtime().context());
      if (sum.is_null()) {
        sum = gradient;
      } else {
        sum += gradient;
      }
      BACKTAPE_RETURN_IF_ERROR(sum.status());
    }
    return take(i, sum);
  };
  BACKTAPE_RETURN_IF_ERROR(backward(SeedFor(loss, examples), add));
  if (examples > 0 || !counts()) return absl::OkStatus();

  // A mean of nothing is NaN, which cannot be told apart from the other ranks' shares.
  const ContextScope scope(group_->runtime().context());
  BACKTAPE_ASSIGN_OR_RETURN(const bool is_finite, IsFinite(loss).Item<bool>());
  if (is_finite) return absl::OkStatus();
  return InvalidArgument(
      "a `loss` that goes through a collective must be finite even without examples; divide a sum "
      "by max(examples, 1)");
}

absl::Status Replica::Accumulate(const Tensor& loss, int64_t examples, Backward backward) {
  error_ = CatchOutOfMemory([&] {
    return AddBatch(loss, examples, backward, [&](size_t i, const Tensor& sum) {
      sums_[i] = sum;
      return absl::OkStatus();
    });
  });
  return error_.ok() ? error_ : WithPrefix("DataParallel", error_);
}

absl::StatusOr<std::vector<Tensor>> Replica::Gradient(AbstractContext& ctx, const Tensor& loss,
                                                      int64_t examples, Backward backward) {
  const absl::Cleanup clear = [this] { ClearStep(); };
  absl::StatusOr<std::vector<Tensor>> gradients = FinishStep(loss, examples, backward);
  if (!gradients.ok()) return WithPrefix("DataParallel", gradients.status());
  ++steps_;
  BACKTAPE_RETURN_IF_ERROR(TieToLosses(ctx, losses_, *gradients));
  return gradients;
}

absl::StatusOr<std::vector<Tensor>> Replica::FinishStep(const Tensor& loss, int64_t examples,
                                                        Backward backward) {
  const Lockstep lockstep(group_->channel());
  BACKTAPE_RETURN_IF_ERROR(group_->channel().status());
  GradientBuckets::Round round(*buckets_);
  std::string weights;
  absl::Status status = CatchOutOfMemory([&] {
    const OnGradient put = [&](size_t i, const Tensor& sum) { return round.Put(i, sum); };
    BACKTAPE_RETURN_IF_ERROR(AddBatch(loss, examples, backward, put));
    for (size_t i = 0; loss.is_null() && i < sums_.size(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(put(i, sums_[i]));
    }
    if (check_interval_ > 0 && (steps_ + 1) % check_interval_ == 0) {
      BACKTAPE_ASSIGN_OR_RETURN(weights, DescribeWeights(model_));
    }
    return absl::OkStatus();
  });
  // A rank that has failed still sends every bucket, so that all stay in step.
  status.Update(CatchOutOfMemory([&] { return round.Seal(examples_); }));
  // This comes before the wait, which would last to the timeout if a rank were in another call.
  status = group_->Agree(step_call_, weights, status);
  status.Update(round.Wait());
  BACKTAPE_RETURN_IF_ERROR(status);
  return round.Means();
}

void Replica::ClearStep() {
  std::ranges::fill(sums_, Tensor());
  losses_.clear();
  examples_ = 0;
  error_ = absl::OkStatus();
}

TrainingState Replica::StateWith(const NamedVariables& optimizer) const {
  return {.model = model_, .optimizer = optimizer, .generator = &group_->runtime().generator()};
}

absl::Status Replica::Save(const std::string& path, const NamedVariables& optimizer,
                           const FileMetadata& metadata) {
  constexpr char kCall[] = "SaveCheckpoint";
  const Lockstep lockstep(group_->channel());
  const absl::StatusOr<std::string> weights =
      CatchOutOfMemory([&] { return DescribeWeights(model_); });
  if (const absl::Status status = group_->Agree(kCall, weights.value_or(""), weights.status());
      !status.ok()) {
    return WithPrefix(kCall, status);
  }
  const ContextScope scope(group_->runtime().context());
  const bool writes = group_->channel().rank() == 0;
  return group_->Agree(
      kCall, "", writes ? SaveCheckpoint(path, StateWith(optimizer), metadata) : absl::OkStatus());
}

absl::StatusOr<FileMetadata> Replica::Load(const std::string& path,
                                           const NamedVariables& optimizer) {
  constexpr char kCall[] = "LoadCheckpoint";
  const Lockstep lockstep(group_->channel());
  if (const absl::Status status =
          group_->Agree(kCall, DescribeLayout(optimizer), CheckVariables(optimizer));
      !status.ok()) {
    return WithPrefix(kCall, status);
  }
  const ContextScope scope(group_->runtime().context());
  absl::StatusOr<FileMetadata> metadata = FileMetadata();
  if (group_->channel().rank() == 0) metadata = LoadCheckpoint(path, StateWith(optimizer));
  BACKTAPE_RETURN_IF_ERROR(group_->Agree(kCall, "", metadata.status()));
  ClearStep();
  NamedVariables all = model_;
  all.insert(all.end(), optimizer.begin(), optimizer.end());
  BACKTAPE_RETURN_IF_ERROR(CopyFromRankZero(*group_, kCall, all));
  return MetadataOfRankZero(*group_, *metadata);
}

}  // namespace backtape::internal
