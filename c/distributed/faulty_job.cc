// Trains the test problem with a checkpoint every ten steps, and has rank 1 meet a fault on the
// way.
//
// Usage: faulty_job FAULT CHECKPOINT

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "c/core/status_macros.h"
#include "c/distributed/test_problem.h"

namespace backtape {
namespace {

constexpr int kFaultyStep = 25;
constexpr double kShortTimeout = 3;

[[noreturn]] void Stall() {
  while (true) pause();
}

absl::Status Train(const Communicator& world, TestProblem& problem, const std::string& fault,
                   const std::string& path, int begin, int end) {
  BACKTAPE_ASSIGN_OR_RETURN(DataParallel parallel,
                            DataParallel::Create(world, problem.State(), {.bucket_bytes = 1}));
  for (int step = begin; step < end;) {
    const Shard shard = world.ShardOf(TestProblem::BatchSize(step));
    GradientTape tape;
    Tensor loss = problem.Loss(step, shard);
    if (step == kFaultyStep) {
      if (fault == "error") loss = MatMul(loss, loss);
      if (fault == "killed") raise(SIGKILL);
      if (fault == "exits") std::exit(0);
      if (fault == "returns") return absl::OkStatus();
      if (fault == "stalls") Stall();
      if (fault == "other_call") loss = world.AllReduce(loss);
      if (fault == "diverges") BACKTAPE_RETURN_IF_ERROR(problem.adam.SetLearningRate(0.5));
    }
    BACKTAPE_RETURN_IF_ERROR(problem.adam.Step(parallel.Gradient(tape, loss, shard.size)));
    if (++step % 10 != 0) continue;
    BACKTAPE_RETURN_IF_ERROR(
        parallel.SaveCheckpoint(path, problem.adam.State(), {{"step", std::to_string(step)}}));
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Resume(const Communicator& world, TestProblem& problem,
                           const std::string& path) {
  BACKTAPE_ASSIGN_OR_RETURN(DataParallel parallel, DataParallel::Create(world, problem.State()));
  const absl::StatusOr<FileMetadata> metadata = parallel.LoadCheckpoint(path, problem.adam.State());
  if (absl::IsNotFound(metadata.status())) return 0;
  BACKTAPE_RETURN_IF_ERROR(metadata.status());
  return std::stoi(metadata->at("step"));
}

absl::Status Run(const std::string& fault, const std::string& path) {
  const char* const rank = std::getenv("OMPI_COMM_WORLD_RANK");
  const std::string own_fault = rank != nullptr && std::string(rank) == "1" ? fault : "none";
  if (own_fault == "never_starts") Stall();
  if (fault == "never_starts") return Communicator::Create({.timeout = kShortTimeout}).status();

  BACKTAPE_ASSIGN_OR_RETURN(const Communicator world, Communicator::Create());
  TestProblem problem(world.rank(), own_fault == "other_model" ? 9 : 8);
  BACKTAPE_ASSIGN_OR_RETURN(const int first, Resume(world, problem, path));
  BACKTAPE_RETURN_IF_ERROR(Train(world, problem, own_fault, path, first, kFaultyStep));
  {
    // The short timeout starts only here, so that a slow machine meets it nowhere else.
    CommunicatorOptions options;
    if (fault == "stalls" || fault == "exits") options.timeout = kShortTimeout;
    BACKTAPE_ASSIGN_OR_RETURN(const Communicator second, Communicator::Create(options));
    BACKTAPE_RETURN_IF_ERROR(
        Train(second, problem, own_fault, path, kFaultyStep, TestProblem::kSteps));
  }
  BACKTAPE_ASSIGN_OR_RETURN(
      const double distance,
      Max(Abs(problem.Weights() - TestProblem::ReferenceWeights())).Item<double>());
  if (distance <= 1e-10 && world.rank() == 0) {
    std::printf("from step %d to the weights of one process\n", first);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace backtape

int main(int argc, char** argv) {
  const absl::Status status = argc == 3 ? backtape::Run(argv[1], argv[2])
                                        : absl::InvalidArgumentError("usage: FAULT CHECKPOINT");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
