// Spoils the op table's small calls with extreme sizes, attributes and values. Each must then run,
// with its gradient, or be refused by name, alike on the CPU and on the default device.
//
// BACKTAPE_ODD_CALLS says how many per op. BACKTAPE_SHOW_CALLS prints each first, to find a crash.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "c/backtape.h"
#include "c/core/status_macros.h"
#include "c/testing/rows/op_table.h"
#include "c/testing/suites/op_calls.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

constexpr int64_t kMostElements = 4096;
// No memory holds this many elements, so only an empty tensor can have such an axis.
constexpr int64_t kVast = int64_t{1} << 44;
constexpr int64_t kOddIntegers[] = {
    0, 0, 1, 1, 2, 3, 5, 17, -1, -1, -2, -5, INT32_MAX, INT32_MIN, kVast, INT64_MAX, INT64_MIN};
constexpr double kOddReals[] = {0, -1, 1, 0.5, 1e-310, 1e30, -1e300, kInf, -kInf, kNan};

class Spoiler {
 public:
  explicit Spoiler(uint32_t seed) : random_(seed) {}

  template <typename Items>
  auto& AnyOf(Items& items) {
    return items[Below(std::size(items))];
  }

  Sample Spoiled(Sample sample) {
    for (size_t changes = 1 + Below(3); changes > 0; --changes) {
      if (!sample.attributes.empty() && (sample.inputs.empty() || Below(2) == 0)) {
        Spoil(AnyOf(sample.attributes));
      } else if (!sample.inputs.empty()) {
        SpoilInputs(sample.inputs);
      }
    }
    return sample;
  }

 private:
  size_t Below(size_t count) { return random_() % count; }

  void Spoil(IntList& list, int64_t value) {
    if (list.empty() || Below(8) == 0) {
      list.push_back(value);
    } else if (Below(8) == 0) {
      list.pop_back();
    } else {
      AnyOf(list) = value;
    }
  }

  void Spoil(Attribute& attribute) {
    if (attribute.kind() == AttributeKind::kBool) attribute = !attribute.AsBool();
    if (attribute.kind() == AttributeKind::kInt) attribute = AnyOf(kOddIntegers);
    if (attribute.kind() == AttributeKind::kFloat) attribute = AnyOf(kOddReals);
    if (attribute.kind() == AttributeKind::kDType) attribute = static_cast<DType>(Below(16));
    if (attribute.kind() == AttributeKind::kIntList) {
      IntList list = attribute.AsIntList();
      Spoil(list, AnyOf(kOddIntegers));
      attribute = list;
    }
  }

  void SpoilInputs(Arrays& inputs) {
    Array& chosen = AnyOf(inputs);
    if (Below(3) == 0 && !chosen.values.empty()) {
      AnyOf(chosen.values) = IsDifferentiable(chosen.dtype)
                                 ? AnyOf(kOddReals)
                                 : static_cast<double>(AnyOf(kOddIntegers));
      return;
    }
    constexpr int64_t kOddSizes[] = {0, 0, 0, 1, 2, 7, 33, kVast, kVast};
    const int64_t size = AnyOf(kOddSizes);
    std::vector<Shape> shapes;
    for (const Array& input : inputs) shapes.push_back(input.shape);
    if (chosen.shape.empty() || Below(3) == 0) {
      Spoil(shapes[&chosen - inputs.data()], size);
    } else {
      // Sizes that agreed still do, so that the call gets past its shape rule.
      for (const int64_t old = AnyOf(chosen.shape); Shape& shape : shapes) {
        std::ranges::replace(shape, old, size);
      }
    }
    const auto is_small = [](const Shape& shape) {
      return IsValidShape(shape) && NumElements(shape) <= kMostElements;
    };
    if (!std::ranges::all_of(shapes, is_small)) return;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Array& input = inputs[i];
      input.shape = shapes[i];
      input.values.resize(NumElements(input.shape), input.values.empty() ? 0 : input.values.back());
      input.imag.resize(input.values.size());
    }
  }

  std::mt19937 random_;
};

// Whether the call is valid, and would take long to write its results.
bool HasLargeOutputs(const Sample& sample) {
  const DeviceScope on_the_cpu(CpuDevice());
  std::vector<Tensor> inputs = ToTensors(sample.inputs);
  WrapVariables(*sample.op, inputs);
  std::vector<AbstractTensorHandle*> handles(inputs.size());
  std::ranges::transform(inputs, handles.begin(), &Tensor::handle);
  std::vector<TensorSpec> specs(
      sample.op->CountOutputs(inputs.size(), sample.attributes).value_or(0));
  return sample.op->Infer(handles, sample.attributes, absl::MakeSpan(specs)).ok() &&
         std::ranges::any_of(specs, [](const TensorSpec& spec) {
           return NumElements(spec.shape) > 16 * kMostElements;
         });
}

struct Outcome {
  absl::Status forward, backward;
};

Outcome RunOn(const Device& device, const Sample& sample) {
  const DeviceScope scope(device);
  std::vector<Tensor> inputs = ToTensors(sample.inputs);
  WrapVariables(*sample.op, inputs);
  std::vector<Tensor> sources = inputs;
  std::erase_if(sources, [](const Tensor& input) { return !IsDifferentiable(input.dtype()); });
  GradientTape tape;
  tape.Watch(sources);
  const absl::StatusOr<std::vector<Tensor>> outputs = Execute(sample, inputs);
  Outcome outcome = {outputs.status()};
  outcome.forward.Update(Synchronize(device));
  if (!outcome.forward.ok()) return outcome;
  outcome.backward = tape.Gradient(*outputs, sources).status();
  outcome.backward.Update(Synchronize(device));
  return outcome;
}

class OddCallsTest : public testing::TestWithParam<size_t> {};

TEST_P(OddCallsTest, RunOrAreRefused) {
  const Row& row = AllRows()[GetParam()];
  const OpDef& op = *Runtime::Default().ops().Lookup(row.op).value();
  std::vector<Sample> samples;
  for (const Case& call : row.cases) {
    const auto is_small = [](const Input& input) { return Count(input.shape) <= 256; };
    if (!std::ranges::all_of(call.inputs, is_small)) continue;
    ForEachSample(op, call, [&](const Sample& sample) { samples.push_back(sample); });
  }
  const char* const wanted = std::getenv("BACKTAPE_ODD_CALLS");
  const uint32_t count = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 50;
  for (uint32_t seed = 0; seed < count && !HasFailure(); ++seed) {
    Spoiler spoiler(seed);
    const Sample sample = spoiler.Spoiled(spoiler.AnyOf(samples));
    const std::string call = sample.ToString();
    if (std::getenv("BACKTAPE_SHOW_CALLS") != nullptr) std::cerr << call << '\n';
    if (HasLargeOutputs(sample)) continue;
    const Outcome on_cpu = RunOn(CpuDevice(), sample);
    const Outcome on_device = RunOn(*DefaultDevice().value(), sample);
    EXPECT_EQ(on_cpu.forward.code(), on_device.forward.code())
        << call << ": " << on_cpu.forward << ", but " << on_device.forward;
    for (const Outcome& outcome : {on_cpu, on_device}) {
      EXPECT_TRUE(outcome.forward.ok() || absl::StartsWith(outcome.forward.message(), row.op))
          << call << ": " << outcome.forward;
      EXPECT_TRUE(outcome.backward.ok() || IsExcusedInGradient(outcome.backward))
          << call << ": " << outcome.backward;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Table, OddCallsTest, testing::Range<size_t>(0, AllRows().size()),
                         [](const auto& test) { return AllRows()[test.param].op; });

}  // namespace
}  // namespace backtape::internal::op_table
