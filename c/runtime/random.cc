#include "c/runtime/random.h"

#include <pthread.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <random>
#include <utility>

#include "c/core/fork.h"
#include "c/eager/dense_tensor.h"
#include "c/ops/random_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

// It stays on the host, from where each key reaches any device inside a launch.
Tensor GeneratorState(uint64_t seed, int64_t draws) {
  const int64_t state[] = {static_cast<int64_t>(seed), draws};
  return internal::BytesOn(CpuDevice(), DType::kInt64, {2}, state, sizeof(state));
}

}  // namespace

namespace internal {
namespace {

// Under one seed no two counts give the same key, so ranks that start this far apart never meet.
constexpr uint64_t kDrawsPerRank = uint64_t{1} << 40;

constinit ForkSafeMutex process_streams_mutex;
constinit ProcessStream* first_process_stream = nullptr;
constinit uint64_t default_seed = 0;

// The standard fixes this engine's numbers, so the hash is the same on every platform.
uint64_t Hash(uint64_t a, uint64_t b) { return std::mt19937_64(std::mt19937_64(a)() + b)(); }

}  // namespace

const int ProcessStream::kForkHandlerStatus = pthread_atfork(nullptr, nullptr, BranchAll);

ProcessStream::ProcessStream(Variable state)
    : state_(std::move(state)), forks_before_(ForkCount()) {
  const std::scoped_lock lock(process_streams_mutex);
  next_ = std::exchange(first_process_stream, this);
}

ProcessStream::~ProcessStream() {
  const std::scoped_lock lock(process_streams_mutex);
  ProcessStream** link = &first_process_stream;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

uint64_t ProcessStream::DefaultSeed() { return default_seed; }

int64_t ProcessStream::DrawCountOnThisRank(int64_t draws) const {
  const int rank = rank_;
  if (rank < 0) return draws;
  return static_cast<int64_t>(static_cast<uint64_t>(draws) % kDrawsPerRank + rank * kDrawsPerRank);
}

uint64_t ProcessStream::num_children() const { return ForkCount() - forks_before_; }

void ProcessStream::set_num_children(uint64_t count) { forks_before_ = ForkCount() - count; }

// This runs in a new child, which has one thread and so needs no locks.
void ProcessStream::BranchAll() {
  default_seed = Hash(default_seed, ForkCount());
  for (ProcessStream* stream = first_process_stream; stream != nullptr; stream = stream->next_) {
    stream->Branch();
  }
}

void ProcessStream::Branch() {
  if (!state_.ok()) return;
  auto& variable = static_cast<VariableHandle&>(*state_.resource().handle());
  auto* const state = static_cast<uint64_t*>(variable.data());
  const uint64_t seed = Hash(Hash(state[0], state[1]), num_children());
  set_num_children(0);
  // A snapshot may share the old buffer. Without memory for a new one, the stream matters more.
  if (const Tensor fresh = GeneratorState(seed, 0); fresh.ok()) {
    variable.set_buffer(static_cast<const DenseTensor*>(fresh.handle())->buffer());
  } else {
    state[0] = seed;
  }
}

ProcessStream* ProcessStreamOf(const Generator& generator) {
  return generator.process_stream_.get();
}

Generator MakeProcessGenerator(uint64_t seed) {
  Generator generator(seed);
  generator.process_stream_ = std::make_shared<ProcessStream>(generator.state_);
  return generator;
}

}  // namespace internal

Generator::Generator(uint64_t seed) : state_(GeneratorState(seed, 0)) {}

absl::Status Generator::Seed(uint64_t seed) const {
  if (process_stream_ == nullptr) return state_.Assign(GeneratorState(seed, 0));
  absl::Status status =
      state_.Assign(GeneratorState(seed, process_stream_->DrawCountOnThisRank(0)));
  if (status.ok()) process_stream_->set_num_children(0);
  return status;
}

Tensor Generator::Uniform(const Shape& shape, DType dtype) const {
  return internal::KeyedRandomUniform(internal::NextRandomKey(state_.resource()), shape, dtype);
}

Tensor Generator::Normal(const Shape& shape, DType dtype) const {
  return internal::KeyedRandomNormal(internal::NextRandomKey(state_.resource()), shape, dtype);
}

Tensor Generator::Dropout(Operand x, double rate) const {
  return internal::KeyedDropout(std::move(x), internal::NextRandomKey(state_.resource()), rate);
}

}  // namespace backtape
