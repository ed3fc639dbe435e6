#include "c/testing/suites/traits_suite.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {

namespace {

constexpr int64_t kMostElementsOfATrait = 256;

// Each of these checks one trait on one sample. It returns how many elements it has compared.
using Compared = absl::StatusOr<int64_t>;

Array ElementOf(const Array& array, const IntList& index) {
  const int64_t offset = array.Offset(index);
  Array element = {.dtype = array.dtype, .values = {array.values[offset]}};
  if (!array.imag.empty()) element.imag = {array.imag[offset]};
  return element;
}

template <typename T>
void UnifyNans(std::string& bytes) {
  constexpr T kOneNan = std::numeric_limits<T>::quiet_NaN();
  for (size_t at = 0; at + sizeof(T) <= bytes.size(); at += sizeof(T)) {
    T value;
    std::memcpy(&value, &bytes[at], sizeof(T));
    if (std::isnan(value)) std::memcpy(&bytes[at], &kOneNan, sizeof(T));
  }
}

// The tensor's bytes, with every NaN made the same. Where two NaNs meet, the result has the sign of
// either, and a compiler may choose differently in a vector loop and in its tail.
std::string BytesWithOneNan(const Tensor& tensor) {
  std::string bytes = BytesOf(tensor);
  const DType dtype = tensor.dtype();
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) UnifyNans<float>(bytes);
  if (dtype == DType::kFloat64 || dtype == DType::kComplex128) UnifyNans<double>(bytes);
  return bytes;
}

Compared CompareWithScalars(const Sample& sample, const std::vector<Tensor>& outputs) {
  const Tensor& whole = outputs[0];
  const std::string bytes = BytesWithOneNan(whole);
  const size_t size = DTypeSize(whole.dtype());
  for (int64_t i = 0; i < whole.num_elements(); ++i) {
    IntList index = whole.shape();
    for (int64_t axis = whole.rank() - 1, rest = i; axis >= 0; --axis) {
      index[axis] = rest % whole.shape()[axis];
      rest /= whole.shape()[axis];
    }
    Arrays scalars;
    for (const Array& input : sample.inputs) scalars.push_back(ElementOf(input, index));
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> alone,
                              Evaluate(sample, ToTensors(scalars)));
    const std::string expected = BytesWithOneNan(alone[0]);
    const std::string actual = bytes.substr(i * size, size);
    if (actual != expected) {
      return InvalidArgument("element ", i, " has the bytes ", absl::BytesToHexString(actual),
                             ", and the result for scalars ", absl::BytesToHexString(expected));
    }
  }
  return whole.num_elements();
}

Compared CompareWithInputs(const Sample& sample, const std::vector<Tensor>& outputs) {
  int64_t compared = 0;
  // After the outputs come the final values of any variables.
  for (size_t i = 0; i < std::min(outputs.size(), sample.inputs.size()); ++i) {
    const Array& input = sample.inputs[i];
    const bool has_same_dtype = outputs[i].dtype() == input.dtype;
    if (!sample.op->schema().is_view && !(has_same_dtype && outputs[i].shape() == input.shape))
      continue;
    if (!has_same_dtype || BytesOf(outputs[i]) != BytesOf(ToTensor(input))) {
      return InvalidArgument("output ", i, " differs from its input");
    }
    compared += outputs[i].num_elements();
  }
  return compared;
}

bool IsAxis(const AttributeDef& attribute) {
  return attribute.role == AttributeRole::kAxis || attribute.role == AttributeRole::kNewAxis;
}

Compared CompareWithOtherEnd(const Sample& sample, const std::vector<Tensor>& outputs) {
  Sample other = sample;
  const std::vector<AttributeDef>& defs = sample.op->schema().attributes;
  for (size_t i = 0; i < defs.size(); ++i) {
    if (!IsAxis(defs[i])) continue;
    const int64_t rank = defs[i].role == AttributeRole::kAxis ? std::ssize(sample.inputs[0].shape)
                                                              : outputs[0].rank();
    const auto from_other_end = [rank](int64_t axis) {
      return axis < 0 ? axis + rank : axis - rank;
    };
    if (defs[i].kind == AttributeKind::kInt) {
      other.attributes[i] = from_other_end(sample.attributes[i].AsInt());
      continue;
    }
    IntList axes = sample.attributes[i].AsIntList();
    for (int64_t& axis : axes) axis = from_other_end(axis);
    other.attributes[i] = axes;
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> again,
                            Evaluate(other, ToTensors(other.inputs)));
  int64_t compared = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (again[i].shape() != outputs[i].shape() || BytesOf(again[i]) != BytesOf(outputs[i])) {
      return InvalidArgument("output ", i, " differs for ", other.ToString());
    }
    compared += outputs[i].num_elements();
  }
  return compared;
}

}  // namespace

Failures CheckTraits(const Row& row, const Targets& targets) {
  if (targets.empty()) return {"no targets"};
  const Target& target = targets.back();
  const absl::StatusOr<const OpDef*> op = target.runtime->ops().Lookup(row.op);
  if (!op.ok()) return {op.status().ToString()};
  const OpSchema& schema = (*op)->schema();
  const ContextScope scope(target.runtime->context());
  const DeviceScope on_device(*target.device);

  Failures failures;
  const GradientRegistry::Entry* gradient = target.runtime->gradients().Find(**op);
  if ((*op)->gives_constants() && gradient != nullptr && !gradient->options.constant_outputs) {
    failures.push_back(row.op + " is declared to give constants, but has a gradient");
  }
  const struct {
    const char* claim;
    bool is_made;
    Compared (*compare)(const Sample&, const std::vector<Tensor>&);
  } traits[] = {
      {"is elementwise", schema.elementwise, CompareWithScalars},
      {"keeps its inputs' elements", schema.identity || schema.is_view, CompareWithInputs},
      {"takes an axis", std::ranges::any_of(schema.attributes, IsAxis), CompareWithOtherEnd},
  };
  const auto is_large = [](const Input& x) { return Count(x.shape) > kMostElementsOfATrait; };
  for (const auto& trait : traits) {
    if (!trait.is_made) continue;
    int64_t num_compared = 0;
    for (const Case& call : row.cases) {
      if (std::ranges::any_of(call.inputs, is_large)) continue;
      ForEachSample(**op, call, [&](const Sample& sample) {
        const auto outputs = Evaluate(sample, ToTensors(sample.inputs));
        const Compared compared = outputs.ok() ? trait.compare(sample, *outputs) : outputs.status();
        num_compared += compared.value_or(1);
        if (compared.ok()) return;
        failures.push_back(absl::StrCat(sample.ToString(), " on ", target.name, " claims that it ",
                                        trait.claim, ", but ", compared.status().message()));
      });
    }
    if (num_compared == 0)
      failures.push_back(absl::StrCat(row.op, ": no case tests that it ", trait.claim));
  }
  return failures;
}

}  // namespace backtape::internal::op_table
