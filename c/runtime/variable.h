// A value that training changes.
//
//   Variable w(RandomNormal({784, 10}) * 0.01);
//   Tensor logits = MatMul(x, w);  // Reads w.
//   absl::Status status = w.AssignSub(0.1 * gradient);

#ifndef BACKTAPE_C_RUNTIME_VARIABLE_H_
#define BACKTAPE_C_RUNTIME_VARIABLE_H_

#include <cstdint>
#include <iosfwd>

#include "absl/status/status.h"
#include "c/core/device.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

class Variable;

namespace internal {
// The variable whose `resource()` this is.
Variable VariableOf(Tensor resource);
}  // namespace internal

// A reference to mutable state with a fixed dtype and shape. Copies refer to the same variable, and
// any thread may read or update it. One that was made from a failed tensor returns that error.
class Variable {
 public:
  // Refers to nothing; using it is an error.
  Variable() = default;

  // A recording tape watches a trainable variable when it is read. Integers are never trainable.
  explicit Variable(const Tensor& initial_value, bool trainable = true);

  // A snapshot, which later updates do not change. Ops read their variable arguments by themselves.
  Tensor Read() const;
  operator Tensor() const { return Read(); }  // NOLINT(google-explicit-constructor)

  // `value` has the variable's dtype and shape; a plain number goes to every element. An update is
  // in place unless a snapshot is alive. One that fails changes nothing.
  absl::Status Assign(Operand value) const;
  absl::Status AssignAdd(Operand value) const;
  absl::Status AssignSub(Operand value) const;

  bool ok() const { return resource_.ok(); }
  absl::Status status() const { return resource_.status(); }
  DType dtype() const { return resource_.dtype(); }
  const Shape& shape() const { return resource_.shape(); }
  int64_t num_elements() const { return resource_.num_elements(); }
  const Device& device() const { return resource_.device(); }
  bool trainable() const;

  // Freezes or unfreezes it. Tapes do not watch a frozen variable by themselves, and optimizers
  // leave it and its state alone, whatever gradient they get. A traced function that depends on the
  // setting is recorded again. It is an error to make a dtype without gradients trainable.
  absl::Status SetTrainable(bool trainable) const;
  // Whether `SetTrainable(false)` holds. A variable that was only made untrainable is not frozen.
  bool frozen() const;

  // The variable itself and not its value: what a tape watches, and what an op takes where its
  // schema asks for a variable.
  const Tensor& resource() const { return resource_; }

 private:
  friend Variable internal::VariableOf(Tensor resource);

  Operand Expand(Operand value) const;

  Tensor resource_;
};

std::ostream& operator<<(std::ostream& stream, const Variable& variable);

}  // namespace backtape

#endif  // BACKTAPE_C_RUNTIME_VARIABLE_H_
