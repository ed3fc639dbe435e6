// Fails each allocation of some work in turn: once, and then from there on. Under
// BACKTAPE_DEVICE=SIMULATED that goes for the device's buffers and for the host's allocations.

#include <cstdint>
#include <cstdlib>
#include <new>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "c/backtape.h"
#include "c/c_api.h"
#include "c/testing/stress/failing_allocation.h"
#include "c/testing/suites/op_calls.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Arguments = absl::Span<const Tensor>;
using Bytes = std::vector<std::string>;
using Tensors = std::vector<Tensor>;

// A model with a layer of each kind, its batch and its optimizer. Every one starts the same.
struct Training {
  Tensor Loss(const Tensor& batch) const {
    Tensor h = Reshape(MaxPool(Relu(convolution(batch)), {2, 2}), {2, 2, 4}) + embedding(ids);
    h += attention(norm(h), {.causal = true});
    return Mean(SparseSoftmaxCrossEntropy(head(Gelu(Sum(h, 1))), labels));
  }

  absl::Status Step(const Tensor& batch) {
    GradientTape tape;
    return adam.Step(tape.Gradient(Loss(batch), adam.variables()));
  }

  Bytes State() const {
    Bytes bytes;
    for (const NamedVariables* part : {&state.model, &state.optimizer}) {
      for (const auto& [name, variable] : *part) {
        bytes.push_back(internal::op_table::BytesOf(variable.Read()));
      }
    }
    return bytes;
  }

  Generator generator{1};
  Tensor images = generator.Normal({2, 5, 3, 1});
  Tensor ids = Constant({2, 0});
  Tensor labels = Constant({1, 2});
  nn::Conv2D convolution{1, 4, {2, 2}, {.generator = generator}};
  nn::Embedding embedding{3, 4, {.generator = generator}};
  nn::LayerNorm norm{4};
  nn::MultiHeadAttention attention{4, 2, {.generator = generator}};
  nn::Dense head{4, 3, {.generator = generator}};
  NamedVariables model = nn::Collect({{"convolution", convolution.State()},
                                      {"embedding", embedding.State()},
                                      {"norm", norm.State()},
                                      {"attention", attention.State()},
                                      {"head", head.State()}});
  Adam adam{nn::Trainable(model), {.max_gradient_norm = 0.5, .schedule = [](const Tensor& step) {
                                     return 1 / (step + 1);
                                   }}};
  TrainingState state = {.model = model, .optimizer = adam.State(), .generator = &generator};
};

// Each kind of work has a `Run` that allocates nothing by itself, and a `State`.

struct TrainingStep : Training {
  absl::Status Run() { return Step(images); }

  // An update must then copy the variable first.
  Tensor snapshot = head.weight.Read();
};

// Its first call records the trace, and a call after a failure may find one there.
struct TracedStep : Training {
  absl::Status Run() const { return traced({images}).status(); }

  TracedFunction traced{[this](Arguments batch) -> absl::StatusOr<Tensors> {
    if (absl::Status status = Step(batch[0]); !status.ok()) return status;
    return Tensors();
  }};
};

struct Load : Training {
  absl::Status Run() const { return LoadCheckpoint(path, state).status(); }

  static std::string Saved() {
    Training trained;
    std::string file = testing::TempDir() + "/trained.safetensors";
    EXPECT_OK(trained.Step(trained.images));
    EXPECT_OK(SaveCheckpoint(file, trained.state, {{"step", "1"}}));
    return file;
  }

  const std::string& path = []() -> const std::string& {
    static const std::string saved = Saved();
    return saved;
  }();
};

// Forward mode over two tapes, through slices and a factorisation.
struct NestedGradient {
  absl::Status Run() const {
    ForwardAccumulator forward(x, {direction});
    GradientTape outer;
    GradientTape inner;
    outer.Watch(x);
    inner.Watch(x);
    const Tensor y = MatrixDeterminant(Tanh(x)) * Prod(Slice(x, {0, 1}, {2, 1}));
    const absl::StatusOr<Tensors> first = inner.Gradient(y, x);
    if (!first.ok()) return first.status();
    const absl::StatusOr<Tensors> second = outer.Gradient(Sum(Square(first->front())), x);
    return second.ok() ? result.Assign(forward.Jvp(second->front())) : second.status();
  }

  Bytes State() const { return {internal::op_table::BytesOf(result.Read())}; }

  Tensor x = Constant({1.0, 0.5, -0.25, 2.0}, {2, 2});
  Tensor direction = x + 1;
  Variable result{ZerosLike(x)};
};

// At this rank shapes and axes no longer fit inline.
struct HighRank {
  absl::Status Run() const {
    GradientTape tape;
    tape.Watch(x);
    const std::vector<Tensor> halves = Split(Tile(Transpose(Reshape(x, shape)), ones), 2);
    if (halves.empty()) return absl::ResourceExhaustedError("");
    const Tensor y = Slice(BroadcastTo(Squeeze(halves[0], first), shape), zeros, shape);
    const absl::StatusOr<Tensors> gradients = tape.Gradient(Sum(y * Fill(shape, Constant(2.0))), x);
    return gradients.ok() ? result.Assign(gradients->front()) : gradients.status();
  }

  Bytes State() const { return {internal::op_table::BytesOf(result.Read())}; }

  Shape shape = {2, 1, 1, 1, 1, 1, 1, 2};
  IntList first = {0};
  IntList zeros = std::vector<int64_t>(8, 0);
  IntList ones = std::vector<int64_t>(8, 1);
  Tensor x = Constant({1.0, 2.0, 3.0, 4.0});
  Variable result{ZerosLike(x)};
};

struct StepInC {
  StepInC() {
    const double values[] = {1, -2};
    const int64_t shape[] = {2};
    BT_Tensor* start = nullptr;
    EXPECT_EQ(BT_NewContext(nullptr, 0, &context), nullptr);
    EXPECT_EQ(BT_NewTensor(BT_FLOAT64, shape, 1, values, sizeof(values), &start), nullptr);
    EXPECT_EQ(BT_NewVariable(start, BT_VARIABLE_TRAINABLE, &w), nullptr);
    EXPECT_EQ(BT_NewOptimizer(context, "Adam", &w, 1, nullptr, 0, &adam), nullptr);
    BT_ReleaseTensor(start);
  }
  StepInC(const StepInC&) = delete;
  ~StepInC() {
    BT_ReleaseOptimizer(adam);
    BT_ReleaseTensor(w);
    BT_ReleaseContext(context);
  }

  absl::Status Run() {
    BT_Tape* tape = nullptr;
    BT_Tensor* y = nullptr;
    BT_Tensor* gradient = nullptr;
    BT_Status* status = BT_NewTape(context, 0, &tape);
    if (!status) status = BT_ExecuteByName(BT_TapeContext(tape), "Exp", &w, 1, nullptr, 0, &y, 1);
    if (!status) status = BT_TapeGradient(tape, context, &y, nullptr, 1, &w, 1, 0, &gradient);
    if (!status) status = BT_OptimizerStep(adam, context, &gradient, 1);
    const auto code = static_cast<absl::StatusCode>(BT_StatusCode(status));
    BT_ReleaseStatus(status);
    BT_ReleaseTensor(gradient);
    BT_ReleaseTensor(y);
    BT_ReleaseTape(tape);
    return {code, ""};
  }

  Bytes State() const {
    std::string bytes(2 * sizeof(double), 0);
    EXPECT_EQ(BT_TensorCopyTo(w, bytes.data(), std::ssize(bytes)), nullptr);
    return {bytes};
  }

  BT_Context* context = nullptr;
  BT_Tensor* w = nullptr;
  BT_Optimizer* adam = nullptr;
};

template <typename Work>
class OutOfMemoryTest : public testing::Test {};

using Works = testing::Types<TrainingStep, TracedStep, Load, NestedGradient, HighRank, StepInC>;
TYPED_TEST_SUITE(OutOfMemoryTest, Works);

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kHasAsan = true;
#else
constexpr bool kHasAsan = false;
#endif

// Two kinds of work make thousands of host allocations, and a sweep takes time in the square of
// that number. Where each run is slow too, only tools/check_release fails every one.
template <typename Work>
int64_t StrideOnTheHost(bool is_slow) {
  const bool is_long = std::is_same_v<Work, TracedStep> || std::is_same_v<Work, NestedGradient>;
  return is_long && is_slow && std::getenv("BACKTAPE_EVERY_ALLOCATION") == nullptr ? 11 : 1;
}

// The work runs on the default device, and one in every `stride` allocations fails on `device`.
template <typename Work>
void ExpectAllOrNothing(const Device& device, int64_t stride) {
  const Bytes before = Work().State();
  const Bytes after = [] {
    Work work;
    EXPECT_OK(work.Run());
    return work.State();
  }();
  ASSERT_TRUE(before != after);
  const auto bytes_in_use = [] {
    return std::pair(GetMemoryInfo(CpuDevice()).current,
                     GetMemoryInfo(*DefaultDevice().value()).current);
  };
  const auto bytes_before = bytes_in_use();

  int64_t position = 0;
  for (bool has_happened = true; has_happened; position += stride) {
    for (const bool lasts : {false, true}) {
      SCOPED_TRACE(testing::Message() << "allocation " << position << (lasts ? " and later" : ""));
      Work work;
      absl::Status status;
      try {
        const internal::FailingAllocation failing(device, position, lasts);
        status = work.Run();
        has_happened = failing.has_happened();
      } catch (const std::bad_alloc&) {
        status = absl::InternalError("std::bad_alloc escaped");
      }
      if (!status.ok()) {
        EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted) << status;
        if (work.State() == after) continue;
        EXPECT_TRUE(work.State() == before) << "a part has changed: " << status;
        EXPECT_OK(work.Run());
      }
      EXPECT_TRUE(work.State() == after) << status;
    }
    ASSERT_EQ(bytes_in_use(), bytes_before) << "allocation " << position;
  }
  EXPECT_GT(position, stride) << "no allocation failed";
  testing::Test::RecordProperty(std::string(device.name()), position / stride - 1);
}

TYPED_TEST(OutOfMemoryTest, ChangesAllOrNothingAndTheNextTryWorks) {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  GTEST_SKIP() << "it runs on one thread";
#endif
  const Device& device = *DefaultDevice().value();
  const bool is_simulated = &device != &CpuDevice();
  if (is_simulated) ExpectAllOrNothing<TypeParam>(device, /*stride=*/1);
  ExpectAllOrNothing<TypeParam>(CpuDevice(), StrideOnTheHost<TypeParam>(is_simulated || kHasAsan));
}

}  // namespace
}  // namespace backtape
