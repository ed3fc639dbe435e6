// The GPU backend as a user meets it, on the simulated devices.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "c/backtape.h"
#include "c/runtime/gpus.h"
#include "c/testing/rows/op_table.h"
#include "c/testing/simulator/simulated_gpu.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

// TSan's deadlock detector dies if a thread holds more than 64 locks, as a step of many variables
// does. NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_options() { return "detect_deadlocks=0"; }

namespace backtape {
namespace {

using internal::SimulatedGpu;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const Device& Gpu0() { return **FindDevice("GPU:0"); }
const Device& Gpu1() { return **FindDevice("GPU:1"); }
SimulatedGpu Simulator() { return SimulatedGpu::Of(Gpu0()).value(); }

std::vector<float> Floats(const Tensor& tensor) {
  const absl::StatusOr<std::vector<float>> values = tensor.ToVector<float>();
  EXPECT_EQ(values.status(), absl::OkStatus());
  return values.value_or(std::vector<float>());
}

std::string Error(const Tensor& tensor) {
  return std::string(tensor.ToVector<float>().status().message());
}

Tensor On(const Device& device, const std::vector<float>& values) {
  const DeviceScope scope(device);
  return Constant(values);
}

// Sets the default runtime's options while it lasts.
auto With(GpuOptions options) {
  Runtime::Default().SetGpuOptions(options);
  return absl::Cleanup([] { Runtime::Default().SetGpuOptions({}); });
}

// It is made before `main`, and outlives it.
const Tensor kAtNamespaceScope = Sum(Constant({1.0F, 2.0F}));

TEST(Devices, ServeATensorAtNamespaceScope) {
  EXPECT_EQ(&kAtNamespaceScope.device(), &Gpu0());
  EXPECT_THAT(Floats(kAtNamespaceScope), ElementsAre(3));
}

TEST(Devices, AreListedAndFound) {
  std::vector<std::string> names;
  const absl::Span<const DeviceInfo> devices = *ListDevices();
  for (const DeviceInfo& device : devices) {
    names.push_back(device.name);
    EXPECT_EQ(device.status, absl::OkStatus());
  }
  EXPECT_THAT(names, ElementsAre("CPU:0", "GPU:0", "GPU:1"));
  EXPECT_EQ(*DefaultDevice(), &Gpu0());
  EXPECT_EQ(
      FindDevice("GPU:2").status(),
      absl::NotFoundError(R"(there is no device "GPU:2"; the devices are CPU:0, GPU:0, GPU:1)"));
}

TEST(Devices, EveryOpHasAKernelOrIsListedAsRunningThroughTheHost) {
  const OpRegistry& ops = Runtime::Default().ops();
  internal::GpuBackends backends(ops);
  const internal::KernelRegistry& kernels = (*backends.BackendOf(Gpu0()))->kernels();
  for (const OpDef* op : ops.List()) {
    const bool is_listed = internal::op_table::RunsThroughHost(*op);
    EXPECT_EQ(kernels.Find(*op) == nullptr, is_listed) << op->name();
  }
}

TEST(Placement, NewTensorsFollowTheInnermostScopeAndOpsTheirInputs) {
  const Tensor x = Constant({1.0F, 2.0F});
  EXPECT_EQ(&x.device(), &Gpu0());
  const DeviceScope outer(Gpu1());
  GradientTape tape;
  EXPECT_EQ(&RandomNormal({3}).device(), &Gpu1());
  const DeviceScope inner(CpuDevice());
  for (const Tensor& made : {Constant(1.0F), Zeros({2}), RandomUniform({2})}) {
    EXPECT_EQ(&made.device(), &CpuDevice());
  }
  EXPECT_EQ(&Exp(x).device(), &Gpu0());
  EXPECT_EQ(&Fill({2}, Sum(x)).device(), &Gpu0());
}

TEST(Placement, MixedDevicesAreAnErrorThatNamesBoth) {
  const Tensor x = Constant({1.0F, 2.0F});
  EXPECT_THAT(Error(x + On(Gpu1(), {1, 2})),
              AllOf(HasSubstr("Add: `x` (float32[2]) is on GPU:0"), HasSubstr("is on GPU:1")));
  EXPECT_THAT(Error(On(CpuDevice(), {1, 2}) * x), AllOf(HasSubstr("CPU:0"), HasSubstr("GPU:0")));
  EXPECT_THAT(Variable(On(CpuDevice(), {1, 2})).Assign(x).message(), HasSubstr("is on GPU:0"));
}

TEST(Placement, HostScalarsGoAnywhereWithoutAWait) {
  const Tensor x = Constant({1.0F, 2.0F});
  const Tensor host = Sum(On(CpuDevice(), {1, 2}));
  const SimulatedGpu::Counts before = Simulator().counts();
  const Tensor scaled = x * host + 1;
  EXPECT_EQ(Simulator().counts().bytes_uploaded, before.bytes_uploaded);
  const Tensor summed = AddN({host, Sum(x)});
  const Tensor picked = GatherV2(x, 1);
  // A donated host scalar must not become a GPU's output.
  const Tensor product = Exp(host * 0) * Sum(x);
  EXPECT_EQ(Simulator().counts().waits, before.waits);
  EXPECT_THAT(Floats(scaled), ElementsAre(4, 7));
  EXPECT_THAT(Floats(summed), ElementsAre(6));
  EXPECT_THAT(Floats(picked), ElementsAre(2));
  EXPECT_THAT(Floats(product), ElementsAre(3));
}

TEST(Placement, GradientsEndUpBesideTheirSources) {
  const Tensor host = On(CpuDevice(), {1, 2, 3});
  const Tensor scale = Sum(On(CpuDevice(), {2}));
  const Tensor unused = On(Gpu1(), {1});
  GradientTape tape;
  tape.Watch({host, scale, unused});
  Tensor loss;
  {
    const DeviceScope scope(Gpu1());
    const Tensor picked = GatherV2(CopyToDevice(host, Gpu1()), Constant({2, 2, 0}));
    loss = Sum(CopyToDevice(picked, Gpu0()) * scale);
  }
  const auto gradients =
      tape.Gradient(loss, {host, scale, unused}, {.unconnected = UnconnectedGradients::kZero});
  ASSERT_EQ(gradients.status(), absl::OkStatus());
  EXPECT_THAT(Floats((*gradients)[0]), ElementsAre(2, 0, 4));
  EXPECT_THAT(Floats((*gradients)[1]), ElementsAre(7));
  EXPECT_EQ(&(*gradients)[0].device(), &CpuDevice());
  EXPECT_EQ(&(*gradients)[1].device(), &CpuDevice());
  EXPECT_EQ(&(*gradients)[2].device(), &Gpu1());
}

TEST(Placement, CopiesAreDifferentiableToSecondOrder) {
  const auto function = [](absl::Span<const Tensor> x) {
    return CopyToDevice(Tanh(CopyToDevice(Square(x[0]), Gpu1())), CpuDevice());
  };
  const auto report = CheckGradients(function, {Constant({0.5, -1.0})}, {.order = 2});
  ASSERT_EQ(report.status(), absl::OkStatus());
  EXPECT_TRUE(report->passed) << *report;
}

TEST(Placement, StateLivesWithItsVariableAndSettingsOnTheHost) {
  const Variable w(On(Gpu1(), {1, 2}));
  Adam adam({w});
  ASSERT_EQ(adam.learning_rate().Assign(Constant(0.5)), absl::OkStatus());
  ASSERT_EQ(adam.Step({On(Gpu1(), {1, -1})}), absl::OkStatus());
  ASSERT_EQ(w.AssignAdd(1), absl::OkStatus());
  EXPECT_THAT(Floats(w), ElementsAre(testing::FloatEq(1.5), testing::FloatEq(3.5)));
}

TEST(Training, AStepNeitherWaitsNorCopies) {
  const Tensor images = RandomNormal({64, 20});
  const Tensor labels = Cast(RandomUniform({64}) * 10, DType::kInt32);
  const Variable w1(RandomNormal({20, 16})), b1(Zeros({16}));
  const Variable w2(RandomNormal({16, 10})), b2(Zeros({10}));
  Adam adam({w1, b1, w2, b2});
  const SimulatedGpu::Counts before = Simulator().counts();
  std::vector<Tensor> losses;
  for (int step = 0; step < 10; ++step) {
    ASSERT_EQ(adam.SetLearningRate(0.05), absl::OkStatus());
    GradientTape tape;
    const Tensor noisy = images + 0.01 * RandomNormal({64, 20});
    const Tensor logits = MatMul(Relu(MatMul(noisy, w1) + b1), w2) + b2;
    losses.push_back(Mean(SparseSoftmaxCrossEntropy(logits, labels)));
    ASSERT_EQ(adam.Step(tape.Gradient(losses.back(), adam.variables())), absl::OkStatus());
  }
  const SimulatedGpu::Counts after = Simulator().counts();
  EXPECT_EQ(after.waits, before.waits);
  EXPECT_EQ(after.bytes_downloaded, before.bytes_downloaded);
  EXPECT_EQ(after.bytes_uploaded, before.bytes_uploaded);
  EXPECT_LT(Floats(losses.back())[0], Floats(losses.front())[0] / 2);
}

TEST(Training, ClippingAndSchedulesDoNotWait) {
  const Variable w(Ones({3})), b(Ones({}));
  const std::vector<Tensor> gradients = {Ones({3}), Ones({})};
  AdamW adamw({w, b}, {.max_gradient_norm = 1, .schedule = WarmUp(2, CosineDecay(4))});
  Sgd sgd({w, b}, {.momentum = 0.9, .schedule = PiecewiseConstant({1}, {1, 0.1})});
  const SimulatedGpu::Counts before = Simulator().counts();
  ASSERT_EQ(adamw.Step(gradients), absl::OkStatus());
  ASSERT_EQ(sgd.Step(gradients), absl::OkStatus());
  EXPECT_EQ(Simulator().counts().waits, before.waits);
  EXPECT_EQ(Simulator().counts().bytes_downloaded, before.bytes_downloaded);
}

TEST(Training, ManyVariablesShareLaunches) {
  std::vector<Variable> variables;
  std::vector<Tensor> gradients;
  for (int64_t size = 0; size < 70; ++size) {
    variables.emplace_back(Zeros({size}));
    gradients.push_back(Fill({size}, static_cast<float>(size)));
  }
  Sgd sgd(variables, {.learning_rate = 1});
  const int64_t before = Simulator().counts().launches;
  ASSERT_EQ(sgd.Step(gradients), absl::OkStatus());
  EXPECT_EQ(Simulator().counts().launches - before, 3);
  for (const Variable& w : variables) EXPECT_THAT(Floats(w), Each(-w.num_elements()));
}

TEST(Training, EmptyTensorsLaunchNothing) {
  const SimulatedGpu::Counts before = Simulator().counts();
  const Tensor empty = Zeros({0, 3});
  const Tensor result =
      Sum(Softmax(MatMul(Transpose(Transpose(Exp(empty))), empty, false, true)), {1});
  EXPECT_THAT(Floats(result), ElementsAre());
  EXPECT_EQ(Simulator().counts().launches, before.launches);
  EXPECT_EQ(Simulator().counts().products, before.products);
}

TEST(ErrorFlag, TheNextReadNamesTheOpAndNoVariableChangesUntilThen) {
  const Tensor x = Constant({1.0F, 2.0F});
  const Variable w(x);
  Adam adam({w});
  Sgd sgd({w}, {.learning_rate = 1, .momentum = 0.5, .schedule = LinearDecay(1)});
  const Tensor bad = GatherV2(x, Constant({0, 1 << 30}));
  ASSERT_EQ(bad.status(), absl::OkStatus());
  for (const absl::Status& queued :
       {w.Assign(x * 3), w.AssignAdd(x), w.AssignSub(4), adam.Step({x}), sgd.Step({x})}) {
    EXPECT_EQ(queued, absl::OkStatus());
  }
  EXPECT_EQ(Synchronize(Gpu1()), absl::OkStatus());
  EXPECT_EQ(Error(x), "GatherV2: `indices` holds 1073741824 at [1], which is outside [0, 2)");
  EXPECT_THAT(Floats(w), ElementsAre(1, 2));

  // The skipped step left no trace in Adam's state.
  const Variable fresh(x);
  ASSERT_EQ(Adam({fresh}).Step({-x}), absl::OkStatus());
  ASSERT_EQ(adam.Step({-x}), absl::OkStatus());
  EXPECT_EQ(Floats(w), Floats(fresh));

  // Nor in the velocity or the schedule.
  ASSERT_EQ(w.Assign(0), absl::OkStatus());
  ASSERT_EQ(sgd.Step({x}), absl::OkStatus());
  EXPECT_THAT(Floats(w), ElementsAre(-1, -2));
}

TEST(ErrorFlag, AnOpThatWaitsReturnsTheEarlierErrorOnce) {
  const Tensor x = Constant({1.0F, 2.0F});
  const Tensor ids = Constant({0, 1});
  const auto bad = [&] { return GatherV2(x, Constant({0, 9})); };
  for (const Tensor& waited : {CheckNumerics(bad() / 0, ""), SegmentSum(bad(), ids),
                               MatrixInverse(Reshape(Tile(bad(), {2}), {2, 2}))}) {
    EXPECT_THAT(waited.status().message(), HasSubstr("GatherV2: `indices` holds 9"));
  }
  EXPECT_EQ(Synchronize(Gpu0()), absl::OkStatus());
}

TEST(Memory, RunningOutIsSurvivedAndLeaksNothing) {
  const Tensor x = Ones({1000});
  const Tensor indices = Zeros({1000}, DType::kInt32);
  const size_t in_use = Simulator().bytes_in_use();
  ReleasePooledMemory(Gpu0());
  Simulator().set_capacity(Simulator().bytes_reserved() + 5000);
  const absl::Status too_large = Zeros({2000}).status();
  const absl::Status no_temporaries = AxisScatterAdd(x, indices, x, 0).status();
  Simulator().set_capacity(SimulatedGpu::kDefaultCapacity);
  EXPECT_EQ(too_large, absl::ResourceExhaustedError(
                           "Fill: out of memory on GPU:0 for float32[2000] (8000 bytes)"));
  EXPECT_THAT(no_temporaries.message(), HasSubstr("AxisScatterAdd: out of memory on GPU:0"));
  EXPECT_EQ(Simulator().bytes_in_use(), in_use);
  EXPECT_THAT(Floats(Sum(AxisScatterAdd(x, indices, x, 0))), ElementsAre(2000));
}

TEST(Options, TensorFloat32IsOffByDefaultAndInTheChecker) {
  const Tensor x = Constant({4097.0F}, {1, 1});
  const Tensor one = Ones({1, 1});
  EXPECT_THAT(Floats(MatMul(x, one)), ElementsAre(4097));
  const auto options = With({.allow_tf32 = true});
  EXPECT_THAT(Floats(MatMul(x, one)), ElementsAre(4096));
  const auto function = [&](absl::Span<const Tensor> inputs) {
    EXPECT_THAT(Floats(MatMul(x, one)), ElementsAre(4097));
    return inputs[0];
  };
  EXPECT_EQ(CheckGradients(function, {one}).status(), absl::OkStatus());
  EXPECT_THAT(Floats(MatMul(x, one)), ElementsAre(4096));
}

TEST(Options, ScatterAddsMatchTheCpuWithAndWithoutAtomics) {
  const Tensor updates = RandomNormal({500, 3});
  const Tensor indices = Cast(RandomUniform({500}) * 4, DType::kInt64);
  const auto scatter = [&](const Device& device) {
    const DeviceScope scope(device);
    return Floats(AxisScatterAdd(Zeros({4, 3}), CopyToDevice(indices, device),
                                 CopyToDevice(updates, device), 0));
  };
  const std::vector<float> expected = scatter(CpuDevice());
  EXPECT_EQ(scatter(Gpu0()), expected);
  const auto options = With({.allow_atomics = true});
  EXPECT_THAT(scatter(Gpu0()), testing::Pointwise(testing::FloatEq(), expected));
}

TEST(UserOps, RunThroughTheHostWithTheirVariables) {
  static const OpDef op(
      {.name = "Exchange",
       .inputs = {{"v", kFloatTypes, InputKind::kUpdatedVariable}, {"x", kFloatTypes}},
       .outputs = {"old"},
       .shape_rule = SameAsFirstInput,
       .stateful = true});
  const auto runtime = *Runtime::Create();
  const auto exchange = [](const KernelCall& call) {
    *call.output_data<float>(0) = *call.variable_data<float>(0);
    *call.variable_data<float>(0) = *call.input_data<float>(1);
    return absl::OkStatus();
  };
  ASSERT_EQ(runtime->RegisterOp(op, exchange), absl::OkStatus());
  const ContextScope scope(runtime->context());
  const Variable v(On(Gpu1(), {1}));
  const Tensor snapshot = v.Read();
  const Tensor old = RunOp(op, {v.resource(), On(Gpu1(), {2})});
  EXPECT_EQ(&old.device(), &Gpu1());
  EXPECT_THAT(Floats(old), ElementsAre(1));
  EXPECT_THAT(Floats(v), ElementsAre(2));
  EXPECT_THAT(Floats(snapshot), ElementsAre(1));
}

}  // namespace
}  // namespace backtape
