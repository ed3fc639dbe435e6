// Ops that compute each element of the result from the matching elements of the inputs, which
// broadcast as in NumPy. Dtypes are never converted silently, and integer overflow wraps.
//
// The files that formula_ops.def names list Exp, Add and their kind, each with a line on what it
// does.

#ifndef BACKTAPE_C_OPS_FORMULA_OPS_H_
#define BACKTAPE_C_OPS_FORMULA_OPS_H_

#include <utility>

#include "c/eager/op_def.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define BACKTAPE_UNARY(name, x, ...) Tensor name(Operand x);
#define BACKTAPE_BINARY(name, x, y, ...) Tensor name(Operand x, Operand y);
#define BACKTAPE_TERNARY(name, x, y, z, ...) Tensor name(Operand x, Operand y, Operand z);
#define BACKTAPE_PREDICATE BACKTAPE_UNARY
#define BACKTAPE_COMPARISON BACKTAPE_BINARY
#define BACKTAPE_BACKWARD(...) \
  namespace internal {         \
  BACKTAPE_BINARY(__VA_ARGS__) \
  }
#define BACKTAPE_TERNARY_BACKWARD(...) \
  namespace internal {                 \
  BACKTAPE_TERNARY(__VA_ARGS__)        \
  }
// NOLINTEND(bugprone-macro-parentheses)
#include "c/ops/formula_ops.def"

inline Tensor operator-(Operand x) { return Neg(std::move(x)); }
inline Tensor operator+(Operand x, Operand y) { return Add(std::move(x), std::move(y)); }
inline Tensor operator-(Operand x, Operand y) { return Sub(std::move(x), std::move(y)); }
inline Tensor operator*(Operand x, Operand y) { return Mul(std::move(x), std::move(y)); }
inline Tensor operator/(Operand x, Operand y) { return Div(std::move(x), std::move(y)); }

// These compare element by element, and give a bool tensor.
inline Tensor operator==(Operand x, Operand y) { return Equal(std::move(x), std::move(y)); }
inline Tensor operator!=(Operand x, Operand y) { return NotEqual(std::move(x), std::move(y)); }
inline Tensor operator<(Operand x, Operand y) { return Less(std::move(x), std::move(y)); }
inline Tensor operator<=(Operand x, Operand y) { return LessEqual(std::move(x), std::move(y)); }
inline Tensor operator>(Operand x, Operand y) { return Greater(std::move(x), std::move(y)); }
inline Tensor operator>=(Operand x, Operand y) { return GreaterEqual(std::move(x), std::move(y)); }

// For integers. All but the shifts take bools too.
Tensor operator~(Operand x);
inline Tensor operator&(Operand x, Operand y) { return BitwiseAnd(std::move(x), std::move(y)); }
inline Tensor operator|(Operand x, Operand y) { return BitwiseOr(std::move(x), std::move(y)); }
inline Tensor operator^(Operand x, Operand y) { return BitwiseXor(std::move(x), std::move(y)); }
inline Tensor operator<<(Operand x, Operand y) { return LeftShift(std::move(x), std::move(y)); }
inline Tensor operator>>(Operand x, Operand y) { return RightShift(std::move(x), std::move(y)); }

namespace internal {

// The ops' definitions, such as `AddOp()`.
#define BACKTAPE_ENTRY(name, ...) const OpDef& name##Op();
#include "c/ops/formula_ops.def"

// Sets `x` to `op(x, y)`. It gives `x` up to the op, unless `y` is that very object.
inline Tensor& Update(Tensor (*op)(Operand, Operand), Tensor& x, Operand y) {
  return x = &y.tensor() == &x ? op(x, x) : op(std::move(x), std::move(y));
}

}  // namespace internal

// These make `x` hold a new tensor. Copies of `x`, and tapes, keep the old one.
inline Tensor& operator+=(Tensor& x, Operand y) { return internal::Update(Add, x, std::move(y)); }
inline Tensor& operator-=(Tensor& x, Operand y) { return internal::Update(Sub, x, std::move(y)); }
inline Tensor& operator*=(Tensor& x, Operand y) { return internal::Update(Mul, x, std::move(y)); }
inline Tensor& operator/=(Tensor& x, Operand y) { return internal::Update(Div, x, std::move(y)); }

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_FORMULA_OPS_H_
