// The public registerers of batched products, Einsum and the factorisations.
// Each is defined in its op's <family>_grad.cc. `GradientRegistry::Lookup` reaches all others.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_LINALG_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_LINALG_GRAD_H_

#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* BatchMatMulV2Registerer(const ForwardOperation& op);
GradientFunction* CholeskyRegisterer(const ForwardOperation& op);
GradientFunction* EinsumRegisterer(const ForwardOperation& op);
GradientFunction* LogMatrixDeterminantRegisterer(const ForwardOperation& op);
GradientFunction* MatrixDeterminantRegisterer(const ForwardOperation& op);
GradientFunction* MatrixInverseRegisterer(const ForwardOperation& op);
GradientFunction* MatrixSolveRegisterer(const ForwardOperation& op);
GradientFunction* MatrixTriangularSolveRegisterer(const ForwardOperation& op);

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_LINALG_GRAD_H_
