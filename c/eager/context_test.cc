// The layer beneath `Tensor`: contexts, tapes and registries that are put together by hand.

#include <backtape/backtape.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "c/eager/dense_tensor.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::ElementsAre;

const OpDef& Op(absl::string_view name) { return *Runtime::Default().ops().Lookup(name).value(); }

Tensor Adopt(AbstractTensorHandle* handle) { return Tensor(HandlePtr::Adopt(handle)); }

Tensor Execute(AbstractContext& ctx, absl::string_view name, const OpInputs& inputs,
               Attributes attributes = {}) {
  AbstractTensorHandle* output = nullptr;
  const absl::Status status = ctx.Execute(Op(name), inputs, attributes, {&output, 1});
  return status.ok() ? Adopt(output) : Tensor(status);
}

internal::Buffer& BufferOf(const Tensor& x) {
  return *static_cast<internal::DenseTensor*>(x.handle())->buffer();
}

// Notes each op's name, and how many elements it makes in memory that is not an input's.
class Spy : public WrappingContext {
 public:
  Spy() : WrappingContext(DefaultContext()) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    names.push_back(op.name());
    const absl::Status status = parent()->Execute(op, inputs, attributes, outputs);
    const auto data = [](auto* handle) {
      return static_cast<internal::DenseTensor*>(handle)->data();
    };
    if (status.ok() && data(outputs[0]) != data(inputs.handles[0])) {
      new_elements += outputs[0]->num_elements();
    }
    return status;
  }

  std::vector<absl::string_view> names;
  int64_t new_elements = 0;
};

TEST(EagerContext, ChecksCallsAgainstTheSchema) {
  AbstractContext& ctx = *DefaultContext();
  const Tensor x = Ones({2});
  AbstractTensorHandle* const h = x.handle();
  EXPECT_THAT(Execute(ctx, "Add", {h}).status(), IsInvalid("Add: got 1 inputs for (x, y)"));
  EXPECT_THAT(Execute(ctx, "Add", {h, nullptr}).status(), IsInvalid("`y` is null"));
  EXPECT_THAT(Execute(ctx, "AddN", HandleSpan()).status(), IsInvalid("not empty"));
  EXPECT_THAT(Execute(ctx, "Sum", {h}).status(), IsInvalid("0 attributes for (axis, keep_dims)"));
  EXPECT_THAT(Execute(ctx, "Cast", {h}, {1}).status(), IsInvalid("`DstT` must be of kind dtype"));
  EXPECT_THAT(Execute(ctx, "ReadVariableOp", {h}).status(), IsInvalid("must be a variable"));
  AbstractTensorHandle* outputs[2] = {h, h};
  EXPECT_THAT(ctx.Execute(Op("Exp"), {h}, {}, absl::MakeSpan(outputs)), IsInvalid("room for 2"));
  EXPECT_THAT(outputs, ElementsAre(nullptr, nullptr));
}

TEST(EagerContext, ReusesOnlyMemoryThatIsDonatedAndUnseen) {
  const auto reuses = [](Tensor x) {
    const void* memory = BufferOf(x).data();
    const uint64_t id = x.handle()->id();
    const Tensor y = -std::move(x);
    EXPECT_NE(y.handle()->id(), id);
    return BufferOf(y).data() == memory;
  };
  EXPECT_TRUE(reuses(Ones({4})));
  const Tensor kept = Ones({4});
  EXPECT_FALSE(reuses(kept));
  EXPECT_FALSE(reuses(Reshape(kept, {2, 2})));
  EXPECT_THAT(-kept + kept, HasValues({0, 0, 0, 0}));
  Tensor exported = Ones({4});
  BufferOf(exported).MarkReadOnly();
  EXPECT_FALSE(reuses(std::move(exported)));
}

TEST(AbstractTensorHandle, TellsObserversOfItsDeath) {
  struct Observer : internal::DeathObserver {
    void OnDeath(uint64_t id) noexcept override { dead = id; }
    uint64_t dead = 0;
  };
  const auto observer = std::make_shared<Observer>();
  Tensor x = Ones({});
  const uint64_t id = x.handle()->id();
  internal::ObserveDeath(*x.handle(), observer);
  internal::ObserveDeath(*x.handle(), std::make_shared<Observer>());
  EXPECT_EQ(observer->dead, 0);
  x = Tensor();
  EXPECT_EQ(observer->dead, id);
}

TEST(TapeContext, WorksWithARegistryOfOnesOwnAndFillsInSkippedInputs) {
  std::vector<int64_t> skipped;
  GradientRegistry registry;
  ASSERT_OK(registry.Register("AddV2", AddRegisterer));
  ASSERT_OK(registry.Register("Mul", [&](const ForwardOperation& op) {
    skipped.assign(op.skip_input_indices.begin(), op.skip_input_indices.end());
    return MulRegisterer(op);
  }));
  const Tensor x = Constant(2.0);
  const Tensor constant = Constant(3.0);
  Tape tape(StandardTapeOps(), /*persistent=*/false);
  tape.Watch(x.handle());
  TapeContext ctx(DefaultContext(), &tape, &registry);
  const Tensor product = Execute(ctx, "Mul", {constant.handle(), x.handle()});
  const Tensor y = Execute(ctx, "Add", {product.handle(), x.handle()});
  EXPECT_THAT(skipped, ElementsAre(0));
  EXPECT_TRUE(tape.IsWatched(y.handle()));
  EXPECT_THAT(Execute(ctx, "Exp", {x.handle()}).status(),
              FailsWith(absl::StatusCode::kNotFound, "Exp"));

  AbstractTensorHandle* gradient = nullptr;
  ASSERT_OK(tape.ComputeGradient(&ctx, {y.handle()}, {x.handle()}, {}, {&gradient, 1}));
  EXPECT_THAT(Adopt(gradient), HasValues({4}));
}

TEST(Tape, TakesHandWrittenFunctionsAndHonoursSkippedInputs) {
  struct PassToBoth : GradientFunction {
    absl::Status Compute(AbstractContext* /*ctx*/, HandleSpan grad_outputs,
                         absl::Span<AbstractTensorHandle*> grad_inputs) override {
      for (auto*& gradient : grad_inputs) gradient = HandlePtr::Share(grad_outputs[0]).release();
      return absl::OkStatus();
    }
  };
  const Tensor a = Constant(1.0), b = Constant(2.0), y = Constant(3.0);
  Tape tape(StandardTapeOps(), /*persistent=*/false);
  tape.Watch(a.handle());
  tape.Watch(b.handle());
  const auto record = [&] {
    return tape.RecordOperation({"Foreign", {a.handle(), b.handle()}, {y.handle()}, {}, {1}},
                                std::make_unique<PassToBoth>());
  };
  ASSERT_OK(record());
  EXPECT_THAT(record(), IsInvalid("on the tape already"));
  AbstractTensorHandle* result[2];
  ASSERT_OK(tape.ComputeGradient(DefaultContext(), {y.handle()}, {a.handle(), b.handle()}, {},
                                 absl::MakeSpan(result)));
  EXPECT_THAT(Adopt(result[0]), HasValues({1}));
  EXPECT_EQ(result[1], nullptr);
}

TEST(GradientRegistry, IsAValueWhoseFunctionsCanBeCalledDirectly) {
  GradientRegistry copy = Runtime::Default().gradients();
  ASSERT_OK(RegisterNotDifferentiable(&copy, "Opaque"));
  const Tensor x = Constant({1.0, 2.0}), index = Constant(1), y = Constant(2.0);
  AbstractTensorHandle* const inputs[] = {x.handle(), index.handle()};
  AbstractTensorHandle* const outputs[] = {y.handle()};
  const Attribute attributes[] = {0, 0};
  const auto compute = [&](const GradientRegistry& registry, absl::string_view name) {
    std::unique_ptr<GradientFunction> function;
    AbstractTensorHandle* gradients[2] = {};
    absl::Status status = registry.Lookup({name, inputs, outputs, attributes}, &function);
    if (status.ok())
      status = function->Compute(DefaultContext(), outputs, absl::MakeSpan(gradients));
    return status.ok() ? Adopt(gradients[0]) : Tensor(status);
  };
  EXPECT_THAT(compute(copy, "GatherV2"), HasValues({0, 2}));
  EXPECT_TRUE(compute(copy, "Opaque").is_null());
  EXPECT_THAT(compute(Runtime::Default().gradients(), "Opaque").status(),
              FailsWith(absl::StatusCode::kNotFound, "Opaque"));
}

TEST(Tape, ComputesOnlyGradientsThatLeadToASource) {
  const Tensor a = Ones({2, 2}), b = Ones({2, 2});
  GradientTape tape;
  tape.Watch({a, b});
  const Tensor y = MatMul(a, Exp(b));
  Spy spy;
  const ContextScope scope(&spy);
  ASSERT_OK(tape.Gradient(y, a).status());
  EXPECT_THAT(spy.names, ElementsAre("OnesLike", "MatMul"));
}

// The elements that a backward pass makes, in multiples of the sliced tensor's, are bounded
// whatever the number of slices. It makes one dense sum. In float32 it also widens that sum and
// each slice, and narrows the result.
class SlicingTest : public testing::TestWithParam<DType> {
 protected:
  static void ExpectLinear(GradientTape& tape, const Tensor& y, const Tensor& source) {
    Spy spy;
    const ContextScope scope(&spy);
    EXPECT_THAT(tape.Gradient(y, source).value()[0],
                HasValues(std::vector<double>(source.num_elements(), 1)));
    EXPECT_LT(spy.new_elements, (GetParam() == DType::kFloat32 ? 5 : 2) * source.num_elements());
  }
};

TEST_P(SlicingTest, StepByStepKeepsTheBackwardPassLinear) {
  constexpr int kRows = 500;
  const auto expect_linear = [](const char* op, Tensor (*row)(const Tensor&, int)) {
    SCOPED_TRACE(op);
    const Tensor x = Ones({kRows, 2}, GetParam());
    GradientTape tape;
    tape.Watch(x);
    Tensor y = Zeros({2}, GetParam());
    for (int i = 0; i < kRows; ++i) y += Reshape(row(x, i), {2});
    ExpectLinear(tape, y, x);
  };
  expect_linear("Slice", [](const Tensor& x, int i) { return Slice(x, {i, 0}, {1, 2}); });
  expect_linear("StridedSlice", [](const Tensor& x, int i) { return Index(x, {i}); });
  expect_linear("GatherV2", [](const Tensor& x, int i) { return Index(x, {Constant(i), kAll}); });
  expect_linear("GatherNd", [](const Tensor& x, int i) { return GatherNd(x, Constant({i})); });
  expect_linear("SplitV", [](const Tensor& x, int i) { return SplitV(x, {i, 1, -1})[1]; });
}

TEST_P(SlicingTest, AVariableStepByStepKeepsTheBackwardPassLinear) {
  constexpr int kRows = 500;
  const Variable x(Ones({kRows, 2}, GetParam()));
  GradientTape tape;
  Tensor y = Zeros({2}, GetParam());
  for (int i = 0; i < kRows; ++i) y += Index(x.Read(), {i});
  ExpectLinear(tape, y, x.resource());
}

TEST_P(SlicingTest, ManyGathersShareOneDenseGradient) {
  constexpr int kRows = 1000;
  const Tensor x = Ones({kRows}, GetParam());
  GradientTape tape;
  tape.Watch(x);
  Tensor y = Zeros({}, GetParam());
  for (int i = 0; i < kRows; ++i) y += GatherV2(x, i);
  ExpectLinear(tape, y, x);
}

INSTANTIATE_TEST_SUITE_P(Floats, SlicingTest, testing::Values(DType::kFloat32, DType::kFloat64));

}  // namespace
}  // namespace backtape
