#include "c/testing/suites/op_calls.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "c/core/element_types.h"
#include "c/core/status_macros.h"
#include "c/runtime/devices.h"
#include "c/tensor/current_context.h"
#include "c/tensor/run_op.h"

namespace backtape::internal::op_table {
namespace {

// What a tensor of T holds for `value`. Integers wrap, NaN gives 0, and int64's greatest is 2^63.
template <typename T>
T Narrow(double value) {
  if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
    return static_cast<T>(value);
  } else {
    if (std::isnan(value)) return 0;
    return static_cast<T>(value >= 0x1p63 ? std::numeric_limits<int64_t>::max()
                                          : static_cast<int64_t>(std::max(value, -0x1p63)));
  }
}

template <typename T>
T NarrowElement(ComplexValue value) {
  if constexpr (ComplexElement<T>) {
    return T(value);
  } else {
    return Narrow<T>(value.real());
  }
}

// One value from the middle half of each of `count` equal parts of the domain, in random order.
std::vector<double> DrawFloating(const Domain& domain, size_t count, std::minstd_rand& random) {
  std::vector<double> values(count);
  const double part = (domain.high - domain.low) / std::max<double>(count, 1);
  for (size_t i = 0; i < count; ++i) {
    values[i] = domain.low + part * (i + 0.25 + 0.5 * random() / std::minstd_rand::max());
    if (domain.both_signs && random() % 2 == 0) values[i] = -values[i];
    std::swap(values[i], values[random() % (i + 1)]);
  }
  return values;
}

Array Draw(const Input& input, DType dtype, std::minstd_rand& random) {
  Array array = {dtype, input.shape, std::vector<double>(Count(input.shape))};
  const Domain& domain = input.domain;
  if (!input.values.empty()) {
    for (size_t i = 0; i < array.values.size(); ++i) {
      array.values[i] = input.values[i % input.values.size()];
      if (IsComplex(dtype)) {
        array.imag.push_back(input.imag.empty() ? 0 : input.imag[i % input.imag.size()]);
      }
    }
  } else if (IsDifferentiable(dtype)) {
    array.values = DrawFloating(domain, array.values.size(), random);
    if (IsComplex(dtype)) array.imag = DrawFloating(domain, array.values.size(), random);
    for (size_t i = 0; input.diagonal != 0 && i < array.values.size(); ++i) {
      const auto n = static_cast<size_t>(input.shape.back());
      if (i / n % n == i % n) array.values[i] += input.diagonal;
    }
  } else {
    for (double& value : array.values) {
      const auto drawn = static_cast<int64_t>(random());
      value = dtype == DType::kBool
                  ? drawn % 2
                  : domain.integer_low + drawn % (domain.integer_high - domain.integer_low);
    }
  }
  Dispatch(ElementTypes{}, dtype, [&]<typename T>() {
    for (std::vector<double>* parts : {&array.values, &array.imag}) {
      for (double& part : *parts) part = static_cast<double>(Narrow<PartOf<T>>(part));
    }
  });
  return array;
}

// Chooses dtypes for the inputs after those in `chosen`.
void Choose(const OpDef& op, const Case& call, std::vector<DType> chosen,
            const std::function<void(Sample)>& visit) {
  const size_t next = chosen.size();
  if (next == call.inputs.size()) {
    // NOLINTNEXTLINE(bugprone-random-generator-seed): every run must see the same values.
    std::minstd_rand random(20250101);
    Sample sample = {&op, {}, call.attributes};
    for (size_t i = 0; i < next; ++i)
      sample.inputs.push_back(Draw(call.inputs[i], chosen[i], random));
    return visit(std::move(sample));
  }
  const auto accepted = [&](size_t i) {
    const InputDef* argument = op.ArgumentOf(i, call.inputs.size());
    return argument == nullptr ? kComputeTypes : argument->dtypes;
  };
  std::optional<DType> fixed = call.inputs[next].dtype;
  for (size_t i = 0; i < next && !fixed; ++i) {
    if (!call.inputs[i].dtype && accepted(i) == accepted(next)) fixed = chosen[i];
  }
  chosen.emplace_back();
  for (DType dtype : StorableDTypes()) {
    if (fixed ? dtype != *fixed : !accepted(next).Contains(dtype)) continue;
    if (next == 0 && call.dtypes && !call.dtypes->Contains(dtype)) continue;
    chosen.back() = dtype;
    Choose(op, call, chosen, visit);
  }
}

// `magnitude` is null unless the result's terms may cancel, which leaves the sign of 0 open too.
template <typename T>
bool IsClose(T actual, double exact, const double* magnitude, double epsilons) {
  const T expected = Narrow<T>(exact);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(expected)) return std::isnan(actual);
    if (actual == expected) {
      return magnitude != nullptr || std::signbit(actual) == std::signbit(expected);
    }
    const double unit =
        std::numeric_limits<T>::epsilon() * std::abs(magnitude ? *magnitude : exact);
    return std::isfinite(expected) && epsilons > 0 &&
           std::abs(actual - exact) <= epsilons * unit + std::numeric_limits<T>::min();
  } else {
    return static_cast<double>(actual) == static_cast<double>(expected);
  }
}

// The rounding error of each part follows the size of the whole number.
template <typename T>
bool IsClose(std::complex<T> actual, ComplexValue exact, const double* magnitude, double epsilons) {
  const auto finite_size = [](double part) { return std::isfinite(part) ? std::abs(part) : 0; };
  const double size = std::max(finite_size(exact.real()), finite_size(exact.imag()));
  if (magnitude == nullptr && epsilons > 0) magnitude = &size;
  return IsClose<T>(actual.real(), exact.real(), magnitude, epsilons) &&
         IsClose<T>(actual.imag(), exact.imag(), magnitude, epsilons);
}

std::string TypeName(DType dtype, const Shape& shape) {
  return absl::StrCat(DTypeName(dtype), shape.ToString());
}

}  // namespace

std::string Sample::ToString() const {
  std::string text = absl::StrCat(op->name(), "(");
  for (size_t i = 0; i < inputs.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", TypeName(inputs[i].dtype, inputs[i].shape));
  }
  for (size_t i = 0; i < attributes.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "; " : ", ", attributes[i].ToString());
  }
  return text + ")";
}

void ForEachSample(const OpDef& op, const Case& call, const std::function<void(Sample)>& visit) {
  Choose(op, call, {}, visit);
}

std::vector<DType> StorableDTypes() {
  std::vector<DType> dtypes;
  ForEachType(ElementTypes{}, [&]<typename T>() { dtypes.push_back(DTypeOf<T>()); });
  return dtypes;
}

Tensor ToTensor(const Array& array) {
  return Dispatch(ElementTypes{}, array.dtype, [&]<typename T>() {
    const auto elements = std::make_unique<T[]>(array.values.size());
    for (size_t i = 0; i < array.values.size(); ++i) {
      elements[i] = NarrowElement<T>(array.ComplexAtOffset(i));
    }
    return Constant(absl::Span<const T>(elements.get(), array.values.size()), array.shape);
  });
}

std::vector<Tensor> ToTensors(const Arrays& arrays) {
  std::vector<Tensor> tensors(arrays.size());
  std::ranges::transform(arrays, tensors.begin(), ToTensor);
  return tensors;
}

Tensor Duplicate(const Tensor& tensor) {
  const std::string bytes = BytesOf(tensor);
  return Tensor::FromBytes(tensor.dtype(), tensor.shape(), bytes.data(), bytes.size());
}

std::string BytesOf(const Tensor& tensor) {
  if (!tensor.ok()) return tensor.status().ToString();
  std::string bytes(tensor.handle()->num_bytes(), '\0');
  const absl::Status status = tensor.handle()->CopyToHost(bytes.data());
  return status.ok() ? bytes : status.ToString();
}

std::vector<Variable> WrapVariables(const OpDef& op, std::vector<Tensor>& inputs) {
  std::vector<Variable> variables;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InputDef* argument = op.ArgumentOf(i, inputs.size());
    if (argument == nullptr || argument->kind == InputKind::kTensor) continue;
    inputs[i] = variables.emplace_back(inputs[i]).resource();
  }
  return variables;
}

absl::StatusOr<std::vector<Tensor>> Execute(const Sample& sample, std::vector<Tensor> inputs) {
  // If the counts are wrong, the call reports it.
  std::vector<Tensor> outputs(
      sample.op->CountOutputs(inputs.size(), sample.attributes).value_or(0));
  const std::vector<Operand> operands(std::make_move_iterator(inputs.begin()),
                                      std::make_move_iterator(inputs.end()));
  BACKTAPE_RETURN_IF_ERROR(RunOp(*sample.op, operands, sample.attributes, absl::MakeSpan(outputs)));
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Sample& sample, std::vector<Tensor> inputs) {
  const std::vector<Variable> variables = WrapVariables(*sample.op, inputs);
  BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensor> results, Execute(sample, std::move(inputs)));
  BACKTAPE_ASSIGN_OR_RETURN(const Device* device, CurrentContext()->device());
  BACKTAPE_RETURN_IF_ERROR(Synchronize(*device));
  for (const Variable& variable : variables) results.push_back(variable.Read());
  return results;
}

bool IsExcusedInGradient(const absl::Status& status) {
  const auto says = [&](const char* text) { return absl::StrContains(status.message(), text); };
  return absl::IsResourceExhausted(status) || says("more than 2^58 elements") ||
         (says("gradient of LogMatrixDeterminant") && says("is singular"));
}

std::string Difference(const Tensor& actual, const Array& expected, double epsilons) {
  if (!actual.ok()) return actual.status().ToString();
  if (actual.dtype() != expected.dtype || actual.shape() != expected.shape ||
      std::cmp_not_equal(actual.num_elements(), expected.values.size())) {
    return absl::StrCat("is ", TypeName(actual.dtype(), actual.shape()), ", not ",
                        TypeName(expected.dtype, expected.shape), " with ", expected.values.size(),
                        " elements");
  }
  return Dispatch(ElementTypes{}, actual.dtype(), [&]<typename T>() -> std::string {
    const absl::StatusOr<std::vector<T>> values = actual.ToVector<T>();
    if (!values.ok()) return values.status().ToString();
    for (size_t i = 0; i < values->size(); ++i) {
      const double* magnitude = expected.magnitudes.empty() ? nullptr : &expected.magnitudes[i];
      const T value = (*values)[i];
      if constexpr (ComplexElement<T>) {
        const ComplexValue exact = expected.ComplexAtOffset(i);
        if (IsClose(value, exact, magnitude, epsilons)) continue;
        return absl::StrFormat("has %.17g%+.17gj at offset %d, not %.17g%+.17gj", value.real(),
                               value.imag(), i, exact.real(), exact.imag());
      } else {
        if (IsClose<T>(value, expected.values[i], magnitude, epsilons)) continue;
        return absl::StrFormat("has %.17g at offset %d, not %.17g", static_cast<double>(value), i,
                               expected.values[i]);
      }
    }
    return "";
  });
}

}  // namespace backtape::internal::op_table
