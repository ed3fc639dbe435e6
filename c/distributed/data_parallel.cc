#include "c/distributed/data_parallel.h"

#include "c/core/status_macros.h"
#include "c/distributed/replica.h"
#include "c/tensor/current_context.h"

namespace backtape {
namespace {

using internal::CatchOutOfMemory;
using internal::Replica;

auto BackwardOn(GradientTape& tape, const Tensor& loss, const std::vector<Variable>& variables) {
  return [&](const Tensor& seed, const Replica::OnGradient& report) {
    return tape.Gradient(loss, variables, {.output_gradients = {seed}, .on_source = report})
        .status();
  };
}

}  // namespace

absl::StatusOr<DataParallel> DataParallel::Create(const Communicator& communicator,
                                                  NamedVariables model,
                                                  const DataParallelOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<DataParallel> {
    BACKTAPE_ASSIGN_OR_RETURN(
        std::shared_ptr<Replica> replica,
        Replica::Create(internal::GroupOf(communicator), std::move(model), options));
    return DataParallel(std::move(replica));
  });
}

const std::vector<Variable>& DataParallel::variables() const { return replica_->variables(); }

absl::StatusOr<std::vector<Tensor>> DataParallel::Gradient(GradientTape& tape, const Tensor& loss,
                                                           int64_t examples) {
  return CatchOutOfMemory([&] {
    return replica_->Gradient(*CurrentContext(), loss, examples,
                              BackwardOn(tape, loss, variables()));
  });
}

absl::Status DataParallel::Accumulate(GradientTape& tape, const Tensor& loss, int64_t examples) {
  return CatchOutOfMemory(
      [&] { return replica_->Accumulate(loss, examples, BackwardOn(tape, loss, variables())); });
}

absl::Status DataParallel::SaveCheckpoint(const std::string& path, const NamedVariables& optimizer,
                                          const FileMetadata& metadata) {
  return CatchOutOfMemory([&] { return replica_->Save(path, optimizer, metadata); });
}

absl::StatusOr<FileMetadata> DataParallel::LoadCheckpoint(const std::string& path,
                                                          const NamedVariables& optimizer) {
  return CatchOutOfMemory([&] { return replica_->Load(path, optimizer); });
}

}  // namespace backtape
