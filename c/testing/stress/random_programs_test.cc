// Checks random programs against finite differences, and across instruction sets, devices, tracing
// and forward mode. BACKTAPE_PROGRAMS says how many.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "c/backtape.h"
#include "c/core/status_macros.h"
#include "c/testing/stress/random_program.h"
#include "c/testing/suites/op_suites.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;
using Values = std::vector<double>;

// Relative to the greatest element. Targets round differently, and each step magnifies that.
constexpr double kTolerance = 1e-9;

// The program's value, and then its gradients, in one vector.
Tensor ValueAndGradient(const RandomProgram& program, Arguments inputs) {
  GradientTape tape;
  tape.Watch(inputs);
  const Tensor value = program(inputs);
  const absl::StatusOr<Tensors> gradients = tape.Gradient(value, inputs);
  if (!gradients.ok()) return Tensor(gradients.status());
  Tensors parts = {Reshape(value, {1})};
  for (const Tensor& gradient : *gradients)
    parts.push_back(Reshape(gradient, {gradient.num_elements()}));
  return ConcatV2(parts, 0);
}

Values ValuesOf(const Tensor& tensor) {
  EXPECT_OK(tensor.status());
  return tensor.ToVector<double>().value_or(Values());
}

void CheckProgram(const RandomProgram& program, const Targets& targets) {
  const Tensors inputs = ToTensors(program.inputs());
  const absl::StatusOr<GradientCheckReport> report =
      CheckGradients([&](Arguments x) { return program(x); }, inputs, {.order = 2});
  ASSERT_OK(report.status());
  EXPECT_TRUE(report->passed) << *report;

  const Values expected = ValuesOf(ValueAndGradient(program, inputs));
  double allowed = 0;
  for (const double element : expected) allowed = std::max(allowed, kTolerance * std::abs(element));
  for (const Target& target : targets) {
    SCOPED_TRACE(target.name);
    const ContextScope scope(target.runtime->context());
    const DeviceScope on_device(*target.device);
    const Tensors x = ToTensors(program.inputs());
    const Values eager = ValuesOf(ValueAndGradient(program, x));
    EXPECT_THAT(eager, testing::Pointwise(testing::DoubleNear(allowed), expected));
    const TracedFunction traced([&](Arguments a) { return ValueAndGradient(program, a); });
    const absl::StatusOr<Tensors> replayed = traced(x);
    ASSERT_OK(replayed.status());
    EXPECT_EQ(ValuesOf(replayed->front()), eager);
  }

  // Along all ones, the derivative is the sum of the gradient.
  ForwardAccumulator forward(inputs, Tensors{OnesLike(inputs[0]), OnesLike(inputs[1])});
  double sum = 0;
  for (size_t i = 1; i < expected.size(); ++i) sum += expected[i];
  EXPECT_THAT(ValuesOf(forward.Jvp(program(inputs))),
              testing::ElementsAre(testing::DoubleNear(sum, allowed)));
}

TEST(RandomProgramsTest, AgreeWithDifferencesAndOnEveryTarget) {
  Targets targets = CpuTargets(AvailableInstructionSets()).value();
  if (const Device* device = DefaultDevice().value(); device != &CpuDevice()) {
    targets.push_back(GpuTarget(*device).value());
  }
  const DeviceScope on_the_cpu(CpuDevice());
  const char* const wanted = std::getenv("BACKTAPE_PROGRAMS");
  const uint32_t count = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 100;
  for (uint32_t seed = 0; seed < count; ++seed) {
    const RandomProgram program(seed);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ":\n" << program.ToString());
    CheckProgram(program, targets);
  }
}

}  // namespace
}  // namespace backtape::internal::op_table
