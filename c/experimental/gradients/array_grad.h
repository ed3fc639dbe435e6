// The public registerers of the ops that move data.
// Each is defined in its op's <family>_grad.cc. `GradientRegistry::Lookup` reaches all others.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ARRAY_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ARRAY_GRAD_H_

#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* IdentityRegisterer(const ForwardOperation& op);
GradientFunction* IdentityNRegisterer(const ForwardOperation& op);
GradientFunction* CheckNumericsRegisterer(const ForwardOperation& op);
GradientFunction* ReshapeRegisterer(const ForwardOperation& op);
GradientFunction* TransposeRegisterer(const ForwardOperation& op);
GradientFunction* BroadcastToRegisterer(const ForwardOperation& op);
GradientFunction* GatherV2Registerer(const ForwardOperation& op);
GradientFunction* AxisScatterAddRegisterer(const ForwardOperation& op);

// Ops that take coordinates or give positions.
GradientFunction* GatherNdRegisterer(const ForwardOperation& op);
GradientFunction* ScatterNdRegisterer(const ForwardOperation& op);
GradientFunction* TensorScatterAddRegisterer(const ForwardOperation& op);
GradientFunction* TensorScatterUpdateRegisterer(const ForwardOperation& op);
GradientFunction* OneHotRegisterer(const ForwardOperation& op);
GradientFunction* RangeRegisterer(const ForwardOperation& op);
GradientFunction* TopKV2Registerer(const ForwardOperation& op);

// Ops that join, cut, slice, pad, repeat and reverse.
GradientFunction* ConcatV2Registerer(const ForwardOperation& op);
GradientFunction* PackRegisterer(const ForwardOperation& op);
// For SplitV too.
GradientFunction* SplitRegisterer(const ForwardOperation& op);
GradientFunction* UnpackRegisterer(const ForwardOperation& op);
GradientFunction* SliceRegisterer(const ForwardOperation& op);
GradientFunction* StridedSliceRegisterer(const ForwardOperation& op);
GradientFunction* TensorStridedSliceAddRegisterer(const ForwardOperation& op);
GradientFunction* PadRegisterer(const ForwardOperation& op);
GradientFunction* PadV2Registerer(const ForwardOperation& op);
GradientFunction* MirrorPadRegisterer(const ForwardOperation& op);
GradientFunction* MirrorPadGradRegisterer(const ForwardOperation& op);
GradientFunction* TileRegisterer(const ForwardOperation& op);
GradientFunction* ReverseV2Registerer(const ForwardOperation& op);
GradientFunction* MatrixBandPartRegisterer(const ForwardOperation& op);
GradientFunction* MatrixDiagRegisterer(const ForwardOperation& op);
GradientFunction* MatrixDiagPartRegisterer(const ForwardOperation& op);

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ARRAY_GRAD_H_
