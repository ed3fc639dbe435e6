// backtape's C++ API: #include <backtape/backtape.h>
//
// The names that these headers declare in namespace `backtape` are the public ones. Those in
// `backtape::internal` may change in any release; docs/compatibility.md has the details.
//
// No function aborts or prints: errors come back as an absl::Status, or inside a `Tensor`.

#ifndef BACKTAPE_C_BACKTAPE_H_
#define BACKTAPE_C_BACKTAPE_H_

// IWYU pragma: begin_exports

// Tensors and ops.
#include "c/ops/array_ops.h"
#include "c/ops/attention_ops.h"
#include "c/ops/band_ops.h"
#include "c/ops/complex_ops.h"
#include "c/ops/convolution_ops.h"
#include "c/ops/cumulative_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/factorization_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/image_ops.h"
#include "c/ops/indexing.h"
#include "c/ops/join_ops.h"
#include "c/ops/loss_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/normalization_ops.h"
#include "c/ops/pooling_ops.h"
#include "c/ops/position_ops.h"
#include "c/ops/recurrent_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/segment_ops.h"
#include "c/ops/slice_ops.h"
#include "c/ops/softmax_ops.h"
#include "c/ops/sort_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/tensor/tensor.h"

// Devices.
#include "c/kernels/gpu/gpu_options.h"
#include "c/runtime/devices.h"
#include "c/tensor/device_scope.h"

// Training.
#include "c/autodiff/gradient_tape.h"
#include "c/nn/attention_layers.h"
#include "c/nn/clipping.h"
#include "c/nn/convolution_layers.h"
#include "c/nn/initializers.h"
#include "c/nn/key_value_cache.h"
#include "c/nn/layers.h"
#include "c/nn/lbfgs.h"
#include "c/nn/model.h"
#include "c/nn/moving_average.h"
#include "c/nn/normalization_layers.h"
#include "c/nn/optimizers.h"
#include "c/nn/recurrent_layers.h"
#include "c/nn/schedules.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/runtime/variable.h"
#include "c/tracing/traced_function.h"

// Diagnosis.
#include "c/diagnosis/check_numerics.h"
#include "c/diagnosis/profiler.h"
#include "c/eager/tape_graph.h"
#include "c/runtime/memory_info.h"

// Beyond one gradient.
#include "c/autodiff/blocks/blocks.h"
#include "c/autodiff/derivatives.h"
#include "c/autodiff/forward_accumulator.h"

// Files.
#include "c/io/checkpoint.h"
#include "c/io/npy.h"
#include "c/io/npz.h"
#include "c/io/safetensors.h"
#include "c/io/weights.h"

// Ops and gradients of your own.
#include "c/autodiff/gradient_checker.h"
#include "c/eager/kernel_registry.h"
#include "c/eager/op_def.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/not_differentiable.h"
#include "c/tensor/run_op.h"

// Contexts, tapes and registries that you put together yourself.
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"
#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/image_grad.h"
#include "c/experimental/gradients/linalg_grad.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/experimental/gradients/tape/tape_context.h"
#include "c/tensor/current_context.h"

// IWYU pragma: end_exports

#endif  // BACKTAPE_C_BACKTAPE_H_
