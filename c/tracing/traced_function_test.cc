// What a traced function means: its cache, its state, its gradients and its errors.

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

Tensor First(const absl::StatusOr<Tensors>& results) {
  return results.ok() ? results->at(0) : Tensor(results.status());
}

std::vector<double> Values(const Tensor& x) { return x.ToVector<double>().value(); }

auto IsRefused(const std::string& text) {
  return FailsWith(absl::StatusCode::kFailedPrecondition, text);
}

std::string Line(int line) { return absl::StrCat("traced_function_test.cc:", line); }

TEST(TracedFunction, RecordsOncePerSignature) {
  int runs = 0;
  const TracedFunction twice([&](Arguments x) { return ++runs, x[0] + x[0]; });
  EXPECT_THAT(First(twice({Constant({1.0, 2.0})})), HasValues({2, 4}));
  EXPECT_THAT(First(twice({Constant({3.0, 4.0})})), HasValues({6, 8}));
  EXPECT_EQ(runs, 1);
  EXPECT_THAT(First(twice({Constant({3.0})})), HasValues({6}));
  EXPECT_THAT(First(twice({Constant({3})})), HasValues({6}));
  EXPECT_THAT(First(twice({Zeros({0, 2})})), HasValues({}));
  EXPECT_EQ(runs, 4);
}

TEST(TracedFunction, DevicesArePartOfTheSignature) {
  const TracedFunction f([](Arguments x) { return Tensors{x[0] * 2, Ones({2})}; });
  const Tensor x = Constant({1.0});
  const Device* usual = DefaultDevice().value();
  EXPECT_EQ(&f({x}).value()[1].device(), usual);
  const Tensor on_host = CopyToDevice(x, CpuDevice());
  EXPECT_EQ(&f({on_host}).value()[0].device(), &CpuDevice());
  const DeviceScope scope(CpuDevice());
  const Tensors results = f({x}).value();
  EXPECT_EQ(&results[0].device(), usual);
  EXPECT_EQ(&results[1].device(), &CpuDevice());
}

TEST(TracedFunction, ForgetsTheTraceThatWasUsedLongestAgo) {
  std::vector<int64_t> recorded;
  const TracedFunction f([&](Arguments x) { return recorded.push_back(x[0].size(0)), x[0]; },
                         {.max_traces = 2});
  for (const int64_t size : {1, 2, 1, 3, 1, 2}) EXPECT_OK(f({Ones({size})}).status());
  EXPECT_THAT(recorded, ElementsAre(1, 2, 3, 2));
  EXPECT_EQ(f.num_traces(), 2);
}

TEST(TracedFunction, PassesNullTensorsAndVariables) {
  const TracedFunction f([](Arguments x) {
    return Tensors{x[0], internal::VariableOf(x[1]).Read() * 2, x[2], Constant(7.0)};
  });
  const Variable a(Constant(1.0)), b(Constant(2.0));
  for (const Variable& v : {a, b, a}) {
    const Tensors results = f({Tensor(), v.resource(), Constant(5.0)}).value();
    EXPECT_TRUE(results[0].is_null());
    EXPECT_THAT(results[1], HasValues({2 * Values(v)[0]}));
    EXPECT_THAT(results[2], HasValues({5}));
    EXPECT_THAT(results[3], HasValues({7}));
  }
  EXPECT_EQ(f.num_traces(), 2);
}

TEST(TracedFunction, KeepsEachEffectInItsPlace) {
  const Variable v(Constant(1.0));
  const TracedFunction f([&](Arguments x) {
    const Tensor before = v.Read();
    EXPECT_OK(v.AssignAdd(x[0]));
    EXPECT_OK(v.AssignAdd(x[0]));
    return Tensors{before, v.Read()};
  });
  EXPECT_THAT(f({Constant(1.0)}).value(), ElementsAre(HasValues({1}), HasValues({3})));
  ASSERT_OK(v.Assign(10));
  EXPECT_THAT(f({Constant(2.0)}).value(), ElementsAre(HasValues({10}), HasValues({14})));
}

TEST(TracedFunction, DrawsWhatEagerCodeWould) {
  const auto draw = [](Arguments /*x*/) {
    const Tensor unused = RandomNormal({3}, DType::kFloat64);
    const Tensor first = RandomNormal({3}, DType::kFloat64);
    return first - RandomNormal({3}, DType::kFloat64);
  };
  ASSERT_OK(SetSeed(3));
  const Tensors expected = {draw({}), draw({})};
  ASSERT_OK(SetSeed(3));
  const TracedFunction traced(draw);
  for (const Tensor& next : expected) EXPECT_EQ(Values(First(traced())), Values(next));
}

TEST(TracedFunction, MakesVariablesInItsFirstRunOnly) {
  std::optional<Variable> w;
  const auto lazy = [&](Arguments x) {
    if (!w) w.emplace(RandomNormal({2}, DType::kFloat64) + x[0]);
    EXPECT_OK(w->AssignAdd(x[0] * RandomUniform({2}, DType::kFloat64)));
    return w->Read();
  };
  const Tensor x = Constant({1.0, 2.0});
  ASSERT_OK(SetSeed(1));
  const Tensors expected = {lazy({x}), lazy({x}), lazy({x})};
  const TracedFunction traced(lazy);
  const TracedFunction nested([&](Arguments y) { return TracedFunction(lazy)(y); });
  for (const TracedFunction& f : {traced, nested}) {
    w.reset();
    ASSERT_OK(SetSeed(1));
    for (const Tensor& next : expected) EXPECT_EQ(Values(First(f({x}))), Values(next));
  }

  const TracedFunction always([](Arguments /*x*/) { return Variable(Ones({1})).Read(); });
  EXPECT_THAT(always().status(), IsRefused("a new variable each time"));
}

TEST(TracedFunction, HasTheGradientsOfItsFunction) {
  const Variable w(Constant({0.3, -0.7}));
  const Tensor captured = Constant({1.1, 0.4});
  const auto plain = [&](Arguments x) {
    const Tensor y = Sin(x[0] * w) * Exp(captured);
    return y * Sin(x[0] * w) + StopGradient(y) * x[0];
  };
  const auto derivatives = [&](const auto& f) {
    const Tensor x = Constant({0.5, 1.5});
    GradientTape outer, inner;
    outer.Watch({x, captured});
    inner.Watch({x, captured});
    Tensors all = inner.Gradient(f({x}), {x, w, captured}).value();
    const Tensors second = outer.Gradient(all, {x, w, captured}).value();
    all.insert(all.end(), second.begin(), second.end());
    return Values(ConcatV2(all, 0));
  };
  const TracedFunction traced(plain);
  const auto call = [&](const Tensors& x) { return First(traced(x)); };
  const std::vector<double> expected = derivatives([&](const Tensors& x) { return plain(x); });
  EXPECT_EQ(derivatives(call), expected);
  EXPECT_EQ(derivatives(call), expected);
}

TEST(TracedFunction, RunsInsideAnotherTrace) {
  int runs = 0;
  const TracedFunction square([&](Arguments x) { return ++runs, x[0] * x[0]; });
  const Tensor* scale = nullptr;
  const TracedFunction scaled([&](Arguments x) { return x[0] * *scale; });
  const TracedFunction outer([&](Arguments x) {
    scale = &x[0];
    return scaled(square(square(x).value()).value());
  });
  EXPECT_THAT(First(outer({Constant({2.0})})), HasValues({32}));
  EXPECT_THAT(First(outer({Constant({3.0})})), HasValues({243}));
  EXPECT_EQ(runs, 1);
  // Its trace held a tensor of the outer one's.
  EXPECT_EQ(scaled.num_traces(), 0);
}

TEST(TracedFunction, RefusesAReadEvenIfItsErrorIsIgnored) {
  const Variable count(Constant(0.0));
  constexpr int kLine = __LINE__ + 3;
  const TracedFunction f([&](Arguments x) {
    EXPECT_OK(count.AssignAdd(1));
    const Tensor y = Exp(x[0]);
    return y.Item<double>().value_or(0) > 0 ? y : -y;
  });
  EXPECT_THAT(f({Constant(1.0)}).status(),
              AllOf(IsRefused("cannot read a traced tensor (float64[], the result of Exp at"),
                    IsRefused(Line(kLine))));
  EXPECT_THAT(count.Read(), HasValues({0}));
  EXPECT_EQ(f.num_traces(), 0);
}

TEST(TracedFunction, RefusesToReadAVariableDirectly) {
  const Variable v(Constant(1.0));
  const TracedFunction f(
      [&](Arguments /*x*/) { return Constant(v.resource().Item<double>().value_or(0)); });
  EXPECT_THAT(f().status(), IsRefused("cannot read a variable (float64[]"));
  EXPECT_THAT(v.resource().Item<double>().value(), 1);
}

TEST(TracedFunction, TrainsAsEagerCodeDoes) {
  const auto weights_after_training = [](bool traced) {
    EXPECT_OK(SetSeed(5));
    const Variable table(RandomNormal({6, 4})), w(RandomNormal({4, 3})), b(Zeros({3}));
    AdamW adamw(
        {table, w, b},
        {.learning_rate = 0.05, .max_gradient_norm = 1, .schedule = WarmUp(10, CosineDecay(90))});
    const auto step = [&](Arguments batch) {
      GradientTape tape;
      // Two gathers, so that deferred gradients are added up.
      const Tensor rows = GatherV2(table, batch[0]) + GatherV2(table, batch[1]);
      const Tensor logits = MatMul(Dropout(Tanh(rows), 0.25), w) + b;
      const Tensor loss = Mean(SparseSoftmaxCrossEntropy(logits, batch[1]));
      const absl::Status status = adamw.Step(tape.Gradient(loss, adamw.variables()));
      return status.ok() ? loss : Tensor(status);
    };
    const TracedFunction traced_step(step);
    for (int i = 0; i < 100; ++i) {
      if (i == 50) {
        EXPECT_OK(adamw.SetLearningRate(0.02));
      }
      const Tensors batch = {Constant({i % 6, 2, 5, 2}), Constant({i % 3, 0, 1, 2})};
      EXPECT_OK((traced ? First(traced_step(batch)) : step(batch)).status());
    }
    return ConcatV2({Reshape(table, {-1}), Reshape(w, {-1}), b.Read()}, 0)
        .ToVector<float>()
        .value();
  };
  const std::vector<float> eager = weights_after_training(false);
  EXPECT_NE(eager.back(), 0);
  EXPECT_EQ(weights_after_training(true), eager);
}

TEST(TracedFunction, MayReadConstantsAndPrintAnything) {
  const TracedFunction f([](Arguments x) {
    EXPECT_EQ(x[0].ToString(), "float64[3] traced");
    const Tensor ids = FloorDiv(Range(0, 3), 2);
    return SegmentSum(x[0], ids) * Sum(ids + 1).Item<int32_t>().value();
  });
  EXPECT_THAT(First(f({Constant({1.0, 2.0, 3.0})})), HasValues({12, 12}));
}

TEST(TracedFunction, RefusesAShapeThatDependsOnValues) {
  const TracedFunction f([](Arguments x) { return Range(0, x[0]); });
  constexpr int kLine = __LINE__ - 1;
  EXPECT_THAT(f({Constant(3)}).status(),
              AllOf(IsRefused("Range: the shape of the result"), IsRefused(Line(kLine))));
}

TEST(TracedFunction, ExplainsATensorThatHasLeaked) {
  Tensor leaked;
  ASSERT_OK(TracedFunction([&](Arguments x) { return leaked = Exp(x[0]); })({Ones({})}).status());
  const auto explains = AllOf(IsRefused("leaked out of its trace"), IsRefused("result of Exp"));
  EXPECT_THAT(leaked.Item<float>().status(), explains);
  EXPECT_THAT((leaked + 1).status(), explains);
  EXPECT_THAT(Variable(leaked).status(), explains);
  EXPECT_THAT(TracedFunction([](Arguments x) { return -x[0]; })({leaked}).status(), explains);
  EXPECT_THAT(TracedFunction([&](Arguments /*x*/) { return -leaked; })().status(), explains);
}

TEST(TracedFunction, ReturnsErrors) {
  const auto add = [](Arguments x) { return x[0] + x[1]; };
  const Tensor x = Ones({2});
  EXPECT_THAT(TracedFunction(add)({x, Ones({3})}).status(), IsInvalid("Add: "));
  EXPECT_THAT(TracedFunction(add)({x, Reshape(x, {5})}).status(), IsInvalid("Reshape: "));
  EXPECT_THAT(TracedFunction(add, {.max_traces = 0})({x, x}).status(), IsInvalid("`max_traces`"));
  EXPECT_THAT(TracedFunction(std::function<Tensor(Arguments)>())().status(), IsInvalid("null"));
}

TEST(TracedFunction, StaysUsableAfterAnOpFails) {
  const TracedFunction f([](Arguments x) {
    const Tensor unused = CheckNumerics(Log(x[0]), "log");
    return GatherV2(x[0] * 2, x[1]) + 1;
  });
  const auto call = [&](double value, int index) {
    return First(f({Constant({value, 2.0}), Constant({index})})).ToVector<double>();
  };
  EXPECT_THAT(call(1, 2).status(), IsInvalid("GatherV2: "));
  EXPECT_THAT(call(-1, 0).status(), IsInvalid("CheckNumerics: "));
  EXPECT_THAT(call(1, 1).value(), ElementsAre(5));
}

TEST(TracedFunction, ServesManyThreads) {
  constexpr int kThreads = 4, kCalls = 50;
  std::atomic<int> runs = 0;
  const Variable count(Constant(0.0));
  const TracedFunction f([&](Arguments x) {
    ++runs;
    EXPECT_OK(count.AssignAdd(1));
    return Sum((x[0] + 1) * (x[0] - 1));
  });
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < kCalls; ++i) {
        const double value = t * kCalls + i;
        const int size = 1 + i % 2;
        EXPECT_THAT(First(f({Fill({size}, value)})), HasValues({size * (value * value - 1)}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(runs, 2);
  EXPECT_THAT(count.Read(), HasValues({kThreads * kCalls}));
}

}  // namespace
}  // namespace backtape
