// Communicators, collectives and data-parallel training.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/tapes.h"
#include "c/api/tensor_map.h"
#include "c/c_api_distributed.h"
#include "c/core/status_macros.h"
#include "c/distributed/collective_ops.h"
#include "c/distributed/communicator.h"
#include "c/distributed/replica.h"
#include "c/eager/owned_handles.h"
#include "c/tensor/current_context.h"

// In both, the runtime is first so that it goes last.

struct BT_Communicator {
  std::shared_ptr<backtape::Runtime> runtime;
  backtape::Communicator communicator;
};

struct BT_DataParallel {
  std::shared_ptr<backtape::Runtime> runtime;
  std::shared_ptr<backtape::internal::Replica> replica;
};

namespace backtape::internal {
namespace {

// Runs `collective(group, value)` in `context`.
template <typename Collective>
BT_Status* RunIn(BT_Context& context, const BT_Communicator& communicator, const BT_Tensor* input,
                 BT_Tensor*& output, Collective collective) {
  const ContextScope scope(&context);
  return Guard([&] {
    Tensor value = context.runtime() == communicator.runtime
                       ? ValueOf(input)
                       : Tensor(InvalidArgument("`context` is not of the communicator's runtime"));
    return GiveTensor(collective(*GroupOf(communicator.communicator), std::move(value)), output);
  });
}

// The loss, or the error that all ranks are to learn of.
Tensor CheckedLoss(const BT_DataParallel& parallel, BT_Tape* tape, BT_Context& context,
                   const BT_Tensor* loss) {
  if (context.runtime() != parallel.runtime ||
      BT_TapeContext(tape)->runtime() != parallel.runtime) {
    return Tensor(InvalidArgument("`tape` and `context` must be of the communicator's runtime"));
  }
  return ShareTensor(loss);
}

auto BackwardOn(BT_Tape& tape, BT_Context& context, const Tensor& loss, const Replica& replica) {
  return [&](const Tensor& seed, const Replica::OnGradient& report) {
    BACKTAPE_RETURN_IF_ERROR(seed.status());
    std::vector<AbstractTensorHandle*> sources;
    for (const Variable& variable : replica.variables()) {
      sources.push_back(variable.resource().handle());
    }
    std::vector<AbstractTensorHandle*> results(sources.size());
    const ReleaseGuard release(absl::MakeSpan(results));
    return TapeOf(tape).ComputeGradient(&context, {loss.handle()}, sources, {seed.handle()},
                                        absl::MakeSpan(results),
                                        [&](size_t source, AbstractTensorHandle* gradient) {
                                          return report(source, Tensor(HandlePtr::Share(gradient)));
                                        });
  };
}

// A map that holds a tensor gives a failed variable, whose error then reaches all ranks.
NamedVariables VariablesOrError(const BT_TensorMap* map, const char* argument) {
  absl::StatusOr<NamedVariables> variables = VariablesIn(map, argument);
  if (variables.ok()) return *std::move(variables);
  return {{argument, Variable(Tensor(variables.status()))}};
}

}  // namespace

extern "C" {

BT_Status* BT_NewCommunicator(BT_Context* context, const BT_NamedAttribute* options,
                              int64_t num_options, BT_Communicator** communicator) {
  Clear(communicator);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(communicator);
  return Guard([&] {
    constexpr CommunicatorOptions kDefault;
    BACKTAPE_ASSIGN_OR_RETURN(const AttributeList values,
                              ConvertOptions({{"timeout", kDefault.timeout},
                                              {"share_cores", kDefault.share_cores},
                                              {"mpi_comm", kDefault.mpi_comm}},
                                             absl::MakeSpan(options, num_options)));
    if (!std::in_range<int>(values[2].AsInt())) {
      return InvalidArgument("`mpi_comm` is ", values[2].AsInt(), ", which is out of range");
    }
    BACKTAPE_ASSIGN_OR_RETURN(const Communicator made,
                              Communicator::Create({.timeout = values[0].AsFloat(),
                                                    .share_cores = values[1].AsBool(),
                                                    .mpi_comm = static_cast<int>(values[2].AsInt()),
                                                    .runtime = context->runtime().get()}));
    *communicator = new BT_Communicator{context->runtime(), made};
    return absl::OkStatus();
  });
}

void BT_ReleaseCommunicator(BT_Communicator* communicator) { delete communicator; }

int64_t BT_CommunicatorRank(const BT_Communicator* communicator) {
  return communicator != nullptr ? communicator->communicator.rank() : 0;
}

int64_t BT_CommunicatorSize(const BT_Communicator* communicator) {
  return communicator != nullptr ? communicator->communicator.size() : 0;
}

int64_t BT_CommunicatorLocalRank(const BT_Communicator* communicator) {
  return communicator != nullptr ? communicator->communicator.local_rank() : 0;
}

int64_t BT_CommunicatorLocalSize(const BT_Communicator* communicator) {
  return communicator != nullptr ? communicator->communicator.local_size() : 0;
}

BT_Status* BT_CommunicatorShard(const BT_Communicator* communicator, int64_t count, int64_t* begin,
                                int64_t* size) {
  Clear(begin);
  Clear(size);
  BACKTAPE_REQUIRE(communicator);
  BACKTAPE_REQUIRE(begin);
  BACKTAPE_REQUIRE(size);
  return Guard([&] {
    if (count < 0) return InvalidArgument("`count` is ", count, ", which is negative");
    const Shard shard = communicator->communicator.ShardOf(count);
    *begin = shard.begin;
    *size = shard.size;
    return absl::OkStatus();
  });
}

BT_Status* BT_CommunicatorAgree(BT_Communicator* communicator, const BT_Status* error) {
  BACKTAPE_REQUIRE(communicator);
  return Guard([&] {
    return communicator->communicator.Agree(
        absl::Status(static_cast<absl::StatusCode>(BT_StatusCode(error)), BT_StatusMessage(error)));
  });
}

BT_Status* BT_AllReduce(BT_Communicator* communicator, BT_Context* context, const BT_Tensor* input,
                        int32_t reduction, BT_Tensor** output) {
  Clear(output);
  BACKTAPE_REQUIRE(communicator);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(input);
  BACKTAPE_REQUIRE(output);
  return RunIn(*context, *communicator, input, *output, [&](Group& group, Tensor value) {
    if (reduction != BT_REDUCE_SUM && reduction != BT_REDUCE_MEAN) {
      return Tensor(InvalidArgument("AllReduce: `reduction` is ", reduction, ", which is unknown"));
    }
    return AllReduce(group, std::move(value), reduction == BT_REDUCE_MEAN);
  });
}

BT_Status* BT_Broadcast(BT_Communicator* communicator, BT_Context* context, const BT_Tensor* input,
                        int64_t root, BT_Tensor** output) {
  Clear(output);
  BACKTAPE_REQUIRE(communicator);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(input);
  BACKTAPE_REQUIRE(output);
  return RunIn(*context, *communicator, input, *output, [&](Group& group, Tensor value) {
    return BroadcastFrom(group, std::move(value), root);
  });
}

BT_Status* BT_AllGather(BT_Communicator* communicator, BT_Context* context, const BT_Tensor* input,
                        BT_Tensor** output) {
  Clear(output);
  BACKTAPE_REQUIRE(communicator);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(input);
  BACKTAPE_REQUIRE(output);
  return RunIn(*context, *communicator, input, *output,
               [](Group& group, Tensor value) { return AllGather(group, std::move(value)); });
}

BT_Status* BT_NewDataParallel(BT_Communicator* communicator, const BT_TensorMap* model,
                              const BT_NamedAttribute* options, int64_t num_options,
                              BT_DataParallel** parallel) {
  Clear(parallel);
  BACKTAPE_REQUIRE(communicator);
  BACKTAPE_REQUIRE(model);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(parallel);
  return Guard([&] {
    constexpr DataParallelOptions kDefault;
    BACKTAPE_ASSIGN_OR_RETURN(const AttributeList values,
                              ConvertOptions({{"bucket_bytes", kDefault.bucket_bytes},
                                              {"check_interval", kDefault.check_interval}},
                                             absl::MakeSpan(options, num_options)));
    BACKTAPE_ASSIGN_OR_RETURN(
        std::shared_ptr<Replica> replica,
        Replica::Create(GroupOf(communicator->communicator), VariablesOrError(model, "model"),
                        {.bucket_bytes = values[0].AsInt(), .check_interval = values[1].AsInt()}));
    *parallel = new BT_DataParallel{communicator->runtime, std::move(replica)};
    return absl::OkStatus();
  });
}

void BT_ReleaseDataParallel(BT_DataParallel* parallel) { delete parallel; }

int64_t BT_DataParallelNumVariables(const BT_DataParallel* parallel) {
  return parallel != nullptr ? std::ssize(parallel->replica->variables()) : 0;
}

BT_Tensor* BT_DataParallelVariable(const BT_DataParallel* parallel, int64_t index) {
  const Variable* variable =
      parallel != nullptr ? ElementAt(parallel->replica->variables(), index) : nullptr;
  return variable != nullptr ? ToC(variable->resource().handle()) : nullptr;
}

BT_Status* BT_DataParallelGradient(BT_DataParallel* parallel, BT_Tape* tape, BT_Context* context,
                                   const BT_Tensor* loss, int64_t examples, BT_Tensor** gradients,
                                   int64_t num_gradients) {
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(gradients, num_gradients);
  BACKTAPE_REQUIRE(parallel);
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(gradients, num_gradients);
  return Guard([&] {
    Replica& replica = *parallel->replica;
    const Tensor target =
        results.size() == replica.variables().size()
            ? CheckedLoss(*parallel, tape, *context, loss)
            : Tensor(InvalidArgument("`num_gradients` is ", num_gradients, ", but there are ",
                                     replica.variables().size(), " variables"));
    BACKTAPE_ASSIGN_OR_RETURN(
        std::vector<Tensor> means,
        replica.Gradient(*context, target, examples, BackwardOn(*tape, *context, target, replica)));
    StoreAll(std::move(means), results);
    return absl::OkStatus();
  });
}

BT_Status* BT_DataParallelAccumulate(BT_DataParallel* parallel, BT_Tape* tape, BT_Context* context,
                                     const BT_Tensor* loss, int64_t examples) {
  BACKTAPE_REQUIRE(parallel);
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    Replica& replica = *parallel->replica;
    const Tensor target = CheckedLoss(*parallel, tape, *context, loss);
    return replica.Accumulate(target, examples, BackwardOn(*tape, *context, target, replica));
  });
}

BT_Status* BT_DataParallelSaveCheckpoint(BT_DataParallel* parallel, const char* path,
                                         const BT_TensorMap* optimizer,
                                         const BT_TensorMap* metadata) {
  BACKTAPE_REQUIRE(parallel);
  BACKTAPE_REQUIRE(path);
  return Guard([&] {
    return parallel->replica->Save(path, VariablesOrError(optimizer, "optimizer"),
                                   metadata != nullptr ? metadata->metadata.map() : FileMetadata());
  });
}

BT_Status* BT_DataParallelLoadCheckpoint(BT_DataParallel* parallel, const char* path,
                                         const BT_TensorMap* optimizer, BT_TensorMap* metadata) {
  BACKTAPE_REQUIRE(parallel);
  BACKTAPE_REQUIRE(path);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        FileMetadata loaded,
        parallel->replica->Load(path, VariablesOrError(optimizer, "optimizer")));
    if (metadata != nullptr) metadata->metadata = IndexedMap(std::move(loaded));
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal
