// The public registerers of arithmetic, elementwise functions, reductions and MatMul.
// Each is defined in its op's <family>_grad.cc. `GradientRegistry::Lookup` reaches all others.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_MATH_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_MATH_GRAD_H_

#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* AddRegisterer(const ForwardOperation& op);
GradientFunction* SubRegisterer(const ForwardOperation& op);
GradientFunction* MulRegisterer(const ForwardOperation& op);
GradientFunction* DivRegisterer(const ForwardOperation& op);
GradientFunction* DivNoNanRegisterer(const ForwardOperation& op);
GradientFunction* NegRegisterer(const ForwardOperation& op);
GradientFunction* SquareRegisterer(const ForwardOperation& op);
GradientFunction* SqrtRegisterer(const ForwardOperation& op);
GradientFunction* ExpRegisterer(const ForwardOperation& op);
GradientFunction* LogRegisterer(const ForwardOperation& op);
GradientFunction* Log1pRegisterer(const ForwardOperation& op);
GradientFunction* TanhRegisterer(const ForwardOperation& op);
GradientFunction* SigmoidRegisterer(const ForwardOperation& op);
GradientFunction* AddNRegisterer(const ForwardOperation& op);
GradientFunction* CastRegisterer(const ForwardOperation& op);
GradientFunction* SelectV2Registerer(const ForwardOperation& op);
GradientFunction* MatMulRegisterer(const ForwardOperation& op);

// The elementwise functions that are linear or constant in pieces.
GradientFunction* AbsRegisterer(const ForwardOperation& op);
GradientFunction* MaximumRegisterer(const ForwardOperation& op);
GradientFunction* MinimumRegisterer(const ForwardOperation& op);
GradientFunction* ClipByValueRegisterer(const ForwardOperation& op);
GradientFunction* FloorModRegisterer(const ForwardOperation& op);

// Powers, logarithms, and products and quotients that give 0 for a 0.
GradientFunction* ReciprocalRegisterer(const ForwardOperation& op);
GradientFunction* RsqrtRegisterer(const ForwardOperation& op);
GradientFunction* Expm1Registerer(const ForwardOperation& op);
GradientFunction* PowRegisterer(const ForwardOperation& op);
GradientFunction* SquaredDifferenceRegisterer(const ForwardOperation& op);
GradientFunction* MulNoNanRegisterer(const ForwardOperation& op);
GradientFunction* XdivyRegisterer(const ForwardOperation& op);
GradientFunction* XlogyRegisterer(const ForwardOperation& op);
GradientFunction* Xlog1pyRegisterer(const ForwardOperation& op);

// The error and gamma functions.
GradientFunction* ErfRegisterer(const ForwardOperation& op);
GradientFunction* ErfcRegisterer(const ForwardOperation& op);
GradientFunction* LgammaRegisterer(const ForwardOperation& op);
GradientFunction* DigammaRegisterer(const ForwardOperation& op);
GradientFunction* PolygammaRegisterer(const ForwardOperation& op);

// The trigonometric and hyperbolic functions and their inverses.
GradientFunction* SinRegisterer(const ForwardOperation& op);
GradientFunction* CosRegisterer(const ForwardOperation& op);
GradientFunction* TanRegisterer(const ForwardOperation& op);
GradientFunction* AsinRegisterer(const ForwardOperation& op);
GradientFunction* AcosRegisterer(const ForwardOperation& op);
GradientFunction* AtanRegisterer(const ForwardOperation& op);
GradientFunction* Atan2Registerer(const ForwardOperation& op);
GradientFunction* SinhRegisterer(const ForwardOperation& op);
GradientFunction* CoshRegisterer(const ForwardOperation& op);
GradientFunction* AsinhRegisterer(const ForwardOperation& op);
GradientFunction* AcoshRegisterer(const ForwardOperation& op);
GradientFunction* AtanhRegisterer(const ForwardOperation& op);

// The ops that build complex tensors and take them apart.
GradientFunction* ComplexRegisterer(const ForwardOperation& op);
GradientFunction* RealRegisterer(const ForwardOperation& op);
GradientFunction* ImagRegisterer(const ForwardOperation& op);
GradientFunction* ConjRegisterer(const ForwardOperation& op);
GradientFunction* AngleRegisterer(const ForwardOperation& op);
GradientFunction* ComplexAbsRegisterer(const ForwardOperation& op);

// Reductions.
GradientFunction* SumRegisterer(const ForwardOperation& op);
GradientFunction* MeanRegisterer(const ForwardOperation& op);
GradientFunction* ProdRegisterer(const ForwardOperation& op);
GradientFunction* MaxRegisterer(const ForwardOperation& op);
GradientFunction* MinRegisterer(const ForwardOperation& op);
GradientFunction* EuclideanNormRegisterer(const ForwardOperation& op);
GradientFunction* LogSumExpRegisterer(const ForwardOperation& op);

// Running sums and products.
GradientFunction* CumsumRegisterer(const ForwardOperation& op);
GradientFunction* CumprodRegisterer(const ForwardOperation& op);

// Segment reductions. Each serves the sorted op and the unsorted one.
GradientFunction* SegmentSumRegisterer(const ForwardOperation& op);
GradientFunction* SegmentMeanRegisterer(const ForwardOperation& op);
GradientFunction* SegmentMinRegisterer(const ForwardOperation& op);
GradientFunction* SegmentMaxRegisterer(const ForwardOperation& op);
GradientFunction* SegmentProdRegisterer(const ForwardOperation& op);

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_MATH_GRAD_H_
