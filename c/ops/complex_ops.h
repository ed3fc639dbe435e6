// Ops that build complex tensors and take them apart. complex64 has float32 parts, and complex128
// has float64 parts.
//
// The gradient of a real loss L for z = x + iy is dL/dx + i dL/dy, so z - rate * gradient descends.

#ifndef BACKTAPE_C_OPS_COMPLEX_OPS_H_
#define BACKTAPE_C_OPS_COMPLEX_OPS_H_

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// real + i * imag, from floating-point tensors of one dtype, which broadcast.
Tensor Complex(Operand real, Operand imag);

// The real parts of a complex tensor.
Tensor Real(Operand input);

// The imaginary parts of a complex tensor.
Tensor Imag(Operand input);

// The conjugate of a complex tensor.
Tensor Conj(Operand input);

// The argument of each complex number, from -pi to pi.
Tensor Angle(Operand input);

// The modulus of each complex number.
Tensor ComplexAbs(Operand x);

namespace internal {

// x / |x| for a complex tensor, or 0 at 0, even where |x| is too large or small for the dtype.
Tensor ComplexSign(Operand x);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_COMPLEX_OPS_H_
