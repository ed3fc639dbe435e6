// Turns the op table's cases into calls on tensors, and compares what they give.

#ifndef BACKTAPE_C_TESTING_SUITES_OP_CALLS_H_
#define BACKTAPE_C_TESTING_SUITES_OP_CALLS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "c/eager/op_def.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"
#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {

// A case with dtypes and values, which are the same on every run and machine.
struct Sample {
  // Such as "Sum(float32[2, 3]; [0], false)".
  std::string ToString() const;

  const OpDef* op;
  Arrays inputs;
  std::vector<Attribute> attributes;
};

// Visits a sample for each choice of dtypes, in which arguments that accept the same dtypes agree.
void ForEachSample(const OpDef& op, const Case& call, const std::function<void(Sample)>& visit);

// Every dtype that a tensor can hold.
std::vector<DType> StorableDTypes();

// The tensors share no memory with any other.
Tensor ToTensor(const Array& array);
std::vector<Tensor> ToTensors(const Arrays& arrays);
Tensor Duplicate(const Tensor& tensor);

// The elements as they lie in memory, or the tensor's error.
std::string BytesOf(const Tensor& tensor);

// Puts each input that the op takes as a variable into one, and returns those.
std::vector<Variable> WrapVariables(const OpDef& op, std::vector<Tensor>& inputs);

// Runs in the current context, and donates every input that the caller has not kept a copy of.
absl::StatusOr<std::vector<Tensor>> Execute(const Sample& sample, std::vector<Tensor> inputs);

// Likewise from plain values, with the variables' final values after the outputs. It waits
// for the device, and so returns the errors that a GPU finds late.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Sample& sample, std::vector<Tensor> inputs);

// Whether the gradient of a call that has run may fail so. A tensor on its way may be too large,
// even for an empty input, and the log-determinant of a singular matrix has no derivative.
bool IsExcusedInGradient(const absl::Status& status);

// Describes the first difference. Empty if there is none.
std::string Difference(const Tensor& actual, const Array& expected, double epsilons);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_OP_CALLS_H_
