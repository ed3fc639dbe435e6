// The public registerers of the ops of neural networks.
// Each is defined in its op's <family>_grad.cc. `GradientRegistry::Lookup` reaches all others.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_NN_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_NN_GRAD_H_

#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* ReluRegisterer(const ForwardOperation& op);
GradientFunction* BiasAddRegisterer(const ForwardOperation& op);
GradientFunction* SoftmaxRegisterer(const ForwardOperation& op);
GradientFunction* LogSoftmaxRegisterer(const ForwardOperation& op);
GradientFunction* SoftmaxCrossEntropyRegisterer(const ForwardOperation& op);
GradientFunction* SparseSoftmaxCrossEntropyRegisterer(const ForwardOperation& op);

// The activations beyond Relu, Sigmoid and Tanh.
GradientFunction* Relu6Registerer(const ForwardOperation& op);
GradientFunction* LeakyReluRegisterer(const ForwardOperation& op);
GradientFunction* EluRegisterer(const ForwardOperation& op);
GradientFunction* SeluRegisterer(const ForwardOperation& op);
GradientFunction* SoftplusRegisterer(const ForwardOperation& op);
GradientFunction* SoftsignRegisterer(const ForwardOperation& op);
GradientFunction* GeluRegisterer(const ForwardOperation& op);
GradientFunction* GeluTanhRegisterer(const ForwardOperation& op);
GradientFunction* SiluRegisterer(const ForwardOperation& op);

// Attention.
GradientFunction* ScaledDotProductAttentionRegisterer(const ForwardOperation& op);

// Convolutions and poolings.
GradientFunction* Conv2DRegisterer(const ForwardOperation& op);
GradientFunction* Conv2DBackpropInputRegisterer(const ForwardOperation& op);
GradientFunction* DepthwiseConv2dNativeRegisterer(const ForwardOperation& op);
GradientFunction* MaxPoolRegisterer(const ForwardOperation& op);
GradientFunction* AvgPoolRegisterer(const ForwardOperation& op);

// Layer and batch normalisation.
GradientFunction* LayerNormRegisterer(const ForwardOperation& op);
GradientFunction* BatchNormRegisterer(const ForwardOperation& op);
GradientFunction* BatchNormInferenceRegisterer(const ForwardOperation& op);

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_NN_GRAD_H_
